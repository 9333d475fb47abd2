"""Running a model while reading, or replacing, the tensors of chosen layers."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Protocol, TypeVar

import torch
from torch import nn

from skshortcut._runtime._outputs import tensors_in
from skshortcut._utils.validation import listing

# In a model of bags, a layer's shape has this in place of the number of tiles, which varies. It is
# -1 so that the shape can be passed to ``reshape``.
ANY_LENGTH = -1


class Tap(Protocol):
    """The input or the output of one call of one module. A feature extractor's layers are taps."""

    @property
    def name(self) -> str:
        """The name that the user sees."""

    @property
    def path(self) -> str:
        """The module's name in ``model.named_modules()``."""

    @property
    def occurrence(self) -> int:
        """Which call of the module within a forward pass, from 0."""

    @property
    def at_input(self) -> bool:
        """Whether the module's input is meant, and not its output."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The tensor's shape, without the batch axis."""

    @property
    def batch_axis(self) -> int:
        """The axis that counts images."""


AnyTap = TypeVar("AnyTap", bound=Tap)


class _StopForward(BaseException):
    """Ends a forward pass. It is not an ``Exception``, so that the model does not catch it."""


def run_tapped(
    model: nn.Module,
    batch: torch.Tensor,
    layers: Sequence[AnyTap],
    visit: Callable[[AnyTap, torch.Tensor], torch.Tensor | None],
    *,
    stop_early: bool = False,
) -> Any:
    """Return ``model(batch)``, and call ``visit(layer, tensor)`` as each layer is reached.

    ``visit`` must be done with the tensor when it returns, since the model may then overwrite it.
    If it returns a tensor, the model goes on with that one. With ``stop_early``, the pass ends
    after the last layer, and the result is ``None``.
    """
    n_calls: Counter[str] = Counter()
    unvisited = [layer.name for layer in layers]

    def hook(layer: AnyTap, module: nn.Module, inputs: Any, output: Any = None) -> Any:
        occurrence = n_calls[layer.name]
        n_calls[layer.name] += 1
        if occurrence != layer.occurrence:
            return None

        value = inputs if layer.at_input else output
        tensor = next(tensors_in(value))
        replacement = visit(layer, _with_planned_shape(tensor, layer, len(batch)))
        unvisited.remove(layer.name)
        if stop_early and not unvisited:
            raise _StopForward
        if replacement is None:
            return None
        return _substitute(value, tensor, replacement.view_as(tensor))

    with ExitStack() as hooks:
        for layer in layers:
            module = model.get_submodule(layer.path)
            if layer.at_input:
                hooks.enter_context(module.register_forward_pre_hook(partial(hook, layer)))
            else:
                hooks.enter_context(module.register_forward_hook(partial(hook, layer)))
        try:
            result = model(batch)
        except _StopForward:
            if not stop_early:
                raise  # a model is tapping its own encoder, and it is an outer pass that ends
            result = None

    if unvisited:
        raise ValueError(
            f"Layers {listing(unvisited)} ran at fit but not for these images. Choose layers that "
            "run for every input."
        )
    return result


def _with_planned_shape(tensor: torch.Tensor, layer: Tap, n_images: int) -> torch.Tensor:
    """Restore the axes that a ``squeeze()`` took from a single image, and check the shape."""
    if layer.shape[:1] == (ANY_LENGTH,):
        return _with_row_per_tile(tensor, layer)

    is_squeezed = n_images == 1 and tensor.ndim <= len(layer.shape)
    if is_squeezed and tensor.numel() == math.prod(layer.shape):
        tensor = tensor.reshape(layer.shape).unsqueeze(layer.batch_axis)

    expected = list(layer.shape)
    expected.insert(layer.batch_axis, n_images)
    if list(tensor.shape) != expected:
        raise ValueError(
            f"Layer {layer.name!r} gave shape {tuple(tensor.shape)} for {n_images} images, "
            f"but {layer.shape} per image at fit. Resize all images to one size."
        )
    return tensor


def _with_row_per_tile(tensor: torch.Tensor, layer: Tap) -> torch.Tensor:
    """Give the tensor of one bag the shape ``(1, n_tiles, n_features)``."""
    if tensor.shape[-1] != layer.shape[-1]:
        raise ValueError(
            f"The last axis of layer {layer.name!r} changes with the number of tiles. Choose "
            "layers whose last axis holds features."
        )
    return tensor.reshape(1, *layer.shape)


def _substitute(value: Any, old: torch.Tensor, new: torch.Tensor) -> Any:
    """Rebuild a nested tuple, list or dict with one tensor in the place of another."""
    if type(value) in (tuple, list):
        return type(value)(_substitute(item, old, new) for item in value)
    if isinstance(value, dict):
        return type(value)(**{key: _substitute(item, old, new) for key, item in value.items()})
    return new if value is old else value
