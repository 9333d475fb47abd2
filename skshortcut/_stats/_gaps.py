"""How each value of an attribute fares against all the others, in a rate or in the AUC."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats._auc import wins_within


@dataclass(frozen=True)
class Ratios:
    """Figures in 0..1, each with the number of independent trials that it is worth."""

    values: np.ndarray
    sizes: np.ndarray

    def bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Return Jeffreys' bounds, each of which is wrong with the chance ``alpha``."""
        hits = np.nan_to_num(self.values) * self.sizes
        low, high = (
            special.betaincinv(hits + 0.5, self.sizes - hits + 0.5, p) for p in (alpha, 1 - alpha)
        )
        return np.minimum(low, self.values), np.maximum(high, self.values)


@dataclass(frozen=True)
class Gaps:
    """By value: its ``own`` figure, that of the ``rest``, and the patients behind its own."""

    own: Ratios
    rest: Ratios
    n_units: np.ndarray

    def bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Bound how far each value falls below the rest, by Newcombe's square-and-add."""
        (own_low, own_high), (rest_low, rest_high) = self.own.bounds(alpha), self.rest.bounds(alpha)
        own, rest = self.own.values, self.rest.values
        return (
            rest - own - np.hypot(rest - rest_low, own_high - own),
            rest - own + np.hypot(rest_high - rest, own - own_low),
        )


def _units_by_value(
    codes: np.ndarray, units: np.ndarray | None, n_values: int
) -> tuple[np.ndarray, np.ndarray]:
    """Number the pairs of patient and value, and give the value of each."""
    if units is None:
        return np.arange(len(codes)), codes
    cluster, keys = pd.factorize(units.astype(np.int64) * n_values + codes)
    return cluster, keys % n_values


def _gaps(
    parts: np.ndarray,
    wholes: np.ndarray,
    codes: np.ndarray,
    units: np.ndarray | None,
    n_units: np.ndarray,
    most: np.ndarray,
    inflation: float,
) -> Gaps:
    """Compare ratios of sums. One is worth up to ``most`` trials, and ``n_units`` at 0 and 1."""
    cluster, code = _units_by_value(codes, units, len(n_units))
    part, whole = np.bincount(cluster, parts), np.bincount(cluster, wholes)
    terms = (part, whole, part**2, part * whole, whole**2)
    own = np.array([*(np.bincount(code, term, len(n_units)) for term in terms), n_units, most])

    def ratios(sums: np.ndarray) -> Ratios:
        part, whole, part_squares, products, whole_squares, n_units, most = sums
        with np.errstate(divide="ignore", invalid="ignore"):
            value = np.where(whole > 1e-9, part / whole, np.nan).clip(0, 1)
            spread = (part_squares - 2 * value * products + value**2 * whole_squares) / whole**2
            size = value * (1 - value) / (inflation * spread) * (1 - 1 / n_units)
        is_inside = (value > 1e-9) & (value < 1 - 1e-9) & (spread > 1e-15)
        return Ratios(value, np.where(is_inside, size.clip(0, most), n_units))

    return Gaps(ratios(own), ratios(own.sum(axis=1, keepdims=True) - own), n_units)


def _count_units(
    codes: np.ndarray, units: np.ndarray | None, rows: np.ndarray, n_values: int
) -> np.ndarray:
    own = _units_by_value(codes[rows], None if units is None else units[rows], n_values)[1]
    return np.bincount(own, minlength=n_values)


def rate_gaps(
    hits: np.ndarray, among: np.ndarray, codes: np.ndarray, units: np.ndarray | None
) -> Gaps:
    """Compare the share of hits among some images."""
    n_units = _count_units(codes, units, among, codes.max() + 1)
    return _gaps(hits & among, among, codes, units, n_units, np.bincount(codes, among), 1)


def auc_gaps(
    margins: np.ndarray, labels: np.ndarray, codes: np.ndarray, units: np.ndarray | None
) -> Gaps:
    """Compare the AUC within each value with that within the others; of many classes, pooled."""
    scored = [1] if margins.shape[1] == 2 else np.unique(labels).tolist()
    wins, opponents = np.sum(
        [wins_within(margins[:, c], labels == c, codes) for c in scored], axis=0
    )
    counts = np.array(
        [_count_units(codes, units, labels == c, codes.max() + 1) for c in np.unique(labels)]
    )
    fewest = counts.sum(axis=0) - counts.max(axis=0)
    # Each pair is counted from both its ends, so an image moves the ratio half as far as the AUC.
    return _gaps(wins, opponents, codes, units, fewest, 3 * fewest, 4)
