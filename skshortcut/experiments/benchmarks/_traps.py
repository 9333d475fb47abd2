"""Trap sets: ISIC images, subsampled until a real artefact follows the label.

After Bissoto et al. (2020), whose labels of the artefacts these are.
"""

from functools import lru_cache

import numpy as np
from sklearn.utils import Bunch

from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Split
from skshortcut.experiments._standins import load, resized

ARTEFACTS = ("ruler", "dark_corner")
_TIE = 0.9


@lru_cache(maxsize=4)
def lesions(scale: Scale, artefact: str) -> tuple[Split, Split]:
    """Return the training and validation images together, and the test images."""
    train, validation, test = (
        resized(load(scale, "isic_artefacts", name), scale.size(128, 128))
        for name in ("train", "val", "test")
    )

    def joined(*parts: Bunch) -> Split:
        X, y = (np.concatenate([part[key] for part in parts]) for key in ("X", "y"))
        return Split(X, y, np.concatenate([part.frame[artefact].to_numpy(int) for part in parts]))

    return joined(train, validation), joined(test)


def trap_rows(data: Split, seed: int) -> np.ndarray:
    """Keep nine images in ten of each label on one side of the cue, the way that keeps the most."""
    y, cue, rng = np.asarray(data.y), np.asarray(data.cue), np.random.default_rng(seed)

    def tied(agrees: np.ndarray) -> np.ndarray:
        rows = []
        for label in (0, 1):
            usual, rare = (np.flatnonzero((y == label) & side) for side in (agrees, ~agrees))
            rows += [usual, rng.permutation(rare)[: round(len(usual) * (1 - _TIE) / _TIE)]]
        return rng.permutation(np.concatenate(rows))

    return max(tied(cue == y), tied(cue != y), key=lambda rows: np.bincount(y[rows]).min())
