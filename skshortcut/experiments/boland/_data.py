"""The images of Boland et al. (2024), with and without a cue."""

from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from skshortcut import datasets
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Split
from skshortcut.experiments._standins import as_split, every_other_image, load, resized
from skshortcut.injectors import BaseInjector

# By name: "train", "test" and, for the paper's early stopping, "validation".
Splits = dict[str, Split]

_STAND_INS = {"isic": "ham10000_melanoma", "chexpert": "nih_pneumothorax"}
_LOADER_OPTIONS: dict[str, Any] = {"channels": 3, "check": "exists"}

# Tables from github.com/ameliajimenez/shortcuts-chest-xray, kept in the folder of CheXpert.
_CHEXPERT_TABLES = {
    "train": "subsets/30k-2-train.csv",
    "validation": "subsets/30k-2-val.csv",
    "test": "config/my_test.csv",
}

# The share of Waterbirds' training images whose background matches the bird, as in the original.
_WATERBIRDS_AGREEMENT = 0.95
# Shares of the rarest pairing of bird and place, which has 831 images in the official splits.
_WATERBIRDS_TEST_SHARE = 250 / 831
_WATERBIRDS_VALIDATION_SHARE = 31 / 831


@lru_cache(maxsize=4)
def clean_splits(scale: Scale, dataset: str, size: int) -> Splits:
    """Return a dataset with no cue. In Waterbirds, the background says nothing about the bird."""
    if dataset == "waterbirds":
        return _resplit_waterbirds(scale, size, agreement=0.5)
    if not scale.is_paper:
        return _stand_in(scale, dataset, size)
    if dataset == "chexpert":
        return _chexpert(scale, size)
    return _isic(scale, size)


@lru_cache(maxsize=1)
def background_splits(scale: Scale, size: int) -> Splits:
    """Return Waterbirds, with a background that follows the label except in the test set."""
    return _resplit_waterbirds(scale, size, _WATERBIRDS_AGREEMENT)


@lru_cache(maxsize=12)
def planted_splits(scale: Scale, dataset: str, size: int, injector: BaseInjector) -> Splits:
    """Return a dataset with a cue on class 1, and in the test set on half of each class."""
    splits = {}
    for name, clean in clean_splits(scale, dataset, size).items():
        has_cue = every_other_image(clean.y) if name == "test" else clean.y == 1
        planted = clone(injector).fit(clean.X, clean.y).inject(clean.X, cue=has_cue)
        splits[name] = Split(planted.images, clean.y, planted.cue, clean.groups)
    return splits


def _stand_in(scale: Scale, dataset: str, size: int) -> Splits:
    splits = {}
    for name in ("train", "test"):
        data = load(scale, _STAND_INS[dataset], name)
        splits[name] = as_split(resized(data, size, channels=3))
    return splits


def _isic(scale: Scale, size: int) -> Splits:
    root = scale.data_home / "isic2017"
    return {
        name: as_split(datasets.load_isic2017(root, split=name, size=size, **_LOADER_OPTIONS))
        for name in ("train", "validation", "test")
    }


def _chexpert(scale: Scale, size: int) -> Splits:
    root = scale.data_home / "chexpert"
    splits = {}
    for name, table in _CHEXPERT_TABLES.items():
        data = datasets.load_chexpert(
            root, table=root / table, uncertain="drop", blank="drop", size=size, **_LOADER_OPTIONS
        )
        splits[name] = as_split(data)
    return splits


@lru_cache(maxsize=1)
def _pooled_waterbirds(scale: Scale, size: int) -> Bunch:
    """Return the images of all three official splits together."""
    if scale.is_paper:
        root = scale.data_home / "waterbirds"
        parts = {
            name: datasets.load_waterbirds(root, split=name, size=size, **_LOADER_OPTIONS)
            for name in ("train", "validation", "test")
        }
        return datasets.combine_sources(parts)
    parts = {name: load(scale, "waterbirds", name) for name in ("train", "val", "test")}
    return resized(datasets.combine_sources(parts), size)


def _resplit_waterbirds(scale: Scale, size: int, agreement: float) -> Splits:
    """Split Waterbirds anew, so that the clean and the shortcut model get equally many images.

    The place matches the bird in a share ``agreement`` of the training and validation images. The
    test set has equally many images of each pairing, and the same ones for any ``agreement``.
    """
    data = _pooled_waterbirds(scale, size)
    places = data.frame["place"].to_numpy(int)
    rng = np.random.default_rng(0)

    rows_by_pairing = {}
    for bird, place in product((0, 1), (0, 1)):
        is_pairing = (data.y == bird) & (places == place)
        rows_by_pairing[bird, place] = rng.permutation(np.flatnonzero(is_pairing))

    # The number of images of each pairing, where all four are equally common.
    n_rarest = min(len(rows) for rows in rows_by_pairing.values())
    n_test = round(_WATERBIRDS_TEST_SHARE * n_rarest)
    n_validation = round(_WATERBIRDS_VALIDATION_SHARE * n_rarest)
    n_train = n_rarest - n_test - n_validation

    rows_by_split: dict[str, list[int]] = {"train": [], "validation": [], "test": []}
    for (bird, place), rows in rows_by_pairing.items():
        share_of_class = agreement if bird == place else 1 - agreement
        validation_end = n_test + round(2 * share_of_class * n_validation)
        rows_by_split["test"].extend(rows[:n_test])
        rows_by_split["validation"].extend(rows[n_test:validation_end])
        # Taken from the end, so that both models train on the same images as far as possible.
        remaining = rows[validation_end:][::-1]
        rows_by_split["train"].extend(remaining[: round(2 * share_of_class * n_train)])
    if not scale.is_paper:
        del rows_by_split["validation"]  # short runs do not stop early

    pooled = Split(data.X, data.y, cue=places)
    return {name: pooled.take(rng.permutation(rows)) for name, rows in rows_by_split.items()}
