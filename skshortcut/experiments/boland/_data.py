"""The images of Boland et al. (2024), before any cue is planted."""

from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skshortcut import datasets
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Split
from skshortcut.experiments._standins import as_split, load, resized

Splits = dict[str, Split]
_STAND_INS = {"isic": "ham10000_melanoma", "chexpert": "nih_pneumothorax"}
_OPTIONS: dict[str, Any] = {"channels": 3, "check": "exists"}
# Tables from github.com/ameliajimenez/shortcuts-chest-xray, kept in the folder of CheXpert.
_CHEXPERT_SPLITS = {
    "train": "subsets/30k-2-train.csv",
    "validation": "subsets/30k-2-val.csv",
    "test": "config/my_test.csv",
}
_TIE = 0.95
# Shares of the rarest pairing of bird and place, which has 831 images in the official splits.
_TEST_SHARE, _VALIDATION_SHARE = 250 / 831, 31 / 831


def plain_splits(scale: Scale, dataset: str, size: int, *, tied: bool) -> Splits:
    """Return a dataset's splits; with ``tied``, Waterbirds' training places follow the label."""
    if dataset == "waterbirds":
        return _waterbirds(scale, size, tied)
    if not scale.is_paper:
        parts = {name: load(scale, _STAND_INS[dataset], name) for name in ("train", "test")}
        return {name: as_split(resized(p, size, 3)) for name, p in parts.items()}
    if dataset == "chexpert":
        return _chexpert(scale, size)
    root = scale.data_home / "isic2017"
    return {
        name: as_split(datasets.load_isic2017(root, split=name, size=size, **_OPTIONS))
        for name in ("train", "validation", "test")
    }


def _chexpert(scale: Scale, size: int) -> Splits:
    root = scale.data_home / "chexpert"
    return {
        name: as_split(
            datasets.load_chexpert(
                root, table=root / table, uncertain="drop", blank="drop", size=size, **_OPTIONS
            )
        )
        for name, table in _CHEXPERT_SPLITS.items()
    }


@lru_cache(maxsize=1)
def _pooled_waterbirds(scale: Scale, size: int) -> Bunch:
    if scale.is_paper:
        root, names = scale.data_home / "waterbirds", ("train", "validation", "test")
        parts = {
            name: datasets.load_waterbirds(root, split=name, size=size, **_OPTIONS)
            for name in names
        }
        return datasets.combine_sources(parts)
    parts = {name: load(scale, "waterbirds", name) for name in ("train", "val", "test")}
    return resized(datasets.combine_sources(parts), size)


def _waterbirds(scale: Scale, size: int, tied: bool) -> Splits:
    """Deal the pooled images out again, so that both models learn from equally many."""
    data, rng = _pooled_waterbirds(scale, size), np.random.default_rng(0)
    place = data.frame["place"].to_numpy(int)
    cells = {
        (y, p): rng.permutation(np.flatnonzero((data.y == y) & (place == p)))
        for y, p in np.ndindex(2, 2)
    }
    rarest = min(map(len, cells.values()))
    n_test, n_validation = round(_TEST_SHARE * rarest), round(_VALIDATION_SHARE * rarest)
    rows: dict[str, list[int]] = {"train": [], "validation": [], "test": []}
    for (y, p), cell in cells.items():
        share = 0.5 if not tied else _TIE if y == p else 1 - _TIE
        n_train = round(2 * share * (rarest - n_test - n_validation))
        rows["test"] += cell[:n_test].tolist()
        held, rest = np.split(cell[n_test:], [round(2 * share * n_validation)])
        rows["validation"] += held.tolist()
        rows["train"] += rest[::-1][:n_train].tolist()
    if not scale.is_paper:
        del rows["validation"]  # short runs do not stop early
    shuffled = {name: rng.permutation(chosen) for name, chosen in rows.items()}
    return {name: Split(data.X[at], data.y[at], place[at]) for name, at in shuffled.items()}
