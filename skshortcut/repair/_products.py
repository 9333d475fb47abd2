"""The products of a vector and a weight matrix that a model makes, however its code writes them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_WITH_ROWS = (F.linear, F.conv1d, F.conv2d, F.conv3d)
_WITH_COLUMNS = (
    torch.mm,
    torch.matmul,
    torch.Tensor.mm,
    torch.Tensor.matmul,
    torch.Tensor.__matmul__,
)


class Product(NamedTuple):
    """The ``number``-th of a pass. ``inputs`` has a row by image, and ``weight`` by output."""

    number: int
    inputs: torch.Tensor
    weight: torch.Tensor
    bias: torch.Tensor | None


# Is shown each product, and may return a result to use in its place.
Watcher = Callable[[Product], torch.Tensor | None]


class _Watching(TorchFunctionMode):
    def __init__(self, watcher: Watcher) -> None:
        super().__init__()
        self.watcher, self.count, self.n_images = watcher, 0, 0

    def start_pass(self, _: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        self.count, self.n_images = 0, len(inputs[0])

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func not in (*_WITH_ROWS, *_WITH_COLUMNS) or len(args) < 2:
            return result
        inputs, weight = args[:2]
        bias = args[2] if len(args) > 2 else (kwargs or {}).get("bias")
        if func in _WITH_COLUMNS and weight.ndim != 2:
            return result
        weight = weight.T if func in _WITH_COLUMNS else torch.atleast_2d(weight).flatten(1)
        if (inputs.numel(), result.numel()) != tuple(self.n_images * n for n in weight.shape[::-1]):
            return result
        self.count += 1
        given = self.watcher(Product(self.count, inputs.reshape(self.n_images, -1), weight, bias))
        return result if given is None else given.to(result).view_as(result)


@contextmanager
def watching(model: nn.Module, watcher: Watcher) -> Iterator[None]:
    """Show a watcher each product that takes one vector for each image."""
    mode = _Watching(watcher)
    with model.register_forward_pre_hook(mode.start_pass), mode:
        yield
