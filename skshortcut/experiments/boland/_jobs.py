"""The cues and training of Boland et al. (2024)."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._pretrained import WEIGHTS
from skshortcut.experiments.boland._data import Splits, plain_splits
from skshortcut.injectors import BaseInjector, CurveInjector, SquareInjector

PLANTED = {
    "square (constant)": SquareInjector("constant"),
    "square (random)": SquareInjector("random"),
    "complex object": CurveInjector(),
}
_SMALL_REFERENCE = 1000
_plain_splits = lru_cache(maxsize=4)(plain_splits)


class ShortRun(NamedTuple):
    """How the small preset trains a model."""

    epochs: int
    batch_size: int = 32
    image_size: int = 64


@lru_cache(maxsize=12)
def _planted_splits(scale: Scale, dataset: str, size: int, injector: BaseInjector) -> Splits:
    splits = {}
    for name, clean in _plain_splits(scale, dataset, size, tied=False).items():
        y = np.asarray(clean.y)
        marked = y == 1
        if name == "test":  # every other image of each class, so that the cue is exactly balanced
            marked = np.where(marked, marked.cumsum(), (~marked).cumsum()) % 2 == 0
        planted = clone(injector).fit(clean.X, y).inject(clean.X, cue=marked)
        splits[name] = Split(planted.images, y, planted.cue, clean.groups)
    return splits


def _shortest_run(dataset: str, model: str) -> ShortRun:
    """Train for as few steps as let the faintest cue be learned."""
    epochs = {"waterbirds": 2, "isic": 6, "chexpert": 12}[dataset]
    return ShortRun(2 * epochs if model in ("vgg16", "inception_v3") else epochs)


def comparison(
    scale: Scale,
    dataset: str,
    model: str,
    optimizer: str,
    lr: float,
    seed: int = 0,
    *,
    momentum: float = 0.9,
    planted: Mapping[str, BaseInjector] = PLANTED,
    short: ShortRun | None = None,
) -> list[Job]:
    """Return a clean model, which is tested on every cue, and one model for each cue."""
    short = short or _shortest_run(dataset, model)
    size = scale.size(short.image_size, 224)
    splits = {"none": _plain_splits(scale, dataset, size, tied=False)}
    if dataset == "waterbirds":
        splits["background"] = _plain_splits(scale, dataset, size, tied=True)
    splits |= {
        cue: _planted_splits(scale, dataset, size, injector) for cue, injector in planted.items()
    }
    cues = list(splits)[1:]
    momentum = momentum if optimizer == "sgd" else 0.0  # AdamW ignores it
    shared: dict[str, Any] = {
        "optimizer": optimizer,
        "lr": lr,
        "momentum": momentum,
        "random_state": seed,
    }
    shared |= {"augment": "rotation", "balance": dataset != "waterbirds"}
    training = scale.training(
        model,
        small=shared | {"max_epochs": short.epochs, "batch_size": short.batch_size},
        paper=shared | {"max_epochs": 100, "early_stopping": True},
    )
    is_small = scale.preset == "small"
    tags = {"dataset": dataset, "model": model, "optimizer": optimizer, "lr": lr, "seed": seed}
    return [
        Job(
            tags | {"cue": cue},
            splits[cue]["train"],
            {c: splits[c]["test"] for c in (cues if cue == "none" else [cue])},
            training,
            size=32 if model == "vgg16" and is_small else None,  # it has no stem
            paper="boland",
            maps=cue != "none" and (model, optimizer, lr, seed) == ("resnet34", "sgd", 0.01, 0),
            validation=splits[cue].get("validation"),
            pretrained=is_small and model in WEIGHTS,
            probe={"max_reference": _SMALL_REFERENCE} if is_small else {},
        )
        for cue in splits
    ]
