"""Resizing signals, images and volumes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

# The longest side, in pixels, of the small copies of images that are stored for reports.
THUMBNAIL_SIDE = 160


def resize(batch: torch.Tensor, size: int | Sequence[int]) -> torch.Tensor:
    """Resize a batch of shape ``(n_images, n_channels, ...)`` by linear interpolation.

    An integer ``size`` holds for every spatial axis. Only 2-D images are antialiased.
    """
    n_axes = batch.ndim - 2
    shape = (size,) * n_axes if isinstance(size, int | np.integer) else tuple(size)
    if batch.shape[2:] == shape:
        return batch
    mode = {1: "linear", 2: "bilinear", 3: "trilinear"}[n_axes]
    return F.interpolate(batch, size=shape, mode=mode, antialias=n_axes == 2)


def resized_array(image: Any, size: int | Sequence[int]) -> np.ndarray:
    """Resize one image of shape ``(n_channels, ...)``, and return it as an array."""
    batch = torch.as_tensor(image)[None]
    return resize(batch, size)[0].numpy()


def thumbnail_size(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Scale a spatial shape down, in proportion, until no side exceeds ``THUMBNAIL_SIDE``."""
    longest_side = max(shape, default=1)
    scale = min(1, THUMBNAIL_SIDE / longest_side)
    return tuple(max(1, round(side * scale)) for side in shape)


def thumbnail(image: np.ndarray) -> np.ndarray:
    """Shrink an image of shape ``(n_channels, ...)`` to its :func:`thumbnail_size`."""
    return resized_array(image, thumbnail_size(image.shape[1:]))
