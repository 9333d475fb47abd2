"""Whether the localizer names the right layer, in networks that a cue can enter at only one."""

from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn import functional as F

from skshortcut.depth import ShortcutLocalizer
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Result, Split, depth_estimator
from skshortcut.experiments._trial import Trial, columns_of
from skshortcut.experiments.benchmarks._known_truth import datasets_at, images_of
from skshortcut.features import LayerFeatureExtractor, LayerFeatures
from skshortcut.images import open_images
from skshortcut.training import TorchClassifier

# Each stage's number of channels and its stride.
_STAGES = ((8, 1), (16, 2), (16, 1), (32, 2), (32, 1), (32, 1))
_LAYERS = [f"stages.{position}" for position in range(len(_STAGES))] + ["head:input"]


class _Stage(nn.Module):
    """A convolution, which gets the cue as one more channel if ``reads_cue``."""

    def __init__(self, in_channels: int, out_channels: int, stride: int, reads_cue: bool) -> None:
        super().__init__()
        self.reads_cue = reads_cue
        if reads_cue:
            in_channels += 1
        self.conv = nn.Conv2d(in_channels, out_channels, kernel_size=3, stride=stride, padding=1)
        self.norm = nn.BatchNorm2d(out_channels)

    def forward(self, features: torch.Tensor, cue: torch.Tensor) -> torch.Tensor:
        if self.reads_cue:
            height, width = features.shape[2:]
            resized_cue = F.adaptive_avg_pool2d(cue, (height, width)).to(features.dtype)
            features = torch.cat([features, resized_cue], dim=1)
        return self.norm(self.conv(features)).relu()


class SideEntry(nn.Module):
    """Six convolutions. The input's last channel is the cue, and only stage ``entry`` gets it."""

    def __init__(self, in_channels: int, entry: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList()
        channels = in_channels - 1
        for position, (out_channels, stride) in enumerate(_STAGES):
            self.stages.append(_Stage(channels, out_channels, stride, reads_cue=position == entry))
            channels = out_channels
        self.head = nn.Linear(channels, 2)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Return the logits."""
        features = images[:, :-1]
        cue = images[:, -1:]
        for stage in self.stages:
            features = stage(features, cue)
        return self.head(features.mean(dim=(2, 3)))


def entry_trials(scale: Scale, first_seed: int) -> list[Trial]:
    """Return trials in which a small or a large square enters at each of four layers.

    The tag ``side`` is the square's side, as a share of the image's.
    """
    entries = scale.grid([1, 2, 3, 4])
    sides = scale.grid([0.25, 0.5])
    trials = []
    settings = product(datasets_at(scale), entries, sides)
    for seed, (dataset, entry, side) in enumerate(settings, start=first_seed):
        images = images_of(scale, dataset)
        tags = {"part": "entry", "dataset": dataset, "entry": entry, "side": side, "seed": seed}
        trials.append(Trial(tags, locate, {"train": images["train"], "test": images["test"]}))
    return trials


def locate(tags: Mapping[str, Any], train: Split, test: Split) -> Result:
    """Train a clean and a shortcut model, and compare the localizer's layers with the true one.

    The one row has ``first_offset``, the first named layer's position minus the true one's, or
    NaN if no layer is named.
    """
    rng = np.random.default_rng(tags["seed"])
    y = np.asarray(train.y)
    X_test = _add_cue_channel(test.X, rng.random(len(test.X)) < 0.5, tags["side"])
    X_clean = _add_cue_channel(train.X, rng.random(len(y)) < 0.5, tags["side"])
    X_shortcut = _add_cue_channel(train.X, y == 1, tags["side"])

    clean = _train_and_extract(X_clean, y, X_test, tags["entry"], seed=2 * tags["seed"])
    shortcut = _train_and_extract(X_shortcut, y, X_test, tags["entry"], seed=2 * tags["seed"] + 1)
    try:
        layers = ShortcutLocalizer(depth_estimator(len(y))).fit(clean, shortcut).divergent_layers_
    except ValueError:  # a refusal names no layer
        layers = []

    first_offset = _LAYERS.index(layers[0]) - tags["entry"] if layers else np.nan
    return columns_of([{"first_offset": float(first_offset)}])


def entry_rates(rows: pd.DataFrame) -> pd.DataFrame:
    """Count the trials in which any layer is named, the right one, or one beside it."""
    offsets = rows["first_offset"]
    counts = {
        "cases": len(offsets),
        "named": offsets.notna().sum(),
        "right_layer": (offsets == 0).sum(),
        "within_one_layer": (offsets.abs() <= 1).sum(),
    }
    return pd.DataFrame([counts])


def _add_cue_channel(X: Any, has_cue: np.ndarray, side_share: float) -> np.ndarray:
    """Return the images, channels first, with one more channel: blank, or with a corner square."""
    pixels = np.asarray(open_images(X).first(len(has_cue)).pixels)
    side = round(side_share * pixels.shape[-1])
    cue_channel = np.zeros_like(pixels[:, :1])
    cue_channel[has_cue, :, :side, :side] = 1
    return np.concatenate([pixels, cue_channel], axis=1)


def _train_and_extract(
    X: np.ndarray, y: np.ndarray, X_test: np.ndarray, entry: int, seed: int
) -> LayerFeatures:
    """Train a ``SideEntry`` network, and return its features of the test images."""
    classifier = TorchClassifier(
        partial(SideEntry, entry=entry),
        lr=3e-3,
        schedule="cosine",
        batch_size=32,
        max_epochs=6,
        channel_axis=1,
        random_state=seed,
        verbose=False,
    )
    classifier.fit(X, y)
    extractor = LayerFeatureExtractor(classifier, _LAYERS, channel_axis=1, verbose=False)
    return extractor.fit(X, y).transform(X_test)
