"""Trap sets: ISIC images, subsampled until a real artefact is correlated with the label.

After Bissoto et al. (2020), whose labels of the artefacts these are.
"""

from functools import lru_cache

import numpy as np

from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Split
from skshortcut.experiments._standins import load, resized

ARTEFACTS = ("ruler", "dark_corner")

# The share of each class in a trap set that has the class's usual value of the artefact.
_USUAL_SHARE = 0.9


@lru_cache(maxsize=4)
def lesions(scale: Scale, artefact: str) -> tuple[Split, Split]:
    """Return the training and validation images together, and the test images.

    Their ``cue`` is 1 where an image has the artefact, and 0 elsewhere.
    """
    pool = _load_splits(scale, artefact, ["train", "val"])
    test = _load_splits(scale, artefact, ["test"])
    return pool, test


def _load_splits(scale: Scale, artefact: str, splits: list[str]) -> Split:
    size = scale.size(128, 128)
    parts = [resized(load(scale, "isic_artefacts", split), size) for split in splits]
    return Split(
        X=np.concatenate([part.X for part in parts]),
        y=np.concatenate([part.y for part in parts]),
        cue=np.concatenate([part.frame[artefact].to_numpy(int) for part in parts]),
    )


def trap_rows(data: Split, seed: int) -> np.ndarray:
    """Draw the rows of a trap set.

    The artefact may go with either class. The choice is that which leaves the rarer class larger.
    """
    y = np.asarray(data.y)
    cue = np.asarray(data.cue)
    rng = np.random.default_rng(seed)
    with_positives = _subsample(y, is_usual=cue == y, rng=rng)
    with_negatives = _subsample(y, is_usual=cue != y, rng=rng)
    return max(with_positives, with_negatives, key=lambda rows: np.bincount(y[rows]).min())


def _subsample(y: np.ndarray, is_usual: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the shuffled rows of every usual image, and of a few unusual ones of each class."""
    rows = []
    for label in (0, 1):
        usual = np.flatnonzero((y == label) & is_usual)
        unusual = np.flatnonzero((y == label) & ~is_usual)
        n_unusual = round(len(usual) * (1 - _USUAL_SHARE) / _USUAL_SHARE)
        rows.append(usual)
        rows.append(rng.permutation(unusual)[:n_unusual])
    return rng.permutation(np.concatenate(rows))
