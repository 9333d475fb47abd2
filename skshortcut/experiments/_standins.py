"""Stand-ins for the papers' datasets: public files for ``small``, and random ones for ``smoke``."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut.datasets import load_npz, sample_classes
from skshortcut.datasets._internal import FETCHERS
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Split
from skshortcut.images import to_bytes
from skshortcut.injectors import BackgroundInjector

# The files that cannot be downloaded, and what the user must put in each.
_USER_SUPPLIED = {
    "pneumoniamnist": "PneumoniaMNIST, from https://medmnist.com",
    "ham10000_melanoma": "HAM10000 at 64 pixels, with melanoma as class 1",
    "nih_pneumothorax": "ChestX-ray14 at 128 pixels, with patient_id and findings",
    "covid_vs_nih": "COVID-19 and ChestX-ray14 X-rays at 128 pixels, with patient_id and source",
    "waterbirds": "Waterbirds at 128 pixels, with place",
    "isic_artefacts": "ISIC lesions at 128 pixels, with ruler, dark_corner, hair and patches",
    "busi": "BUSI's ultrasound images, with benign as class 0, malignant as 1, and calipers",
    "nih_multilabel": "ChestX-ray14 at 128 pixels, with 14 findings, patient_id, view and drain",
}
_GROUP_COLUMNS = {
    "nih_pneumothorax": "patient_id",
    "covid_vs_nih": "patient_id",
    "nih_multilabel": "patient_id",
    "ham10000_melanoma": "lesion_id",
}
_COLOUR_DATASETS = ("cifar10", "svhn", "ham10000_melanoma", "waterbirds", "isic_artefacts")

# Two classes of Fashion-MNIST, and the two classes of CIFAR-10 that serve as their scenes.
SCENES = {
    "pullover-coat": ((2, 4), (4, 8)),
    "tshirt-shirt": ((0, 6), (0, 6)),
}


def load(scale: Scale, name: str, split: str, **options: Any) -> Bunch:
    """Load a split of ``<name>.npz`` from the data folder. ``options`` go to ``load_npz``."""
    if name in FETCHERS:
        return FETCHERS[name](split, data_home=scale.data_home)
    path = scale.data_home / f"{name}.npz"
    if not path.exists():
        raise FileNotFoundError(
            f"The small preset needs {path}: {_USER_SUPPLIED[name]}. The manual gives "
            "its layout. The smoke preset needs no data."
        )
    return load_npz(path, split, group=_GROUP_COLUMNS.get(name), **options)


def resized(data: Bunch, size: int, channels: int | None = None) -> Bunch:
    """Return a copy of a loader's Bunch, with its images as one uint8 array of this size."""
    copy = Bunch(**data)
    copy.X = to_bytes(data.X, size=size, channels=channels)
    return copy


def as_split(data: Bunch) -> Split:
    """Return the images, classes and groups of a loader's Bunch."""
    return Split(data.X, data.y, groups=data.groups)


def rank_within_class(y: Any) -> np.ndarray:
    """Number each class's images 0, 1, 2 and so on, in the order in which they come."""
    return pd.Series(y).groupby(y).cumcount().to_numpy()


def every_other_image(y: Any) -> np.ndarray:
    """Return a mask of half of each class. A cue planted there says nothing about the class."""
    return rank_within_class(y) % 2 == 1


def objects_in_scenes(scale: Scale, pair: str, split: str, per_class: int, tie: float) -> Split:
    """Paste clothes on photographs. A share ``tie`` of each class gets its usual scene."""
    object_classes, scene_classes = SCENES[pair]
    objects = sample_classes(load(scale, "fashion_mnist", split), per_class, classes=object_classes)
    scenes = sample_classes(load(scale, "cifar10", split), classes=scene_classes)

    y = (objects.y == object_classes[1]).astype(int)
    has_usual_scene = rank_within_class(y) < tie * len(y) / 2
    scene = np.where(has_usual_scene, y, 1 - y)

    # Centre each object in CIFAR-10's 32 pixels, so that the scene shows all round it.
    X = to_bytes(objects.X, size=24, channels=3)
    X = np.pad(X, [(0, 0), (4, 4), (4, 4), (0, 0)])
    injector = BackgroundInjector(scenes.X, scenes.y, foreground="bright").fit(X, y)
    return Split(injector.inject(X, cue=scene).images, y, scene)


def write_made_up_data(folder: Path) -> None:
    """Fill a data folder with tiny random files of the right layout, for the smoke preset."""
    rng = np.random.default_rng(0)
    for name in FETCHERS:
        arrays = _made_up_dataset(name, n_classes=10, n_images=400, rng=rng)
        np.savez(folder / f"{name}.npz", **arrays)
    for name in _USER_SUPPLIED:
        arrays = _made_up_dataset(name, n_classes=2, n_images=60, rng=rng)
        np.savez(folder / f"{name}.npz", **arrays)


def _made_up_dataset(
    name: str, n_classes: int, n_images: int, rng: np.random.Generator
) -> dict[str, Any]:
    """Return the arrays of one file. Each image is its class's random pattern, plus noise."""
    image_shape = (16, 16, 3) if name in _COLOUR_DATASETS else (16, 16)
    class_patterns = rng.integers(0, 128, (n_classes, *image_shape))
    y = np.arange(n_images) % n_classes

    arrays = {}
    for split in ("train", "val", "test"):
        noise = rng.integers(0, 128, (n_images, *image_shape))
        arrays[f"x_{split}"] = (class_patterns[y] + noise).astype(np.uint8)
        for column, values in _made_up_columns(name, split, y).items():
            arrays[f"{column}_{split}"] = values
    if name == "nih_multilabel":
        arrays["class_names"] = np.array(["Effusion", "Pneumothorax"])
    return arrays


def _made_up_columns(name: str, split: str, y: np.ndarray) -> dict[str, np.ndarray]:
    """Return the labels of one split, and every other column that an experiment reads."""
    rows = np.arange(len(y))
    # A binary attribute that agrees with the label in two pairs of images out of three.
    disagrees = (rows // 2) % 3 == 0
    attribute = (y + disagrees) % 2

    columns = {
        "y": y,
        "patient_id": np.array([f"{split}{row}" for row in rows]),
        "lesion_id": np.array([f"{split}{row // 2}" for row in rows]),
        "place": attribute,
        "source": np.where(y, "clinic", "nih"),
        "findings": np.where(y, "Infiltration", "No Finding"),
    }
    if name == "ham10000_melanoma":
        columns["source"] = np.where(attribute, "vidir_molemax", "a")
    elif name == "isic_artefacts":
        for artefact in ("ruler", "dark_corner", "hair", "patches"):
            columns[artefact] = attribute
    elif name == "busi":
        columns["calipers"] = attribute
    elif name == "nih_multilabel":
        columns["y"] = np.column_stack([y, y])
        columns["view"] = np.where(attribute, "AP", "PA")
        columns["drain"] = attribute
        columns["drain_by_human"] = y
    return columns
