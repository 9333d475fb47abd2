"""Directions in one layer along which images of one label fall into two groups."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

_MOST_COMPONENTS, _IMAGES_FOR_A_COMPONENT = 24, 10
_N_LEADING = 2
_RIDGE = 0.3  # for each feature
_SKEW_WEIGHT = 0.03  # so that a cue counts about as much on a fifth of the images as on half
_ROTATION_STEPS, _SHARPENING_STEPS, _CUT_STEPS = 25, 4, 8


@dataclass(frozen=True)
class Directions:
    """Candidates, by column. An image's strength is ``features @ weights - offsets``.

    ``contrasts`` is how the standardised features differ where a candidate is strong.
    """

    weights: np.ndarray
    offsets: np.ndarray
    contrasts: np.ndarray


class Labels:
    """Removes each label's mean from columns of values."""

    def __init__(self, labels: np.ndarray) -> None:
        self.codes = np.unique(labels, return_inverse=True)[1]
        self.members = np.eye(self.codes.max() + 1, dtype=np.float32)[self.codes].T
        self.shares = self.members.mean(axis=1)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Return a row for each label."""
        return self.members @ values / self.members.sum(axis=1, keepdims=True)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Return the values less their label's mean."""
        return values - self.means(values)[self.codes]


def two_means_cut(strengths: np.ndarray) -> np.ndarray:
    """Cut each column midway between the means of its two sides."""
    cuts = strengths.mean(axis=0)
    for _ in range(_CUT_STEPS):
        high = strengths > cuts
        sides = [
            (strengths * side).sum(axis=0) / side.sum(axis=0).clip(1) for side in (high, ~high)
        ]
        cuts = (sides[0] + sides[1]) / 2
    return cuts


def _scales(features: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Return the factors that standardise each feature within labels; 0 where it is constant."""
    spread = within.std(axis=0)
    varies = spread > 1e-5 * np.abs(features).max(axis=0)
    if not varies.any():
        return np.zeros_like(spread)
    return np.where(varies, 1 / np.maximum(spread, 0.05 * np.median(spread[varies])), 0)


def followed_direction(
    features: np.ndarray, labels: Labels, margins: np.ndarray, known: np.ndarray
) -> Directions | None:
    """Regress the score on the features, within labels and with the ``known`` cues held fixed.

    A faint tint hides in the images' own range of colours, so it does not split them in two. But
    the model has learned where it lies, and an early layer can express little else of the score.
    """
    known = labels.residuals(known)
    within, margins = (
        values - known @ np.linalg.lstsq(known, values, rcond=None)[0]
        for values in map(labels.residuals, (features, margins))
    )
    if not (scale := _scales(features, within)).any():
        return None
    standard = within * scale
    slopes = Ridge(_RIDGE * len(scale)).fit(standard, margins).coef_.T
    best = slopes[:, [(standard @ slopes).var(axis=0).argmax()]]
    weights = scale[:, None] * best
    contrasts = standard.T @ (standard @ best) / len(features)
    return Directions(weights, two_means_cut(features @ weights), contrasts)


def find_directions(features: np.ndarray, labels: Labels, seed: int) -> Directions | None:
    """Return the leading components within labels, and sharpened independent components."""
    within = labels.residuals(features)
    if not (scale := _scales(features, within)).any():
        return None
    standard = within * scale
    most = max(2, len(features) // _IMAGES_FOR_A_COMPONENT)
    size = min(_MOST_COMPONENTS, np.count_nonzero(scale), most)
    _, singular, axes = randomized_svd(standard, size, n_iter=2, random_state=seed)
    kept = singular > 1e-3 * singular[0]
    whitening = scale[:, None] * axes[kept].T * (np.sqrt(len(features)) / singular[kept])
    centre = features.mean(axis=0)
    white = ((features - centre) @ whitening).astype(np.float64)
    leading = np.eye(white.shape[1])[:, :_N_LEADING]
    starts = np.hstack([leading, _independent(white, labels)])
    directions = np.hstack([leading, _sharpened(white, labels, starts)])
    strengths = white @ directions
    weights = whitening @ directions
    contrasts = standard.T @ labels.residuals(strengths).astype(np.float32) / len(features)
    return Directions(weights, centre @ weights + two_means_cut(strengths), contrasts)


def _independent(white: np.ndarray, labels: Labels) -> np.ndarray:
    """Find independent components, by a few steps of FastICA.

    A cue is there or not, so along it the images are far from Gaussian. On a fifth of a label's
    images it has a Gaussian's kurtosis, so the skew within each label counts as well.
    """
    within = labels.residuals(white).astype(np.float32)
    rotation = np.eye(white.shape[1], dtype=np.float32)
    for _ in range(_ROTATION_STEPS):
        sources = within @ rotation
        squashed, bounded = np.tanh(sources), sources.clip(-3, 3)
        by_shape = within.T @ squashed / len(within) - rotation * (1 - squashed**2).mean(axis=0)
        skews = labels.means(bounded * bounded * bounded)[labels.codes]
        by_skew = within.T @ (skews * bounded * bounded) / len(within)
        step = by_shape * (by_shape * rotation).sum(axis=0) + _SKEW_WEIGHT * by_skew
        left, _, right = np.linalg.svd(step)
        rotation = left @ right
    return rotation


def _sharpened(white: np.ndarray, labels: Labels, directions: np.ndarray) -> np.ndarray:
    """Cut each direction in two, and refit it as the discriminant of its two sides.

    What the label adds to the features counts as noise, so one cut serves every label.
    """
    within, label_means = labels.residuals(white), labels.means(white)
    identity = np.eye(white.shape[1])
    for _ in range(_SHARPENING_STEPS):
        strengths = white @ directions
        present = (strengths > two_means_cut(strengths)).astype(np.float64)
        variance = (labels.residuals(present) ** 2).mean(axis=0).clip(1e-9)
        effects = (within.T @ present / len(white) / variance).T
        rates = (labels.means(present) - present.mean(axis=0)).T
        of_labels = label_means - rates[:, :, None] * effects[:, None]
        noise = 1.01 * identity - variance[:, None, None] * effects[:, :, None] * effects[:, None]
        noise += of_labels.transpose(0, 2, 1) * labels.shares @ of_labels
        directions = np.linalg.solve(noise, effects[..., None])[..., 0].T
        directions /= np.linalg.norm(directions, axis=0).clip(1e-12)
    return directions
