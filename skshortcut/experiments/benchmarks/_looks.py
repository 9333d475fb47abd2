"""Looks that a site may give its images, and small networks that were trained to read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
from sklearn.base import clone
from torch import nn

from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job, KeptJob, Split
from skshortcut.experiments.benchmarks._known_truth import CUES, images_of
from skshortcut.injectors import AcquisitionInjector, BaseInjector
from skshortcut.training import TorchClassifier

Drawn = tuple[np.ndarray, np.ndarray]


class _Tint(BaseInjector):
    def draw(self, image: np.ndarray, cue: int, rng: np.random.Generator) -> Drawn:
        """Add magenta, or lighten a grey image."""
        offsets = np.array([0.06, -0.08, 0.06])[: len(image), None, None]
        return (image + offsets).clip(0, 1), np.ones(image.shape[1:], dtype=bool)


class _Frame(BaseInjector):
    def draw(self, image: np.ndarray, cue: int, rng: np.random.Generator) -> Drawn:
        """Paint the outer two pixels grey."""
        mask = np.pad(
            np.zeros(np.subtract(image.shape[1:], 4), dtype=bool), 2, constant_values=True
        )
        return np.where(mask, 0.3, image), mask


class _Ripples(BaseInjector):
    def draw(self, image: np.ndarray, cue: int, rng: np.random.Generator) -> Drawn:
        """Add faint diagonal waves in any phase, which no aspect can make."""
        phase = np.indices(image.shape[1:]).sum(axis=0) / 5 + rng.random()
        return (image + 0.06 * np.sin(2 * np.pi * phase)).clip(0, 1), phase > -1


# By name: what plants it, and the aspects that carry it.
LOOKS: dict[str, tuple[Sequence[BaseInjector], Sequence[str]]] = {
    "tint": ([_Tint()], ["colour"]),
    "gamma": ([AcquisitionInjector("gamma", strength=0.5)], ["colour"]),
    "blur": ([AcquisitionInjector("blur", strength=0.8)], ["texture"]),
    "noise": ([CUES["noise"]], ["texture"]),
    "frame": ([_Frame()], ["layout"]),
    "fixed mark": ([CUES["text"]], ["layout"]),
    "moving mark": ([CUES["square"]], ["patch"]),
    "tint and fixed mark": ([_Tint(), CUES["text"]], ["colour", "layout"]),
    "ripples": ([_Ripples()], []),
}
TIE, _SOUND_SEEDS = 0.95, 6


def with_look(data: Split, look: str, has_look: np.ndarray) -> Split:
    """Give some images a look. With a column for each of its cues, they are planted apart."""
    X, injectors = data.X, LOOKS[look][0]
    columns = np.broadcast_to(has_look.T, (len(injectors), len(X)))
    for injector, chosen in zip(injectors, columns, strict=True):
        X = clone(injector).fit(X, data.y).inject(X, cue=chosen).images
    return Split(X, data.y, columns[0].astype(int), data.groups)


def tied_to(y: Any, tie: float, rng: np.random.Generator) -> np.ndarray:
    """Choose a share ``tie`` of class 1, and the rest of class 0."""
    return (rng.random(len(y)) < tie) == (np.asarray(y) == 1)


def plain_network(n_classes: int, in_channels: int) -> nn.Module:
    """Build eight convolutions with no skip connection."""
    layers: list[nn.Module] = []
    for i, widths in enumerate(pairwise((in_channels, 16, 16, 32, 32, 48, 48, 64, 64))):
        layers += [nn.Conv2d(*widths, 3, padding=1), nn.BatchNorm2d(widths[1]), nn.ReLU()]
        layers += [nn.MaxPool2d(2)] * (i in (1, 3, 5))
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, n_classes))


@dataclass(frozen=True, eq=False)
class PlainJob(KeptJob):
    """Trains :func:`plain_network`."""

    def classifier(self) -> TorchClassifier:
        """Return the trainer, not yet fitted."""
        return super().classifier().set_params(model=plain_network)


def look_job(scale: Scale, dataset: str, network: str, look: str, tie: float, seed: int) -> Job:
    """Train a plain, a residual or a pretrained network, with a look or with ``"none"``."""
    train, test = (images_of(scale, dataset)[name] for name in ("train", "test"))
    if look != "none":
        rng = np.random.default_rng(seed)
        # Two cues are planted apart, so that the model has a reason to read both.
        tied = np.column_stack([tied_to(train.y, tie, rng) for _ in LOOKS[look][0]])
        train, test = with_look(train, look, tied), with_look(test, look, tied_to(test.y, 0.5, rng))
    settings = {"lr": 3e-3, "max_epochs": 6, "random_state": seed}
    is_pretrained = network == "pretrained" and scale.preset != "smoke"
    settings |= {"lr": 5e-4, "max_epochs": 2} if is_pretrained else {}
    return (PlainJob if network == "plain" else KeptJob)(
        {"dataset": dataset, "network": network, "look": look, "tie": tie, "seed": seed},
        train,
        {"balanced": test},
        scale.training(
            "resnet18" if is_pretrained else "small_resnet",
            settings,
            settings | {"schedule": "cosine"},
        ),
        size=64 if is_pretrained else None,
        pretrained=is_pretrained,
    )


def look_jobs(scale: Scale, dataset: str) -> list[Job]:
    """Return sound plain networks, and three networks for each look."""
    sound = [look_job(scale, dataset, "plain", "none", 0.5, seed) for seed in range(_SOUND_SEEDS)]
    models = scale.grid([("plain", 10), ("plain", 11), ("residual", 12)])
    return sound + [
        look_job(scale, dataset, network, look, TIE, seed)
        for (network, seed), look in product(models, scale.grid(list(LOOKS)))
    ]
