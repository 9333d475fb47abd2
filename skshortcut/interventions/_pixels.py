"""Resizing and filling in images. An image has the shape ``(channels, height, width)``."""

import numpy as np
import torch
from scipy import ndimage

from skshortcut.images._internal import resize, resized_array

# A resized mask keeps pixels that are covered this much, so that it errs on the large side.
MIN_MASK_COVERAGE = 0.25


def downsample(images: np.ndarray, max_side: int) -> torch.Tensor:
    """Shrink a batch of images, keeping their proportions, until no side exceeds ``max_side``."""
    image_size = images.shape[2:]
    factor = min(1, max_side / max(image_size))
    new_size = [max(1, round(side * factor)) for side in image_size]
    return resize(torch.as_tensor(images, dtype=torch.float32), new_size)


def sized_like(donor: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Convert ``donor`` to the number of channels and the size of ``image``."""
    n_channels = len(image)
    if len(donor) != n_channels:
        grey = donor.mean(axis=0, keepdims=True)
        donor = grey.repeat(n_channels, axis=0)
    if donor.shape == image.shape:
        return donor
    return resized_array(donor, image.shape[1:])


def resized_mask(mask: np.ndarray, sides: tuple[int, ...]) -> np.ndarray:
    """Resize a boolean mask of shape ``(height, width)`` to the shape ``sides``."""
    coverage = resized_array(mask[None].astype(np.float32), sides)[0]
    return coverage > MIN_MASK_COVERAGE


def fill_by_mirroring(image: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Fill the pixels where the mask ``hole`` is true by mirroring their surroundings.

    Unlike a flat fill, this keeps the texture of the image.
    """
    if not hole.any() or hole.all():
        return image

    sources = np.indices(hole.shape) + mirror_offsets(hole)
    return image[:, *sources]


def mirror_offsets(hole: np.ndarray) -> np.ndarray:
    """Return the step from each pixel of ``hole`` to its reflection across the hole's edge.

    Where the reflection is in the hole too, the step leads to the nearest pixel outside. The result
    has the shape ``(n_axes, *hole.shape)``, and is 0 outside the hole.
    """
    positions = np.indices(hole.shape)
    nearest_outside = ndimage.distance_transform_edt(
        hole, return_distances=False, return_indices=True
    )
    last_position = np.expand_dims(np.array(hole.shape) - 1, tuple(range(1, positions.ndim)))
    mirrored = (2 * nearest_outside - positions).clip(0, last_position)
    lands_in_hole = hole[*mirrored]
    return np.where(lands_in_hole, nearest_outside, mirrored) - positions
