"""The aspect "texture": sharpness, by a filter, and noise, which no filter can add."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from skshortcut.interventions._appearance import frequencies, grey_and_colour, ring_powers, rings
from skshortcut.interventions._sample import Sample

_MOST_GAIN = 6
_N_TRIED = 48  # images on which an amount of noise is tried


@dataclass
class Sharpness:
    """Filters the grey and the colour, by the difference of two values' log power in each ring."""

    sides: tuple[int, ...]
    effects: np.ndarray
    name, is_local = "texture", False

    def apply(
        self, image: np.ndarray, source: int, target: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return an image of the value ``source`` as ``target`` would have made it."""
        centres = frequencies(self.sides, self.sides).ravel() @ rings(self.sides)
        own, changed = frequencies(image.shape[1:], self.sides), np.zeros_like(image)
        logs = self.effects[target] - self.effects[source]
        for part, log in zip(grey_and_colour(image), logs, strict=True):
            gain = np.exp(np.interp(own, centres, log) / 2).clip(max=_MOST_GAIN).astype(image.dtype)
            changed += fft.idctn(gain * fft.dctn(part, axes=(1, 2)), axes=(1, 2))
        return changed


@dataclass
class Noise:
    """Adds or smooths away the difference of two values' ``variances``, in grey and in colour."""

    sides: tuple[int, ...]
    variances: np.ndarray
    name, is_local = "texture", False

    def apply(
        self, image: np.ndarray, source: int, target: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return an image of the value ``source`` as ``target`` would have made it."""
        # Shrinking an image averages its noise, so a larger one needs more.
        wanted = (self.variances[target] - self.variances[source]) * (
            image[0].size / np.prod(self.sides)
        )
        changed = np.zeros_like(image)
        draws = grey_and_colour(rng.standard_normal(image.shape, dtype=np.float32))
        for part, draw, variance in zip(grey_and_colour(image), draws, wanted, strict=True):
            if variance >= 0:
                changed += part + np.sqrt(variance) * draw / draw.std()
            else:
                changed += _denoised(part, -variance)
        return changed


def _denoised(image: np.ndarray, variance: float) -> np.ndarray:
    """Smooth only where the image varies no more than this noise would make it (Lee's filter)."""
    mean, square = (ndimage.uniform_filter(v, 5, axes=(1, 2)) for v in (image, image**2))
    return mean + (1 - 1.2 * variance / (square - mean**2).clip(1e-12)).clip(0) * (image - mean)


def learn_sharpness(sample: Sample) -> Sharpness | None:
    """Return the filters, if the values differ in their spectra."""
    if (effects := sample.differences["rings"].reliable(sample.severity)) is None:
        return None
    sides = sample.pixels.shape[2:]
    return Sharpness(sides, effects.reshape(sample.n_values, -1, rings(sides).shape[1]))


def learn_noise(sample: Sample) -> Noise | None:
    """Return each value's noise above the quietest value's, if they differ in their spectra."""
    if sample.differences["rings"].reliable(sample.severity) is None:
        return None

    def finest(images: np.ndarray) -> np.ndarray:
        return ring_powers(images)[..., -2:].mean(axis=2, dtype=float)

    logs = finest(sample.pixels)
    effects = sample.design.fit(logs).apart_from(sample.severity)
    quietest = np.where(sample.design.shares > 0, effects[:, 0], np.inf).argmin()
    tried = sample.pixels[sample.codes == quietest][:_N_TRIED]
    base = finest(tried).mean(axis=0)
    wanted = (np.exp(base + effects - effects[quietest]) - np.exp(base)).clip(0)
    noise, rng = Noise(sample.pixels.shape[2:], wanted.copy()), np.random.default_rng(0)
    # Clipping at black or white swallows some of what is added, so the amount is found by trial.
    for code in [*np.flatnonzero(wanted.any(axis=1))] * 2:
        noisy = np.array([noise.apply(image, int(quietest), code, rng) for image in tried])
        added = np.exp(finest(noisy.clip(*sample.bounds)).mean(axis=0)) - np.exp(base)
        noise.variances[code] *= (wanted[code] / added.clip(1e-12)).clip(0.25, 4)
    return noise
