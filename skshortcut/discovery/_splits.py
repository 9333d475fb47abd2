"""Splitting images into those with and those without a cue, within labels.

"Within labels" means after subtracting each label's mean, so that only images of the same label are
compared. An image's *strength* is its position along a direction in which a cue may lie.
"""

import numpy as np

# The separation of the two halves of one normal distribution, which has no gap at all.
GAUSSIAN_SEPARATION = 2.7

# From this separation, the images fall into two distinct groups.
DISTINCT_SEPARATION = 4.0

N_TWO_MEANS_ITERATIONS = 8


class LabelGroups:
    """Groups the rows of arrays of shape ``(n_images, n_columns)`` by the images' labels."""

    def __init__(self, labels: np.ndarray) -> None:
        classes, self.codes = np.unique(labels, return_inverse=True)
        self._one_hot = np.eye(len(classes), dtype=np.float32)[self.codes].T
        self.shares = self._one_hot.mean(axis=1)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Return each label's mean, of shape ``(n_labels, n_columns)``."""
        return self._one_hot @ values / self._one_hot.sum(axis=1, keepdims=True)

    def centre(self, values: np.ndarray) -> np.ndarray:
        """Subtract from each row the mean of its label."""
        return values - self.means(values)[self.codes]


def two_means_threshold(strengths: np.ndarray) -> np.ndarray:
    """Split each column of ``(n_images, n_columns)`` by 2-means, and return the thresholds."""
    thresholds = strengths.mean(axis=0)
    for _ in range(N_TWO_MEANS_ITERATIONS):
        is_above = strengths > thresholds
        upper_means = _masked_means(strengths, is_above)
        lower_means = _masked_means(strengths, ~is_above)
        thresholds = (upper_means + lower_means) / 2
    return thresholds


def _masked_means(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Average each column where the mask is true. A column with no such entry gets 0."""
    return (values * mask).sum(axis=0) / mask.sum(axis=0).clip(min=1)


def separation(strengths: np.ndarray, by_label: LabelGroups) -> np.ndarray:
    """Return Cohen's d, within labels, between the images above and below zero in each column."""
    presence = by_label.centre((strengths > 0).astype(float))
    centred = by_label.centre(strengths)
    # The difference of means is the slope of a regression of the strength on the presence.
    difference = (presence * centred).sum(axis=0) / (presence**2).sum(axis=0).clip(min=1e-9)
    residuals = centred - difference * presence
    return difference / residuals.std(axis=0).clip(min=1e-9)


def unit_columns(values: np.ndarray) -> np.ndarray:
    """Scale each column to length 1. Dot products of centred columns are then correlations."""
    return values / np.linalg.norm(values, axis=0).clip(min=1e-12)
