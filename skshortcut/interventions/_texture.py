"""The aspect "texture": sharpness, which a filter changes, and noise, which no filter can add.

Both treat an image's grey and colour components separately. A grey image has only the first.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from skshortcut.interventions._sample import Sample
from skshortcut.interventions._statistics import (
    log_ring_powers,
    radial_frequencies,
    ring_weights,
    split_grey_and_colour,
)

# Sharpening amplifies no frequency by more than this, since it amplifies noise too.
MAX_GAIN = 6

# The side of the Lee filter's window, in pixels, and the factor by which it overstates the noise.
LEE_WINDOW = 5
LEE_OVERSMOOTHING = 1.2

# The number of images on which the amount of noise is calibrated.
N_CALIBRATION_IMAGES = 48

# One round of calibration changes a variance by no more than this factor.
MAX_CORRECTION = 4


@dataclass(frozen=True)
class Sharpness:
    """Filters an image by the difference between the power spectra of two values.

    Attributes
    ----------
    image_size : tuple of int
        The size of the images that it was learned from.
    effects : ndarray of shape (n_values, n_components, n_rings)
        The effect of each value on the log power in each ring of the spectrum.
    """

    name = "texture"
    is_local = False

    image_size: tuple[int, ...]
    effects: np.ndarray

    def apply(
        self, image: np.ndarray, source: int, target: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Sharpen or blur an image of the value ``source`` to match those of ``target``."""
        learned_frequencies = radial_frequencies(self.image_size, self.image_size)
        ring_centres = learned_frequencies.ravel() @ ring_weights(self.image_size)
        frequencies = radial_frequencies(image.shape[1:], self.image_size)
        log_power_ratios = self.effects[target] - self.effects[source]

        edited = np.zeros_like(image)
        components = split_grey_and_colour(image)
        for component, log_power_ratio in zip(components, log_power_ratios, strict=True):
            # The gain applies to amplitudes, which are the roots of powers.
            log_gain = np.interp(frequencies, ring_centres, log_power_ratio) / 2
            gain = np.exp(log_gain).clip(max=MAX_GAIN).astype(image.dtype)
            coefficients = fft.dctn(component, axes=(1, 2))
            edited += fft.idctn(gain * coefficients, axes=(1, 2))
        return edited


def learn_sharpness(sample: Sample) -> Sharpness | None:
    """Learn the filters, or return None if the values do not differ in their spectra."""
    effects = sample.differences["rings"].reliable_effects(sample.severity)
    if effects is None:
        return None
    n_rings = ring_weights(sample.image_size).shape[1]
    return Sharpness(sample.image_size, effects.reshape(sample.n_values, -1, n_rings))


@dataclass(frozen=True)
class Noise:
    """Adds, or smooths away, the difference between the noise of two values.

    Attributes
    ----------
    image_size : tuple of int
        The size of the images that it was learned from.
    variances : ndarray of shape (n_values, n_components)
        The variance of each value's noise, above that of the least noisy value.
    """

    name = "texture"
    is_local = False

    image_size: tuple[int, ...]
    variances: np.ndarray

    def apply(
        self, image: np.ndarray, source: int, target: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Make an image of the value ``source`` as noisy as those of ``target``."""
        # Downsampling averaged the noise, so an image that is larger needs more of it.
        area_ratio = image[0].size / np.prod(self.image_size)
        variance_changes = (self.variances[target] - self.variances[source]) * area_ratio

        components = split_grey_and_colour(image)
        noises = split_grey_and_colour(rng.standard_normal(image.shape, dtype=np.float32))
        edited = np.zeros_like(image)
        for component, noise, change in zip(components, noises, variance_changes, strict=True):
            if change >= 0:
                edited += component + np.sqrt(change) * noise / noise.std()
            else:
                edited += _lee_filter(component, noise_variance=-change)
        return edited


def _lee_filter(image: np.ndarray, noise_variance: float) -> np.ndarray:
    """Smooth an image where noise explains its local variance, and leave its edges."""
    local_mean = ndimage.uniform_filter(image, LEE_WINDOW, axes=(1, 2))
    local_mean_square = ndimage.uniform_filter(image**2, LEE_WINDOW, axes=(1, 2))
    local_variance = (local_mean_square - local_mean**2).clip(min=1e-12)
    signal_share = (1 - LEE_OVERSMOOTHING * noise_variance / local_variance).clip(min=0)
    return local_mean + signal_share * (image - local_mean)


def learn_noise(sample: Sample) -> Noise | None:
    """Learn each value's noise, or return None if the values do not differ in their spectra."""
    if sample.differences["rings"].reliable_effects(sample.severity) is None:
        return None

    effects = sample.design.fit(_log_noise_power(sample.pixels)).effects_apart_from(sample.severity)
    grey_effects = np.where(sample.design.shares > 0, effects[:, 0], np.inf)
    cleanest = int(grey_effects.argmin())
    clean_images = sample.pixels[sample.codes == cleanest][:N_CALIBRATION_IMAGES]
    clean_log_power = _log_noise_power(clean_images).mean(axis=0)
    clean_power = np.exp(clean_log_power)
    power_by_value = np.exp(clean_log_power + effects - effects[cleanest])
    excess_power = (power_by_value - clean_power).clip(min=0)

    # Clipping at black and white removes part of the noise that is added. So add it to the clean
    # images, measure how much is left, and correct the variance; then do so once more.
    variances = excess_power.copy()
    rng = np.random.default_rng(0)
    for _ in range(2):
        for code in np.flatnonzero(excess_power.any(axis=1)).tolist():
            noise = Noise(sample.image_size, variances)
            noisy = np.array([noise.apply(image, cleanest, code, rng) for image in clean_images])
            noisy = noisy.clip(*sample.bounds)
            added_power = np.exp(_log_noise_power(noisy).mean(axis=0)) - clean_power
            correction = excess_power[code] / added_power.clip(min=1e-12)
            variances[code] *= correction.clip(1 / MAX_CORRECTION, MAX_CORRECTION)
    return Noise(sample.image_size, variances)


def _log_noise_power(images: np.ndarray) -> np.ndarray:
    """Return the mean log power in the two finest rings: ``(n_images, n_components)``."""
    return log_ring_powers(images)[..., -2:].mean(axis=2, dtype=float)
