"""Images with another value's look."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from skshortcut.exceptions import InputError
from skshortcut.images import Images
from skshortcut.interventions._look import Look


class MovedImages(Images):
    """Images that get another look as they are read. ``moves`` has each one's source and target."""

    def __init__(
        self, source: Images, look: Look, moves: np.ndarray, as_control: bool = False
    ) -> None:
        super().__init__(len(source))
        self.source, self.look, self.moves = source, look, moves
        self.as_control = as_control
        self.is_random = source.is_random

    @property
    def is_raw(self) -> bool:
        return self.source.is_raw

    def _load(self, index: np.ndarray) -> tuple[Any, Any]:
        return next(iter(self._load_many([index])))

    def _load_many(self, indices: Sequence[np.ndarray]) -> Iterable[tuple[Any, Any]]:
        batches = self.source.take(np.concatenate(indices)).batches(len(indices[0]))
        for batch, index in zip(batches, indices, strict=True):
            yield list(map(self._edit, batch.pixels, self.moves[index], batch.ids)), batch.labels

    def _edit(self, image: np.ndarray, move: np.ndarray, key: int) -> np.ndarray:
        learned = self.look.n_channels
        if len(image) != learned and 1 not in (len(image), learned):
            raise InputError(
                f"X has {len(image)} channels, and the looks were learned on {learned}.", "X"
            )
        low, high = self.look.bounds
        if image.min() < low - 0.01 or image.max() > high + 0.01:
            raise InputError("The looks were learned on pixels in 0..1, and X has others.", "X")
        return self.look.apply(image, move[0], move[1], int(key), as_control=self.as_control)
