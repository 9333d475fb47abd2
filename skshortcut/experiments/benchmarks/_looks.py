"""Small networks that are trained with a moving mark that follows the label, or without one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from torch import nn

from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job, JobWithWeights, Split
from skshortcut.experiments.benchmarks._known_truth import CUES, images_of
from skshortcut.training import TorchClassifier

# The channels of each pair of convolutions in ``plain_network``.
_PLAIN_WIDTHS = (16, 32, 48, 64)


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


def _with_mark(data: Split, has_mark: np.ndarray) -> Split:
    """Plant a square in a random place on some images. The result's ``cue`` is 1 for those."""
    images = clone(CUES["square"]).fit(data.X, data.y).inject(data.X, cue=has_mark).images
    return Split(images, data.y, has_mark.astype(int), data.groups)


def look_job(scale: Scale, dataset: str, network: str, look: str, tie: float, seed: int) -> Job:
    """Return the job of a ``"plain"``, ``"residual"`` or ``"pretrained"`` network.

    ``look`` is ``"moving mark"`` or ``"none"``. ``tie`` is the share of the training images in
    which the mark agrees with the label. In the test set it says nothing about the label.
    """
    images = images_of(scale, dataset)
    train = images["train"]
    test = images["test"]
    if look != "none":
        rng = np.random.default_rng(seed)
        train = _with_mark(train, correlated_mask(train.y, tie, rng))
        test = _with_mark(test, correlated_mask(test.y, 0.5, rng))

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
