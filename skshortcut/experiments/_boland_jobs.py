"""The datasets, cues and training of Boland et al. (2024)."""

from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.base import clone

from skshortcut.datasets import (
    load_chexpert,
    load_isic2017,
    load_waterbirds,
    make_balanced_waterbirds,
    sample_classes,
    split_by_group,
)
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._standins import as_split, load, objects_in_scenes
from skshortcut.images import to_bytes
from skshortcut.injectors import CurveInjector, SquareInjector

PLANTED = {
    "square (constant)": SquareInjector("constant"),
    "square (random)": SquareInjector("random"),
    "complex object": CurveInjector(),
}
_STAND_INS = {"isic": "ham10000_melanoma", "chexpert": "pneumoniamnist"}
Splits = dict[str, Split]


def _paper_data(scale: Scale, dataset: str, tied: bool) -> Splits:
    options: dict[str, Any] = {"size": 224, "channels": 3, "check": "exists"}
    root, names = scale.data_home / dataset, ("train", "validation", "test")
    if dataset == "chexpert":
        whole = load_chexpert(root, uncertain="drop", blank="drop", **options)
        rest, test = split_by_group(sample_classes(whole, 300))
        parts = [*split_by_group(rest), test]
    elif dataset == "isic":
        parts = [load_isic2017(scale.data_home / "isic2017", split=s, **options) for s in names]
    else:
        parts = [make_balanced_waterbirds(root, split=name, **options) for name in names]
        parts[0] = load_waterbirds(root, **options) if tied else parts[0]
    return {name: as_split(sample_classes(part)) for name, part in zip(names, parts, strict=True)}


def _stand_in(scale: Scale, dataset: str, tied: bool) -> Splits:
    splits = {}
    for name, most in (("train", 250 if dataset == "waterbirds" else 200), ("test", 150)):
        if dataset == "waterbirds":
            tie = 1.0 if tied and name == "train" else 0.5
            part = objects_in_scenes(scale, "sneaker-boot", name, most, tie)
        else:
            part = as_split(sample_classes(load(scale, _STAND_INS[dataset], name), most))
        splits[name] = Split(
            to_bytes(part.X, size=scale.size(64, 64), channels=3), part.y, part.cue
        )
    return splits


@lru_cache(maxsize=16)
def _splits(scale: Scale, dataset: str, cue: str) -> Splits:
    if cue not in PLANTED:
        return (_paper_data if scale.is_paper else _stand_in)(scale, dataset, cue == "background")
    splits = {}
    for name, clean in _splits(scale, dataset, "none").items():
        y = np.asarray(clean.y)
        marked = y == 1
        if name == "test":  # every other image of each class, so that the cue is exactly balanced
            marked = np.where(marked, marked.cumsum(), (~marked).cumsum()) % 2 == 0
        planted = clone(PLANTED[cue]).fit(clean.X, y).inject(clean.X, cue=marked)
        splits[name] = Split(planted.images, y, planted.cue, clean.groups)
    return splits


def comparison(
    scale: Scale,
    dataset: str,
    model: str,
    optimizer: str,
    lr: float,
    seed: int = 0,
    momentum: float = 0.9,
) -> list[Job]:
    """Return a clean model, which is tested on every cue, and one model for each cue."""
    cues = ["background"] * (dataset == "waterbirds") + list(PLANTED)
    momentum = momentum if optimizer == "sgd" else 0.0  # AdamW ignores it, so the tables can share
    shared = {"optimizer": optimizer, "lr": lr, "momentum": momentum, "random_state": seed}
    training = scale.training(
        model,
        small=shared | {"max_epochs": 10 if model == "inception_v3" else 5},
        paper=shared | {"max_epochs": 100, "early_stopping": True, "augment": "rotation"},
    )
    tags = {"dataset": dataset, "model": model, "optimizer": optimizer, "lr": lr, "seed": seed}
    return [
        Job(
            tags | {"cue": cue},
            _splits(scale, dataset, cue)["train"],
            {c: _splits(scale, dataset, c)["test"] for c in (cues if cue == "none" else [cue])},
            training,
            size=32 if model == "vgg16" and scale.preset == "small" else None,  # it has no stem
            paper="boland",
            maps=cue != "none" and (model, optimizer, lr, seed) == ("resnet34", "sgd", 0.01, 0),
            validation=_splits(scale, dataset, cue).get("validation"),
        )
        for cue in ("none", *cues)
    ]
