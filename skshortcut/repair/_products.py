"""The linear layers that a model applies, however its code writes them.

A *product* multiplies one vector for each image by a matrix of weights. It may be an
``nn.Linear``, a convolution of a 1 by 1 map, or a bare ``x @ weight.T``.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

# The functions whose weights have a row for each output, and those whose weights have a column.
LAYER_FUNCTIONS = (F.linear, F.conv1d, F.conv2d, F.conv3d)
MATRIX_FUNCTIONS = (
    torch.mm,
    torch.matmul,
    torch.Tensor.mm,
    torch.Tensor.matmul,
    torch.Tensor.__matmul__,
)


class Product(NamedTuple):
    """``inputs`` has a row for each image, and ``weight`` a row for each output."""

    inputs: torch.Tensor
    weight: torch.Tensor
    bias: torch.Tensor | None


class _ProductRecorder(TorchFunctionMode):
    """Lists the products of the current forward pass, and may replace some of their results."""

    def __init__(self, replacements: dict[int, torch.Tensor]) -> None:
        super().__init__()
        self.replacements = replacements
        self.products: list[Product] = []
        self.n_images = 0

    def start_pass(self, _: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        self.products = []
        self.n_images = len(inputs[0])

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if func in LAYER_FUNCTIONS and len(args) >= 2:
            weight = torch.atleast_2d(args[1])
        elif func in MATRIX_FUNCTIONS and len(args) >= 2 and args[1].ndim == 2:
            weight = args[1].T
        else:
            return result

        inputs = args[0]
        n_outputs = len(weight)
        n_inputs = weight[0].numel()
        takes_one_vector = inputs.numel() == self.n_images * n_inputs
        gives_one_vector = result.numel() == self.n_images * n_outputs
        if not (takes_one_vector and gives_one_vector):
            return result

        replacement = self.replacements.get(len(self.products))
        bias = args[2] if len(args) > 2 else kwargs.get("bias")
        # Flattening may copy a kernel, so it waits until the product is known to be kept.
        vectors = inputs.reshape(self.n_images, -1).clone()
        self.products.append(Product(vectors, weight.flatten(1), bias))
        if replacement is None:
            return result
        return replacement.repeat(self.n_images, 1).to(result).view_as(result)


@contextmanager
def watching_products(
    model: nn.Module,
    on_pass: Callable[[list[Product]], None] | None = None,
    replacements: dict[int, torch.Tensor] | None = None,
) -> Iterator[None]:
    """Call ``on_pass`` with the products of each forward pass, in order.

    ``replacements`` holds results to give to every image, by the position of their product.
    """
    recorder = _ProductRecorder(replacements or {})

    def end_pass(*_: Any) -> None:
        if on_pass is not None:
            on_pass(recorder.products)

    # This comes before the hook that may drop a bag's batch axis.
    start_hook = model.register_forward_pre_hook(recorder.start_pass, prepend=True)
    with start_hook, model.register_forward_hook(end_pass), recorder:
        yield
