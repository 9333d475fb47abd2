"""Where in an image the model's input lies."""

from itertools import product
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from skshortcut.images._preprocess import ModelInput, resize
from skshortcut.images._source import Batch

_SPOTS = (-0.3, 0.3)  # along each axis; inside any usual crop


class Placement:
    """Lay maps of the model's input onto the images, allowing for crops, pads, flips and turns."""

    def __init__(self, preprocess: Any) -> None:
        self.prepare = ModelInput(preprocess, torch.device("cpu"), torch.float32)
        self.grids: dict[tuple[int, ...], torch.Tensor | None] = {}

    def __call__(self, coarse: np.ndarray, image: np.ndarray) -> np.ndarray:
        """Return one map at the image's size, with a peak of 1 or all 0."""
        shape = image.shape
        if shape not in self.grids:
            can_move = (
                len(shape) in (3, 4) and min(shape[1:]) >= 8 and self.prepare.preprocess is not None
            )
            self.grids[shape] = self._sampling_grid(image) if can_move else None
        tensor, grid = torch.from_numpy(coarse)[None, None], self.grids[shape]
        if grid is None:
            full = resize(tensor, shape[1:] or shape)[0, 0]
        else:
            full = F.grid_sample(tensor, grid, padding_mode="border", align_corners=False)[0, 0]
            full = full * (grid[0].abs() <= 1).all(dim=-1)  # the model never saw the rest
        return (full / full.max() if full.max() > 0 else full).numpy()

    def _sampling_grid(self, image: np.ndarray) -> torch.Tensor | None:
        """Send spots through ``preprocess``, and fit the affine map that moved them.

        Only their places are read, so windows, gamma and standardisation do not mislead it.
        """
        here = coordinates(image.shape[1:])
        places = product(_SPOTS, repeat=image.ndim - 1)
        spots = np.stack([(np.abs(here - at) <= 0.15).all(axis=-1) for at in places])
        levels = np.where(spots, max(image.max(), 1), min(image.min(), 0)).astype(np.float32)
        probes = Batch(slice(len(spots)), np.repeat(levels[:, None], len(image), axis=1), None)
        seen = self.prepare(probes).numpy()
        moved = np.abs(seen - np.median(seen, axis=0)).sum(axis=1)
        peaks = moved.max(axis=tuple(range(1, moved.ndim)), keepdims=True)
        if moved.ndim == image.ndim and (peaks > 0).all():
            before = _centres(spots, here)
            after = _centres(moved * (moved > peaks / 10), coordinates(moved.shape[1:]))
            pixel = 2 / min(*moved.shape[1:], *image.shape[1:])
            if np.abs(after - before).max() < pixel / 4:
                return None
            design = np.c_[before, np.ones(len(before))]
            affine = np.linalg.lstsq(design, after, rcond=None)[0]
            if np.abs(design @ affine - after).max() < pixel / 2:
                return torch.tensor(here @ affine[:-1] + affine[-1], dtype=torch.float32)[None]
        raise ValueError(
            "It cannot be worked out how preprocess moves pixels, so a map cannot be laid on its "
            "image. Crop or warp the images beforehand."
        )


def coordinates(shape: tuple[int, ...]) -> np.ndarray:
    """Give each pixel's x, y and any z, from -1 to 1."""
    sides = [(2 * np.arange(side) + 1) / side - 1 for side in shape]
    return np.stack(np.meshgrid(*sides, indexing="ij")[::-1], axis=-1)


def _centres(masses: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    rows = masses.reshape(len(masses), -1)
    return rows @ coordinates.reshape(rows.shape[1], -1) / rows.sum(axis=1, keepdims=True)
