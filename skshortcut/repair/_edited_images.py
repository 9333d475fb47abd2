"""Images whose cues are edited as they are read."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skshortcut.images import Images
from skshortcut.repair._editors import CueEditor


class EditedImages(Images):
    """Copies of some images, each with a chosen value of each cue. Every reading gives the same.

    Parameters
    ----------
    source : Images
    rows : ndarray of shape (n_copies,)
        The row of ``source`` that each copy is made from.
    editors : dict of CueEditor
        By the name of the cue.
    values : dict of ndarray of shape (n_copies,)
        By the name of the cue, the value to give to each copy, or -1 to leave its cue as it is.
    seed : int
    """

    def __init__(
        self,
        source: Images,
        rows: np.ndarray,
        editors: Mapping[str, CueEditor],
        values: Mapping[str, np.ndarray],
        seed: int,
    ) -> None:
        super().__init__(len(rows))
        self.source = source
        self.rows = rows
        self.editors = editors
        self.values = values
        self.seed = seed

    @property
    def is_raw(self) -> bool:
        return self.source.is_raw

    def _load(self, index: np.ndarray) -> tuple[Any, None]:
        originals = self.source.take(self.rows[index]).first(len(index)).pixels
        edited = [self._edit(image, copy) for image, copy in zip(originals, index, strict=True)]
        return edited, None  # they carry no labels

    def _edit(self, image: np.ndarray, copy: int) -> np.ndarray:
        rng = np.random.default_rng([self.seed, copy])
        for name, editor in self.editors.items():
            value = self.values[name][copy]
            if value >= 0:
                image = editor.edit(image, self.rows[copy], value, rng)
        return image.astype(np.float32, copy=False)


def randomised_pairs(
    source: Images, rows: np.ndarray, editors: Mapping[str, CueEditor], seed: int
) -> EditedImages:
    """Make two copies of each row, with different values of each cue, which are drawn at random.

    All first copies come before all second ones. In them, a cue says nothing of the label.
    """
    rng = np.random.default_rng(seed)
    both_rows = np.tile(rows, 2)
    values = {}
    for name, editor in editors.items():
        first = rng.integers(editor.values.max() + 1, size=len(rows))
        both = np.concatenate([first, other_values(first, editor, rng)])
        values[name] = np.where(editor.values[both_rows] >= 0, both, -1)
    return EditedImages(source, both_rows, editors, values, seed)


def other_values(values: np.ndarray, editor: CueEditor, rng: np.random.Generator) -> np.ndarray:
    """For each of some values, draw one of the editor's others."""
    n_values = editor.values.max() + 1
    return (values + rng.integers(1, n_values, size=len(values))) % n_values
