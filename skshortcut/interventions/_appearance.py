"""Statistics of how images look, which need no model. Images are ``(N, C, H, W)``."""

from functools import lru_cache

import numpy as np
import torch
from scipy import fft
from torch.nn import functional as F

from skshortcut.images._internal import resize

LEVELS = np.array([1, 3, 7, 15, 25, 37, 50, 63, 75, 85, 93, 97, 99]) / 100
_RING_EDGES = [1e-9, 0.07, 0.12, 0.2, 0.3, 0.42, 0.56, 0.75, 1.0]  # 1 is the finest along an axis
_QUIETEST = 1e-6  # about the variance of rounding to a byte
_N_CELLS, _N_FILTERS, _SIDES = 8, 24, (96, 32, 12)


def shrunk(images: np.ndarray, longest: int) -> torch.Tensor:
    """Resample images, in their proportions, so that no side is longer than this."""
    factor = min(1, longest / max(images.shape[2:]))
    size = [max(1, round(side * factor)) for side in images.shape[2:]]
    return resize(torch.as_tensor(images, dtype=torch.float32), size)


def quantiles(images: np.ndarray) -> np.ndarray:
    """Return each channel's quantiles at ``LEVELS``."""
    step = 1 + max(images.shape[2:]) // 64
    ordered = np.sort(images[..., ::step, ::step].reshape(*images.shape[:2], -1))
    return ordered[..., (LEVELS * ordered.shape[-1]).astype(int)]


def grey_and_colour(images: np.ndarray) -> list[np.ndarray]:
    """Split images into their mean over the channels and, if there are several, the rest."""
    grey = images.mean(axis=-3, keepdims=True)
    return [grey] if images.shape[-3] == 1 else [grey, images - grey]


def frequencies(shape: tuple[int, ...], sides: tuple[int, ...]) -> np.ndarray:
    """Give each cosine of an image its frequency, where 1 is the finest that ``sides`` hold."""
    return np.hypot.outer(np.arange(shape[0]) / sides[0], np.arange(shape[1]) / sides[1])


@lru_cache(maxsize=4)
def rings(sides: tuple[int, ...]) -> np.ndarray:
    """Return weights that average a flattened spectrum within each ring, the coarsest first."""
    ring = np.digitize(frequencies(sides, sides).ravel(), _RING_EDGES)
    members = ring[:, None] == np.unique(ring)[1:]
    return (members / members.sum(axis=0)).astype(np.float32)


def ring_powers(images: np.ndarray) -> np.ndarray:
    """Return the log of the power in each ring, of the grey and of the colour."""
    powers = [
        (fft.dctn(part, axes=(2, 3), norm="ortho") ** 2).mean(axis=1).reshape(len(images), -1)
        @ rings(images.shape[2:])
        for part in grey_and_colour(images)
    ]
    # The colour's power counts only where it is not slight beside the grey's.
    return np.log(np.stack(powers, axis=1) + 0.01 * powers[0][:, None] + _QUIETEST)


def describe(images: np.ndarray) -> dict[str, np.ndarray]:
    """Return statistics of several kinds, each with a row for an image.

    Random filters show what the others miss, such as the direction of a pattern.
    """
    parts = [_describe(images[start : start + 64]) for start in range(0, len(images), 64)]
    return {kind: np.concatenate([part[kind] for part in parts]) for kind in parts[0]}


def _describe(images: np.ndarray) -> dict[str, np.ndarray]:
    powers = ring_powers(images)
    found = {
        "quantiles": quantiles(images),
        "rings": powers - powers[..., :1],
        "cells": F.adaptive_avg_pool2d(shrunk(images, 96), _N_CELLS).mean(dim=1).numpy(),
    }
    drawn = np.random.default_rng(0).normal(size=(_N_FILTERS, images.shape[1], 5, 5))
    filters = torch.tensor(drawn - drawn.mean(axis=(2, 3), keepdims=True)).float()
    for side in sorted({min(side, max(images.shape[2:])) for side in _SIDES}):
        responses = F.conv2d(F.pad(shrunk(images, side), [2] * 4, "replicate"), filters).flatten(2)
        found[f"peaks at {side}"] = responses.amax(dim=2).sqrt().nan_to_num().numpy()
        found[f"means at {side}"] = responses.abs().mean(dim=2).sqrt().numpy()
    return {kind: values.reshape(len(images), -1).astype(float) for kind, values in found.items()}
