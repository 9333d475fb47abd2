"""Listeners that keep something of each layer as images pass through a model."""

from collections.abc import Sequence

import numpy as np
import torch

from skshortcut._utils.storage import MaxMemory, allocate
from skshortcut.features._layer import Layer, averaged

_MOST_FLAT_WIDTH = 4096


class PooledFeatures:
    """Keeps each layer, pooled. On a GPU, a batch's layers gather there and leave in one piece."""

    def __init__(
        self, layers: Sequence[Layer], n_images: int, max_memory: MaxMemory = "auto"
    ) -> None:
        self.layers = allocate(n_images, {a.name: a.width for a in layers}, np.float32, max_memory)
        self._waiting: dict[str, torch.Tensor] = {}

    def __call__(self, layer: Layer, tensor: torch.Tensor, rows: slice) -> None:
        if tensor.is_cpu:
            layer.write(tensor, torch.from_numpy(self.layers[layer.name][rows]))
            self._check(layer.name, rows)
        else:
            self.gather(layer, tensor, rows)

    def gather(self, layer: Layer, tensor: torch.Tensor, rows: slice) -> None:
        """Hold a layer's features on their device until the batch's last layer comes."""
        self._waiting[layer.name] = layer.features(tensor)
        if len(self._waiting) == len(self.layers):
            waiting, self._waiting = self._waiting, {}
            widths = [part.shape[1] for part in waiting.values()]
            parts = torch.cat(list(waiting.values()), dim=1).cpu().split(widths, dim=1)
            for name, part in zip(waiting, parts, strict=True):
                self.layers[name][rows] = part.numpy()
                self._check(name, rows)

    def _check(self, name: str, rows: slice) -> None:
        values = torch.from_numpy(self.layers[name][rows])
        if not values.sum().isfinite() and not values.isfinite().all():
            raise ValueError(
                f"Layer {name!r} gave NaN or infinity. Check the weights and the range of the "
                "input; a float16 model may need float32."
            )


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
