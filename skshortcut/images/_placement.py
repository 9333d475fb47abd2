"""Aligning a heat map of the model's input with the original image.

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
    """Resamples heat maps from the model's input to the original images, undoing ``preprocess``.

    The geometry of ``preprocess`` is measured once for each shape of image.
    """

    def __init__(self, preprocess: Any) -> None:
        self._model_input = ModelInput(preprocess, torch.device("cpu"), torch.float32)
        self._grid_of_shape: dict[tuple[int, ...], torch.Tensor | None] = {}

    def __call__(self, heat_map: np.ndarray, image: np.ndarray) -> np.ndarray:
        """Resample a map of the model's input so that it lies on the image.

        ``heat_map`` has no channel axis, and any resolution. ``image`` has channels first. The
        result has the image's spatial shape, and a peak of 1 unless it has no positive value.
        """
        grid = self._grid_for(image)
        map_batch = torch.from_numpy(heat_map)[None, None]  # one image with one channel
        if grid is None:
            has_channel_axis = image.ndim > 1  # a vector of features has none
            spatial_shape = image.shape[1:] if has_channel_axis else image.shape
            resampled = resize(map_batch, spatial_shape)[0, 0]
        else:
            sampled = F.grid_sample(map_batch, grid, padding_mode="border", align_corners=False)
            resampled = sampled[0, 0]
            is_inside_input = (grid[0].abs() <= 1).all(dim=-1)
            resampled = resampled * is_inside_input  # the model never saw what was cropped away

        if resampled.max() > 0:
            resampled = resampled / resampled.max()
        return resampled.numpy()

    def resample(self, maps: np.ndarray, image: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
        """Align maps of shape ``(n_maps, height, width)`` with an image, at this ``size``.

        Their values are not rescaled, and their edges are extended over what was cropped away.
        """
        grid = self._grid_for(image)
        map_batch = torch.from_numpy(maps)[None]
        if grid is None:
            return resize(map_batch, size)[0].numpy()
        grid = resize(grid.permute(0, 3, 1, 2), size).permute(0, 2, 3, 1)
        return F.grid_sample(map_batch, grid, padding_mode="border", align_corners=False)[0].numpy()

    def _grid_for(self, image: np.ndarray) -> torch.Tensor | None:
        if image.shape not in self._grid_of_shape:
            self._grid_of_shape[image.shape] = self._sampling_grid(image)
        return self._grid_of_shape[image.shape]

    def _sampling_grid(self, image: np.ndarray) -> torch.Tensor | None:
        """Return the position of each of the image's pixels in the model's input.

        The result has shape ``(1, *spatial_shape, n_axes)``, as ``grid_sample`` takes it. It is
        ``None`` if resizing a map is enough.
        """
        shape = image.shape[1:]
        if (
            self._model_input.preprocess is None
            or len(shape) not in (2, 3)
            or min(shape) < MIN_SIDE
        ):
            return None

        spots = _draw_spots(shape)
        moved_spots = self._preprocess_spots(spots, image)
        before = _centres_of_mass(spots)
        after = _centres_of_mass(moved_spots)

        shortest_side = min(*shape, *moved_spots.shape[1:])
        pixel_width = 2 / shortest_side  # coordinates run from -1 to 1
        if np.abs(after - before).max() < MAX_NEGLIGIBLE_SHIFT * pixel_width:
            return None

        # Fit after = before @ matrix + offset, by least squares.
        design_matrix = np.column_stack([before, np.ones(len(before))])
        affine = np.linalg.lstsq(design_matrix, after, rcond=None)[0]
        is_affine = np.abs(design_matrix @ affine - after).max() < MAX_FIT_ERROR * pixel_width
        if not is_affine:
            raise _unknown_geometry_error()
        matrix = affine[:-1]
        offset = affine[-1]
        return torch.tensor(coordinates(shape) @ matrix + offset, dtype=torch.float32)[None]

    def _preprocess_spots(self, spots: np.ndarray, image: np.ndarray) -> np.ndarray:
        """Preprocess spots as images like this one, and return how strongly each pixel shows them.

        ``spots`` has shape ``(n_spots, *image_shape)``, and the result ``(n_spots, *input_shape)``.
        Neither has a channel axis.
        """
        # The test images are on the image's scale, which need not be 0..1.
        white = max(image.max(), 1)
        black = min(image.min(), 0)
        grey_images = np.where(spots, white, black).astype(np.float32)
        n_channels = len(image)
        test_images = np.repeat(grey_images[:, None], n_channels, axis=1)
        batch = Batch(rows=slice(len(spots)), pixels=test_images, labels=None)
        inputs = self._model_input(batch).numpy()

        # The spots do not overlap, so the median over the test images shows none of them.
        background = np.median(inputs, axis=0)
        strengths = np.abs(inputs - background).sum(axis=1)
        spatial_axes = tuple(range(1, strengths.ndim))
        peaks = strengths.max(axis=spatial_axes, keepdims=True)
        keeps_axes = strengths.ndim == spots.ndim
        keeps_every_spot = (peaks > 0).all()
        if not (keeps_axes and keeps_every_spot):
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
        "Cannot work out how the preprocessing moves pixels, so a heat map cannot be aligned with "
        "its image. Crop or warp the images beforehand."
    )
