"""Looks that a site may give its images, and small networks that are trained to rely on them.

A look is a difference in appearance, such as a tint, a blur or a mark, that is planted on the
images of one site. A ``tie`` is the share of images in which having it agrees with the label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from torch import nn

from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job, JobWithWeights, Split
from skshortcut.experiments.benchmarks._known_truth import CUES, images_of
from skshortcut.injectors import AcquisitionInjector, BaseInjector
from skshortcut.training import TorchClassifier

# What an injector's ``draw`` returns: the new image, and a mask of the pixels that hold the cue.
Drawn = tuple[np.ndarray, np.ndarray]

# The tie in the training sets of ``look_jobs``.
TIE = 0.95

_N_CLEAN_SEEDS = 6
# The channels of each pair of convolutions in ``plain_network``.
_PLAIN_WIDTHS = (16, 32, 48, 64)


class _Tint(BaseInjector):
    def draw(self, image: np.ndarray, cue: int, rng: np.random.Generator) -> Drawn:
        """Add magenta, or lighten a grey image."""
        n_channels, height, width = image.shape
        offsets = np.array([0.06, -0.08, 0.06])[:n_channels]
        tinted = image + offsets[:, np.newaxis, np.newaxis]
        return tinted.clip(0, 1), np.ones((height, width), dtype=bool)


class _Frame(BaseInjector):
    def draw(self, image: np.ndarray, cue: int, rng: np.random.Generator) -> Drawn:
        """Paint the outer two pixels grey."""
        is_frame = np.ones(image.shape[1:], dtype=bool)
        is_frame[2:-2, 2:-2] = False
        return np.where(is_frame, 0.3, image), is_frame


class _Ripples(BaseInjector):
    def draw(self, image: np.ndarray, cue: int, rng: np.random.Generator) -> Drawn:
        """Add faint diagonal waves, five pixels long, with a random phase."""
        rows, columns = np.indices(image.shape[1:])
        phase = (rows + columns) / 5 + rng.random()
        rippled = image + 0.06 * np.sin(2 * np.pi * phase)
        return rippled.clip(0, 1), np.ones(image.shape[1:], dtype=bool)


class PlantedLook(NamedTuple):
    """The injectors that plant a look, and the aspects of ``CueTransfer`` that can copy it."""

    injectors: Sequence[BaseInjector]
    aspects: Sequence[str]


LOOKS = {
    "tint": PlantedLook([_Tint()], ["colour"]),
    "gamma": PlantedLook([AcquisitionInjector("gamma", strength=0.5)], ["colour"]),
    "blur": PlantedLook([AcquisitionInjector("blur", strength=0.8)], ["texture"]),
    "noise": PlantedLook([CUES["noise"]], ["texture"]),
    "frame": PlantedLook([_Frame()], ["layout"]),
    "fixed mark": PlantedLook([CUES["text"]], ["layout"]),
    "moving mark": PlantedLook([CUES["square"]], ["patch"]),
    "tint and fixed mark": PlantedLook([_Tint(), CUES["text"]], ["colour", "layout"]),
    "ripples": PlantedLook([_Ripples()], []),
}


def with_look(data: Split, look: str, has_look: np.ndarray) -> Split:
    """Plant a look on some of the images.

    ``has_look`` is a mask of shape (n_images,), or (n_images, n_injectors) to give each of the
    look's injectors its own images. The result's ``cue`` is the mask of the first injector.
    """
    injectors = LOOKS[look].injectors
    masks = np.broadcast_to(has_look.T, (len(injectors), len(data.X)))
    X = data.X
    for injector, mask in zip(injectors, masks, strict=True):
        X = clone(injector).fit(X, data.y).inject(X, cue=mask).images
    return Split(X, data.y, masks[0].astype(int), data.groups)


def correlated_mask(y: Any, tie: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a mask that agrees with ``y == 1`` with probability ``tie``, for each image."""
    is_positive = np.asarray(y) == 1
    agrees = rng.random(len(y)) < tie
    return np.where(agrees, is_positive, ~is_positive)


def plain_network(n_classes: int, in_channels: int) -> nn.Module:
    """Build four pairs of convolutions, with pooling between them and no skip connection."""
    layers: list[nn.Module] = []
    for stage, width in enumerate(_PLAIN_WIDTHS):
        if stage > 0:
            layers.append(nn.MaxPool2d(2))
        for _ in range(2):
            layers.append(nn.Conv2d(in_channels, width, kernel_size=3, padding=1))
            layers.append(nn.BatchNorm2d(width))
            layers.append(nn.ReLU())
            in_channels = width
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(in_channels, n_classes)]
    return nn.Sequential(*layers)


@dataclass(frozen=True, eq=False)
class PlainJob(JobWithWeights):
    """A job that trains :func:`plain_network`."""

    def classifier(self) -> TorchClassifier:
        """Return the classifier to train."""
        return super().classifier().set_params(model=plain_network)


def look_job(scale: Scale, dataset: str, network: str, look: str, tie: float, seed: int) -> Job:
    """Return the job of a ``"plain"``, ``"residual"`` or ``"pretrained"`` network.

    ``look`` is one of ``LOOKS``, or ``"none"``. In the test set it says nothing about the label.
    """
    images = images_of(scale, dataset)
    train = images["train"]
    test = images["test"]
    if look != "none":
        rng = np.random.default_rng(seed)
        # Each injector gets its own images, so that the model has a reason to use every cue.
        masks = [correlated_mask(train.y, tie, rng) for _ in LOOKS[look].injectors]
        train = with_look(train, look, np.column_stack(masks))
        test = with_look(test, look, correlated_mask(test.y, 0.5, rng))

    # A smoke run downloads no weights.
    is_pretrained = network == "pretrained" and not scale.is_smoke
    if is_pretrained:
        model = "resnet18"
        settings = {"lr": 5e-4, "max_epochs": 2, "random_state": seed}
    else:
        model = "small_resnet"
        settings = {"lr": 3e-3, "max_epochs": 6, "random_state": seed}
    job_class = PlainJob if network == "plain" else JobWithWeights
    return job_class(
        tags={"dataset": dataset, "network": network, "look": look, "tie": tie, "seed": seed},
        train=train,
        tests={"balanced": test},
        training=scale.training(model, small=settings, paper={**settings, "schedule": "cosine"}),
        size=64 if is_pretrained else None,
        pretrained=is_pretrained,
    )


def look_jobs(scale: Scale, dataset: str) -> list[Job]:
    """Return plain networks that train with no look, and then three networks for each look."""
    jobs = [look_job(scale, dataset, "plain", "none", 0.5, seed) for seed in range(_N_CLEAN_SEEDS)]
    networks_and_seeds = scale.grid([("plain", 10), ("plain", 11), ("residual", 12)])
    for (network, seed), look in product(networks_and_seeds, scale.grid(list(LOOKS))):
        jobs.append(look_job(scale, dataset, network, look, TIE, seed))
    return jobs
