"""``AttributeProbe``: at which layers a site, a scanner or a sex can be read off."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.linalg
from scipy import special
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from skshortcut._stats import (
    MIN_UNITS,
    Contrast,
    Estimate,
    auc,
    find_contrasts,
    in_turns,
    join_copies,
    standard_error,
)
from skshortcut._utils.attributes import read_attribute
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.seeds import RandomStateLike, as_seed, scramble
from skshortcut._utils.threads import thread_map
from skshortcut._utils.validation import as_groups, as_labels, check_number
from skshortcut.features import LayerFeatures
from skshortcut.features._internal import as_features
from skshortcut.neighbors._internal import row_blocks

_FOLDS = 5
_PENALTY = 0.1  # of a sample's mean squared length


class AttributeProbe(BaseEstimator):
    """Measure how well an attribute can be decoded from each layer, among images of one label.

    Within a label, so that an attribute which merely follows the disease is not decoded through
    it. Encoded is not used: the model's output may ignore what its features hold.

    The decoder is a cross-fitted ridge regression on standardised features. The AUROC is the mean
    over each label and each value against the rest, weighted by the smaller side; sides of fewer
    than ten images or groups are left out.

    Read more in the :doc:`user guide </audit>`.

    Parameters
    ----------
    max_samples : int, default=2000
        The most samples used, shared equally among the labels.
    alpha : float, default=0.05
        Intervals have level ``1 - alpha``. They count groups, and are widened by the square
        root of two for the decoder's own variance.
    random_state : int, RandomState or None, default=0
        Seeds the sample and the folds.
    verbose : bool or "auto", default="auto"
        Show progress; ``"auto"`` does once the work has taken three seconds.

    Attributes
    ----------
    auroc_ : Series
        By layer; 0.5 is chance.
    auroc_interval_ : DataFrame
        ``low`` and ``high``, by layer.

    See Also
    --------
    ShortcutAudit : Also tests whether the score follows the attribute.

    References
    ----------
    Glocker, Jones, Bernhardt and Winzeck. Algorithmic encoding of protected characteristics in
    chest X-ray disease detection models. eBioMedicine, 2023.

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
        self.auroc_ = found["auroc"]
        reach = special.ndtri(1 - self.alpha / 2) * found["error"]
        ends = {"low": self.auroc_ - reach, "high": self.auroc_ + reach}
        self.auroc_interval_ = pd.DataFrame(ends).clip(0, 1)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def as_values(attribute: Any, n_samples: int, name: str = "attribute") -> np.ndarray:
    """Return an attribute as text, with a quantity cut at its median and "" where it is missing."""
    halves = read_attribute(attribute, n_samples, name).in_bands(2)
    return halves.with_rare_merged(MIN_UNITS).text.astype(str)


def sample_by_label(ids: np.ndarray, labels: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Choose at most so many rows, shared equally among the labels."""
    return np.sort(in_turns(ids, labels, seed)[:most])


def decode(
    feats: LayerFeatures, attributes: Mapping[str, np.ndarray], seed: int, verbose: Verbose
) -> dict[str, pd.DataFrame]:
    """Give each attribute's ``auroc`` and its standard ``error``, by layer.

    An attribute without a usable comparison is left out.
    """
    labels, units = np.asarray(feats.labels), join_copies(feats.sample_ids, feats.groups)
    contrasts = {name: find_contrasts(values, labels, units) for name, values in attributes.items()}
    contrasts = {name: found for name, found in contrasts.items() if found}
    if not contrasts:
        return {}
    every = [contrast for found in contrasts.values() for contrast in found]
    sides = np.full((len(feats), len(every)), np.nan)
    for column, contrast in enumerate(every):
        sides[contrast.rows, column] = contrast.inside
    fold = _folds(feats.sample_ids, units, seed)
    results: dict[str, dict[str, tuple[float, float]]] = {name: {} for name in contrasts}
    layers = feats.layer_names
    with thread_map() as each:
        fitted = each(lambda layer: _cross_fit(feats[layer], labels, sides, fold), layers)
        for layer in progress(layers, label="Decoding", verbose=verbose):
            scores = iter(next(fitted).T)
            for name, found in contrasts.items():
                results[name][layer] = _mean_auroc(found, [next(scores) for _ in found], units)
    return {
        name: pd.DataFrame(rows, ["auroc", "error"]).T.rename_axis("layer")
        for name, rows in results.items()
    }


def _mean_auroc(
    contrasts: list[Contrast], scores: list[np.ndarray], units: np.ndarray | None
) -> tuple[float, float]:
    sizes = np.array([min(c.inside.sum(), (~c.inside).sum()) for c in contrasts])
    value, influence = 0.0, np.zeros(len(scores[0]))
    for contrast, score, weight in zip(contrasts, scores, sizes / sizes.sum(), strict=True):
        found = auc(score[contrast.rows], contrast.inside)
        value += weight * found.value
        influence[contrast.rows] += weight * found.influence
    # Each image is both scored and trained on, which at chance doubles the variance.
    return value, np.sqrt(2) * standard_error(Estimate(value, influence, sizes.sum()), units)[0]


def _folds(ids: np.ndarray, units: np.ndarray | None, seed: int) -> np.ndarray:
    keys = scramble(ids, seed + 1)
    if units is not None:
        keys = pd.Series(keys).groupby(units).transform("min").to_numpy()
    return np.unique(keys, return_inverse=True)[1] % _FOLDS


def _standardised(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    block = np.array(values, dtype=np.float64)
    for label in np.unique(labels):
        block[labels == label] -= block[labels == label].mean(axis=0)
    return (block / block.std(axis=0).clip(1e-12)).astype(np.float32)


def _solve(system: np.ndarray, penalty: float, targets: np.ndarray) -> np.ndarray:
    system[np.diag_indices_from(system)] += max(penalty, 1e-12)
    factor = scipy.linalg.cho_factor(system, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, targets.astype(system.dtype), check_finite=False)


def _cross_fit(
    values: np.ndarray, labels: np.ndarray, sides: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    """Predict the held-out rows of every column of ``sides``, from one factorisation a fold.

    The products are taken between features or between images, whichever are fewer.
    """
    n_rows, width = values.shape
    is_narrow = width < 0.8 * n_rows
    if is_narrow:
        rows = _standardised(values, labels)
        products = rows.T @ rows
    else:
        blocks = (_standardised(values[:, part], labels) for part in row_blocks(width, n_rows))
        products = sum((block @ block.T for block in blocks), np.zeros((), dtype=np.float32))
    penalty = _PENALTY * products.trace() / n_rows
    predicted = np.zeros(sides.shape)
    for held in (fold == number for number in np.unique(fold)):
        known = pd.DataFrame(sides[~held])
        targets = (known - known.mean()).fillna(0).to_numpy(np.float32)
        if is_narrow:
            system = products - rows[held].T @ rows[held]
            predicted[held] = rows[held] @ _solve(system, penalty, rows[~held].T @ targets)
        else:
            weights = _solve(products[np.ix_(~held, ~held)], penalty, targets)
            predicted[held] = products[np.ix_(held, ~held)] @ weights
    return predicted
