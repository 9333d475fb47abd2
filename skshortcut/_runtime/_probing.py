"""What a borrowed model tells about its own input and output."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from skshortcut._runtime._borrowing import CONVOLUTIONS
from skshortcut._runtime._failures import model_failure
from skshortcut._runtime._outputs import Output, class_scores

_BATCHES_TO_SETTLE = 100  # before that, batch norm's statistics still hold their first values
_STIR_SIZES = (10, -10, 1, -1)


def input_spread(model: nn.Module, batches: Iterable[torch.Tensor]) -> float:
    """Compare what the first batch norm sees with what it saw in training; 1 is alike."""
    norms = [m for m in model.modules() if isinstance(m, nn.BatchNorm2d | nn.BatchNorm3d)]
    norm: Any = norms[0] if norms else None
    if norm is None or norm.running_var is None or (norm.running_var == 1).all():
        return np.nan
    if 0 < norm.num_batches_tracked < _BATCHES_TO_SETTLE:  # older weights have no count
        return np.nan
    moments = []

    def measure(_: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        moments.append(torch.stack(torch.var_mean(inputs[0].float().flatten(2), dim=2)))

    with norm.register_forward_pre_hook(measure):
        for batch in batches:
            try:
                model(batch)
            except Exception as error:  # a user's code may raise anything
                raise model_failure(model, batch, error) from error
    if not moments:
        return np.nan
    within, means = torch.cat(moments, dim=1)
    seen = within.mean(dim=0).sum() + means.var(dim=0).sum()
    return max(1e-9, float((seen / norm.running_var.sum()).sqrt()))


def stirred_outputs(model: nn.Module, batch: torch.Tensor, output: Output) -> np.ndarray:
    """Return the outputs with noise in place of the input and every linear layer and convolution.

    Probabilities stay in 0..1 through that, however the model computes them, and logits do not.
    """

    def stir(size: int, module: nn.Module, _: Any, result: torch.Tensor) -> torch.Tensor:
        shape = result.shape if isinstance(module, nn.Linear) else result.shape[:2]
        noise = size * torch.randn(shape, generator=torch.Generator().manual_seed(abs(size)))
        return torch.zeros_like(result) + noise.to(result).view(
            *shape, *[1] * (result.ndim - len(shape))
        )

    outputs = []
    for size in _STIR_SIZES:
        with ExitStack() as hooks:
            for module in model.modules():
                if isinstance(module, (nn.Linear, *CONVOLUTIONS)):
                    hooks.enter_context(module.register_forward_hook(partial(stir, size)))
            outputs.append(class_scores(model(stir(size, model, None, batch)), output, len(batch)))
    return torch.cat(outputs).cpu().double().nan_to_num().numpy(force=True)
