"""Run a model while reading chosen layers."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Protocol, TypeVar

import torch
from torch import nn

from skshortcut._runtime._outputs import tensors_in
from skshortcut._utils.validation import listing


class Tap(Protocol):
    """One call of one module, and the shape that its tensor has for each image."""

    @property
    def name(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def occurrence(self) -> int: ...
    @property
    def at_input(self) -> bool: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def batch_axis(self) -> int: ...


AnyTap = TypeVar("AnyTap", bound=Tap)


class _AllSeen(BaseException):
    """Ends a forward pass. It is no ``Exception``, so that a model's own handlers let it by."""


def run_tapped(
    model: nn.Module,
    batch: torch.Tensor,
    layers: Sequence[AnyTap],
    visit: Callable[[AnyTap, torch.Tensor], torch.Tensor | None],
    *,
    stop_early: bool = False,
) -> Any:
    """Return ``model(batch)``, having shown each layer's tensor to ``visit`` as it was made.

    ``visit`` must be done with the tensor when it returns, since the model may then overwrite it.
    If it returns a tensor, the model goes on with that one. With ``stop_early``, the pass ends
    once every layer was shown, and there is no result.
    """
    n_calls: Counter[str] = Counter()
    unseen = dict.fromkeys(layer.name for layer in layers)

    def tap(layer: AnyTap, module: nn.Module, *passing: Any) -> Any:
        n_calls[layer.name] += 1
        if n_calls[layer.name] != layer.occurrence + 1:
            return None
        value = passing[-1]  # the arguments before a call, the output after it
        given = tensor = next(tensors_in(value))
        is_squeezed = len(batch) == 1 and tensor.ndim <= len(layer.shape)
        if is_squeezed and tensor.numel() == math.prod(layer.shape):
            tensor = tensor.reshape(layer.shape).unsqueeze(layer.batch_axis)
        shape = list(tensor.shape)
        if shape.pop(layer.batch_axis) != len(batch) or tuple(shape) != layer.shape:
            raise ValueError(
                f"Layer {layer.name!r} gave shape {tuple(tensor.shape)} for {len(batch)} images, "
                f"but {layer.shape} per image at fit. Give all images one size, with preprocess."
            )
        replacement = visit(layer, tensor)
        del unseen[layer.name]
        if stop_early and not unseen:
            raise _AllSeen
        return None if replacement is None else _swap(value, given, replacement.view_as(given))

    result = None
    # A model may tap its own encoder, and must then let an outer pass end.
    with ExitStack() as hooks, suppress(*[_AllSeen] * stop_early):
        for layer in layers:
            module = model.get_submodule(layer.path)
            if layer.at_input:
                hooks.callback(module.register_forward_pre_hook(partial(tap, layer)).remove)
            else:
                hooks.callback(module.register_forward_hook(partial(tap, layer)).remove)
        result = model(batch)
    if unseen:
        raise ValueError(
            f"Layers {listing(unseen)} ran at fit but not for these images. Choose layers that "
            "run for every input."
        )
    return result


def _swap(value: Any, old: torch.Tensor, new: torch.Tensor) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_swap(item, old, new) for item in value)
    if isinstance(value, dict):
        return type(value)(**{key: _swap(item, old, new) for key, item in value.items()})
    return new if value is old else value
