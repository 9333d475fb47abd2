"""The aspect "colour": a tone curve for each channel."""

from dataclasses import dataclass

import numpy as np

from skshortcut.interventions._appearance import LEVELS
from skshortcut.interventions._sample import Sample

_N_KNOTS, _STIFFNESS, _LEAST_SLOPE = 9, 0.05, 0.1


@dataclass
class ToneCurves:
    """Moves each channel's quantiles, on average, by the difference of two values' ``effects``.

    ``reach`` says, by value and channel, how far each quantile moves with the curve at each knot.
    """

    knots: np.ndarray
    reach: np.ndarray
    effects: np.ndarray
    name, is_local = "colour", False

    def apply(
        self, image: np.ndarray, source: int, target: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return an image of the value ``source`` as ``target`` would have made it."""
        reach, wanted = self.reach[source], self.effects[target] - self.effects[source]
        slopes, bends = (np.diff(np.eye(_N_KNOTS), order, axis=0) for order in (1, 2))
        penalty = _STIFFNESS * (bends.T @ bends + 0.1 * slopes.T @ slopes)
        across = reach.transpose(0, 2, 1)
        offsets = np.linalg.solve(across @ reach + penalty, across @ wanted[..., None])[..., 0]
        # A curve that fell would turn an image's tones over.
        floor = (1 - _LEAST_SLOPE) * self.knots
        offsets = np.maximum.accumulate(offsets + floor, axis=1) - floor
        return image + np.array(list(map(np.interp, image, self.knots, offsets)), dtype=image.dtype)


def learn_colour(sample: Sample) -> ToneCurves | None:
    """Return the curves, if the values differ in their tones."""
    if (effects := sample.differences["quantiles"].reliable(sample.severity)) is None:
        return None
    tones = sample.statistics["quantiles"].reshape(len(sample.codes), -1, len(LEVELS))
    lowest, highest = tones.min(axis=(0, 2)), tones.max(axis=(0, 2))
    knots = np.linspace(lowest, highest + 1e-6, _N_KNOTS, axis=1)
    steps = (tones[..., None] - knots[:, None]) / np.diff(knots)[:, None, :1]
    hats = (1 - np.abs(steps)).clip(0)
    reach = [
        hats[sample.codes == code if share else slice(None)].mean(axis=0)
        for code, share in enumerate(sample.design.shares)
    ]
    return ToneCurves(knots, np.array(reach), effects.reshape(sample.n_values, *tones.shape[1:]))
