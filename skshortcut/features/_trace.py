"""A dry run that lists every module call in the order of execution."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import torch
from torch import nn

from skshortcut._runtime import BatchLimits, model_failure, tensors_in
from skshortcut.features._dataflow import Dataflow, Origin, Step


@dataclass(frozen=True)
class Seen:
    """A tensor as the dry run saw it. ``batch_axis`` is ``None`` unless it has a row an image."""

    shape: tuple[int, ...]
    batch_axis: int | None
    origin: Origin
    is_finite: bool


@dataclass(frozen=True)
class Call:
    """One call of one module."""

    path: str
    module: nn.Module
    occurrence: int
    input: Seen | None
    output: Seen | None
    steps: range
    n_residuals: int
    calls_before: int  # those that had ended when this one began


@dataclass(frozen=True)
class Trace:
    """Every call, in the order in which they ended, and the steps inside them."""

    calls: list[Call]
    steps: list[Step]
    main_steps: int
    input_shape: tuple[int, ...]
    counts: Counter[str]
    outputs: list[torch.Tensor]

    @property
    def has_blank_outputs(self) -> bool:
        """Say whether some outputs are NaN or infinite, as for findings that were never taught."""
        is_finite = [output.isfinite() for output in self.outputs if output.is_floating_point()]
        return any(map(torch.any, is_finite)) and not all(map(torch.all, is_finite))

    def name(self, call: Call) -> str:
        """Name a call by its module, and by its number too if the module ran again."""
        name = module_name(call.path)
        return name if self.counts[call.path] == 1 else f"{name}:{call.occurrence}"


def module_name(path: str) -> str:
    """Give a module's path without the traces of ``torch.compile``."""
    return ".".join(part for part in path.split(".") if part != "_orig_mod") or "<model>"


def trace(model: nn.Module, image: torch.Tensor, limits: BatchLimits) -> Trace:
    """Run a borrowed model on copies of one image, in a number that is no count of tokens."""
    found = _trace(model, torch.cat([image] * min(2, limits.most)))
    shapes = [seen.shape for call in found.calls for seen in (call.input, call.output) if seen]
    if limits.most > 2 and any(len(shape) > 2 and 2 in shape[1:] for shape in shapes):
        sides = {side for shape in shapes if len(shape) > 2 for side in shape[:2]}
        found = _trace(model, torch.cat([image] * next(n for n in count(3) if n not in sides)))
    return found


def _batch_axis(shape: tuple[int, ...], n_images: int) -> int | None:
    """Find the axis that counts images: the first or, in a sequence-first model, the second."""
    if shape[:1] == (n_images,):
        return 0
    return 1 if len(shape) == 3 and shape[1] == n_images else None


def _trace(model: nn.Module, batch: torch.Tensor) -> Trace:
    flow = Dataflow(batch)
    calls: list[Call] = []
    counts: Counter[str] = Counter()
    open_calls: list[tuple[Seen | None, int, int, int]] = []

    def see(value: Any) -> Seen | None:
        tensor = next(tensors_in(value), None)
        if tensor is None or tensor not in flow.origins:
            return None
        is_squeezed = len(batch) == 1 and tensor.ndim <= 1  # a model for one image needs no axis
        shape = (1, tensor.numel()) if is_squeezed else tuple(tensor.shape)
        is_finite = not tensor.is_floating_point() or bool(tensor.isfinite().all())
        return Seen(shape, _batch_axis(shape, len(batch)), flow.origins[tensor], is_finite)

    def begin(module: nn.Module, args: Any) -> None:
        open_calls.append((see(args), len(flow.steps), flow.n_residuals, len(calls)))

    def end(path: str, module: nn.Module, args: Any, output: Any) -> None:
        given, first_step, residuals_before, before = open_calls.pop()
        steps, residuals = range(first_step, len(flow.steps)), flow.n_residuals - residuals_before
        calls.append(Call(path, module, counts[path], given, see(output), steps, residuals, before))
        counts[path] += 1

    with ExitStack() as hooks:
        for path, module in model.named_modules():
            if not hasattr(module, "_orig_mod"):
                hooks.callback(module.register_forward_pre_hook(begin).remove)
                hooks.callback(module.register_forward_hook(partial(end, path)).remove)
        try:
            with flow:
                result = model(batch)
        except Exception as error:  # a user's code may raise anything
            raise model_failure(model, batch, error) from error
    # The output that took the most steps is the main one; the others are auxiliary heads.
    outputs = list(tensors_in(result))
    reached = [seen.origin.steps for seen in map(see, outputs) if seen]
    main_steps = max(reached, key=int.bit_count, default=-1) & ~flow.side_steps
    return Trace(calls, flow.steps, main_steps, tuple(batch.shape[1:]), counts, outputs)
