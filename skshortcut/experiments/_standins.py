"""The data of the small presets, where the papers' own cannot simply be downloaded."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skshortcut.datasets import load_npz, sample_classes
from skshortcut.datasets._internal import FETCHERS
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Split
from skshortcut.images import to_bytes
from skshortcut.injectors import BackgroundInjector

_SOURCES = {
    "pneumoniamnist": "PneumoniaMNIST, from https://medmnist.com",
    "ham10000_melanoma": "HAM10000 at 64 pixels, with melanoma as class 1",
    "nih_pneumothorax": "ChestX-ray14 at 128 pixels, with patient_id and findings",
    "covid_vs_nih": "COVID-19 and ChestX-ray14 X-rays at 128 pixels, with patient_id and source",
    "waterbirds": "Waterbirds at 128 pixels, with place",
    "isic_artefacts": "ISIC lesions at 128 pixels, with ruler, dark_corner, hair and patches",
    "nih_multilabel": "ChestX-ray14 at 128 pixels, with 14 findings, patient_id, view and drain",
}
_GROUPS = dict.fromkeys(["nih_pneumothorax", "covid_vs_nih", "nih_multilabel"], "patient_id") | {
    "ham10000_melanoma": "lesion_id"
}
_COLOURED = ("cifar10", "svhn", "ham10000_melanoma", "waterbirds", "isic_artefacts")
# Fashion-MNIST's classes, and the CIFAR-10 classes that serve as their scenes.
SCENES = {
    "pullover-coat": ((2, 4), (4, 8)),
    "tshirt-shirt": ((0, 6), (0, 6)),
}


def load(scale: Scale, name: str, split: str, **options: Any) -> Bunch:
    """Load one of the ``.npz`` files in the data folder."""
    if name in FETCHERS:
        return FETCHERS[name](split, data_home=scale.data_home)
    path = scale.data_home / f"{name}.npz"
    if not path.exists():
        raise FileNotFoundError(
            f"The small preset needs {path}: {_SOURCES[name]}. The manual's page on reproductions "
            "gives its layout. The smoke preset needs no data."
        )
    return load_npz(path, split, group=_GROUPS.get(name), **options)


def resized(data: Bunch, size: int, channels: int | None = None) -> Bunch:
    """Hold a loader's images as bytes of one size."""
    return Bunch(**{**data, "X": to_bytes(data.X, size=size, channels=channels)})


def as_split(data: Bunch) -> Split:
    """Keep what a job needs of a loader's Bunch."""
    return Split(data.X, data.y, groups=data.groups)


def objects_in_scenes(scale: Scale, pair: str, split: str, per_class: int, tie: float) -> Split:
    """Paste clothes on photographs; a share ``tie`` of a class gets its own kind of scene."""
    classes, kinds = SCENES[pair]
    objects = sample_classes(load(scale, "fashion_mnist", split), per_class, classes=classes)
    scenes = sample_classes(load(scale, "cifar10", split), classes=kinds)
    y = (objects.y == classes[1]).astype(int)
    rank = np.array([np.sum(y[:row] == label) for row, label in enumerate(y)])
    cue = np.where(rank < tie * len(y) / 2, y, 1 - y)
    X = np.pad(to_bytes(objects.X, size=24, channels=3), [(0, 0), (4, 4), (4, 4), (0, 0)])
    injector = BackgroundInjector(scenes.X, scenes.y, foreground="bright").fit(X, y)
    return Split(injector.inject(X, cue=cue).images, y, cue)


def write_made_up_data(folder: Path) -> None:
    """Fill a data folder with tiny random files of the right layout, for the smoke preset."""
    rng = np.random.default_rng(0)
    for name in (*FETCHERS, *_SOURCES):
        n_classes = 10 if name in FETCHERS else 2
        shape = (16, 16, 3) if name in _COLOURED else (16, 16)
        patterns = rng.integers(0, 128, (n_classes, *shape))
        arrays: dict[str, Any] = {}
        for split in ("train", "val", "test"):
            y = np.arange(400 if name in FETCHERS else 60) % n_classes
            arrays |= {
                f"x_{split}": (patterns[y] + rng.integers(0, 128, (len(y), *shape))).astype("u1"),
                f"y_{split}": y,
                f"patient_id_{split}": np.array([f"{split}{i}" for i in range(len(y))]),
                f"lesion_id_{split}": np.array([f"{split}{i // 2}" for i in range(len(y))]),
                f"place_{split}": (y + (np.arange(len(y)) // 2 % 3 == 0)) % 2,
                f"source_{split}": np.where(y, "clinic", "nih"),
                f"findings_{split}": np.where(y, "Infiltration", "No Finding"),
            }
            if name == "ham10000_melanoma":
                arrays[f"source_{split}"] = np.where(arrays[f"place_{split}"], "vidir_molemax", "a")
            if name == "isic_artefacts":
                for artefact in ("ruler", "dark_corner", "hair", "patches"):
                    arrays[f"{artefact}_{split}"] = arrays[f"place_{split}"]
            if name == "nih_multilabel":
                arrays |= {
                    f"y_{split}": np.c_[y, y],
                    f"view_{split}": np.where(arrays[f"place_{split}"], "AP", "PA"),
                    f"drain_{split}": arrays[f"place_{split}"],
                    f"drain_by_human_{split}": y,
                    "class_names": np.array(["Effusion", "Pneumothorax"]),
                }
        np.savez(folder / f"{name}.npz", **arrays)
