"""Performance under another mix of cells, by post-stratification.

A cell is the images of one label and one value of an attribute. ``cell`` numbers them, and
``weight`` divides each cell's new share among its images; both have shape ``(n_images,)``. The new
shares are taken as known, so only the variation within cells makes an estimate uncertain.
"""

from collections.abc import Callable, Sequence

import numpy as np

from skshortcut._stats._auc import count_pairs, effective_size_of_rarer_class
from skshortcut._stats._estimates import Estimate, Interval, deviations_in_cells, undefined


def weighted_auc(
    score: np.ndarray, positive: np.ndarray, cell: np.ndarray, weight: np.ndarray
) -> Estimate:
    """Estimate the post-stratified AUC. All arguments have shape ``(n_images,)``."""
    positive_total = weight[positive].sum()
    negative_total = weight[~positive].sum()
    if positive_total == 0 or negative_total == 0:
        return undefined(len(score))

    weight = weight / np.where(positive, positive_total, negative_total)
    placement, _ = count_pairs(score, positive, weight=weight)
    value = float(np.clip(weight[positive] @ placement[positive], 0, 1))
    influence = weight * deviations_in_cells(placement, cell)
    return Estimate(value, influence, effective_size_of_rarer_class(positive, weight))


def weighted_share(
    hits: np.ndarray, among: np.ndarray, cell: np.ndarray, weight: np.ndarray
) -> Estimate:
    """Estimate the post-stratified share of ``hits`` among some images, as a ratio estimator.

    All arguments have shape ``(n_images,)``; ``hits`` and ``among`` are boolean.
    """
    total_weight = weight @ among
    if total_weight == 0:
        return undefined(len(hits))
    value = float(np.clip(weight @ (hits & among) / total_weight, 0, 1))

    # An image that is not counted moves the ratio as little as one at the ratio itself would.
    outcome = np.where(among, hits, value)
    influence = weight / total_weight * deviations_in_cells(outcome, cell)
    is_cell_counted = np.bincount(cell, weights=among) > 0
    influence[~is_cell_counted[cell]] = 0

    kish_size = total_weight**2 / (weight**2 @ among)
    return Estimate(value, influence, kish_size)


def mixed_rate(rate: Callable[[np.ndarray], float], cells: Sequence[Interval]) -> Interval:
    """Bound a rate that is a function of independent proportions, from their intervals.

    Each proportion is moved to the ends of its interval in turn, and the changes in the rate are
    squared and added: the method of variance estimates recovery (Zou and Donner 2008). Unlike a
    standard error, this allows for a small cell whose images happen not to vary.

    Parameters
    ----------
    rate : callable
        Takes proportions of shape ``(n_cells,)``, and returns a rate in 0..1.
    cells : sequence of Interval
        Each cell's proportion.
    """
    proportions = np.array([cell.value for cell in cells])
    value = rate(proportions)

    changes = np.empty((len(cells), 2))
    for index, cell in enumerate(cells):
        for side, end in enumerate((cell.low, cell.high)):
            moved = proportions.copy()
            moved[index] = end
            changes[index, side] = rate(moved) - value
    changes = np.nan_to_num(changes)

    fall = np.linalg.norm(changes.min(axis=1, initial=0))
    rise = np.linalg.norm(changes.max(axis=1, initial=0))
    return Interval(value, float(np.maximum(0, value - fall)), float(np.minimum(1, value + rise)))
