"""How many statistics differ between an attribute's values, apart from the labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_SHRINKAGE = 0.1  # of the correlations, towards none
_OVERLAP = 0.5  # the share of a cue's squared size that may lie along the label's direction
_LEAST_DISTANCE, _LEAST_Z = 0.5, 4
_MOST_SEVERITY = 2  # times the difference between the labels


class Design:
    """A regression on values and on ``labels``, which have a column for each class but one.

    Each value's effect is measured from the mean image. What could be a value's or a label's is
    taken to be the label's.
    """

    def __init__(self, codes: np.ndarray, n_values: int, labels: np.ndarray, n_units: int) -> None:
        values, n_labels = np.eye(n_values)[codes], labels.shape[1]
        self.columns = np.c_[np.ones(len(codes)), labels, values]
        ridge = np.diag([0, *[1e-6] * n_labels, *[1e-3] * n_values])
        self.weights = np.linalg.solve(self.columns.T @ self.columns + ridge, self.columns.T)
        self.shares, of_values = values.mean(axis=0), self.weights[-n_values:]
        self.of_labels = self.weights[1 : 1 + n_labels]
        self.of_values = (of_values - self.shares @ of_values) * (self.shares > 0)[:, None]
        self.repeats = len(codes) / n_units  # a patient's images are taken to be alike
        self.variances = self.repeats * (self.of_values**2).sum(axis=1)

    def fit(self, statistics: np.ndarray) -> "Differences":
        """Regress statistics, which have a row for each image."""
        of_values, of_labels, weights, columns = (
            matrix.astype(statistics.dtype)
            for matrix in (self.of_values, self.of_labels, self.weights, self.columns)
        )
        residuals = statistics - columns @ (weights @ statistics)
        # A statistic that a mark fixes has no spread, and is not known to infinite precision.
        total = statistics.std(axis=0)
        spread = np.maximum(residuals.std(axis=0), 0.05 * (total + total.mean()) + 1e-9)
        return Differences(self, of_values @ statistics, of_labels @ statistics, residuals, spread)


@dataclass(frozen=True)
class Differences:
    """The effects of the ``values`` and of the ``labels``, each with a column for a statistic."""

    design: Design
    values: np.ndarray
    labels: np.ndarray
    residuals: np.ndarray
    spread: np.ndarray

    def apart_from(self, severity: np.ndarray) -> np.ndarray:
        """Return the values' effects, less so much of each label's as ``severity`` says."""
        return self.values - severity @ self.labels

    def unmarked(self) -> "Differences":
        """Of the cells of a picture, keep those that severity could explain, less their median."""
        values, labels, residuals = (
            own - np.median(own, axis=1, keepdims=True)
            for own in (self.values, self.labels, self.residuals)
        )
        spread = np.maximum(residuals.std(axis=0), 0.1 * self.spread)
        rest = (1 - self.design.shares)[:, None]
        most = _MOST_SEVERITY * rest * np.abs(labels).max(axis=0, initial=0)
        noise = _LEAST_Z * np.sqrt(self.design.variances)[:, None] * spread
        kept = (np.abs(values) <= most + noise).all(axis=0)
        return Differences(
            self.design, values[:, kept], labels[:, kept], residuals[:, kept], spread[kept]
        )

    @cached_property
    def whitening(self) -> np.ndarray:
        """Takes statistics to coordinates in which the residuals are about standard."""
        scaled = self.residuals / self.spread
        n_images, width = scaled.shape
        shrinkage = max(_SHRINKAGE, width / (width + n_images))
        variances, axes = np.linalg.eigh(scaled.T @ scaled / n_images)
        return axes / np.sqrt((1 - shrinkage) * variances + shrinkage) / self.spread[:, None]

    @cached_property
    def freedom(self) -> float:
        """The squared length that a residual has there."""
        return float(((self.residuals @ self.whitening) ** 2).sum(axis=1).mean())

    def across(self, severity: np.ndarray) -> np.ndarray:
        """Return the values' whitened effects, with nothing left along their severity."""
        values, along = self.values @ self.whitening, severity @ self.labels @ self.whitening
        lengths = (along**2).sum(axis=1, keepdims=True).clip(1e-30)
        return values - along * (values * along).sum(axis=1, keepdims=True) / lengths

    def reliable(self, severity: np.ndarray) -> np.ndarray | None:
        """Return the effects apart from severity, shrunk by their noise; ``None`` if all are."""
        squares, variances = (self.across(severity) ** 2).sum(axis=1), self.design.variances
        excess = (squares - self.freedom * variances).clip(0)
        is_clear = excess > _LEAST_Z * np.sqrt(2 * max(self.freedom, 1)) * variances
        is_large = np.sqrt(excess) >= _LEAST_DISTANCE * (1 - self.design.shares)
        if not (is_clear & is_large).any():
            return None
        return self.apart_from(severity) * (excess / squares.clip(1e-30))[:, None]


def severity_of(kinds: Sequence[Differences]) -> np.ndarray:
    """Estimate, for each value, how far along each label's direction its images lie.

    More severe cases show in every kind of statistic, and a cue in some. So each kind counts less
    the more it differs in other directions too.
    """
    design = kinds[0].design
    n_values, n_labels = len(design.of_values), len(design.of_labels)
    precision, moments = np.tile(np.eye(n_labels), (n_values, 1, 1)), np.zeros((n_values, n_labels))
    for kind in kinds if n_labels else ():
        values, labels = kind.values @ kind.whitening, kind.labels @ kind.whitening
        # Where value and label are tied, their effects share noise, which would bias the slope.
        noise = kind.freedom * design.repeats
        products = values @ labels.T - noise * design.of_values @ design.of_labels.T
        label_noise = noise * design.of_labels @ design.of_labels.T
        sizes, axes = np.linalg.eigh(labels @ labels.T - label_noise)
        squares = axes * sizes.clip(label_noise.trace() / n_labels / 2 + 1e-12) @ axes.T
        left = ((values - np.linalg.solve(squares, products.T).T @ labels) ** 2).sum(axis=1)
        cue = (left - kind.freedom * design.variances).clip(0)
        weights = 1 / (design.variances + _OVERLAP * cue + 1e-12)
        precision += weights[:, None, None] * squares
        moments += weights[:, None] * products
    return np.linalg.solve(precision, moments[..., None])[..., 0]
