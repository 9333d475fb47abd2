"""A dry run that lists every call of a module, in the order of execution."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn

from skshortcut._runtime import BatchLimits, model_failure, tensors_in
from skshortcut.features._dataflow import Dataflow, Origin, Step


@dataclass(frozen=True)
class TensorInfo:
    """A tensor that depends on the images. ``batch_axis`` is ``None`` if no axis counts them."""

    shape: tuple[int, ...]
    batch_axis: int | None
    origin: Origin
    is_finite: bool


@dataclass(frozen=True)
class Call:
    """One call of one module.

    Attributes
    ----------
    path : str
        The module's name in ``model.named_modules()``.
    module : torch.nn.Module
    occurrence : int
        The number of earlier calls of this module.
    input, output : TensorInfo or None
        The first tensor of each, if it depends on the images.
    steps : range
        The numbers of the steps that ran during the call; see :class:`Dataflow`.
    n_residuals : int
        The number of residual sums during the call.
    n_calls_before : int
        The number of calls that had ended when this one began.
    """

    path: str
    module: nn.Module
    occurrence: int
    input: TensorInfo | None
    output: TensorInfo | None
    steps: range
    n_residuals: int
    n_calls_before: int

    @property
    def has_row_per_image(self) -> bool:
        """Whether the output has an axis that counts the images."""
        return self.output is not None and self.output.batch_axis is not None


@dataclass(frozen=True)
class Trace:
    """The record of a dry run.

    Attributes
    ----------
    calls : list of Call
        In the order in which they ended, so each comes after the calls inside it.
    steps : list of Step
    main_steps : frozenset of int
        The steps on the main path from the input to the main output.
    input_shape : tuple of int
        Without the batch axis.
    n_calls : Counter
        By the module's path.
    outputs : list of tensors
        What the model returned.
    main_output : TensorInfo or None
        The output that took the most steps. It is ``None`` if another output took a step of its
        own, since the model then has several heads.
    """

    calls: list[Call]
    steps: list[Step]
    main_steps: frozenset[int]
    input_shape: tuple[int, ...]
    n_calls: Counter[str]
    outputs: list[torch.Tensor]
    main_output: TensorInfo | None

    @property
    def has_some_nonfinite_outputs(self) -> bool:
        """Whether some outputs, but not all, are NaN or infinite, as for untrained findings."""
        masks = [output.isfinite() for output in self.outputs if output.is_floating_point()]
        return any(mask.any() for mask in masks) and not all(mask.all() for mask in masks)

    def name(self, call: Call) -> str:
        """Name a call by its module, and by its number too if the module runs more than once."""
        name = module_name(call.path)
        if self.n_calls[call.path] == 1:
            return name
        return f"{name}:{call.occurrence}"


def module_name(path: str) -> str:
    """Return a module's path without the parts that ``torch.compile`` adds."""
    parts = [part for part in path.split(".") if part != "_orig_mod"]
    return ".".join(parts) or "<model>"


def trace_model(model: nn.Module, image: torch.Tensor, limits: BatchLimits) -> Trace:
    """Run a model on copies of one image. Call it inside ``borrowed``.

    The batch axis is recognised by its length. If another axis has length two, such as that of the
    tokens, the run is repeated with a number of copies that cannot be mistaken.
    """
    trace = _trace_batch(model, torch.cat([image] * min(2, limits.max_size)))
    shapes = [
        tensor.shape
        for call in trace.calls
        for tensor in (call.input, call.output)
        if tensor is not None and len(tensor.shape) > 2
    ]
    if limits.max_size <= 2 or not any(2 in shape[1:] for shape in shapes):
        return trace

    # The batch axis is one of the first two.
    leading_lengths = {length for shape in shapes for length in shape[:2]}
    n_copies = 3
    while n_copies in leading_lengths:
        n_copies += 1
    return _trace_batch(model, torch.cat([image] * n_copies))


def _trace_batch(model: nn.Module, batch: torch.Tensor) -> Trace:
    recorder = _CallRecorder(batch)
    with ExitStack() as hooks:
        for path, module in model.named_modules():
            if not hasattr(module, "_orig_mod"):  # a compiled module only passes the call on
                hooks.enter_context(module.register_forward_pre_hook(recorder.begin))
                hooks.enter_context(module.register_forward_hook(partial(recorder.end, path)))
        try:
            with recorder.dataflow:
                result = model(batch)
        except Exception as error:  # a user's code may raise anything
            raise model_failure(model, batch, error) from error

    # The output that took the most steps is the main one; the others are auxiliary heads.
    dataflow = recorder.dataflow
    outputs = list(tensors_in(result))
    described = [recorder.describe(output) for output in outputs if output.is_floating_point()]
    traced_outputs = [output for output in described if output is not None]
    main_output = max(traced_outputs, key=lambda output: len(output.origin.steps), default=None)
    if main_output is None:
        main_path = frozenset(range(len(dataflow.steps)))
    else:
        main_path = main_output.origin.steps
    has_one_head = all(output.origin.steps <= main_path for output in traced_outputs)
    return Trace(
        calls=recorder.calls,
        steps=dataflow.steps,
        main_steps=main_path - dataflow.side_steps,
        input_shape=tuple(batch.shape[1:]),
        n_calls=recorder.n_calls,
        outputs=outputs,
        main_output=main_output if has_one_head else None,
    )


class _CallStart(NamedTuple):
    """A call's input, and the counts at the moment when it began."""

    input: TensorInfo | None
    n_steps: int
    n_residuals: int
    n_calls: int


class _CallRecorder:
    """The hooks that run before and after each module."""

    def __init__(self, batch: torch.Tensor) -> None:
        self.n_images = len(batch)
        self.dataflow = Dataflow(batch)
        self.calls: list[Call] = []
        self.n_calls: Counter[str] = Counter()
        self._stack: list[_CallStart] = []

    def begin(self, module: nn.Module, inputs: Any) -> None:
        start = _CallStart(
            input=self.describe(inputs),
            n_steps=len(self.dataflow.steps),
            n_residuals=self.dataflow.n_residuals,
            n_calls=len(self.calls),
        )
        self._stack.append(start)

    def end(self, path: str, module: nn.Module, inputs: Any, output: Any) -> None:
        start = self._stack.pop()
        call = Call(
            path=path,
            module=module,
            occurrence=self.n_calls[path],
            input=start.input,
            output=self.describe(output),
            steps=range(start.n_steps, len(self.dataflow.steps)),
            n_residuals=self.dataflow.n_residuals - start.n_residuals,
            n_calls_before=start.n_calls,
        )
        self.calls.append(call)
        self.n_calls[path] += 1

    def describe(self, value: Any) -> TensorInfo | None:
        """Describe the first tensor in a value, if it depends on the images."""
        tensor = next(tensors_in(value), None)
        if tensor is None or tensor not in self.dataflow.origins:
            return None

        shape = tuple(tensor.shape)
        if self.n_images == 1 and tensor.ndim <= 1:  # a model for one image needs no batch axis
            shape = (1, tensor.numel())
        is_finite = not tensor.is_floating_point() or bool(tensor.isfinite().all())
        return TensorInfo(shape, self._batch_axis(shape), self.dataflow.origins[tensor], is_finite)

    def _batch_axis(self, shape: tuple[int, ...]) -> int | None:
        """Find the axis that counts images: the first or, in a sequence-first model, the second."""
        if shape[:1] == (self.n_images,):
            return 0
        if len(shape) == 3 and shape[1] == self.n_images:
            return 1
        return None
