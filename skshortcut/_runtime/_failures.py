"""What to tell a user whose model fails on its first images, or does not repeat itself."""

import inspect
from collections.abc import Iterable

import torch
from torch import nn

from skshortcut._runtime._borrowing import CONVOLUTIONS
from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError


def model_failure(model: nn.Module, batch: torch.Tensor, error: Exception) -> InputError:
    """Say what the model was given, and what to try."""
    given = f"The model failed on input of shape {tuple(batch.shape[1:])} per sample: {error}."
    parameters = inspect.signature(model.forward).parameters.values()
    required = [p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name]
    if len(required) > 1:
        advice = (
            f"It needs {listing(required)}, and must take the image alone. Wrap it in a module "
            "that supplies the rest, or audit its saved scores."
        )
    elif len({weights.dtype for weights in model.parameters()}) > 1:
        advice = f"It mixes precisions, and was given {batch.dtype}. Try model.float()."
    else:
        first = next((part for part in model.modules() if isinstance(part, CONVOLUTIONS)), None)
        advice = f"Its first convolution takes {first.in_channels} channel(s). " if first else ""
        advice += (
            "Images are resized or repeated only by preprocess=Preprocess(size=224, channels=3)."
        )
    return InputError(f"{given} {advice}", "preprocess")


def check_repeatable(outputs_of_copies: Iterable[torch.Tensor]) -> None:
    """Refuse a model that gave copies of one image, in one batch, different outputs."""
    for output in outputs_of_copies:
        if output.is_floating_point() and output.ndim and len(output) == 2 and output.numel():
            rounding = max(1e-3, 8 * torch.finfo(output.dtype).eps) * output.abs().max() + 1e-5
            if (output[0] - output[1]).abs().max() > rounding:
                raise ValueError(
                    "The model gives the same image a different output each time. Look for dropout "
                    "that ignores evaluation mode, such as F.dropout without "
                    "training=self.training."
                )
