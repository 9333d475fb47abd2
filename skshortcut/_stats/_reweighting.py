"""Performance under another mix of the observed cells."""

from collections.abc import Callable, Sequence

import numpy as np

from skshortcut._stats._auc import placements
from skshortcut._stats._estimates import Estimate, Interval, spread_in_cells, undefined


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


def mixed_rate(rate: Callable[[np.ndarray], float], cells: Sequence[Interval]) -> Interval:
    """Bound a function of the cells' shares, by squaring and adding what each one's bounds do.

    A small cell may show no spread at all, and its exact interval still leaves doubt.
    """
    shares, lows, highs = np.array(cells).T
    value, one_at_a_time = rate(shares), np.eye(len(shares), dtype=bool)
    moved = [
        [rate(shares + own * (ends - shares)) for own in one_at_a_time] for ends in (lows, highs)
    ]
    moves = np.nan_to_num(np.array(moved) - value)
    down, up = (np.linalg.norm(side.clip(0).max(axis=0)) for side in (-moves, moves))
    return Interval(value, float(np.maximum(0, value - down)), float(np.minimum(1, value + up)))
