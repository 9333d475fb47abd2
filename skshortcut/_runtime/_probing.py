"""What a model reveals about the input that it expects, and about its last operations.

The functions here run the model as it is, so call them inside ``borrowed``.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from skshortcut._runtime._borrowing import CONVOLUTIONS
from skshortcut._runtime._failures import model_failure
from skshortcut._runtime._outputs import Output, class_scores

# After fewer batches of training, batch norm's statistics are still close to their initial values.
MIN_TRACKED_BATCHES = 100

# The ratio of standard deviations is kept above zero, since callers divide by it.
MIN_SPREAD = 1e-9

# Noise of these sizes, and its negative, drives a model's outputs over their whole range.
NOISE_SCALES = (10, -10, 1, -1)

SIGMOIDS = (torch.sigmoid, torch.Tensor.sigmoid, torch.nn.functional.sigmoid, torch.special.expit)


def input_spread(model: nn.Module, batches: Iterable[torch.Tensor]) -> float:
    """Compare the input of the first batch norm with what it was given in training.

    Returns the ratio of the two standard deviations, which is near 1 if the images are prepared as
    they were in training, or NaN if the model has no such record.
    """
    norm = _first_trained_batch_norm(model)
    if norm is None:
        return np.nan

    variances = []
    means = []

    def measure(_: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        variance, mean = torch.var_mean(inputs[0].float().flatten(2), dim=2)
        variances.append(variance)
        means.append(mean)

    with norm.register_forward_pre_hook(measure):
        for batch in batches:
            try:
                model(batch)
            except Exception as error:  # a user's code may raise anything
                raise model_failure(model, batch, error) from error
    if not means:
        return np.nan

    within_images = torch.cat(variances).mean(dim=0).sum()
    between_images = torch.cat(means).var(dim=0).sum()
    variance_ratio = (within_images + between_images) / norm.running_var.sum()
    return max(MIN_SPREAD, float(variance_ratio.sqrt()))


def _first_trained_batch_norm(model: nn.Module) -> Any:
    """Return the first batch norm of maps, if its statistics describe the training images."""
    norms = (
        module for module in model.modules() if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d)
    )
    norm: Any = next(norms, None)
    if norm is None or norm.running_var is None:
        return None
    if (norm.running_var == 1).all():  # its initial value
        return None
    if 0 < norm.num_batches_tracked < MIN_TRACKED_BATCHES:  # older weights have no count
        return None
    return norm


def outputs_under_noise(model: nn.Module, batch: torch.Tensor, output: Output) -> np.ndarray:
    """Run a model with noise in place of its input, and of each linear or convolutional output.

    Probabilities then stay in 0..1, however the model computes them, and logits do not.
    """
    outputs = []
    for scale in NOISE_SCALES:
        with ExitStack() as hooks:
            for module in model.modules():
                if isinstance(module, (nn.Linear, *CONVOLUTIONS)):
                    hook = partial(_replace_with_noise, scale)
                    hooks.enter_context(module.register_forward_hook(hook))
            result = model(_replace_with_noise(scale, model, None, batch))
            outputs.append(class_scores(result, output, len(batch)))
    return torch.cat(outputs).cpu().double().nan_to_num().numpy(force=True)


def _replace_with_noise(
    scale: int, module: nn.Module, inputs: Any, tensor: torch.Tensor
) -> torch.Tensor:
    # A map gets one value for each channel, so that pooling does not average the noise away.
    shape = tensor.shape if isinstance(module, nn.Linear) else tensor.shape[:2]
    generator = torch.Generator().manual_seed(abs(scale))  # opposite scales give opposite noise
    noise = scale * torch.randn(shape, generator=generator)
    spatial_axes = [1] * (tensor.ndim - len(shape))
    return torch.zeros_like(tensor) + noise.to(tensor).view(*shape, *spatial_axes)


class LastSigmoid(TorchFunctionMode):
    """Records the last sigmoid of a forward pass, so that its logits can be used in its place.

    A sigmoid rounds to 1, and then has no gradient, from 6 in bfloat16 and from 17 in float32.
    """

    last_call: tuple[torch.Tensor, torch.Tensor] | None = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in SIGMOIDS and args:
            self.last_call = (args[0], result)
        return result

    def logits_of(self, scores: torch.Tensor) -> torch.Tensor | None:
        """Return the logits of the scores, if those are the sigmoid's result or a view of it."""
        if self.last_call is None:
            return None
        all_logits, probabilities = self.last_call
        if scores.untyped_storage().data_ptr() != probabilities.untyped_storage().data_ptr():
            return None

        # With the logits laid out in memory as the probabilities are, the same view selects them.
        all_logits = torch.empty_like(probabilities).copy_(all_logits)
        logits = all_logits.as_strided(scores.shape, scores.stride(), scores.storage_offset())
        # The model may have edited the probabilities in place since.
        is_unchanged = torch.allclose(logits.sigmoid(), scores, rtol=0.01)
        return logits if is_unchanged else None
