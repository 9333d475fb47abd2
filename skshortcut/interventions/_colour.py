"""The aspect "colour": a tone curve for each channel."""

from dataclasses import dataclass

import numpy as np

from skshortcut.interventions._sample import Sample
from skshortcut.interventions._statistics import QUANTILE_LEVELS

# A tone curve adds an offset to each pixel, interpolated linearly between this many knots.
N_KNOTS = 9

# The weight of the penalty that keeps a curve smooth.
SMOOTHNESS = 0.05

# The weight of the curve's slope in that penalty, relative to its curvature.
SLOPE_WEIGHT = 0.1

# A curve must keep rising, or it would invert some of an image's tones.
MIN_SLOPE = 0.1


@dataclass(frozen=True)
class ToneCurves:
    """Shifts the quantiles of each channel by the mean difference between two values.

    Attributes
    ----------
    knots : ndarray of shape (n_channels, n_knots)
        The intensities at which the offsets are fitted.
    basis : ndarray of shape (n_values, n_channels, n_quantiles, n_knots)
        How far each quantile of a value's images moves, on average, with the offset at each knot.
    effects : ndarray of shape (n_values, n_channels, n_quantiles)
        The effect of each value on the quantiles.
    """

    name = "colour"
    is_local = False

    knots: np.ndarray
    basis: np.ndarray
    effects: np.ndarray

    def apply(
        self, image: np.ndarray, source: int, target: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Map the tones of an image from those of the value ``source`` to those of ``target``."""
        offsets = self._fit_offsets(source, target)
        change = [
            np.interp(channel, channel_knots, channel_offsets)
            for channel, channel_knots, channel_offsets in zip(
                image, self.knots, offsets, strict=True
            )
        ]
        return image + np.array(change, dtype=image.dtype)

    def _fit_offsets(self, source: int, target: int) -> np.ndarray:
        """Fit offsets of shape ``(n_channels, n_knots)`` by penalised least squares."""
        slopes = np.diff(np.eye(N_KNOTS), n=1, axis=0)
        curvatures = np.diff(np.eye(N_KNOTS), n=2, axis=0)
        penalty = SMOOTHNESS * (curvatures.T @ curvatures + SLOPE_WEIGHT * slopes.T @ slopes)

        quantile_shifts = self.effects[target] - self.effects[source]
        basis = self.basis[source]
        transposed = basis.transpose(0, 2, 1)
        solution = np.linalg.solve(
            transposed @ basis + penalty, transposed @ quantile_shifts[..., None]
        )
        offsets = solution[..., 0]

        # The curve is knots + offsets. It has the minimum slope if offsets + ramp never falls.
        ramp = (1 - MIN_SLOPE) * self.knots
        return np.maximum.accumulate(offsets + ramp, axis=1) - ramp


def learn_colour(sample: Sample) -> ToneCurves | None:
    """Learn the tone curves, or return None if the values do not differ in their quantiles."""
    effects = sample.differences["quantiles"].reliable_effects(sample.severity)
    if effects is None:
        return None

    n_images, n_channels = sample.pixels.shape[:2]
    n_quantiles = len(QUANTILE_LEVELS)
    effects = effects.reshape(sample.n_values, n_channels, n_quantiles)
    quantiles = sample.statistics["quantiles"].reshape(n_images, n_channels, n_quantiles)

    darkest = quantiles.min(axis=(0, 2))
    brightest = quantiles.max(axis=(0, 2))
    # The margin keeps the knots of a constant channel apart.
    knots = np.linspace(darkest, brightest + 1e-6, N_KNOTS, axis=1)

    # The weights of linear interpolation: (n_images, n_channels, n_quantiles, n_knots).
    knot_spacing = np.diff(knots)[:, None, :1]
    distances = np.abs((quantiles[..., None] - knots[:, None]) / knot_spacing)
    knot_weights = (1 - distances).clip(min=0)
    return ToneCurves(knots, sample.mean_by_value(knot_weights), effects)
