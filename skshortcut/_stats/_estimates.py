"""Estimates that carry each image's influence, and their intervals clustered by patient.

An image's influence is the derivative of an estimate with respect to that image's weight: the
infinitesimal jackknife (Efron 1982, The Jackknife, the Bootstrap and Other Resampling Plans).
Summed by patient, the influences give the variance that resampling patients would show, in one
pass. The influence of a difference or a mean of estimates is the difference or mean of theirs.

Throughout this package, ``patients`` has shape ``(n_images,)`` and gives the patient of each
image, or any other cluster of dependent images. With ``None``, each image is a separate patient.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

# A smaller variance is rounding error, and counts as zero.
NEGLIGIBLE_VARIANCE = 1e-24

# With fewer, the t quantile is so large that the interval says nothing.
MIN_DEGREES_OF_FREEDOM = 2

# A few patients may vary little by chance, so the effective sample size of an AUC is capped at this
# many trials for each patient of the rarer class. A uniform placement has a variance of 1/12, which
# is a third of a fair coin's.
MAX_TRIALS_PER_PATIENT = 3

# Keeps Wilson's formula finite. At this size the interval is nearly all of 0..1.
MIN_EFFECTIVE_SIZE = 0.1


class Interval(NamedTuple):
    """An estimate, and the ends of its confidence interval."""

    value: float
    low: float
    high: float


UNKNOWN = Interval(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Estimate:
    """A statistic, with what is needed to put an interval around it.

    Attributes
    ----------
    value : float
        The estimate, or NaN if it is undefined for these images.
    influence : ndarray of shape (n_images,)
        Each image's influence on the value.
    n_patients : float
        The number of patients that limits its precision: for an AUC, those of the rarer class.
    """

    value: float
    influence: np.ndarray
    n_patients: float

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Return the paired difference of two estimates from the same images."""
        return Estimate(
            value=self.value - other.value,
            influence=self.influence - other.influence,
            n_patients=min(self.n_patients, other.n_patients),
        )


def undefined(n_samples: int) -> Estimate:
    """Return the estimate of a statistic that is undefined for these images."""
    return Estimate(np.nan, np.zeros(n_samples), 0)


def count_patients(patients: np.ndarray | None, rows: np.ndarray) -> int:
    """Count the patients among the images whose indices are ``rows``."""
    if patients is None:
        return len(rows)
    return len(pd.unique(patients[rows]))


def patient_codes(patients: np.ndarray | None, n_images: int) -> np.ndarray:
    """Number each image's patient from 0, in order of appearance; shape ``(n_images,)``."""
    if patients is None:
        return np.arange(n_images)
    return pd.factorize(patients)[0]


def deviations_in_cells(values: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Return each value's deviation from the mean of its cell, with Bessel's correction.

    A cell of one image has no mean to deviate from, and yet its value is uncertain. It is measured
    from one half instead. The mean square about any fixed point is at least the variance, so this
    errs towards wide intervals, for a paired difference of two estimates as well.

    Parameters
    ----------
    values : ndarray of shape (n_images,)
        Between 0 and 1.
    cell : ndarray of int, of shape (n_images,)
        The index of each image's cell, which is any group of images.

    Returns
    -------
    ndarray of shape (n_images,)
    """
    cell_size = np.bincount(cell)[cell]
    cell_mean = np.bincount(cell, weights=values)[cell] / cell_size
    correction = np.sqrt(cell_size / np.maximum(cell_size - 1, 1))
    return np.where(cell_size > 1, (values - cell_mean) * correction, values - 0.5)


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """Average estimates from the same images, leaving out those that are undefined."""
    defined = [estimate for estimate in estimates if np.isfinite(estimate.value)]
    if not defined:
        return estimates[0]
    value = np.mean([estimate.value for estimate in defined])
    influence = np.mean([estimate.influence for estimate in defined], axis=0)
    # The size of one sample whose mean is as precise as the mean of these samples' means.
    n_patients = len(defined) ** 2 / sum(1 / estimate.n_patients for estimate in defined)
    return Estimate(float(value), influence, n_patients)


def standard_error(estimate: Estimate, patients: np.ndarray | None) -> tuple[float, float]:
    """Return the cluster-robust standard error, and its degrees of freedom.

    This is the sandwich estimator with the leverage correction that Bell and McCaffrey (2002) give
    for a mean. The degrees of freedom are few where a few patients hold most of the variance
    (Satterthwaite's approximation) or most of the images (Kish's effective number of patients).
    With one patient, the error is infinite.
    """
    n_images = len(estimate.influence)
    patient = patient_codes(patients, n_images)
    leverage = np.bincount(patient) / n_images
    if len(leverage) < 2:
        return np.inf, 1

    # A patient with many images pulls the estimate towards them, which shrinks their residuals.
    patient_influence = np.bincount(patient, weights=estimate.influence)
    contributions = patient_influence**2 / (1 - leverage)
    variance = contributions.sum()
    if variance < NEGLIGIBLE_VARIANCE:
        return 0, 1

    satterthwaite_dof = 2 * variance**2 / (contributions**2).sum()
    kish_dof = 1 / (leverage**2).sum() - 1
    dof = max(MIN_DEGREES_OF_FREEDOM, min(satterthwaite_dof, kish_dof))
    return float(np.sqrt(variance)), dof


def interval(estimate: Estimate, patients: np.ndarray | None, alpha: float) -> Interval:
    """Return the two-sided t interval of an estimate without bounds, such as a difference."""
    if np.isnan(estimate.value):
        return UNKNOWN
    error, dof = standard_error(estimate, patients)
    half_width = special.stdtrit(dof, 1 - alpha / 2) * error
    return Interval(estimate.value, estimate.value - half_width, estimate.value + half_width)


def _effective_size(proportion: float, error: float, dof: float, alpha: float) -> float:
    """Return the number of independent trials that would give a proportion this standard error.

    It is reduced for the degrees of freedom of the error, after Korn and Graubard (1998).
    """
    if error == 0:
        return np.inf
    t_over_z = special.stdtrit(dof, 1 - alpha / 2) / special.ndtri(1 - alpha / 2)
    return proportion * (1 - proportion) / (t_over_z * error) ** 2


def bounded_interval(estimate: Estimate, patients: np.ndarray | None, alpha: float) -> Interval:
    """Return Wilson's (1927) score interval of an estimate in 0..1, such as an AUC.

    The number of trials is the effective sample size. Where the images do not vary, as at 0 and 1,
    it is the number of patients.
    """
    value = estimate.value
    if np.isnan(value):
        return UNKNOWN

    error, dof = standard_error(estimate, patients)
    if error > 0 and 0 < value < 1:
        n_trials = _effective_size(value, error, dof, alpha)
        n_trials = np.clip(
            n_trials, MIN_EFFECTIVE_SIZE, MAX_TRIALS_PER_PATIENT * estimate.n_patients
        )
    else:
        n_trials = estimate.n_patients

    z = special.ndtri(1 - alpha / 2)
    denominator = 1 + z**2 / n_trials
    centre = (value + z**2 / (2 * n_trials)) / denominator
    variance = value * (1 - value) / n_trials + z**2 / (4 * n_trials**2)
    half_width = z * np.sqrt(variance) / denominator

    # At 0 and 1, rounding can put an end just outside the range, or just past the value.
    low = max(0.0, min(value, centre - half_width))
    high = min(1.0, max(value, centre + half_width))
    return Interval(value, low, high)


def share(hits: np.ndarray, patients: np.ndarray | None) -> Estimate:
    """Estimate the proportion of true values in ``hits``, of shape ``(n_images,)``."""
    n_images = len(hits)
    if n_images == 0:
        return undefined(0)
    proportion = float(hits.mean())
    influence = (hits - proportion) / n_images
    return Estimate(proportion, influence, count_patients(patients, np.arange(n_images)))


def share_interval(hits: np.ndarray, patients: np.ndarray | None, alpha: float) -> Interval:
    """Return Clopper and Pearson's (1934) interval of the proportion of true values in ``hits``.

    Where patients have several images, the number of trials is the effective sample size (Korn and
    Graubard 1998). ``hits`` has shape ``(n_images,)``.
    """
    n_images = len(hits)
    if n_images == 0:
        return UNKNOWN

    estimate = share(hits, patients)
    proportion = estimate.value
    is_clustered = estimate.n_patients < n_images
    if is_clustered and 0 < proportion < 1:
        error, dof = standard_error(estimate, patients)
        n_trials = np.clip(_effective_size(proportion, error, dof, alpha), 1, n_images)
    else:
        n_trials = estimate.n_patients

    n_hits = proportion * n_trials
    n_misses = n_trials - n_hits
    low = special.betaincinv(n_hits, n_misses + 1, alpha / 2) if proportion > 0 else 0.0
    high = special.betaincinv(n_hits + 1, n_misses, 1 - alpha / 2) if proportion < 1 else 1.0
    return Interval(proportion, float(low), float(high))
