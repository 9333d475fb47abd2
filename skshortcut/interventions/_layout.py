"""The aspect "layout": what lies at a fixed place, such as a stamp, a frame or a vignette."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from skshortcut.images._internal import resized_array
from skshortcut.interventions._sample import Sample

_FAINTEST_Z, _CLEAR_Z, _LEAST_DISTANCE = 3, 5, 0.4
_OPAQUE = 0.3  # a pixel's spread in a value's images, over the most that it has in another's
_FEWEST_FOR_A_SPREAD = 8


def covered(image: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Fill a hole with its surroundings, mirrored, which keeps their texture."""
    if not hole.any() or hole.all():
        return image
    nearest = ndimage.distance_transform_edt(hole, return_distances=False, return_indices=True)
    limits = np.array(hole.shape)[:, None, None] - 1
    mirrored = (2 * nearest - np.indices(hole.shape)).clip(0, limits)
    return image[:, *np.where(hole[*mirrored], nearest, mirrored)]


def resized_mask(mask: np.ndarray, sides: tuple[int, ...]) -> np.ndarray:
    """Resample a mask, erring on the side of covering."""
    return resized_array(mask[None].astype(np.float32), sides)[0] > 0.25


@dataclass
class Layout:
    """By value: what is ``added`` to its images, and where they are ``opaque`` with its mean."""

    added: np.ndarray
    opaque: np.ndarray
    mean: np.ndarray
    name, is_local = "layout", True

    def apply(
        self, image: np.ndarray, source: int, target: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return an image of the value ``source`` as ``target`` would have made it."""
        sides = image.shape[1:]
        old, new = (resized_mask(self.opaque[code], sides) for code in (source, target))
        image = covered(image, old) + resized_array(self.added[target] - self.added[source], sides)
        return np.where(new, resized_array(self.mean[target], sides), image)


def learn_layout(sample: Sample) -> Layout | None:
    """Return the layouts, if the values' mean images clearly differ somewhere."""
    design, shape = sample.design, sample.pixels.shape[1:]
    found = design.fit(sample.pixels.reshape(len(sample.codes), -1))
    effects = found.apart_from(sample.severity).reshape(-1, *shape)
    by_value = [sample.codes == code for code in range(sample.n_values)]
    means = np.array([sample.pixels[rows if rows.any() else ~rows].mean(0) for rows in by_value])
    opaque = _opaque(found.residuals.reshape(-1, *shape), by_value)
    # What is the same everywhere is the aspect "colour".
    is_free = ~opaque.any(axis=0)
    if is_free.any():
        effects -= np.median(effects[..., is_free], axis=2)[..., None, None]
    distances = np.abs(effects) / found.spread.reshape(shape)
    # Where the label shows as much, what is left may be severity that was not all removed.
    of_labels = np.abs(found.labels).max(axis=0, initial=0).reshape(shape)
    rest = (1 - design.shares)[:, None, None, None]
    counts = (distances >= _LEAST_DISTANCE * rest) & (np.abs(effects) > rest * of_labels / 2)
    z = counts * distances / np.sqrt(design.variances).clip(1e-9)[:, None, None, None]
    certainty = ((z.max(axis=1) - _FAINTEST_Z) / (_CLEAR_Z - _FAINTEST_Z)).clip(0, 1) * is_free
    if certainty.max() < 1 and is_free.all():
        return None
    # A hard edge around a gradual change would be a mark of its own.
    width = 1 + 2 * (max(shape[1:]) // 48)
    widened = ndimage.maximum_filter(certainty, width, axes=(1, 2))
    weights = ndimage.uniform_filter(widened, width, axes=(1, 2)) * is_free
    return Layout((effects * weights[:, None]).astype(np.float32), opaque, means)


def _opaque(residuals: np.ndarray, by_value: list[np.ndarray]) -> np.ndarray:
    """Mark, for each value, the pixels that hardly vary in its images, though they do in others."""
    spreads = np.full((len(by_value), *residuals.shape[2:]), np.nan)
    typical = np.zeros(residuals.shape[2:])
    for code, rows in enumerate(by_value):
        if rows.sum() >= _FEWEST_FOR_A_SPREAD:
            spreads[code] = np.sqrt((residuals[rows] ** 2).mean(axis=(0, 1)))
            deviations = np.abs(residuals[rows] - np.median(residuals[rows][:64], axis=0))
            typical = np.maximum(typical, np.median(deviations[:64].mean(axis=1), axis=0))
    # The median keeps a few stray images from making a black background look painted on.
    return (spreads < _OPAQUE * typical) & (typical > 0.2 * typical.mean())
