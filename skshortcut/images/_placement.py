"""Laying a heat map of the model's input onto the original image.

``preprocess`` may crop, pad, flip or rotate an image, so a map cannot simply be resized. To find
out what it does, a few test images are sent through it, each with one bright spot. An affine
transform is then fitted to where the spots went. Only their positions are used, so changes of
brightness do not matter.
"""

from itertools import product
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from skshortcut.images._base import Batch
from skshortcut.images._model_input import ModelInput
from skshortcut.images._resizing import resize

# The spots' centres along each axis, and half their width, in coordinates that run from -1 to 1.
# They are near enough to the middle to survive any usual crop.
SPOT_CENTRES = (-0.3, 0.3)
SPOT_RADIUS = 0.15

# An image with a shorter side than this has too few pixels to draw the spots in.
MIN_SIDE = 8

# In locating a spot, pixels below this share of its peak count as background.
MIN_SHARE_OF_PEAK = 0.1

# In pixels: how far the spots may move and count as unmoved, and how far they may miss the fit.
MAX_NEGLIGIBLE_SHIFT = 0.25
MAX_FIT_ERROR = 0.5


class Placement:
    """Lays heat maps onto the images that went through ``preprocess``."""

    def __init__(self, preprocess: Any) -> None:
        self._prepare = ModelInput(preprocess, torch.device("cpu"), torch.float32)
        self._grid_of_shape: dict[tuple[int, ...], torch.Tensor | None] = {}

    def __call__(self, coarse: np.ndarray, image: np.ndarray) -> np.ndarray:
        """Resample a map of the model's input so that it lies on the image.

        ``coarse`` has no channel axis, and any resolution. ``image`` has channels first. The result
        has the image's spatial shape, and a peak of 1 unless it has no positive value.
        """
        if image.shape not in self._grid_of_shape:
            self._grid_of_shape[image.shape] = self._sampling_grid(image)
        grid = self._grid_of_shape[image.shape]

        batch = torch.from_numpy(coarse)[None, None]
        if grid is None:
            is_vector = image.ndim == 1
            heat = resize(batch, image.shape if is_vector else image.shape[1:])[0, 0]
        else:
            heat = F.grid_sample(batch, grid, padding_mode="border", align_corners=False)[0, 0]
            is_inside_input = (grid[0].abs() <= 1).all(dim=-1)
            heat = heat * is_inside_input  # the model never saw what was cropped away

        if heat.max() > 0:
            heat = heat / heat.max()
        return heat.numpy()

    def _sampling_grid(self, image: np.ndarray) -> torch.Tensor | None:
        """Return the position of each of the image's pixels in the model's input.

        The result has shape ``(1, *spatial_shape, n_axes)``, as ``grid_sample`` takes it. It is
        ``None`` if resizing a map is enough.
        """
        shape = image.shape[1:]
        if self._prepare.preprocess is None or len(shape) not in (2, 3) or min(shape) < MIN_SIDE:
            return None

        spots = _draw_spots(shape)
        moved_spots = self._preprocess_spots(spots, image)
        before = _centres_of_mass(spots)
        after = _centres_of_mass(moved_spots)

        pixel_width = 2 / min(*shape, *moved_spots.shape[1:])  # of the coarsest axis
        if np.abs(after - before).max() < MAX_NEGLIGIBLE_SHIFT * pixel_width:
            return None

        design = np.column_stack([before, np.ones(len(before))])
        affine = np.linalg.lstsq(design, after, rcond=None)[0]
        is_affine = np.abs(design @ affine - after).max() < MAX_FIT_ERROR * pixel_width
        if not is_affine:
            raise _unknown_geometry_error()
        matrix = affine[:-1]
        offset = affine[-1]
        return torch.tensor(coordinates(shape) @ matrix + offset, dtype=torch.float32)[None]

    def _preprocess_spots(self, spots: np.ndarray, image: np.ndarray) -> np.ndarray:
        """Preprocess spots as images like this one, and return how strongly each pixel shows them.

        Both ``spots`` and the result have shape ``(n_spots, ...)``, with no channel axis.
        """
        white = max(image.max(), 1)
        black = min(image.min(), 0)
        grey_images = np.where(spots, white, black).astype(np.float32)
        test_images = np.repeat(grey_images[:, None], len(image), axis=1)
        inputs = self._prepare(Batch(slice(len(spots)), test_images, None)).numpy()

        # The spots do not overlap, so the median over the test images shows none of them.
        background = np.median(inputs, axis=0)
        strengths = np.abs(inputs - background).sum(axis=1)
        spatial_axes = tuple(range(1, strengths.ndim))
        peaks = strengths.max(axis=spatial_axes, keepdims=True)
        if strengths.ndim != spots.ndim or not (peaks > 0).all():
            raise _unknown_geometry_error()
        return np.where(strengths > MIN_SHARE_OF_PEAK * peaks, strengths, 0)


def coordinates(shape: tuple[int, ...]) -> np.ndarray:
    """Return the x, y and any z of each pixel's centre, where the image runs from -1 to 1.

    The result has shape ``(*shape, len(shape))``. As in torch, x runs along the image's last axis.
    """
    axes = [(2 * np.arange(side) + 1) / side - 1 for side in shape]
    grids = np.meshgrid(*axes, indexing="ij")
    return np.stack(grids[::-1], axis=-1)


def _draw_spots(shape: tuple[int, ...]) -> np.ndarray:
    """Return boolean masks of shape ``(n_spots, *shape)``, each with one square or cube."""
    positions = coordinates(shape)
    spots = []
    for centre in product(SPOT_CENTRES, repeat=len(shape)):
        spots.append((np.abs(positions - centre) <= SPOT_RADIUS).all(axis=-1))
    return np.stack(spots)


def _centres_of_mass(spots: np.ndarray) -> np.ndarray:
    """Return the coordinates of each spot's centre, with shape ``(n_spots, n_axes)``."""
    weights = spots.reshape(len(spots), -1)
    positions = coordinates(spots.shape[1:]).reshape(weights.shape[1], -1)
    return weights @ positions / weights.sum(axis=1, keepdims=True)


def _unknown_geometry_error() -> ValueError:
    return ValueError(
        "It cannot be worked out how preprocess moves pixels, so a map cannot be laid on its "
        "image. Crop or warp the images beforehand."
    )
