"""Following tensors through one forward pass, to learn a network's structure from what it does.

Only convolutions, linear maps and attention count as *steps*. They are numbered in the order in
which they run. The *main path* is the steps that lead to the output, less those that only serve a
skip connection or a gate. ``layers="auto"`` chooses among them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from skshortcut._runtime import tensors_in

CONVOLUTION_FUNCTIONS = {"conv1d", "conv2d", "conv3d"}
ATTENTION_FUNCTIONS = {"scaled_dot_product_attention", "multi_head_attention_forward"}
MATRIX_PRODUCTS = {"matmul", "bmm", "baddbmm", "einsum"}


@dataclass(frozen=True)
class Origin:
    """The numbers of the steps that a tensor depends on, and its channel axis if that is known."""

    steps: frozenset[int]
    channel_axis: int | None


@dataclass(frozen=True)
class Step:
    """A ``"conv"``, a ``"linear"`` map or an ``"attention"``.

    A convolution also has the number of positions in its kernel, and the size of its output maps.
    """

    kind: str
    n_kernel_positions: int = 0
    grid: tuple[int, ...] = ()


class Dataflow(TorchFunctionMode):
    """While active, records the steps that lead to each tensor that depends on ``batch``.

    Attributes
    ----------
    origins : mapping of tensor to Origin
    steps : list of Step
    side_steps : set of int
        The steps that are off the main path: projections on skip connections, and gates.
    n_residuals : int
        The number of residual sums so far.
    """

    def __init__(self, batch: torch.Tensor) -> None:
        super().__init__()
        self.origins = WeakIdKeyDictionary()
        self.origins[batch] = Origin(frozenset(), channel_axis=1)
        self.steps: list[Step] = []
        self.side_steps: set[int] = set()
        self.n_residuals = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "").strip("_")  # "add" for add, add_ and __add__
        # An item assignment changes its first argument, and returns nothing.
        outputs = list(tensors_in(args[0] if name == "setitem" else result))
        self._record(name, list(tensors_in((args, kwargs))), outputs)
        return result

    def _record(
        self, name: str, arguments: list[torch.Tensor], outputs: list[torch.Tensor]
    ) -> None:
        # The inputs are the arguments that depend on the images, which leaves out the weights.
        inputs = [tensor for tensor in arguments if tensor in self.origins]
        if not inputs or not outputs:
            return

        if len(inputs) == 2 and name in ("add", "iadd"):
            self._record_sum(*inputs)
        elif len(inputs) == 2 and name in ("mul", "imul"):
            self._record_product(*inputs)

        upstream = frozenset().union(*(self.origins[tensor].steps for tensor in inputs))
        step = _as_step(name, arguments, len(inputs), outputs[0])
        if step is not None:
            upstream |= {len(self.steps)}
            self.steps.append(step)

        for output in outputs:
            self.origins[output] = Origin(upstream, self._channel_axis(name, inputs, output))

    def _steps_only_in(self, tensor: torch.Tensor, other: torch.Tensor) -> frozenset[int]:
        return self.origins[tensor].steps - self.origins[other].steps

    def _record_sum(self, left: torch.Tensor, right: torch.Tensor) -> None:
        """Count a residual sum. A single step beside a larger branch is a skip projection."""
        left_branch = self._steps_only_in(left, right)
        right_branch = self._steps_only_in(right, left)
        if left_branch or right_branch:
            self.n_residuals += 1
        if not left_branch or not right_branch:  # an identity skip has no steps to set aside
            return

        smaller, larger = sorted([left_branch, right_branch], key=self._branch_size)
        if len(smaller) == 1 and self._branch_size(smaller) < self._branch_size(larger):
            self.side_steps |= smaller

    def _branch_size(self, branch: frozenset[int]) -> tuple[int, int]:
        """Order branches by their number of steps, and then by the kernel of their last one."""
        return len(branch), self.steps[max(branch)].n_kernel_positions

    def _record_product(self, left: torch.Tensor, right: torch.Tensor) -> None:
        """A branch that only rescales the tensor it came from is a gate (squeeze-and-excite)."""
        for main, gate in ((left, right), (right, left)):
            is_pooled = gate.numel() < main.numel() or math.prod(gate.shape[2:]) == 1
            comes_from_main = not self._steps_only_in(main, gate)
            has_spatial_axes = gate.ndim > 2
            if has_spatial_axes and is_pooled and comes_from_main:
                self.side_steps |= self._steps_only_in(gate, main)

    def _channel_axis(
        self, name: str, inputs: list[torch.Tensor], output: torch.Tensor
    ) -> int | None:
        if name in CONVOLUTION_FUNCTIONS:
            return 1
        if name in ("linear", "layer_norm"):
            return output.ndim - 1
        for tensor in inputs:
            axis = _follow_axis(self.origins[tensor].channel_axis, tensor, output)
            if axis is not None:
                return axis
        return None


def _as_step(
    name: str, arguments: list[torch.Tensor], n_inputs: int, output: torch.Tensor
) -> Step | None:
    """Return the step that a function is, if any. ``n_inputs`` arguments depend on the images."""
    if name in CONVOLUTION_FUNCTIONS:
        kernel = arguments[1]
        return Step("conv", math.prod(kernel.shape[2:]), tuple(output.shape[2:]))
    if name == "linear":
        return Step("linear")
    # A matrix product is attention if neither side is a weight.
    if name in ATTENTION_FUNCTIONS or (name in MATRIX_PRODUCTS and n_inputs > 1):
        return Step("attention")
    return None


def _follow_axis(axis: int | None, before: torch.Tensor, after: torch.Tensor) -> int | None:
    """Return where the channel axis of a function's argument is in its result, if that is known."""
    if axis is None or not 0 < axis < before.ndim or after.ndim < 2:
        return None
    n_channels = before.shape[axis]

    # In a view, the channels are the axis that has the same length and stride.
    is_view = after.untyped_storage().data_ptr() == before.untyped_storage().data_ptr()
    if is_view:
        matches = [
            candidate
            for candidate in range(1, after.ndim)
            if after.shape[candidate] == n_channels
            and after.stride(candidate) == before.stride(axis)
        ]
        if matches:
            return axis if axis in matches else matches[0]

    if after.ndim == before.ndim:
        return axis

    # Where axes were added or merged, channels that came first stay first, and others come last.
    new_axis = 1 if axis == 1 else after.ndim - 1
    return new_axis if after.shape[new_axis] == n_channels else None
