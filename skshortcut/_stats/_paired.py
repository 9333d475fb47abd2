"""Two models' accuracies on the same images, by cell, with what chance could make of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

_DRAWS, _DRAWS_AT_ONCE = 1000, 20
_PRIOR = 0.5  # of an image that only one model gets right, so that agreement still leaves doubt


@dataclass(frozen=True)
class PairedCells:
    """Accuracies of shape ``(1 + draws, cells)``: as observed, and then as they might have been."""

    before: np.ndarray
    after: np.ndarray
    n_units: np.ndarray

    def worst(self, fewest: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each model's lowest accuracy among the cells of so many patients, or NaN."""
        large = self.n_units >= fewest
        if not large.any():
            return np.full(len(self.before), np.nan), np.full(len(self.after), np.nan)
        return self.before[:, large].min(axis=1), self.after[:, large].min(axis=1)


def paired_cells(
    before: np.ndarray, after: np.ndarray, cell: np.ndarray, units: np.ndarray | None, seed: int
) -> PairedCells:
    """Reweight the patients at random (the Bayesian bootstrap). Cells count from 0, with no gap."""
    unit = np.arange(len(cell)) if units is None else pd.factorize(units)[0]
    shape, rng = (unit.max() + 1, cell.max() + 1), np.random.default_rng(seed)
    tallies = [
        sparse.csr_array((hits.astype(float), (unit, cell)), shape=shape)
        for hits in (np.ones(len(cell)), before, after)
    ]
    parts = [[tally.sum(axis=0)[None] for tally in tallies]]
    for _ in range(_DRAWS // _DRAWS_AT_ONCE):
        weights = rng.exponential(size=(_DRAWS_AT_ONCE, shape[0]))
        only = rng.gamma(_PRIOR, size=(2, _DRAWS_AT_ONCE, shape[1]))
        extra = (only.sum(axis=0), *only)
        parts.append([weights @ tally + more for tally, more in zip(tallies, extra, strict=True)])
    sizes, right_before, right_after = np.concatenate(parts, axis=1)
    return PairedCells(right_before / sizes, right_after / sizes, (tallies[0] > 0).sum(axis=0))


def change(before: np.ndarray, after: np.ndarray, alpha: float) -> dict[str, float]:
    """Sum up one column of draws: both values, and their difference with its interval."""
    difference = after - before
    low, high = np.quantile(difference[1:], [alpha / 2, 1 - alpha / 2])
    return {
        "before": before[0],
        "after": after[0],
        "difference": difference[0],
        "difference_low": np.minimum(low, difference[0]),
        "difference_high": np.maximum(high, difference[0]),
    }
