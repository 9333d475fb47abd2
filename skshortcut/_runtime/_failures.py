"""What to tell a user whose model fails on its first images."""

import inspect

import torch
from torch import nn

from skshortcut._runtime._borrowing import copy_of, first_layer
from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError
from skshortcut.images._internal import resize

# The image sizes on which a failing model is tried, in pixels.
COMMON_SIDES = (28, 32, 64, 96, 128, 224, 256, 299, 384, 512)


def model_failure(model: nn.Module, batch: torch.Tensor, error: Exception) -> InputError:
    """Return an error that quotes the model's error, with a remedy if a trial finds one."""
    if isinstance(error, InputError):
        return InputError(str(error), *error.parameters)

    advice, parameter = _advice(model, batch)
    message = (
        f"The model failed on input of shape {tuple(batch.shape[1:])} per sample, with "
        f"{error_text(error)}. {advice}"
    )
    return InputError(message.rstrip(), parameter)


def error_text(error: Exception) -> str:
    """Quote an error's type and message, for use within a sentence."""
    # A function is tried with an array and then with a tensor, so it fails twice.
    errors = error.exceptions if isinstance(error, ExceptionGroup) else [error]
    texts = [f"{type(error).__name__}: {error}".rstrip(". \n") for error in errors]
    return "; and given a tensor in place of an array, ".join(dict.fromkeys(texts))


def _advice(model: nn.Module, batch: torch.Tensor) -> tuple[str, str]:
    """Return a remedy, or ``""``, and the name of the parameter that is at fault."""
    arguments = _required_arguments(model)
    if len(arguments) > 1:
        advice = (
            f"It needs {listing(arguments)}, and must take the image alone. Wrap it in a module "
            "that supplies the rest, or audit its saved scores."
        )
        return advice, "model"

    has_mixed_precisions = len({weights.dtype for weights in model.parameters()}) > 1
    if has_mixed_precisions and _runs(copy_of(model).float(), batch.float()):
        return f"It mixes precisions, and was given {batch.dtype}. Try model.float().", "model"

    if not batch.is_cpu and _runs(copy_of(model).cpu(), batch.cpu()):
        return "It does run on the CPU: pass device='cpu'.", "device"

    changes = _changes_of_shape(model, batch)
    if changes:
        advice = (
            f"It takes images of {' and '.join(changes)}. To have them resized or converted, "
            "pass preprocess=Preprocess(size, channels)."
        )
        return advice, "preprocess"
    return "", "model"


def _required_arguments(model: nn.Module) -> list[str]:
    return [
        parameter.name
        for parameter in inspect.signature(model.forward).parameters.values()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def _changes_of_shape(model: nn.Module, batch: torch.Tensor) -> list[str]:
    """Name the changes to the images with which the model runs; none if no trial succeeds."""
    if batch.ndim < 3:
        return []

    variants: list[tuple[torch.Tensor, list[str]]] = [(batch, [])]
    # Grey, colour, and what the first convolution that the model declares takes.
    channel_counts = {1, 3, getattr(first_layer(model), "in_channels", 1)}
    for n_channels in sorted(channel_counts - {batch.shape[1]}):
        repeated = batch[:, :1].repeat_interleave(n_channels, dim=1)
        change = f"{n_channels} channel(s)"
        if _runs(model, repeated):
            return [change]
        variants.append((repeated, [change]))

    if batch.ndim == 4:
        for images, changes in variants:
            for side in COMMON_SIDES:
                if _runs(model, resize(images.float(), [side, side]).to(batch)):
                    return [*changes, "another size"]
    return []


def _runs(model: nn.Module, batch: torch.Tensor) -> bool:
    try:
        model(batch.clone())
    except Exception:  # a user's code may raise anything
        return False
    return True
