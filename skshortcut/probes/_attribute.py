"""``AttributeProbe``: at which layers a site, a scanner or a sex can be read off."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.linalg
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.seeds import RandomStateLike, as_seed, scramble
from skshortcut._utils.splits import bootstrap_weights, join_copies
from skshortcut._utils.validation import as_groups, as_labels, check_number
from skshortcut.features import LayerFeatures, as_features
from skshortcut.neighbors import row_blocks
from skshortcut.probes._contrasts import (
    MIN_UNITS,
    Contrast,
    as_values,
    find_contrasts,
    resampled_auc,
)

_FOLDS = 5
_PENALTY = 0.1  # of a sample's mean squared length


class AttributeProbe(BaseEstimator):
    """Measure how well an attribute can be decoded from each layer, among images of one label.

    Within a label, so that an attribute which merely follows the disease is not decoded through
    it. Encoded is not used: the model's output may ignore what its features hold.

    The decoder is a cross-fitted ridge regression on standardised features. The AUROC is the mean
    over each label and each value against the rest, weighted by the smaller side; sides of fewer
    than ten images or groups are left out.

    Parameters
    ----------
    max_samples : int, default=2000
        The most samples used, shared equally among the labels.
    alpha : float, default=0.05
        Intervals have level ``1 - alpha``. They resample groups, and are widened by the square
        root of two for the decoder's own variance.
    random_state : int, RandomState or None, default=0
        Seeds the sample, the folds and the intervals.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    auroc_ : Series
        By layer; 0.5 is chance.
    auroc_interval_ : DataFrame
        ``low`` and ``high``, by layer.

    Examples
    --------
    >>> site = np.arange(200) % 2
    >>> noise = np.random.default_rng(0).normal(size=(200, 5))
    >>> feats = LayerFeatures({"early": noise + 9 * site[:, None], "late": noise})
    >>> probe = AttributeProbe().fit(feats, site, labels=np.arange(200) // 100)
    >>> (probe.auroc_interval_["low"] > 0.5).to_dict()
    {'early': True, 'late': False}
    """

    def __init__(
        self,
        *,
        max_samples: int = 2000,
        alpha: float = 0.05,
        random_state: RandomStateLike = 0,
        verbose: Verbose = "auto",
    ) -> None:
        self.max_samples = max_samples
        self.alpha = alpha
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, feats: Any, attribute: Any, labels: Any = None, groups: Any = None) -> Self:
        """Decode the attribute at every layer.

        Parameters
        ----------
        feats : LayerFeatures, or a 2-D array as one layer
            The samples.
        attribute : array-like
            Categories, or numbers, which are cut at their median. Missing values are left out.
        labels, groups : array-like, default=None
            By default those that ``feats`` carries. Without labels, all samples are compared.
        """
        check_number("max_samples", self.max_samples, 2 * MIN_UNITS, integer=True)
        check_number("alpha", self.alpha, 1e-3, 0.5)
        feats = as_features(self, feats, reset=True)
        values = as_values(attribute, len(feats))
        labels = feats.labels if labels is None else as_labels(labels, len(feats))
        labels = np.zeros(len(feats)) if labels is None else labels
        groups = feats.groups if groups is None else as_groups(groups, len(feats))
        seed = as_seed(self.random_state)
        rows = sample_by_label(feats.sample_ids, labels, self.max_samples, seed)
        feats = feats.replace(labels=labels, groups=groups)[rows]
        found = decode(feats, {"": values[rows]}, seed, self.verbose).get("")
        if found is None:
            raise ValueError(
                f"No label has two values of the attribute with {MIN_UNITS} samples or groups each "
                "(one class of it, or 1 sample, will not do), so it cannot be told from the label."
            )
        self.auroc_ = found.iloc[:, 0].rename("auroc")
        interval = np.nanquantile(found.iloc[:, 1:], [self.alpha / 2, 1 - self.alpha / 2], axis=1)
        self.auroc_interval_ = pd.DataFrame(interval.T, found.index, ["low", "high"])
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def sample_by_label(ids: np.ndarray, labels: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Choose at most so many rows, taking the labels in turn; row order plays no part."""
    order = np.argsort(scramble(ids, seed), kind="stable")
    turn = pd.Series(order).groupby(labels[order]).cumcount().to_numpy()
    return np.sort(order[np.argsort(turn, kind="stable")[:most]])


def decode(
    feats: LayerFeatures, attributes: Mapping[str, np.ndarray], seed: int, verbose: Verbose
) -> dict[str, pd.DataFrame]:
    """Give each attribute's AUROC by layer: first as measured, then in each resample.

    An attribute without a usable comparison is left out.
    """
    labels, units = np.asarray(feats.labels), join_copies(feats.sample_ids, feats.groups)
    contrasts = {name: find_contrasts(values, labels, units) for name, values in attributes.items()}
    contrasts = {name: found for name, found in contrasts.items() if found}
    if not contrasts:
        return {}
    every = [contrast for found in contrasts.values() for contrast in found]
    fold = _folds(feats.sample_ids, units, seed)
    weights = bootstrap_weights(len(feats), units, seed, 200)
    results: dict[str, dict[str, np.ndarray]] = {name: {} for name in contrasts}
    for layer, values in progress(feats.items(), label="Decoding", verbose=verbose):
        scores = iter(_cross_fit(_kernel(values, labels), every, fold))
        for name, found in contrasts.items():
            aucs = [resampled_auc(next(scores), c.inside, weights[:, c.rows]) for c in found]
            sizes = [min(c.inside.sum(), (~c.inside).sum()) for c in found]
            mean = np.average(aucs, axis=0, weights=sizes)
            # Each image is both scored and trained on, which at chance doubles the variance.
            results[name][layer] = (mean[0] + np.sqrt(2) * (mean - mean[0])).clip(0, 1)
    return {name: pd.DataFrame(rows).T.rename_axis("layer") for name, rows in results.items()}


def _folds(ids: np.ndarray, units: np.ndarray | None, seed: int) -> np.ndarray:
    keys = scramble(ids, seed + 1)
    if units is not None:
        keys = pd.Series(keys).groupby(units).transform("min").to_numpy()
    return np.unique(keys, return_inverse=True)[1] % _FOLDS


def _kernel(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the inner products of rows that are centred within their label and standardised."""
    kernel = np.zeros((len(values), len(values)))
    for columns in row_blocks(values.shape[1], len(values)):
        block = np.array(values[:, columns], dtype=np.float64)
        for label in np.unique(labels):
            block[labels == label] -= block[labels == label].mean(axis=0)
        block = (block / block.std(axis=0).clip(1e-12)).astype(np.float32)
        kernel += block @ block.T
    return kernel / max(kernel.diagonal().mean(), 1e-12)


def _cross_fit(kernel: np.ndarray, contrasts: list[Contrast], fold: np.ndarray) -> list[np.ndarray]:
    """Predict each contrast's held-out rows. All share one factorisation for each fold."""
    sides = np.full((len(kernel), len(contrasts)), np.nan)
    for column, contrast in enumerate(contrasts):
        sides[contrast.rows, column] = contrast.inside
    predicted = np.zeros(sides.shape)
    for held in (fold == number for number in np.unique(fold)):
        known = pd.DataFrame(sides[~held])
        targets = (known - known.mean()).fillna(0).to_numpy()
        system = kernel[np.ix_(~held, ~held)] + _PENALTY * np.eye(len(targets))
        factor = scipy.linalg.cho_factor(system, overwrite_a=True, check_finite=False)
        predicted[held] = kernel[np.ix_(held, ~held)] @ scipy.linalg.cho_solve(factor, targets)
    return [predicted[contrast.rows, column] for column, contrast in enumerate(contrasts)]
