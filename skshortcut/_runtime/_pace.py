"""Ways to run a model faster on a processor, which leave it and its results as they are."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from skshortcut._runtime._outputs import tensors_in

_FEWEST_WEIGHTS = 10**5  # a smaller model has too little to gain to be worth a trial


def quickest_format(
    model: nn.Module, image: torch.Tensor, outputs: Sequence[torch.Tensor]
) -> torch.memory_format:
    """Choose channels-last, in which a processor convolves and pools faster, if it is harmless."""
    is_large = sum(weights.numel() for weights in model.parameters()) >= _FEWEST_WEIGHTS
    if not (is_large and image.ndim == 4 and image.is_cpu and outputs):
        return torch.preserve_format
    try:
        found = tensors_in(model(image.clone(memory_format=torch.channels_last)))
        is_same = all(
            (ours - usual[:1]).abs().max() <= 1e-4 * usual.abs().max()
            for ours, usual in zip(found, outputs, strict=True)
        )
    except Exception:  # such as a view of a map; the dry run showed that the usual format works
        is_same = False
    return torch.channels_last if is_same else torch.preserve_format


def with_weights_in(memory_format: torch.memory_format) -> AbstractContextManager[Any]:
    """Return a context for forward passes, to be used again for as long as the weights stay."""
    return _ChannelsLastWeights() if memory_format == torch.channels_last else nullcontext()


class _ChannelsLastWeights(TorchFunctionMode):
    """Reorders each convolution's weights once, where torch would do it for every batch."""

    def __init__(self) -> None:
        super().__init__()
        self.reordered: dict[torch.Tensor, torch.Tensor] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        # Weights that are computed anew for each batch are no Parameter.
        if func is torch.conv2d and len(args) > 1 and type(weights := args[1]) is nn.Parameter:
            if weights not in self.reordered:
                self.reordered[weights] = weights.to(memory_format=torch.channels_last)
            args = (args[0], self.reordered[weights], *args[2:])
        return func(*args, **(kwargs or {}))
