"""Properties of an image that a site or a device may leave on it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from skshortcut.interventions._internal import borders, corners

if TYPE_CHECKING:
    from skshortcut.images._internal import Batch

PROPERTIES = ["brightness", "contrast", "border", "corner marks", "size", "sharpness", "colour"]


def measure(batch: Batch) -> np.ndarray:
    """Return a row of properties for each image or volume. Vectors and signals have no columns."""
    is_alike = isinstance(batch.pixels, np.ndarray)
    parts: Any = [batch.pixels] if is_alike else [image[None] for image in batch.pixels]
    values = np.concatenate([_measure_alike(part) for part in parts])
    if values.shape[1]:  # large images were shrunk as they were read
        values[:, PROPERTIES.index("size")] = np.prod(batch.shapes, axis=1)
    return values


def _measure_alike(images: np.ndarray) -> np.ndarray:
    if images.ndim < 4 or min(images.shape[-2:]) < 3:
        return np.empty((len(images), 0))
    grey, (height, width) = images.mean(axis=1), images.shape[-2:]
    edges = np.abs(np.diff(grey[..., 1:-1, :], 2, axis=-1))
    edges += np.abs(np.diff(grey[..., 1:-1], 2, axis=-2))

    def rows(values: np.ndarray) -> np.ndarray:
        return values.reshape(len(images), -1)

    columns = [
        rows(grey).mean(axis=1),
        rows(grey).std(axis=1),
        rows(grey[..., borders(height, width)[0].suspect]).mean(axis=1),
        rows(edges[..., corners(height, width).suspect[1:-1, 1:-1]]).max(axis=1, initial=0),
        np.zeros(len(images)),
        rows(edges).mean(axis=1),
        rows(np.ptp(images, axis=1)).mean(axis=1),
    ]
    return np.stack(columns, axis=1, dtype=np.float64)
