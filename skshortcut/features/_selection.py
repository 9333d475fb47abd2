"""Which layers to probe."""

import difflib
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from torch import nn

from skshortcut._runtime import CONVOLUTIONS
from skshortcut._utils.validation import listing
from skshortcut.features._layer import Layer, batch_axis, plan_layer
from skshortcut.features._trace import Call, Trace, module_name

LayerSpec = str | type[nn.Module] | Sequence[str | type[nn.Module]]
LayoutSpec = str | Mapping[str, str] | None
_INPUT = ":input"


def select_layers(
    model: nn.Module, trace: Trace, layers: LayerSpec, layout: LayoutSpec, pool: int | None
) -> list[Layer]:
    """Resolve the user's ``layers`` and ``layout`` to plans, in execution order."""
    wanted: set[tuple[int, bool]] = set()
    for spec in [layers] if isinstance(layers, str | type | nn.Module) else layers:
        at_input = isinstance(spec, str) and spec.endswith(_INPUT)
        spec = spec.removesuffix(_INPUT) if isinstance(spec, str) else spec
        found = _automatic(trace) if spec == "auto" else _matching(model, trace, spec)
        wanted |= {(index, at_input) for index in found}
    if not wanted:
        raise ValueError("layers is empty. Pass 'auto', names, glob patterns or module types.")

    def moment(choice: tuple[int, bool]) -> tuple[int, int, int]:
        index, at_input = choice
        call = trace.calls[index]
        return (call.calls_before, 0, -index) if at_input else (index, 1, 0)

    overrides = {"*": layout} if isinstance(layout, str) else dict(layout or {})
    plans = []
    for index, at_input in sorted(wanted, key=moment):
        call = trace.calls[index]
        name = trace.name(call) + _INPUT * at_input
        chosen = next((v for key, v in overrides.items() if fnmatchcase(name, key)), None)
        plans.append(plan_layer(trace, call, name, at_input=at_input, layout=chosen, pool=pool))
    names = [plan.name for plan in plans]
    if unused := [key for key in overrides if not any(fnmatchcase(name, key) for name in names)]:
        raise ValueError(f"layout names {listing(unused)}, but the layers are {listing(names)}.")
    return plans


def _matching(model: nn.Module, trace: Trace, spec: object) -> list[int]:
    if not isinstance(spec, str | type):
        raise TypeError(f"layers takes names, glob patterns or module types; got {spec!r}.")

    def matches(module: nn.Module, *names: str) -> bool:
        if isinstance(spec, type):
            return isinstance(module, spec)
        return any(name == spec or fnmatchcase(name, str(spec)) for name in names)

    found = [
        index
        for index, call in enumerate(trace.calls)
        if matches(call.module, module_name(call.path), trace.name(call))
    ]
    if found:
        return found
    if any(matches(module, module_name(path)) for path, module in model.named_modules()):
        raise ValueError(
            f"Layer {spec!r} exists but never runs in evaluation mode (an auxiliary head, say, or "
            "a module whose weights are used directly). Choose a layer that runs."
        )
    names = [trace.name(call) for call in trace.calls]
    close = difflib.get_close_matches(str(spec), names)
    hint = f"Did you mean {listing(close)}?" if close else f"Choose from {listing(names, 20)}."
    raise ValueError(f"The model has no layer {spec!r}. {hint}")


def _automatic(trace: Trace) -> list[int]:
    """Take the blocks and main-path convolutions or, where there are none, the linear layers."""
    blocks = _blocks(trace)
    inside_blocks = {step for index in blocks for step in trace.calls[index].steps}

    def on_main_path(kinds: type | tuple[type, ...]) -> list[int]:
        return [
            index
            for index, call in enumerate(trace.calls)
            if isinstance(call.module, kinds)
            and batch_axis(call.output) is not None
            and any(trace.main_steps >> s & 1 and s not in inside_blocks for s in call.steps)
        ]

    convolutions = on_main_path(CONVOLUTIONS)
    if blocks:
        convolutions = [index for index in convolutions if not _embeds_patches(trace.calls[index])]
    if found := blocks + convolutions or on_main_path(nn.Linear):
        return found
    names = [trace.name(call) for call in trace.calls]
    raise ValueError(
        "layers='auto' found no convolution, transformer block or linear layer. "
        f"Name some of {listing(names, 20)}."
    )


def _embeds_patches(call: Call) -> bool:
    return isinstance(call.module, CONVOLUTIONS) and call.module.kernel_size == call.module.stride


def _blocks(trace: Trace) -> list[int]:
    """Find the innermost calls with two residual sums that mix tokens, not by convolution alone."""
    blocks: list[int] = []
    for index, call in enumerate(trace.calls):  # a call ends after the calls inside it
        kinds = {trace.steps[step].kind for step in call.steps}
        if (
            call.n_residuals >= 2
            and ("attention" in kinds or "conv" not in kinds)
            and call.output is not None
            and len(call.output.shape) >= 3
            and batch_axis(call.output) is not None
            and any(trace.main_steps >> step & 1 for step in call.steps)
            and not (blocks and blocks[-1] >= call.calls_before)
        ):
            blocks.append(index)
    return blocks
