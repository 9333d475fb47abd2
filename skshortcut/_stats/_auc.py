"""Areas under the ROC curve: as observed, within values of an attribute, and after balancing it."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from skshortcut._stats._estimates import Estimate, count_units, mean_of, spread_in_cells, undefined

_FEWEST_FOR_A_SPREAD = 5
# From a score and which images are positive.
Area = Callable[[np.ndarray, np.ndarray], Estimate]
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def resampled_auc(score: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the AUC under each row of sample weights; NaN where one side has no weight."""
    order = np.argsort(score, kind="stable")
    starts = np.flatnonzero(np.r_[True, score[order][1:] != score[order][:-1]])
    ordered = weights[:, order].astype(np.float64)
    ups = np.add.reduceat(ordered * positive[order], starts, axis=1)
    downs = np.add.reduceat(ordered, starts, axis=1) - ups
    wins = (ups * (downs.cumsum(axis=1) - downs / 2)).sum(axis=1)
    with np.errstate(invalid="ignore"):
        return wins / (ups.sum(axis=1) * downs.sum(axis=1))


def resampled_group_aucs(
    score: np.ndarray, positive: np.ndarray, group: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the AUC of each group's positives against all negatives, a column for each group.

    There is a row for each row of sample weights, with NaN where one side has no weight.
    """
    negatives = np.flatnonzero(~positive)[np.argsort(score[~positive], kind="stable")]
    totals = np.pad(weights[:, negatives].cumsum(axis=1, dtype=float), [(0, 0), (1, 0)])
    below, up_to = (
        totals[:, score[negatives].searchsorted(score[positive], side)] for side in _SIDES
    )
    members = (group[positive, None] == np.unique(group[positive])).astype(float)
    own = weights[:, positive]
    with np.errstate(invalid="ignore"):
        return (own * (below + up_to) / 2) @ members / (own @ members * totals[:, -1:])


def _wins(
    score: np.ndarray, positive: np.ndarray, weight: np.ndarray, strata: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weigh each image's opponents in its stratum: those ranked rightly against it, and all."""
    rank = np.unique(score, return_inverse=True)[1]
    ties, tie = rank[:0], rank
    if strata.any():
        ties, tie = np.unique(strata * len(score) + rank, return_inverse=True)
    stratum = ties // len(score) if len(ties) else np.zeros(rank.max() + 1, dtype=np.intp)
    below, totals = [], []
    for side in (~positive, positive):
        tied = np.bincount(tie, weight * side)
        total = np.bincount(stratum, tied)
        below.append((tied.cumsum() - tied / 2 - (total.cumsum() - total)[stratum])[tie])
        totals.append(total[strata])
    return np.where(positive, below[0], totals[1] - below[1]), np.where(positive, *totals)


def _fewest_units(units: np.ndarray | None, positive: np.ndarray, used: np.ndarray) -> int:
    return min(count_units(units, np.flatnonzero(used & side)) for side in (positive, ~positive))


def placements(score: np.ndarray, positive: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Give each image the weight of the other side's images that are ranked rightly against it."""
    return _wins(score, positive, weight, np.zeros(len(score), dtype=np.intp))[0]


def wins_within(
    score: np.ndarray, positive: np.ndarray, strata: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Count each image's opponents in its stratum: those ranked rightly against it, and all."""
    return _wins(score, positive, np.ones(len(score)), strata)


def auc(
    score: np.ndarray,
    positive: np.ndarray,
    units: np.ndarray | None = None,
    within: np.ndarray | None = None,
) -> Estimate:
    """Estimate the AUC; with ``within``, over the pairs of images that share its code."""
    if positive.all() or not positive.any():
        return undefined(len(score))
    strata = np.zeros(len(score), dtype=np.intp) if within is None else within
    wins, opponents = wins_within(score, positive, strata)
    n_pairs = opponents[positive].sum()
    if not n_pairs:
        return undefined(len(score))
    value = float(np.clip(wins[positive].sum() / n_pairs, 0, 1))
    influence = (wins - value * opponents) / n_pairs
    return Estimate(value, influence, _fewest_units(units, positive, opponents > 0))


def balanced_auc(
    score: np.ndarray, positive: np.ndarray, units: np.ndarray | None, codes: np.ndarray
) -> Estimate:
    """Estimate the AUC with each side weighted to the same mix of values, that of all images.

    A value that one side lacks cannot be balanced, and is left out.
    """
    cell = 2 * codes + positive
    sizes = np.bincount(cell, minlength=2 * codes.max() + 2).reshape(-1, 2)
    mix = sizes.sum(axis=1) * sizes.all(axis=1)
    if not mix.any():
        return undefined(len(score))
    size = sizes.ravel()[cell]
    weight = mix[codes] / mix.sum() / size
    placement = placements(score, positive, weight)
    value = float(np.clip(weight[positive] @ placement[positive], 0, 1))
    means = np.bincount(cell, placement, minlength=sizes.size) / sizes.ravel().clip(1)
    of_the_mix = (means.reshape(-1, 2).sum(axis=1)[codes] - 2 * value) / mix.sum()
    influence = (weight * spread_in_cells(placement, cell) + of_the_mix) * (weight > 0)
    # Unequal weights make the images worth fewer.
    worth = min(1 / (weight[side] ** 2).sum() for side in (positive, ~positive))
    return Estimate(value, influence, min(worth, _fewest_units(units, positive, weight > 0)))


def attribute_auc(
    codes: np.ndarray, positive: np.ndarray, units: np.ndarray | None, fold: np.ndarray
) -> Estimate:
    """Estimate the AUC of predicting the label from an attribute alone, cross-fitted.

    Images are compared within their fold only. Across folds, an attribute that says nothing would
    score below one half, since a fold that is rich in a label leaves the others poor in it.
    """
    shape = (codes.max() + 1, fold.max() + 1)
    cell = codes * shape[1] + fold
    seen, ill = (
        np.bincount(cell, weights, np.prod(shape)).reshape(shape) for weights in (None, positive)
    )
    seen, ill = (counts.sum(axis=1, keepdims=True) - counts for counts in (seen, ill))
    prior = ill.sum(axis=0) / seen.sum(axis=0).clip(1)
    return auc(((ill + prior) / (seen + 1)).ravel()[cell], positive, units, within=fold)


def mean_over_classes(area: Area, margins: np.ndarray, labels: np.ndarray) -> Estimate:
    """Average an AUC over the classes present, each against the rest; two classes have one."""
    present, sizes = np.unique(labels, return_counts=True)
    if margins.shape[1] == 2 or len(present) < 2:
        return area(margins[:, 1], labels == 1) if len(present) == 2 else undefined(len(labels))
    total, each = np.zeros(len(labels)), []
    for code in present:
        estimate = area(margins[:, code], labels == code)
        total += estimate.influence
        each.append(Estimate(estimate.value, np.zeros(1), estimate.n_units))
    mean, values = mean_of(each), np.array([estimate.value for estimate in each])
    if np.isnan(mean.value):
        return undefined(len(labels))
    # A small class shows little spread about its own AUC, so take it about the mean of all.
    apart = np.nan_to_num(values - mean.value) / sizes * (sizes < _FEWEST_FOR_A_SPREAD)
    influence = (total + apart[np.searchsorted(present, labels)]) / np.isfinite(values).sum()
    return Estimate(mean.value, influence, mean.n_units)
