"""Networks into which a cue can enter at one known layer only, to see whether that one is named."""

from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from skshortcut.depth import PredictionDepth, ShortcutLocalizer
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Result, Split
from skshortcut.experiments._trial import Trial
from skshortcut.experiments.benchmarks._known_truth import datasets_at, images_of
from skshortcut.features import LayerFeatureExtractor
from skshortcut.images import open_images
from skshortcut.training import TorchClassifier

_WIDTHS, _STRIDES = (8, 16, 16, 32, 32, 32), (1, 2, 1, 2, 1, 1)


class _Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, reads_cue: bool) -> None:
        super().__init__()
        self.reads_cue = reads_cue
        self.conv = nn.Conv2d(inputs + reads_cue, outputs, 3, stride, padding=1)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: torch.Tensor, cue: torch.Tensor) -> torch.Tensor:
        if self.reads_cue:
            x = torch.cat(
                [x, F.adaptive_avg_pool2d(cue, (x.shape[2], x.shape[3])).to(x.dtype)], dim=1
            )
        return self.norm(self.conv(x)).relu()


class SideEntry(nn.Module):
    """Six convolutions. The last channel holds the cue, and only stage ``entry`` sees it."""

    def __init__(self, in_channels: int, entry: int) -> None:
        super().__init__()
        shapes = zip((in_channels - 1, *_WIDTHS), _WIDTHS, _STRIDES, strict=False)
        self.stages = nn.ModuleList(_Stage(*shape, i == entry) for i, shape in enumerate(shapes))
        self.head = nn.Linear(_WIDTHS[-1], 2)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Return the logits."""
        x, cue = images[:, :-1], images[:, -1:]
        for stage in self.stages:
            x = stage(x, cue)
        return self.head(x.mean(dim=(2, 3)))


def _with_cue(X: Any, has_cue: np.ndarray, share: float) -> np.ndarray:
    pixels = np.asarray(open_images(X).first(len(has_cue)).pixels)
    cue, side = np.zeros_like(pixels[:, :1]), round(share * pixels.shape[-1])
    cue[has_cue, :, :side, :side] = 1
    return np.concatenate([pixels, cue], axis=1)


def locate(tags: Mapping[str, Any], train: Split, test: Split) -> Result:
    """Train a pair of twins, and return how far from the cue's layer the named layers lie."""
    rng, y = np.random.default_rng(tags["seed"]), np.asarray(train.y)
    layers, plant = (
        [f"stages.{i}" for i in range(len(_WIDTHS))],
        partial(_with_cue, share=tags["side"]),
    )
    X_test, sides = plant(test.X, rng.random(len(test.X)) < 0.5), []
    for seed, has_cue in enumerate((rng.random(len(y)) < 0.5, y == 1), 2 * tags["seed"]):
        X, options = plant(train.X, has_cue), dict[str, Any](channel_axis=1, verbose=False)
        model = TorchClassifier(partial(SideEntry, entry=tags["entry"]), **options)
        model.set_params(lr=3e-3, schedule="cosine", batch_size=32, max_epochs=6, random_state=seed)
        extractor = LayerFeatureExtractor(model.fit(X, y), layers, **options)
        sides.append(extractor.fit(X, y).transform(X_test))
    depth = PredictionDepth(min(29, len(y) // 4) | 1, n_jobs=1, verbose=False)
    found = ShortcutLocalizer(depth).fit(*sides)
    named = [layers.index(name) - tags["entry"] for name in found.divergent_layers_]
    row = {
        "first_offset": named[0] if named else np.nan,
        "is_listed": 0 in named,
        "n_listed": len(named),
    }
    return {name: np.array([value], dtype=float) for name, value in row.items()}


def entry_trials(scale: Scale) -> list[Trial]:
    """Let a small and a large square enter at each of four layers."""
    grid = product(
        datasets_at(scale),
        scale.grid([1, 2, 3, 4]),
        scale.grid([0.25, 0.5]),
        scale.grid(range(2)),
    )
    return [
        Trial(
            {"part": "layer", "dataset": dataset, "entry": entry, "side": side, "seed": seed},
            locate,
            {name: images_of(scale, dataset)[name] for name in ("train", "test")},
        )
        for dataset, entry, side, seed in grid
    ]
