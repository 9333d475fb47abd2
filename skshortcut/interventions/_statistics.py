"""Statistics of the appearance of images, computed without a model.

``images`` always has the shape ``(n_images, n_channels, height, width)``.
"""

from functools import lru_cache

import numpy as np
import torch
from scipy import fft
from torch.nn import functional as F

from skshortcut.interventions._pixels import downsample

QUANTILE_LEVELS = np.array([1, 3, 7, 15, 25, 37, 50, 63, 75, 85, 93, 97, 99]) / 100

# The spectrum is averaged in rings between these frequencies. The first edge excludes the mean.
RING_EDGES = [1e-9, 0.07, 0.12, 0.2, 0.3, 0.42, 0.56, 0.75, 1.0]

# About the variance of rounding to a byte. Less power than this is not meaningful.
MIN_POWER = 1e-6

# The mean brightness is measured in a grid with this many cells along each side.
GRID_SIZE = 8

# Random filters catch what the other statistics miss, such as the direction of a pattern.
N_RANDOM_FILTERS = 24
FILTER_SIDE = 5

# The filters are applied at these image sizes, to respond to coarse and to fine patterns.
FILTER_SCALES = (12, 32, 96)


def describe(images: np.ndarray) -> dict[str, np.ndarray]:
    """Compute all statistics, as an array of shape ``(n_images, n_statistics)`` for each kind."""
    batch_size = 64
    batches = [
        _describe_batch(images[start : start + batch_size])
        for start in range(0, len(images), batch_size)
    ]
    return {kind: np.concatenate([batch[kind] for batch in batches]) for kind in batches[0]}


def _describe_batch(images: np.ndarray) -> dict[str, np.ndarray]:
    log_powers = log_ring_powers(images)
    cell_means = F.adaptive_avg_pool2d(downsample(images, max(FILTER_SCALES)), GRID_SIZE)
    statistics = {
        "quantiles": _channel_quantiles(images),
        # Relative to the coarsest ring, so that a change of contrast is not taken for texture.
        "rings": log_powers - log_powers[..., :1],
        "cells": cell_means.mean(dim=1).numpy(),
        **_random_filter_responses(images),
    }
    return {
        kind: values.reshape(len(images), -1).astype(float) for kind, values in statistics.items()
    }


def _channel_quantiles(images: np.ndarray) -> np.ndarray:
    """Return the quantiles of each channel, of shape ``(n_images, n_channels, n_levels)``."""
    n_images, n_channels, height, width = images.shape
    stride = 1 + max(height, width) // 64  # a subsample is enough, and faster to sort
    pixels = images[..., ::stride, ::stride].reshape(n_images, n_channels, -1)
    ranks = (QUANTILE_LEVELS * pixels.shape[-1]).astype(int)
    return np.sort(pixels)[..., ranks]


def _random_filter_responses(images: np.ndarray) -> dict[str, np.ndarray]:
    """Return the peak and the mean response to fixed random filters, at each scale."""
    n_channels = images.shape[1]
    shape = (N_RANDOM_FILTERS, n_channels, FILTER_SIDE, FILTER_SIDE)
    weights = np.random.default_rng(0).normal(size=shape)
    weights -= weights.mean(axis=(2, 3), keepdims=True)
    filters = torch.tensor(weights).float()

    longest_side = max(images.shape[2:])
    scales = sorted({min(scale, longest_side) for scale in FILTER_SCALES})
    statistics = {}
    for scale in scales:
        padded = F.pad(downsample(images, scale), [FILTER_SIDE // 2] * 4, mode="replicate")
        responses = F.conv2d(padded, filters).flatten(start_dim=2)
        # The root tempers large responses. A negative peak has none, and counts as zero.
        statistics[f"peaks at {scale}"] = responses.amax(dim=2).sqrt().nan_to_num().numpy()
        statistics[f"means at {scale}"] = responses.abs().mean(dim=2).sqrt().numpy()
    return statistics


def split_grey_and_colour(images: np.ndarray) -> list[np.ndarray]:
    """Split an image, or a batch, into components that add up to it.

    The first is the mean over the channels. The second, which grey images lack, is the remainder.
    """
    grey = images.mean(axis=-3, keepdims=True)
    if images.shape[-3] == 1:
        return [grey]
    return [grey, images - grey]


def radial_frequencies(size: tuple[int, ...], reference_size: tuple[int, ...]) -> np.ndarray:
    """Return the frequency of each coefficient of the cosine transform of an image of ``size``.

    The unit is the highest frequency along an axis of an image of ``reference_size``.
    """
    vertical = np.arange(size[0]) / reference_size[0]
    horizontal = np.arange(size[1]) / reference_size[1]
    return np.hypot.outer(vertical, horizontal)


@lru_cache(maxsize=4)
def ring_weights(size: tuple[int, ...]) -> np.ndarray:
    """Return the matrix that averages a flattened spectrum within each ring.

    Its shape is ``(height * width, n_rings)``, with the coarsest ring first.
    """
    ring_index = np.digitize(radial_frequencies(size, size).ravel(), RING_EDGES)
    rings = np.unique(ring_index)[1:]  # the first holds only the image's mean
    is_in_ring = ring_index[:, None] == rings
    return (is_in_ring / is_in_ring.sum(axis=0)).astype(np.float32)


def log_ring_powers(images: np.ndarray) -> np.ndarray:
    """Return the log of the power spectrum, of shape ``(n_images, n_components, n_rings)``.

    The components are those of :func:`split_grey_and_colour`.
    """
    weights = ring_weights(images.shape[2:])
    powers = []
    for component in split_grey_and_colour(images):
        coefficients = fft.dctn(component, axes=(2, 3), norm="ortho")
        spectrum = (coefficients**2).mean(axis=1)
        powers.append(spectrum.reshape(len(images), -1) @ weights)

    # On a log scale, colour that is negligible beside the grey would otherwise count as much.
    negligible_power = 0.01 * powers[0][:, None]
    return np.log(np.stack(powers, axis=1) + negligible_power + MIN_POWER)
