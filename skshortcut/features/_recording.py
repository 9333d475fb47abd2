"""Write a model's pooled activations into storage, one batch at a time."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from skshortcut._runtime import run_tapped, tensors_in
from skshortcut.features._layer import Layer
from skshortcut.features._trace import Trace

_FEWEST_WEIGHTS = 10**6  # a smaller model has too little to gain to be worth a trial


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


def quickest_format(model: nn.Module, image: torch.Tensor, dry_run: Trace) -> torch.memory_format:
    """Choose channels-last, in which a processor convolves and pools faster, if it is harmless."""
    is_large = sum(weights.numel() for weights in model.parameters()) >= _FEWEST_WEIGHTS
    if not (is_large and image.ndim == 4 and image.is_cpu and dry_run.outputs):
        return torch.preserve_format
    try:
        found = tensors_in(model(image.clone(memory_format=torch.channels_last)))
        is_same = all(
            (ours - usual[:1]).abs().max() <= 1e-4 * usual.abs().max()
            for ours, usual in zip(found, dry_run.outputs, strict=True)
        )
    except Exception:  # such as a view of a map; the dry run showed that the usual format works
        is_same = False
    return torch.channels_last if is_same else torch.preserve_format
