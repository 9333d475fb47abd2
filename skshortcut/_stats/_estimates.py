"""Estimates that carry each image's influence, from which intervals by patient follow.

An image's influence is how far the estimate moves with that image's weight (the infinitesimal
jackknife). Summed by patient, its spread is what resampling patients would show, at the cost of one
pass. Differences and means of estimates have the differences and means of their influences.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special


class Interval(NamedTuple):
    """An estimate, and the ends of its interval."""

    value: float
    low: float
    high: float


UNKNOWN = Interval(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Estimate:
    """A value, each image's influence on it, and how many patients it rests on at the least."""

    value: float
    influence: np.ndarray
    n_units: float

    def __sub__(self, other: "Estimate") -> "Estimate":
        fewest = min(self.n_units, other.n_units)
        return Estimate(self.value - other.value, self.influence - other.influence, fewest)


def undefined(n_samples: int) -> Estimate:
    """Return the estimate of what these images cannot show."""
    return Estimate(np.nan, np.zeros(n_samples), 0)


def count_units(units: np.ndarray | None, rows: np.ndarray) -> int:
    """Count the groups, or else the images, among some rows."""
    return len(rows) if units is None else len(pd.unique(units[rows]))


def spread_in_cells(values: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Return values of range 1 less their cell's mean, scaled to the true variance."""
    size = np.bincount(cell)[cell]
    spread = (values - np.bincount(cell, values)[cell] / size) * np.sqrt(size / (size - 1).clip(1))
    # A cell of one image shows no spread, so it is given that of a uniform variable.
    return np.where(size > 1, spread, 12**-0.5 * (-1.0) ** np.arange(len(values)))


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """Average those estimates that are defined."""
    known = [estimate for estimate in estimates if np.isfinite(estimate.value)]
    if not known:
        return estimates[0]
    influence = np.mean([estimate.influence for estimate in known], axis=0)
    n_units = len(known) ** 2 / sum(1 / estimate.n_units for estimate in known)
    return Estimate(float(np.mean([estimate.value for estimate in known])), influence, n_units)


def standard_error(estimate: Estimate, units: np.ndarray | None) -> tuple[float, float]:
    """Return the standard error over patients, and its degrees of freedom."""
    sums = estimate.influence
    sizes: np.ndarray = np.ones(len(sums))
    if units is not None:
        unit = pd.factorize(units)[0]
        sums, sizes = np.bincount(unit, sums), np.bincount(unit)
    shares = sizes / sizes.sum()
    if len(shares) < 2:
        return np.inf, 1
    # A patient with many images pulls the estimate towards itself, which hides its own influence.
    variances = sums**2 / (1 - shares)
    if variances.sum() < 1e-24:
        return 0, 1
    by_spread = 2 * variances.sum() ** 2 / (variances**2).sum()
    return float(np.sqrt(variances.sum())), max(2, min(by_spread, 1 / (shares**2).sum() - 1))


def interval(estimate: Estimate, units: np.ndarray | None, alpha: float) -> Interval:
    """Return the t interval of an estimate without bounds, such as a difference."""
    if np.isnan(estimate.value):
        return UNKNOWN
    error, freedom = standard_error(estimate, units)
    reach = special.stdtrit(freedom, 1 - alpha / 2) * error
    return Interval(estimate.value, estimate.value - reach, estimate.value + reach)


def bounded_interval(estimate: Estimate, units: np.ndarray | None, alpha: float) -> Interval:
    """Return Wilson's interval of an estimate in 0..1, such as an AUC, at its effective size."""
    value = estimate.value
    if np.isnan(value):
        return UNKNOWN
    error, freedom = standard_error(estimate, units)
    z = special.ndtri(1 - alpha / 2)
    size = estimate.n_units  # at 0 and 1 the images show no spread, and yet there is doubt
    if error > 0 and 0 < value < 1:
        widening = special.stdtrit(freedom, 1 - alpha / 2) / z
        size = np.clip(value * (1 - value) / (widening * error) ** 2, 0.1, 3 * size)
    centre = (value + z**2 / (2 * size)) / (1 + z**2 / size)
    reach = z * np.sqrt(value * (1 - value) / size + z**2 / (4 * size**2)) / (1 + z**2 / size)
    return Interval(
        value, max(0.0, min(value, centre - reach)), min(1.0, max(value, centre + reach))
    )


def share(hits: np.ndarray, units: np.ndarray | None) -> Estimate:
    """Estimate the share of true values."""
    if not len(hits):
        return undefined(0)
    value = float(hits.mean())
    return Estimate(value, (hits - value) / len(hits), count_units(units, np.arange(len(hits))))


def share_interval(hits: np.ndarray, units: np.ndarray | None, alpha: float) -> Interval:
    """Return Clopper and Pearson's interval of a share, at the size that its patients are worth."""
    if not len(hits):
        return UNKNOWN
    estimate = share(hits, units)
    value, size = estimate.value, estimate.n_units
    if size < len(hits) and 0 < value < 1:
        error, freedom = standard_error(estimate, units)
        widening = special.stdtrit(freedom, 1 - alpha / 2) / special.ndtri(1 - alpha / 2)
        size = np.clip(value * (1 - value) / max(widening * error, 1e-12) ** 2, 1, len(hits))
    k = value * size
    low = special.betaincinv(k, size - k + 1, alpha / 2) if value > 0 else 0.0
    high = special.betaincinv(k + 1, size - k, 1 - alpha / 2) if value < 1 else 1.0
    return Interval(value, float(low), float(high))
