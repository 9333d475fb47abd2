"""How statistics of images differ between an attribute's values, apart from the labels.

An attribute, such as the site, has *values*, such as hospitals. The statistics are regressed on the
labels and the values, and an *effect* is a coefficient of that multivariate linear regression.

A site's images may also differ because its cases are more severe. They then lie further along the
direction of a label's effect. ``severity``, of shape ``(n_values, n_labels)``, says how much
further, in multiples of that effect. What is left of the site's effect is its appearance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

# Ridge penalties that make the regression solvable. The penalty on the values is much larger, so an
# effect that could be due to either a value or a label is attributed to the label.
LABEL_PENALTY = 1e-6
VALUE_PENALTY = 1e-3

# A statistic's *spread* is the standard deviation of its residuals. One that a value determines,
# such as a pixel under a stamp, has none, and would get an infinite weight. So the spread is at
# least this share of the sum of the statistic's standard deviation and the mean of all of them.
MIN_RELATIVE_SPREAD = 0.05

# For the same reason, subtracting the median leaves a statistic at least this share of its spread.
MIN_SPREAD_AFTER_CENTRING = 0.1

# Correlations are shrunk towards zero by at least this much, so that their matrix can be inverted.
MIN_SHRINKAGE = 0.1

# An effect is more than noise beyond this many standard errors. Many are tested, so it is strict.
MIN_Z_SCORE = 4

# A smaller Mahalanobis distance between a value and the others is not worth an edit.
MIN_DISTANCE = 0.5

# Severity can explain up to this many times the difference between the labels.
MAX_SEVERITY = 2

# A cue may happen to lie along the labels' direction, and pass for severity. This share of its
# squared length is counted as uncertainty in the severity.
CUE_SHARE_ALONG_LABELS = 0.5

# These keep constant statistics and absent values from being divided by zero.
MIN_SPREAD = 1e-9
MIN_VARIANCE = 1e-12
MIN_SQUARED_LENGTH = 1e-30


class Design:
    """The design matrix of a ridge regression on the labels and on an attribute's values.

    It is solved once, so that fitting any statistics of the same images is a matrix product.

    Parameters
    ----------
    codes : ndarray of int, of shape (n_images,)
        Each image's value, from 0.
    n_values : int
        The number of values. Some may have no image.
    labels : ndarray of shape (n_images, n_labels)
        An indicator column for each class but one.
    n_patients : int
        The number of patients.

    Attributes
    ----------
    of_values : ndarray of shape (n_values, n_images)
        ``of_values @ statistics`` is each value's effect, measured from the mean image.
    of_labels : ndarray of shape (n_labels, n_images)
        ``of_labels @ statistics`` is each label's effect.
    shares : ndarray of shape (n_values,)
        Each value's share of the images.
    shares_of_others : ndarray of shape (n_values,)
        The share of the images that have another value. A value's effect is this share of its
        difference from those images, since the mean image includes the value's own.
    images_per_patient : float
        Variances are multiplied by this, as if a patient's images were identical.
    variances : ndarray of shape (n_values,)
        The variance of each value's effect, where the residuals have a variance of one.
    """

    def __init__(
        self, codes: np.ndarray, n_values: int, labels: np.ndarray, n_patients: int
    ) -> None:
        n_images, n_labels = labels.shape
        indicators = np.eye(n_values)[codes]
        self._matrix = np.column_stack([np.ones(n_images), labels, indicators])
        penalties = np.r_[0, np.full(n_labels, LABEL_PENALTY), np.full(n_values, VALUE_PENALTY)]
        gram = self._matrix.T @ self._matrix + np.diag(penalties)
        self._solver = np.linalg.solve(gram, self._matrix.T)

        self.shares = indicators.mean(axis=0)
        self.shares_of_others = 1 - self.shares
        self.of_labels = self._solver[1 : 1 + n_labels]
        uncentred = self._solver[1 + n_labels :]
        self.of_values = uncentred - self.shares @ uncentred
        self.of_values[self.shares == 0] = 0

        self.images_per_patient = n_images / n_patients
        self.variances = self.images_per_patient * (self.of_values**2).sum(axis=1)

    def fit(self, statistics: np.ndarray) -> "Differences":
        """Regress statistics of shape ``(n_images, n_statistics)``, keeping their dtype."""
        dtype = statistics.dtype
        coefficients = self._solver.astype(dtype) @ statistics
        residuals = statistics - self._matrix.astype(dtype) @ coefficients

        total_spread = statistics.std(axis=0)
        min_spread = MIN_RELATIVE_SPREAD * (total_spread + total_spread.mean()) + MIN_SPREAD
        return Differences(
            design=self,
            value_effects=self.of_values.astype(dtype) @ statistics,
            label_effects=self.of_labels.astype(dtype) @ statistics,
            residuals=residuals,
            spread=np.maximum(residuals.std(axis=0), min_spread),
        )


def _minus_row_medians(matrix: np.ndarray) -> np.ndarray:
    return matrix - np.median(matrix, axis=1, keepdims=True)


@dataclass(frozen=True)
class Differences:
    """The fitted regression of one kind of statistic, such as the quantiles of brightness.

    Attributes
    ----------
    design : Design
        The predictors.
    value_effects : ndarray of shape (n_values, n_statistics)
        The effect of each value.
    label_effects : ndarray of shape (n_labels, n_statistics)
        The effect of each label.
    residuals : ndarray of shape (n_images, n_statistics)
        What neither the values nor the labels explain.
    spread : ndarray of shape (n_statistics,)
        The standard deviation of the residuals, kept above zero.
    """

    design: Design
    value_effects: np.ndarray
    label_effects: np.ndarray
    residuals: np.ndarray
    spread: np.ndarray

    def effects_apart_from(self, severity: np.ndarray) -> np.ndarray:
        """Subtract what severity explains from the values' effects: (n_values, n_statistics)."""
        return self.value_effects - severity @ self.label_effects

    def without_marked_cells(self) -> "Differences":
        """For statistics that are the cells of a grid, drop the cells that hold a mark.

        A cell holds a mark, such as a stamp, if it differs between values by more than severity and
        noise could explain. The median cell is subtracted first, which removes a change in overall
        brightness.
        """
        value_effects = _minus_row_medians(self.value_effects)
        label_effects = _minus_row_medians(self.label_effects)
        residuals = _minus_row_medians(self.residuals)
        spread = np.maximum(residuals.std(axis=0), MIN_SPREAD_AFTER_CENTRING * self.spread)

        largest_label_effect = np.abs(label_effects).max(axis=0, initial=0)
        by_severity = MAX_SEVERITY * self.design.shares_of_others[:, None] * largest_label_effect
        by_noise = MIN_Z_SCORE * np.sqrt(self.design.variances)[:, None] * spread
        is_unmarked = (np.abs(value_effects) <= by_severity + by_noise).all(axis=0)
        return Differences(
            design=self.design,
            value_effects=value_effects[:, is_unmarked],
            label_effects=label_effects[:, is_unmarked],
            residuals=residuals[:, is_unmarked],
            spread=spread[is_unmarked],
        )

    @cached_property
    def whitening(self) -> np.ndarray:
        """The matrix that makes the residuals about uncorrelated, with a variance of one.

        It has shape ``(n_statistics, n_statistics)``, and multiplies statistics from the right. The
        correlations are shrunk towards the identity, and more so with few images per statistic.
        """
        standardised = self.residuals / self.spread
        n_images, n_statistics = standardised.shape
        shrinkage = max(MIN_SHRINKAGE, n_statistics / (n_statistics + n_images))
        eigenvalues, eigenvectors = np.linalg.eigh(standardised.T @ standardised / n_images)
        shrunk_eigenvalues = (1 - shrinkage) * eigenvalues + shrinkage
        return eigenvectors / np.sqrt(shrunk_eigenvalues) / self.spread[:, None]

    @cached_property
    def degrees_of_freedom(self) -> float:
        """The effective degrees of freedom: the mean squared length of a whitened residual."""
        whitened = self.residuals @ self.whitening
        return float((whitened**2).sum(axis=1).mean())

    def effects_orthogonal_to(self, severity: np.ndarray) -> np.ndarray:
        """Return the values' whitened effects, with the direction of their severity projected out.

        The result has shape ``(n_values, n_statistics)``.
        """
        effects = self.value_effects @ self.whitening
        directions = severity @ self.label_effects @ self.whitening
        squared_lengths = (directions**2).sum(axis=1, keepdims=True).clip(MIN_SQUARED_LENGTH)
        overlaps = (effects * directions).sum(axis=1, keepdims=True)
        return effects - directions * overlaps / squared_lengths

    def reliable_effects(self, severity: np.ndarray) -> np.ndarray | None:
        """Return the effects apart from severity, each shrunk by the share of it that is noise.

        This is positive-part James-Stein shrinkage. The result has shape
        ``(n_values, n_statistics)``, or is ``None`` if no value's effect is both clear and large.
        """
        # Noise alone gives a squared length that is the effect's variance times a chi-square.
        squared_lengths = (self.effects_orthogonal_to(severity) ** 2).sum(axis=1)
        noise_mean = self.degrees_of_freedom * self.design.variances
        noise_std = np.sqrt(2 * max(self.degrees_of_freedom, 1)) * self.design.variances
        signal = (squared_lengths - noise_mean).clip(0)

        is_clear = signal > MIN_Z_SCORE * noise_std
        is_large = np.sqrt(signal) >= MIN_DISTANCE * self.design.shares_of_others
        if not (is_clear & is_large).any():
            return None
        signal_share = signal / squared_lengths.clip(MIN_SQUARED_LENGTH)
        return self.effects_apart_from(severity) * signal_share[:, None]


def _normal_equations(regression: Differences) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Set up the regression of the values' whitened effects on the labels' effects.

    Both effects are estimated from the same images, so they share noise, which would bias the
    slope. Its expected size is subtracted: the method of moments for errors in variables (Fuller
    1987, Measurement Error Models).

    Returns
    -------
    gram : ndarray of shape (n_labels, n_labels)
    moments : ndarray of shape (n_values, n_labels)
        A value's severity solves ``gram @ severity = moments[value]``.
    variances : ndarray of shape (n_values,)
        How uncertain each value's effect is along the labels' direction, from noise and from a cue.
    """
    design = regression.design
    value_effects = regression.value_effects @ regression.whitening
    label_effects = regression.label_effects @ regression.whitening

    noise_scale = regression.degrees_of_freedom * design.images_per_patient
    shared_noise = noise_scale * design.of_values @ design.of_labels.T
    label_noise = noise_scale * design.of_labels @ design.of_labels.T
    moments = value_effects @ label_effects.T - shared_noise

    # Where the labels hardly differ, the subtraction could leave nothing to divide by. So at least
    # half as much as the noise is left.
    eigenvalues, eigenvectors = np.linalg.eigh(label_effects @ label_effects.T - label_noise)
    min_eigenvalue = label_noise.diagonal().mean() / 2 + MIN_VARIANCE
    gram = (eigenvectors * eigenvalues.clip(min_eigenvalue)) @ eigenvectors.T

    # What neither severity nor noise explains is a cue.
    severity = np.linalg.solve(gram, moments.T).T
    unexplained = ((value_effects - severity @ label_effects) ** 2).sum(axis=1)
    squared_cue = (unexplained - regression.degrees_of_freedom * design.variances).clip(0)
    return gram, moments, design.variances + CUE_SHARE_ALONG_LABELS * squared_cue + MIN_VARIANCE


def estimate_severity(regressions: Sequence[Differences]) -> np.ndarray:
    """Estimate how far along each label's direction each value lies; ``(n_values, n_labels)``.

    There is one regression for each kind of statistic. More severe cases show in every kind, and a
    cue only in some. So the kinds are pooled by inverse-variance weighting, in which a kind counts
    less the more it differs in other directions too. A standard normal prior keeps the estimate
    near zero where they say little.
    """
    design = regressions[0].design
    n_values = len(design.of_values)
    n_labels = len(design.of_labels)
    if n_labels == 0:
        return np.zeros((n_values, 0))

    precision = np.tile(np.eye(n_labels), (n_values, 1, 1))
    pooled_moments = np.zeros((n_values, n_labels))
    for regression in regressions:
        gram, moments, variances = _normal_equations(regression)
        precision += gram / variances[:, None, None]
        pooled_moments += moments / variances[:, None]
    return np.linalg.solve(precision, pooled_moments[..., None])[..., 0]
