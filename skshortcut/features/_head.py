"""Finding a model's head: the part that turns the last convolution or block into the output.

Nearest neighbours among a convolution's maps need not answer as the model does. After global max
pooling, for one, a mark counts wherever it is, while the maps of two marked images are far apart.
The head's input comes after such pooling, and the output shows what the model really answers.
"""

import math
from dataclasses import replace

from torch import nn

from skshortcut.features._layer import Layer, plan_layer
from skshortcut.features._selection import (
    INPUT_SUFFIX,
    Choice,
    automatic_positions,
    calls_with_steps,
    execution_order,
)
from skshortcut.features._trace import Trace


def plan_head_input(trace: Trace, last_layer: Layer, pool: int | None) -> Layer | None:
    """Plan to read the last linear layer's input, or the output of a model that has no such head.

    Returns ``None`` if that does not come after ``last_layer``.
    """
    end_of_body = _end_of_body(trace)
    linear_layers = calls_with_steps(trace, nn.Linear, trace.main_steps)
    if not linear_layers or linear_layers[-1] < end_of_body:
        return plan_output(trace, last_layer)

    call = trace.calls[linear_layers[-1]]
    if call.input is None or call.input.batch_axis is None:
        return None
    if not _comes_after(trace, Choice(linear_layers[-1], at_input=True), last_layer):
        return None
    name = trace.name(call) + INPUT_SUFFIX
    return plan_layer(trace, call, name, at_input=True, layout=None, pool=pool)


def plan_output(trace: Trace, last_layer: Layer) -> Layer | None:
    """Plan to read the model's scores, from the first module that gives them.

    Returns ``None`` if the output is not one vector for each image, or is not after ``last_layer``.
    """
    position = _first_call_with_output(trace)
    if position is None or not _comes_after(trace, Choice(position, at_input=False), last_layer):
        return None
    call = trace.calls[position]
    layer = plan_layer(trace, call, trace.name(call), at_input=False, layout="flat", pool=None)
    return replace(layer, allows_nonfinite=True)  # as for a finding that was never trained


def _end_of_body(trace: Trace) -> int:
    """Return the position of the last call that ``layers="auto"`` finds before the head."""
    return max(automatic_positions(trace), default=0)


def _first_call_with_output(trace: Trace) -> int | None:
    """Return the position of the first call that has as many values as the output, and its steps.

    What follows it, such as a softmax or a change of shape, cannot change an answer.
    """
    output = trace.main_output
    if output is None or len(output.shape) > 2:
        return None
    for position in range(_end_of_body(trace), len(trace.calls)):
        tensor = trace.calls[position].output
        if tensor is None or tensor.batch_axis is None:
            continue
        has_same_size = math.prod(tensor.shape) == math.prod(output.shape)
        if has_same_size and tensor.origin.steps == output.origin.steps:
            return position
    return None


def _comes_after(trace: Trace, choice: Choice, layer: Layer) -> bool:
    calls = [(call.path, call.occurrence) for call in trace.calls]
    layer_choice = Choice(calls.index((layer.path, layer.occurrence)), layer.at_input)
    return execution_order(trace, choice) > execution_order(trace, layer_choice)
