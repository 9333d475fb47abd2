"""Listeners that store something of each layer as images pass through a model."""

from collections.abc import Sequence

import numpy as np
import torch

from skshortcut._utils.storage import MaxMemory, allocate
from skshortcut.features._layer import Layer, average_pool

# The summary of a wider flat layer averages neighbouring values, to bound its memory.
MAX_FLAT_WIDTH = 4096


class PooledFeatures:
    """Stores each layer's pooled features, as ``layers[name]`` of shape ``(n_images, width)``."""

    def __init__(
        self, layers: Sequence[Layer], n_images: int, max_memory: MaxMemory = "auto"
    ) -> None:
        widths = {layer.name: layer.width for layer in layers}
        self.layers = allocate(n_images, widths, np.float32, max_memory)
        self._on_device: dict[str, torch.Tensor] = {}

    def __call__(self, layer: Layer, tensor: torch.Tensor, rows: slice) -> None:
        if tensor.is_cpu:
            layer.write(tensor, torch.from_numpy(self.layers[layer.name][rows]))
            self._check_finite(layer.name, rows)
        else:
            self.gather(layer, tensor, rows)

    def gather(self, layer: Layer, tensor: torch.Tensor, rows: slice) -> None:
        """Hold features on their GPU until a batch's last layer, since each transfer stalls it."""
        self._on_device[layer.name] = layer.features(tensor)
        if len(self._on_device) < len(self.layers):
            return

        names = list(self._on_device)
        widths = [features.shape[1] for features in self._on_device.values()]
        joined = torch.cat(list(self._on_device.values()), dim=1).cpu()
        self._on_device = {}
        for name, features in zip(names, joined.split(widths, dim=1), strict=True):
            self.layers[name][rows] = features.numpy()
            self._check_finite(name, rows)

    def _check_finite(self, name: str, rows: slice) -> None:
        values = torch.from_numpy(self.layers[name][rows])
        # The sum is the quicker test, but it may overflow where every value is finite.
        if not values.sum().isfinite() and not values.isfinite().all():
            raise ValueError(
                f"Layer {name!r} gave NaN or infinity. Check the weights and the range of the "
                "input; a float16 model may need float32."
            )


class ChannelSummaries:
    """Stores some layers' :func:`summarise_channels`, as ``layers[name]``, and skips others."""

    def __init__(self, layers: Sequence[Layer], n_images: int) -> None:
        self.layers = {
            layer.name: np.zeros((n_images, *_summary_shape(layer)), dtype=np.float32)
            for layer in layers
        }

    def __call__(self, layer: Layer, tensor: torch.Tensor, rows: slice) -> None:
        if layer.name in self.layers:
            self.layers[layer.name][rows] = summarise_channels(layer, tensor).numpy(force=True)


def summarise_channels(layer: Layer, tensor: torch.Tensor) -> torch.Tensor:
    """Return each channel's mean, highest and lowest value over all positions.

    A diffuse cue moves the means. A small mark hardly does, but sets the extremes, wherever it is.
    The shape is ``(n_images, 3, channels)``. A flat layer has no positions, and gives its values,
    of shape ``(n_images, 1, width)``.
    """
    maps = layer.maps(tensor).float()
    if not layer.grid:
        _, width = _summary_shape(layer)
        return average_pool(maps[:, None], (width,))
    values = maps.flatten(2)
    return torch.stack([values.mean(dim=2), values.amax(dim=2), values.amin(dim=2)], dim=1)


def _summary_shape(layer: Layer) -> tuple[int, int]:
    if layer.grid:
        return 3, layer.channels
    return 1, min(layer.channels, MAX_FLAT_WIDTH)
