"""Listeners that keep something of each layer as images pass through a model."""

from collections.abc import Sequence

import numpy as np
import torch

from skshortcut._utils.storage import allocate
from skshortcut.features._layer import Layer, averaged

_MOST_FLAT_WIDTH = 4096


class PooledFeatures:
    """Keeps each layer as :class:`~skshortcut.LayerFeatureExtractor` does."""

    def __init__(self, layers: Sequence[Layer], n_images: int) -> None:
        widths = {layer.name: layer.width for layer in layers}
        self.layers = allocate(n_images, widths, np.float32, "auto")

    def __call__(self, layer: Layer, tensor: torch.Tensor, rows: slice) -> None:
        target = torch.from_numpy(self.layers[layer.name][rows])
        if tensor.is_cpu:
            layer.write(tensor, target)
        else:
            target.copy_(layer.features(tensor))


class ChannelSummaries:
    """Keeps each channel's mean, highest and lowest value over all positions.

    A diffuse cue moves the means. A small mark hardly does, but sets the extremes, wherever it is.
    ``layers[name]`` has shape ``(images, 3, channels)``, or ``(images, 1, width)`` for a vector.
    """

    def __init__(self, layers: Sequence[Layer], n_images: int) -> None:
        self.layers = {
            layer.name: np.zeros((n_images, *_summary_shape(layer)), dtype=np.float32)
            for layer in layers
        }

    def __call__(self, layer: Layer, tensor: torch.Tensor, rows: slice) -> None:
        self.layers[layer.name][rows] = summarise_channels(layer, tensor).numpy(force=True)


def _summary_shape(layer: Layer) -> tuple[int, int]:
    return (3, layer.channels) if layer.grid else (1, min(layer.channels, _MOST_FLAT_WIDTH))


def summarise_channels(layer: Layer, tensor: torch.Tensor) -> torch.Tensor:
    """Return one batch's summaries."""
    maps = layer.maps(tensor).float()
    if not layer.grid:
        return averaged(maps[:, None], _summary_shape(layer)[1:])
    values = maps.flatten(2)
    return torch.stack([values.mean(dim=2), values.amax(dim=2), values.amin(dim=2)], dim=1)
