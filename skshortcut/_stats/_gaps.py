"""Comparing a rate, or the AUC, between each value of an attribute and all the other values.

Both figures are ratios of sums over images, so they share one variance: that of a ratio estimator
in a cluster sample (Cochran 1977, Sampling Techniques). A cluster is one patient's images with one
value. ``codes`` has shape ``(n_images,)``, and numbers the values from 0. Any ``patients`` must be
numbered with integers too.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats._auc import count_pairs
from skshortcut._stats._estimates import MAX_TRIALS_PER_PATIENT

# The sums over the other values are differences of totals, which leave rounding error for a zero.
RATIO_TOLERANCE = 1e-9
VARIANCE_TOLERANCE = 1e-15

# Each pair is summed at both of its images, which doubles the denominator. So an image moves the
# ratio of the sums half as far as it moves the AUC.
AUC_VARIANCE_FACTOR = 2**2


@dataclass(frozen=True)
class Ratios:
    """Figures in 0..1, their effective sample sizes and their variances, by value.

    The sizes are capped, so that each value's bounds are conservative. The variances are as
    estimated, so that they can be pooled over many values.
    """

    values: np.ndarray
    sizes: np.ndarray
    variances: np.ndarray

    def bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Return Jeffreys' lower and upper bounds (Brown, Cai and DasGupta 2001).

        Each is one-sided, at the level ``alpha``.
        """
        n_hits = np.nan_to_num(self.values) * self.sizes
        n_misses = self.sizes - n_hits
        low = special.betaincinv(n_hits + 0.5, n_misses + 0.5, alpha)
        high = special.betaincinv(n_hits + 0.5, n_misses + 0.5, 1 - alpha)
        return np.minimum(low, self.values), np.maximum(high, self.values)


@dataclass(frozen=True)
class Gaps:
    """Each value's figure beside that of all the other values.

    Attributes
    ----------
    own : Ratios
        The figure among the images with each value.
    rest : Ratios
        The figure among the images without it.
    n_patients : ndarray of shape (n_values,)
        The number of patients that each value's figure rests on.
    """

    own: Ratios
    rest: Ratios
    n_patients: np.ndarray

    def bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Bound how far each value falls below the rest, by Newcombe's (1998) square-and-add.

        Each bound has shape ``(n_values,)``, and is one-sided at the level ``alpha``.
        """
        own_low, own_high = self.own.bounds(alpha)
        rest_low, rest_high = self.rest.bounds(alpha)
        gap = self.rest.values - self.own.values
        low = gap - np.hypot(self.rest.values - rest_low, own_high - self.own.values)
        high = gap + np.hypot(rest_high - self.rest.values, self.own.values - own_low)
        return low, high


def _find_clusters(
    codes: np.ndarray, patients: np.ndarray | None, n_values: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cluster of each image, and the value of each cluster."""
    if patients is None:
        return np.arange(len(codes)), codes
    cluster, keys = pd.factorize(patients.astype(np.int64) * n_values + codes)
    return cluster, keys % n_values


def _patients_by_value(
    codes: np.ndarray, patients: np.ndarray | None, is_counted: np.ndarray
) -> np.ndarray:
    """Count each value's patients among some of the images; shape ``(n_values,)``."""
    n_values = codes.max() + 1
    patients = None if patients is None else patients[is_counted]
    _, value_of_cluster = _find_clusters(codes[is_counted], patients, n_values)
    return np.bincount(value_of_cluster, minlength=n_values)


def _ratios(
    sums: np.ndarray, n_patients: np.ndarray, max_sizes: np.ndarray, variance_factor: float
) -> Ratios:
    """Estimate ratios from the sums over clusters of y, x, y², xy and x², in rows of ``sums``.

    A cluster's y is its part of the numerator, and its x is its part of the denominator.
    """
    sum_y, sum_x, sum_yy, sum_xy, sum_xx = sums
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(sum_x > RATIO_TOLERANCE, sum_y / sum_x, np.nan).clip(0, 1)
        variance = (sum_yy - 2 * ratio * sum_xy + ratio**2 * sum_xx) / sum_x**2
        small_sample_bias = 1 - 1 / n_patients  # Bessel's correction divides by this.
        corrected_variance = variance_factor * variance / small_sample_bias
        effective_size = ratio * (1 - ratio) / corrected_variance

    # Where the clusters do not vary, as at 0 and 1, each patient counts as one trial.
    is_interior = (ratio > RATIO_TOLERANCE) & (ratio < 1 - RATIO_TOLERANCE)
    varies = is_interior & (variance > VARIANCE_TOLERANCE)
    sizes = np.where(varies, effective_size.clip(0, max_sizes), n_patients)
    return Ratios(ratio, sizes, np.where(varies & (n_patients > 1), corrected_variance, 0))


def _over_other_values(by_value: np.ndarray) -> np.ndarray:
    """For each value, sum the entries of all the others along the last axis."""
    return by_value.sum(axis=-1, keepdims=True) - by_value


def _compare_ratios(
    numerators: np.ndarray,
    denominators: np.ndarray,
    codes: np.ndarray,
    patients: np.ndarray | None,
    *,
    n_patients: np.ndarray,
    max_sizes: np.ndarray,
    variance_factor: float = 1,
) -> Gaps:
    """Compare ``sum(numerators) / sum(denominators)`` between each value and the others.

    The first four arguments have shape ``(n_images,)``. ``n_patients`` and ``max_sizes``, the cap
    on the effective sample size, have shape ``(n_values,)``.
    """
    n_values = len(n_patients)
    cluster, value_of_cluster = _find_clusters(codes, patients, n_values)
    y = np.bincount(cluster, weights=numerators)
    x = np.bincount(cluster, weights=denominators)
    sums = np.array(
        [np.bincount(value_of_cluster, term, n_values) for term in (y, x, y**2, x * y, x**2)]
    )
    own = _ratios(sums, n_patients, max_sizes, variance_factor)
    rest = _ratios(
        _over_other_values(sums),
        _over_other_values(n_patients),
        _over_other_values(max_sizes),
        variance_factor,
    )
    return Gaps(own, rest, n_patients)


def rate_gaps(
    hits: np.ndarray, among: np.ndarray, codes: np.ndarray, patients: np.ndarray | None
) -> Gaps:
    """Compare the share of ``hits`` among some images, such as the sensitivity, between values.

    All arguments have shape ``(n_images,)``; ``hits`` and ``among`` are boolean.
    """
    n_patients = _patients_by_value(codes, patients, among)
    n_images = np.bincount(codes, weights=among)
    return _compare_ratios(
        hits & among, among, codes, patients, n_patients=n_patients, max_sizes=n_images
    )


def auc_gaps(
    margins: np.ndarray, labels: np.ndarray, codes: np.ndarray, patients: np.ndarray | None
) -> Gaps:
    """Compare the AUC within each value with the AUC within the other values.

    ``margins`` has shape ``(n_images, n_classes)``, and the other arguments ``(n_images,)``. With
    more than two classes, the pairs of each class against the rest are pooled.
    """
    classes = np.unique(labels).tolist()
    scored_classes = [1] if margins.shape[1] == 2 else classes
    concordant = np.zeros(len(labels))
    pairs = np.zeros(len(labels))
    for label in scored_classes:
        more_concordant, more_pairs = count_pairs(margins[:, label], labels == label, strata=codes)
        concordant += more_concordant
        pairs += more_pairs

    # An AUC is only as precise as the patients outside the commonest class allow.
    by_class = np.array([_patients_by_value(codes, patients, labels == label) for label in classes])
    n_patients = by_class.sum(axis=0) - by_class.max(axis=0)
    return _compare_ratios(
        concordant,
        pairs,
        codes,
        patients,
        n_patients=n_patients,
        max_sizes=MAX_TRIALS_PER_PATIENT * n_patients,
        variance_factor=AUC_VARIANCE_FACTOR,
    )
