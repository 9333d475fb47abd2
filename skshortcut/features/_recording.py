"""Write a model's pooled activations into storage, one batch at a time."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from skshortcut._runtime import run_tapped
from skshortcut.features._layer import Layer


def record(
    model: nn.Module,
    inputs: torch.Tensor,
    layers: Sequence[Layer],
    targets: Mapping[str, np.ndarray],
    *,
    staged: bool,
    stop_early: bool,
) -> None:
    """Fill ``targets`` with one batch's features.

    With ``staged``, as on a GPU, they gather on the model's device and leave it in one piece.
    """
    on_host = [torch.from_numpy(targets[layer.name]) for layer in layers]
    places = on_host
    if staged:
        widths = [layer.width for layer in layers]
        stage = inputs.new_empty((len(inputs), sum(widths)), dtype=torch.float32)
        places = list(stage.split(widths, dim=1))
    place_of = {layer.name: place for layer, place in zip(layers, places, strict=True)}

    def keep(layer: Layer, tensor: torch.Tensor) -> None:
        layer.write(tensor, place_of[layer.name])

    run_tapped(model, inputs, layers, keep, stop_early=stop_early)
    if staged:
        for target, values in zip(on_host, stage.cpu().split(widths, dim=1), strict=True):
            target.copy_(values)
    for layer, values in zip(layers, on_host, strict=True):
        if not values.sum().isfinite() and not values.isfinite().all():
            raise ValueError(
                f"Layer {layer.name!r} gave NaN or infinity. Check the weights and the range of "
                "the input; a float16 model may need float32."
            )
