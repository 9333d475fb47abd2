"""Choosing the layers to probe, among the calls of a dry run."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from torch import nn

from skshortcut._runtime import CONVOLUTIONS
from skshortcut._utils.validation import listing
from skshortcut.features._container import MAX_NAMES_IN_MESSAGE
from skshortcut.features._layer import Layer, plan_layer
from skshortcut.features._trace import Call, Trace, module_name

LayerSpec = str | type[nn.Module] | Sequence[str | type[nn.Module]]
LayoutSpec = str | Mapping[str, str] | None

INPUT_SUFFIX = ":input"


class Choice(NamedTuple):
    """The input or the output of the call at a position of the trace."""

    position: int
    at_input: bool


def select_layers(
    model: nn.Module,
    trace: Trace,
    layers: LayerSpec,
    layout: LayoutSpec,
    pool: int | None,
    plan: Callable[..., Layer] = plan_layer,
) -> list[Layer]:
    """Resolve the user's ``layers`` and ``layout`` to plans, in execution order."""
    choices = _resolve(model, trace, layers)
    if not choices:
        raise ValueError("layers is empty. Pass 'auto', names, glob patterns or module types.")
    layouts = {"*": layout} if isinstance(layout, str) else dict(layout or {})

    plans = []
    for position, at_input in sorted(choices, key=lambda choice: execution_order(trace, choice)):
        call = trace.calls[position]
        name = trace.name(call)
        if at_input:
            name += INPUT_SUFFIX
        matching_layouts = (value for key, value in layouts.items() if fnmatchcase(name, key))
        user_layout = next(matching_layouts, None)
        plans.append(plan(trace, call, name, at_input=at_input, layout=user_layout, pool=pool))

    names = [layer.name for layer in plans]
    unused = [key for key in layouts if not any(fnmatchcase(name, key) for name in names)]
    if unused:
        raise ValueError(f"layout names {listing(unused)}, but the layers are {listing(names)}.")
    return plans


def includes_auto(layers: LayerSpec) -> bool:
    """Say whether ``layers`` is ``"auto"``, or a list that has it."""
    return "auto" in _as_list(layers)


def _as_list(layers: LayerSpec) -> list[Any]:
    if isinstance(layers, str | type | nn.Module):
        return [layers]
    return list(layers)


def _resolve(model: nn.Module, trace: Trace, layers: LayerSpec) -> set[Choice]:
    choices = set()
    for spec in _as_list(layers):
        at_input = False
        if isinstance(spec, str) and spec.endswith(INPUT_SUFFIX):
            at_input = True
            spec = spec.removesuffix(INPUT_SUFFIX)
        positions = _automatic(trace) if spec == "auto" else _matching(model, trace, spec)
        choices |= {Choice(position, at_input) for position in positions}
    return choices


def execution_order(trace: Trace, choice: Choice) -> tuple[int, int, int]:
    """Return a key that sorts tensors by the moment at which they appear.

    An output appears when its call ends. An input appears before the next call to end does so;
    and among nested calls that begin together, the outer one, which ends last, is first.
    """
    if choice.at_input:
        return trace.calls[choice.position].n_calls_before, 0, -choice.position
    return choice.position, 1, 0


def _matching(model: nn.Module, trace: Trace, spec: object) -> list[int]:
    """Return the positions of the calls that a name, a glob pattern or a type selects."""
    if not isinstance(spec, str | type):
        raise TypeError(f"layers takes names, glob patterns or module types; got {spec!r}.")

    positions = [
        position
        for position, call in enumerate(trace.calls)
        if _matches(spec, call.module, [module_name(call.path), trace.name(call)])
    ]
    if positions:
        return positions

    if any(_matches(spec, module, [module_name(path)]) for path, module in model.named_modules()):
        raise ValueError(
            f"Layer {spec!r} exists but never runs in evaluation mode (an auxiliary head, say, or "
            "a module whose weights are used directly). Choose a layer that runs."
        )
    names = [trace.name(call) for call in trace.calls]
    similar = difflib.get_close_matches(str(spec), names)
    if similar:
        hint = f"Did you mean {listing(similar)}?"
    else:
        hint = f"Choose from {listing(names, MAX_NAMES_IN_MESSAGE)}."
    raise ValueError(f"The model has no layer {spec!r}. {hint}")


def _matches(spec: str | type, module: nn.Module, names: list[str]) -> bool:
    if isinstance(spec, type):
        return isinstance(module, spec)
    return any(name == spec or fnmatchcase(name, spec) for name in names)


def _automatic(trace: Trace) -> list[int]:
    positions = automatic_positions(trace)
    if not positions:
        names = [trace.name(call) for call in trace.calls]
        raise ValueError(
            "layers='auto' found no convolution, transformer block or linear layer. "
            f"Name some of {listing(names, MAX_NAMES_IN_MESSAGE)}."
        )
    return positions


def automatic_positions(trace: Trace) -> list[int]:
    """Take the blocks and main-path convolutions or, where there are none, the linear layers."""
    blocks = _transformer_blocks(trace)
    steps_in_blocks = {step for position in blocks for step in trace.calls[position].steps}
    remaining_steps = trace.main_steps - steps_in_blocks

    convolutions = calls_with_steps(trace, CONVOLUTIONS, remaining_steps)
    if blocks:
        return blocks + [
            position for position in convolutions if not _embeds_patches(trace.calls[position])
        ]
    if convolutions:
        return convolutions
    return calls_with_steps(trace, nn.Linear, remaining_steps)


def calls_with_steps(
    trace: Trace, module_type: type | tuple[type, ...], steps: frozenset[int]
) -> list[int]:
    """Return the positions of the readable calls of this type that ran any of these steps."""
    return [
        position
        for position, call in enumerate(trace.calls)
        if isinstance(call.module, module_type)
        and call.has_row_per_image
        and not steps.isdisjoint(call.steps)
    ]


def _embeds_patches(call: Call) -> bool:
    return isinstance(call.module, CONVOLUTIONS) and call.module.kernel_size == call.module.stride


def _transformer_blocks(trace: Trace) -> list[int]:
    """Return the positions of the innermost calls that look like a transformer's block."""
    blocks: list[int] = []
    for position, call in enumerate(trace.calls):
        # The calls inside this one are those that ended after it began.
        contains_block = bool(blocks) and blocks[-1] >= call.n_calls_before
        if not contains_block and _is_like_a_block(trace, call):
            blocks.append(position)
    return blocks


def _is_like_a_block(trace: Trace, call: Call) -> bool:
    """Say whether a main-path call has two residual sums, and does not only convolve."""
    if call.n_residuals < 2 or trace.main_steps.isdisjoint(call.steps):
        return False
    if call.output is None or len(call.output.shape) < 3 or not call.has_row_per_image:
        return False
    kinds = {trace.steps[step].kind for step in call.steps}
    return "attention" in kinds or "conv" not in kinds  # an MLP-Mixer has neither
