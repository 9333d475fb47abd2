"""Choosing the memory format in which a model runs fastest on a CPU."""

from collections.abc import Sequence

import torch
from torch import nn

from skshortcut._runtime._borrowing import channels_last_kernels
from skshortcut._runtime._outputs import tensors_in

# A smaller model has too little to gain to be worth a trial.
MIN_WEIGHTS_FOR_CHANNELS_LAST = 100_000

# The format may change an output by this share of its largest value, as rounding does.
RELATIVE_TOLERANCE = 1e-4


def quickest_format(
    model: nn.Module, image: torch.Tensor, outputs: Sequence[torch.Tensor]
) -> torch.memory_format:
    """Choose channels-last, which is faster on a CPU, if it leaves the outputs unchanged.

    ``image`` is a batch of one, and ``outputs`` are the model's for copies of it, in the usual
    format.
    """
    n_weights = sum(weights.numel() for weights in model.parameters())
    is_worth_trying = (
        n_weights >= MIN_WEIGHTS_FOR_CHANNELS_LAST and image.ndim == 4 and image.is_cpu
    )
    if not is_worth_trying or not outputs:
        return torch.preserve_format

    try:
        with channels_last_kernels(model):
            result = model(image.clone(memory_format=torch.channels_last))
        is_unchanged = all(
            (trial - usual[:1]).abs().max() <= RELATIVE_TOLERANCE * usual.abs().max()
            for trial, usual in zip(tensors_in(result), outputs, strict=True)
        )
    except Exception:  # a model that calls view() on a map or a kernel needs the usual format
        return torch.preserve_format
    return torch.channels_last if is_unchanged else torch.preserve_format
