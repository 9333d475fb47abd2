"""The aspect "layout": whatever lies at a fixed place, such as a stamp, a frame or a vignette."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from skshortcut._stats import Differences
from skshortcut.images._internal import resized_array
from skshortcut.interventions._pixels import fill_by_mirroring, resized_mask
from skshortcut.interventions._sample import Sample

# A pixel is edited only if a value differs from the others there by this many standard deviations.
MIN_EFFECT_SIZE = 0.4

# The weight of a pixel's edit rises from 0 to 1 between these two z-scores.
Z_SCORE_RAMP = (3, 5)

# A pixel is opaque in a value's images if it varies less than this share of its usual variation.
MAX_OPAQUE_VARIATION = 0.3

# A pixel whose usual variation is below this share of the image's mean is constant for all values.
MIN_USUAL_VARIATION = 0.2

# Medians are slow, so they are taken over this many images of a value.
N_IMAGES_FOR_MEDIANS = 64

# With fewer images than this, a value's variation is not estimated.
MIN_IMAGES_FOR_VARIATION = 8

# The edge of an edit is softened over a radius of one pixel for this many of the image's side.
SIDE_PER_FEATHER_RADIUS = 48


@dataclass(frozen=True)
class Layout:
    """Replaces one value's fixed marks with another's.

    Attributes
    ----------
    offsets : ndarray of shape (n_values, n_channels, height, width)
        What each value adds to its images, such as a vignette.
    is_opaque : ndarray of shape (n_values, height, width)
        Where each value paints over its images, as a stamp does.
    mean_images : ndarray of shape (n_values, n_channels, height, width)
        Each value's mean image, from which its opaque marks are copied.
    """

    name = "layout"
    is_local = True

    offsets: np.ndarray
    is_opaque: np.ndarray
    mean_images: np.ndarray

    def apply(
        self, image: np.ndarray, source: int, target: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Remove the marks of the value ``source`` from an image, and add those of ``target``."""
        size = image.shape[1:]
        source_marks = resized_mask(self.is_opaque[source], size)
        target_marks = resized_mask(self.is_opaque[target], size)
        offset = resized_array(self.offsets[target] - self.offsets[source], size)
        target_mean = resized_array(self.mean_images[target], size)

        edited = fill_by_mirroring(image, source_marks) + offset
        return np.where(target_marks, target_mean, edited)


def learn_layout(sample: Sample) -> Layout | None:
    """Learn the layouts, or return None if the values do not clearly differ at any pixel."""
    n_images, *image_shape = sample.pixels.shape
    regression = sample.design.fit(sample.pixels.reshape(n_images, -1))
    effects = regression.effects_apart_from(sample.severity).reshape(sample.n_values, *image_shape)
    residuals = regression.residuals.reshape(sample.pixels.shape)

    is_opaque = _find_opaque_pixels(residuals, sample)
    is_never_opaque = ~is_opaque.any(axis=0)
    if is_never_opaque.any():
        # A shift of the whole image belongs to the aspect "colour".
        global_shift = np.median(effects[..., is_never_opaque], axis=2)
        effects -= global_shift[..., None, None]

    weights = _weigh_by_evidence(effects, regression) * is_never_opaque
    lacks_clear_pixel = weights.max() < 1
    if lacks_clear_pixel and not is_opaque.any():
        return None

    weights = _feather(weights) * is_never_opaque
    offsets = (effects * weights[:, None]).astype(np.float32)
    return Layout(offsets, is_opaque, sample.mean_by_value(sample.pixels))


def _find_opaque_pixels(residuals: np.ndarray, sample: Sample) -> np.ndarray:
    """Find the pixels that hardly vary in one value's images, though they do in another's.

    ``residuals`` has the shape of the sample's pixels, and the result has the shape
    ``(n_values, height, width)``.
    """
    variation = np.full((sample.n_values, *sample.image_size), np.nan)
    usual_variation = np.zeros(sample.image_size)
    for code in range(sample.n_values):
        value_residuals = residuals[sample.codes == code]
        if len(value_residuals) < MIN_IMAGES_FOR_VARIATION:
            continue
        variation[code] = np.sqrt((value_residuals**2).mean(axis=(0, 1)))

        # Medians keep a few stray images from making a black background look painted on.
        subsample = value_residuals[:N_IMAGES_FOR_MEDIANS]
        deviations = np.abs(subsample - np.median(subsample, axis=0)).mean(axis=1)
        usual_variation = np.maximum(usual_variation, np.median(deviations, axis=0))

    varies_in_some_value = usual_variation > MIN_USUAL_VARIATION * usual_variation.mean()
    return (variation < MAX_OPAQUE_VARIATION * usual_variation) & varies_in_some_value


def _weigh_by_evidence(effects: np.ndarray, regression: Differences) -> np.ndarray:
    """Weigh each pixel from 0 to 1 by the evidence that a value has an effect on it.

    ``effects`` has the shape ``(n_values, n_channels, height, width)``, and the result has the
    shape ``(n_values, height, width)``.
    """
    image_shape = effects.shape[1:]
    design = regression.design

    share_of_others = design.shares_of_others[:, None, None, None]
    effect_sizes = np.abs(effects) / regression.spread.reshape(image_shape)
    is_large = effect_sizes >= MIN_EFFECT_SIZE * share_of_others

    # An effect under half of a label's may be severity that was not all removed.
    label_effect = np.abs(regression.label_effects).max(axis=0, initial=0).reshape(image_shape)
    is_beyond_severity = np.abs(effects) > share_of_others * label_effect / 2

    standard_errors = np.sqrt(design.variances).clip(min=1e-9)[:, None, None, None]
    z_scores = np.where(is_large & is_beyond_severity, effect_sizes / standard_errors, 0)
    ramp_start, ramp_end = Z_SCORE_RAMP
    weights = (z_scores.max(axis=1) - ramp_start) / (ramp_end - ramp_start)
    return weights.clip(0, 1)


def _feather(weights: np.ndarray) -> np.ndarray:
    """Widen and blur weights of shape ``(n_values, height, width)``.

    A hard edge around a gradual change would itself be a mark.
    """
    radius = max(weights.shape[1:]) // SIDE_PER_FEATHER_RADIUS
    window = 2 * radius + 1
    widened = ndimage.maximum_filter(weights, window, axes=(1, 2))
    return ndimage.uniform_filter(widened, window, axes=(1, 2))
