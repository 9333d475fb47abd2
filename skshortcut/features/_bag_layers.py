"""The layers of a model of bags. Before the model pools the tiles, a layer has a row for each."""

import math

from torch import nn

from skshortcut._runtime import ANY_LENGTH
from skshortcut.features._layer import Layer, plan_layer
from skshortcut.features._selection import INPUT_SUFFIX, LayerSpec, select_layers
from skshortcut.features._trace import Call, TensorInfo, Trace


def select_bag_layers(model: nn.Module, trace: Trace, layers: LayerSpec) -> list[Layer]:
    """Resolve the user's ``layers``, from the trace of one bag of several tiles."""
    if layers == "auto":
        layers = _automatic_names(trace)
        if not layers:
            return []
    return select_layers(model, trace, layers, layout=None, pool=None, plan=_plan_bag_layer)


def _automatic_names(trace: Trace) -> list[str]:
    """Name the linear layers, and the slide's embedding: the input of the first after pooling."""
    calls = [
        call
        for call in trace.calls
        if isinstance(call.module, nn.Linear)
        and call.input is not None
        and trace.n_calls[call.path] == 1  # a loop over tiles would run it more often for some bags
        and call.path != ""  # which is the model itself
    ]
    after_pooling = [call for call in calls if call.input and _is_one_vector(call.input)]
    names = [trace.name(call) for call in calls]
    return names + [trace.name(call) + INPUT_SUFFIX for call in after_pooling[:1]]


def _is_one_vector(tensor: TensorInfo) -> bool:
    return math.prod(tensor.shape[:-1]) == 1


def _plan_bag_layer(
    trace: Trace, call: Call, name: str, *, at_input: bool, layout: str | None, pool: int | None
) -> Layer:
    """Read a pooled layer as it is, and any other as a sequence of tiles, which are averaged."""
    tensor = call.input if at_input else call.output
    if tensor is None or _is_one_vector(tensor):
        return plan_layer(trace, call, name, at_input=at_input, layout="flat", pool=None)
    n_features = tensor.shape[-1]
    return Layer(
        name=name,
        path=call.path,
        occurrence=call.occurrence,
        at_input=at_input,
        shape=(ANY_LENGTH, n_features),
        batch_axis=0,
        layout="tokens",
        channels=n_features,
        grid=(ANY_LENGTH,),
        extra_tokens=0,
        pooled_grid=(1,),
    )
