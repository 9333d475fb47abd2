"""Masks of a cue, which are read once and kept in little memory."""

from collections.abc import Iterable

import numpy as np

from skshortcut.interventions._internal import covering_mask

# Masks are stored with no side longer than this: 8 kB each.
MAX_STORED_SIDE = 256


class Masks:
    """A boolean mask for each image."""

    def __init__(self, masks: Iterable[np.ndarray] = ()) -> None:
        self._packed: list[tuple[np.ndarray, tuple[int, ...]]] = []
        self._areas: list[float] = []
        for mask in masks:
            self.append(mask)

    def append(self, mask: np.ndarray) -> None:
        """Store the next image's mask."""
        sides = tuple(min(side, MAX_STORED_SIDE) for side in mask.shape)
        mask = covering_mask(mask, sides)
        self._packed.append((np.packbits(mask), sides))
        self._areas.append(mask.mean())

    def __getitem__(self, row: int) -> np.ndarray:
        bits, (height, width) = self._packed[row]
        return np.unpackbits(bits, count=height * width).reshape(height, width).astype(bool)

    @property
    def areas(self) -> np.ndarray:
        """The share of its image that each mask covers."""
        return np.array(self._areas)

    @property
    def is_marked(self) -> np.ndarray:
        """Whether each image's mask covers anything."""
        return self.areas > 0
