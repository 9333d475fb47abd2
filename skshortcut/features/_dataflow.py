"""Follow tensors through one forward pass, to learn a network's shape from what it computes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from skshortcut._runtime import tensors_in

_CONVOLUTIONS = {"conv1d", "conv2d", "conv3d"}
_ATTENTION = {"scaled_dot_product_attention", "multi_head_attention_forward"}
_PRODUCTS = {"matmul", "bmm", "baddbmm", "einsum"}  # attention, when both sides come from the input


@dataclass(frozen=True)
class Origin:
    """Where a tensor came from: a bit for each step upstream, and its channel axis if known."""

    steps: int
    channel_axis: int | None


@dataclass(frozen=True)
class Step:
    """A convolution, a linear map or an attention."""

    kind: str
    kernel_size: int = 0
    grid: tuple[int, ...] = ()


class Dataflow(TorchFunctionMode):
    """Record, for every tensor that depends on the input, the steps that led to it."""

    def __init__(self, batch: torch.Tensor) -> None:
        super().__init__()
        self.origins = WeakIdKeyDictionary()
        self.origins[batch] = Origin(0, 1)
        self.steps: list[Step] = []
        self.side_steps = 0  # bits of skip projections and gates
        self.n_residuals = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "").strip("_")
        outputs = list(tensors_in(args[0] if name == "setitem" else result))
        inputs = [tensor for tensor in tensors_in((args, kwargs)) if tensor in self.origins]
        if inputs and outputs:
            self._record(name, list(tensors_in((args, kwargs))), inputs, outputs)
        return result

    def _record(
        self,
        name: str,
        arguments: list[torch.Tensor],
        inputs: list[torch.Tensor],
        outputs: list[torch.Tensor],
    ) -> None:
        upstream = 0
        for tensor in inputs:
            upstream |= self.origins[tensor].steps
        step = None
        if name in _CONVOLUTIONS:
            step = Step("conv", math.prod(arguments[1].shape[2:]), tuple(outputs[0].shape[2:]))
        elif name == "linear":
            step = Step("linear")
        elif name in _ATTENTION or (name in _PRODUCTS and len(inputs) > 1):
            step = Step("attention")
        elif len(inputs) == 2 and name in ("add", "iadd"):
            self._note_sum(*inputs)
        elif len(inputs) == 2 and name in ("mul", "imul"):
            self._note_product(*inputs)
        if step is not None:
            upstream |= 1 << len(self.steps)
            self.steps.append(step)
        for output in outputs:
            if name in _CONVOLUTIONS:
                axis: int | None = 1
            elif name in ("linear", "layer_norm"):
                axis = output.ndim - 1
            else:
                axes = (self._follow_channels(tensor, output) for tensor in inputs)
                axis = next((axis for axis in axes if axis is not None), None)
            self.origins[output] = Origin(upstream, axis)

    def _own_steps(self, a: torch.Tensor, b: torch.Tensor) -> tuple[int, int]:
        first, second = self.origins[a].steps, self.origins[b].steps
        return first & ~second, second & ~first

    def _note_sum(self, a: torch.Tensor, b: torch.Tensor) -> None:
        """Count a residual sum; a lone step beside a heavier branch is a skip projection."""
        branches = self._own_steps(a, b)
        self.n_residuals += any(branches)
        if all(branches):
            weights = [
                (bits.bit_count(), self.steps[bits.bit_length() - 1].kernel_size)
                for bits in branches
            ]
            if min(weights)[0] == 1 and weights[0] != weights[1]:
                self.side_steps |= branches[weights.index(min(weights))]

    def _note_product(self, a: torch.Tensor, b: torch.Tensor) -> None:
        """A branch that only rescales the tensor it came from is a gate (squeeze-and-excite)."""
        for main, gate in ((a, b), (b, a)):
            only_main, only_gate = self._own_steps(main, gate)
            is_summary = gate.numel() < main.numel() or math.prod(gate.shape[2:]) == 1
            if gate.ndim > 2 and is_summary and not only_main:
                self.side_steps |= only_gate

    def _follow_channels(self, before: torch.Tensor, after: torch.Tensor) -> int | None:
        axis = self.origins[before].channel_axis
        if axis is None or not 0 < axis < before.ndim or after.ndim < 2:
            return None
        size = before.shape[axis]
        if after.untyped_storage().data_ptr() == before.untyped_storage().data_ptr():
            # In a view, the channels are the axis with the same length and stride.
            axes = enumerate(zip(after.shape, after.stride(), strict=True))
            matches = [i for i, found in axes if i and found == (size, before.stride(axis))]
            if matches:
                return axis if axis in matches else matches[0]
        if after.ndim == before.ndim:
            return axis
        end = 1 if axis == 1 else after.ndim - 1
        return end if after.shape[end] == size else None
