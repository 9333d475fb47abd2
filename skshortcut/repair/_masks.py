"""Masks of a cue, which are read once and kept in little memory."""

from collections.abc import Iterable, Iterator

import numpy as np

from skshortcut.images import Images
from skshortcut.images._internal import resized_array

# Masks are stored with no side longer than this: 8 kB each.
MAX_STORED_SIDE = 256


class Masks:
    """A boolean mask for each image, and the share of its image that each covers, in ``areas``."""

    def __init__(self, masks: Iterable[np.ndarray]) -> None:
        self._packed = []
        areas = []
        for mask in map(_shrunk, masks):
            self._packed.append((np.packbits(mask), mask.shape))
            areas.append(mask.mean())
        self.areas = np.array(areas)

    @classmethod
    def read(cls, masks: Images) -> "Masks":
        """Read images that are non-zero on the cue."""

        def each_mask() -> Iterator[np.ndarray]:
            for batch in masks.batches(masks.how_many_fit()):
                yield from (mask.max(axis=0) > 0 for mask in batch.pixels)

        return cls(each_mask())

    def __getitem__(self, row: int) -> np.ndarray:
        bits, (height, width) = self._packed[row]
        return np.unpackbits(bits, count=height * width).reshape(height, width).astype(bool)

    @property
    def is_marked(self) -> np.ndarray:
        """Whether each image's mask covers anything."""
        return self.areas > 0


def _shrunk(mask: np.ndarray) -> np.ndarray:
    """Shrink a large mask. Any pixel that is partly covered counts, so that thin lines stay."""
    factor = MAX_STORED_SIDE / max(mask.shape)
    if factor >= 1:
        return mask
    size = [max(1, round(side * factor)) for side in mask.shape]
    return resized_array(mask[None].astype(np.float32), size)[0] > 0
