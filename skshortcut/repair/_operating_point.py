"""Where a repaired model decides: the offsets that keep the original's sensitivity.

``logits`` have shape ``(n_images, n_classes)``, and offsets, which are added to them, have shape
``(n_classes,)``. Without its offsets, a repair treats the classes as equally common.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

# Sinkhorn's iteration ends when every class is within this ratio of its share, on a log scale.
SHARE_TOLERANCE = 1e-3
MAX_ITERATIONS = 200

# At the last of these temperatures, a mean probability is nearly a share of the predictions.
TEMPERATURES = (1, 0.3, 0.1, 0.03)


@dataclass(frozen=True)
class OperatingPoint:
    """How the original model decides, and what a repaired one must keep of that.

    Attributes
    ----------
    thresholds : ndarray of shape (n_classes,)
        The user's threshold, as logits: the class that exceeds its own the most is predicted.
    positive : int or None
        The positive class.
    prior : ndarray of shape (n_classes,), or None
        The shares of the classes that the user wants the probabilities to assume.
    labels, predicted : ndarray of shape (n_images,)
        Each image's class, and the class that the original predicts.
    """

    thresholds: np.ndarray
    positive: int | None
    prior: np.ndarray | None
    labels: np.ndarray
    predicted: np.ndarray

    def predict(self, logits: np.ndarray) -> np.ndarray:
        """Return the class of each image."""
        return (logits - self.thresholds).argmax(axis=1)

    def sensitivity_lost(self, logits: np.ndarray) -> float:
        """Return the original's sensitivity less that of these logits, if it is to be kept."""
        if self.positive is None or self.prior is not None:
            return 0.0
        is_positive = self.labels == self.positive
        before = np.mean(self.predicted[is_positive] == self.positive)
        return float(before - np.mean(self.predict(logits[is_positive]) == self.positive))

    def matching_offsets(self, logits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the offsets with which the images at ``rows`` get the original's sensitivity.

        Without a positive class, each class gets the original's share of the predictions.
        """
        predicted = self.predicted[rows]
        if self.positive is None:
            counts = np.bincount(predicted, minlength=logits.shape[1])
            return self.thresholds + _offsets_for_counts(logits, counts)

        is_positive = self.labels[rows] == self.positive
        scores = logits[is_positive, self.positive] - logits[is_positive, 1 - self.positive]
        n_detected = int((predicted[is_positive] == self.positive).sum())
        offsets = self.thresholds.copy()
        offsets[self.positive] -= _cut_below(scores, n_detected)
        return offsets


def balancing_offsets(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the offsets that make each class's mean probability its share of the ``weights``."""
    shares = np.bincount(labels, weights, minlength=logits.shape[1]) / weights.sum()
    return _sinkhorn(logits, shares.clip(1e-6), weights)


def _cut_below(scores: np.ndarray, n_above: int) -> float:
    """Return a cut midway between the ``n_above`` highest scores and the others.

    If all are to lie on one side, it is midway from the nearest score to 0, which treats the
    classes alike; or just past that score, if 0 would not leave them all on that side.
    """
    descending = np.sort(scores)[::-1]
    rounding = 1e-3
    ceiling = max(descending[0], 0) + rounding
    floor = min(descending[-1], 0) - rounding
    bounded = np.concatenate([[ceiling], descending, [floor]])
    return float(bounded[n_above : n_above + 2].mean())


def _offsets_for_counts(logits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return offsets with which each class is predicted about so many times."""
    counts = counts.clip(0.25)  # a share of zero has no logarithm
    offsets = np.zeros(logits.shape[1])
    for temperature in TEMPERATURES:
        sharpened = (logits + offsets) / temperature
        offsets += temperature * _sinkhorn(sharpened, counts / counts.sum(), weights=None)
    return offsets


def _sinkhorn(logits: np.ndarray, shares: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Find offsets that give these mean probabilities, by iterative proportional fitting."""
    offsets = np.zeros(logits.shape[1])
    for _ in range(MAX_ITERATIONS):
        probabilities = special.softmax(logits + offsets, axis=1)
        means = np.average(probabilities, axis=0, weights=weights)
        errors = np.log(shares / means.clip(1e-12))
        if np.abs(errors).max() < SHARE_TOLERANCE:
            break
        offsets += errors.clip(-1, 1)  # a mean near 0 would give a huge step
    return offsets
