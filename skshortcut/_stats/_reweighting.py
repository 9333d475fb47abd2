"""Performance under another mix of the observed cells."""

import numpy as np

from skshortcut._stats._auc import placements
from skshortcut._stats._estimates import Estimate, spread_in_cells, undefined


def weighted_auc(
    score: np.ndarray, positive: np.ndarray, cell: np.ndarray, weight: np.ndarray
) -> Estimate:
    """Estimate the AUC with each cell given a fixed total weight."""
    totals = np.where(positive, weight[positive].sum(), weight[~positive].sum())
    if positive.all() or not positive.any() or not totals.all():
        return undefined(len(score))
    weight = weight / totals
    placement = placements(score, positive, weight)
    value = float(np.clip(weight[positive] @ placement[positive], 0, 1))
    worth = min(1 / (weight[side] ** 2).sum() for side in (positive, ~positive))
    return Estimate(value, weight * spread_in_cells(placement, cell), worth)


def weighted_share(
    hits: np.ndarray, among: np.ndarray, cell: np.ndarray, weight: np.ndarray
) -> Estimate:
    """Estimate the share of hits among some images, with each cell given a fixed total weight."""
    if not (total := weight @ among):
        return undefined(len(hits))
    value = float(np.clip(weight @ (hits & among) / total, 0, 1))
    influence = weight / total * spread_in_cells((hits - value) * among, cell)
    return Estimate(value, influence, total**2 / (weight**2 @ among))
