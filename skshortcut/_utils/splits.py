"""Folds and resamples that keep groups together."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold


def join_copies(ids: np.ndarray, groups: np.ndarray | None) -> np.ndarray | None:
    """Number the sets of samples that copies or groups link; ``None`` if nothing is linked."""
    image = np.unique(ids, return_inverse=True)[1]
    if groups is None:
        return image if image.max() + 1 < len(ids) else None
    group = np.unique(groups, return_inverse=True)[1] + len(ids)
    links = sparse.coo_array((np.ones(len(ids)), (image, group)), shape=(2 * len(ids),) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1][image]


def stratified_folds(
    labels: np.ndarray, groups: np.ndarray | None, n_folds: int, seed: int, *, strict: bool = True
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return shuffled pairs of training and held-out rows, with no group on both sides.

    There are fewer folds if the rarest class has fewer samples or groups. Where it has only one,
    that is an error or, unless ``strict``, an empty list.
    """
    units = np.arange(len(labels)) if groups is None else groups
    fewest = int(pd.Series(units).groupby(labels).nunique().min())
    if fewest < 2:
        if not strict:
            return []
        raise ValueError(
            "One class has only 1 sample, or 1 group, so none of it can be held out. Pass more."
        )
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    splitter = kind(min(n_folds, fewest), shuffle=True, random_state=seed)
    return [fold for fold in splitter.split(labels, labels, groups) if len(fold[1])]


def bootstrap_weights(
    n_samples: int, groups: np.ndarray | None, seed: int, n_resamples: int = 1000
) -> np.ndarray:
    """Return how often each sample is drawn in each resample; a group is drawn whole."""
    unit = np.arange(n_samples) if groups is None else np.unique(groups, return_inverse=True)[1]
    n_units = int(unit.max()) + 1
    rng = np.random.default_rng(seed)
    return rng.multinomial(n_units, np.full(n_units, 1 / n_units), n_resamples)[:, unit]
