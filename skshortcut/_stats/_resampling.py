"""Folds and resamples that keep groups together."""

import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from skshortcut._utils.seeds import scramble

Fold = tuple[np.ndarray, np.ndarray]
_MANY_GROUPS = 100  # past this, dealing them out balances the folds, and much faster


def join_copies(ids: np.ndarray, groups: np.ndarray | None) -> np.ndarray | None:
    """Number the sets of samples that copies or groups link; ``None`` if nothing is linked."""
    image = np.unique(ids, return_inverse=True)[1]
    if groups is None:
        return image if image.max() + 1 < len(ids) else None
    group = np.unique(groups, return_inverse=True)[1] + len(ids)
    links = sparse.coo_array((np.ones(len(ids)), (image, group)), shape=(2 * len(ids),) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1][image]


def deal_units(
    ids: np.ndarray, labels: np.ndarray, units: np.ndarray | None, n_folds: int, seed: int
) -> np.ndarray:
    """Deal the patients of each label out to folds, in an order that their images' ids set."""
    unit = np.arange(len(labels)) if units is None else pd.factorize(units)[0]
    label, key = np.zeros(unit.max() + 1, dtype=np.intp), np.zeros(unit.max() + 1, dtype=np.uint64)
    counts = np.bincount(labels)
    rarity = np.argsort(np.argsort(-counts, kind="stable"))
    np.maximum.at(label, unit, rarity[labels])  # a patient counts for their rarest label
    np.maximum.at(key, unit, scramble(ids, seed + 3))
    fold = np.empty_like(label)
    fold[np.lexsort((key, label))] = np.arange(len(label)) % n_folds
    return fold[unit]


def in_turns(ids: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Shuffle the rows, taking the labels in turn; the order that they came in plays no part."""
    order = np.argsort(scramble(ids, seed), kind="stable")
    turn = pd.Series(order).groupby(labels[order]).cumcount().to_numpy()
    return order[np.argsort(turn, kind="stable")]


def _units_by_class(labels: np.ndarray, groups: np.ndarray | None) -> pd.Series:
    return pd.Series(np.arange(len(labels)) if groups is None else groups).groupby(labels).nunique()


def _split(labels: np.ndarray, groups: np.ndarray | None, n_folds: int, seed: int) -> list[Fold]:
    if n_folds < 2:
        raise ValueError(
            "A class has only 1 sample, or 1 group, so none of it can be held out. Pass more."
        )
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    folds = kind(n_folds, shuffle=True, random_state=seed).split(labels, labels, groups)
    return [fold for fold in folds if len(fold[1])]


def stratified_folds(
    labels: np.ndarray, groups: np.ndarray | None, n_folds: int, seed: int, *, strict: bool = True
) -> list[Fold]:
    """Return shuffled pairs of training and held-out rows, with no group on both sides.

    There are fewer folds if the rarest class has fewer samples or groups. Where it has only one,
    that is an error or, unless ``strict``, an empty list.
    """
    n_folds = int(min(n_folds, _units_by_class(labels, groups).min()))
    if n_folds < 2 and not strict:
        return []
    if groups is None or n_folds < 2 or len(pd.unique(groups)) <= _MANY_GROUPS:
        return _split(labels, groups, n_folds, seed)
    codes = np.unique(labels, return_inverse=True)[1]
    fold = deal_units(np.arange(len(labels)), codes, groups, n_folds, seed)
    return [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(n_folds)]


def hold_out(labels: np.ndarray, groups: np.ndarray | None, fraction: float, seed: int) -> Fold:
    """Set a fraction aside, with no group on both sides; a rare class may not be in it."""
    n_folds = next(n for n in range(2, 101) if abs(round(fraction * n) / n - fraction) <= 0.005)
    n_folds = min(n_folds, _units_by_class(labels, groups).max())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        folds = _split(labels, groups, int(n_folds), seed)
    shares = np.cumsum([len(held) for _, held in folds[:-1]]) / len(labels)
    test = np.concatenate([held for _, held in folds[: 1 + np.abs(shares - fraction).argmin()]])
    return np.setdiff1d(np.arange(len(labels)), test), np.sort(test)


def bootstrap_weights(
    n_samples: int, groups: np.ndarray | None, seed: int, n_resamples: int = 1000
) -> np.ndarray:
    """Return a row of ones, and then how often each sample is drawn in each resample.

    A group is drawn whole.
    """
    unit = np.arange(n_samples) if groups is None else np.unique(groups, return_inverse=True)[1]
    n_units = int(unit.max()) + 1
    rng = np.random.default_rng(seed)
    weights = np.ones((1 + n_resamples, n_samples), dtype=np.uint8)
    for row in weights[1:]:
        row[:] = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)[unit]
    return weights
