"""Running a user's torch module without changing it."""

import copy
import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
import xxhash
from torch import nn
from torch.overrides import TorchFunctionMode

from skshortcut._runtime._outputs import tensors_in
from skshortcut._runtime._sklearn import SklearnModel
from skshortcut._utils.devices import (
    full_precision,
    has_contiguous_weights,
    move_model,
    needs_contiguous,
)
from skshortcut._utils.seeds import private_randomness
from skshortcut._utils.threads import SharedSetting

T = TypeVar("T")

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)

_WITHOUT_COMPILATION = SharedSetting(lambda: torch.compiler.set_stance("force_eager"))
_MODEL_LOCKS: WeakKeyDictionary[nn.Module, Any] = WeakKeyDictionary()


def first_layer(model: nn.Module) -> Any:
    """Return the first convolution, or else the first linear layer, or else ``None``."""
    for layer_type in (CONVOLUTIONS, nn.Linear):
        for module in model.modules():
            if isinstance(module, layer_type):
                return module
    return None


def placement(model: nn.Module) -> tuple[torch.device, torch.dtype]:
    """Return the device and the floating-point type in which a model takes its input."""
    if isinstance(model, SklearnModel) and model.encoder is None:
        return torch.device("cpu"), torch.float64

    # Where a model mixes precisions, its input must suit the first layer.
    first = first_layer(model)
    first_weights = [] if first is None else first.parameters()
    for tensor in itertools.chain(first_weights, model.parameters(), model.buffers()):
        if tensor.is_floating_point():
            return tensor.device, tensor.dtype
    return torch.device("cpu"), torch.float32


def fingerprint(model: nn.Module) -> str:
    """Hash a model's weights and buffers."""
    digest = xxhash.xxh3_128()
    for tensor in tensors_in(model.state_dict()):  # a quantised layer keeps its weights in a tuple
        values = tensor.dequantize() if tensor.is_quantized else tensor.detach()
        if values.numel():
            digest.update(values.cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


class _CopyComputedTensors(TorchFunctionMode):
    """Lets ``deepcopy`` copy a tensor that has a gradient function, which torch refuses to do."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def copy_of(model: T) -> T:
    """Copy a model, or what holds one, even if it keeps computed tensors, as a pruned one does."""
    with torch.inference_mode(False), _CopyComputedTensors():
        return copy.deepcopy(model)


def on_device(model: nn.Module, device: torch.device) -> nn.Module:
    """Return the model if it can be evaluated on the device as it is, or else a copy that can.

    A module that overrides ``train`` may build there what evaluation needs, or merge weights for
    good. So that method must be called, and only on a copy.
    """
    needs_eval_call = any(
        module.training and _overrides_train(module) for module in model.modules()
    )
    needs_other_format = needs_contiguous(device) and not has_contiguous_weights(model)
    current_device, _ = placement(model)
    if current_device == device and not needs_eval_call and not needs_other_format:
        return model

    with torch.inference_mode(False):
        model_copy = move_model(copy_of(model), device)
        restart_evaluation(model_copy)
    return model_copy


def _overrides_train(module: nn.Module) -> bool:
    return type(module).train is not nn.Module.train or type(module).eval is not nn.Module.eval


def restart_evaluation(model: nn.Module) -> None:
    """Put our own copy of a model in evaluation mode, and renew what it caches for that mode."""
    with private_randomness():
        model.train()
        model.eval()


def exclusive(model: nn.Module) -> AbstractContextManager[Any]:
    """Return the model's lock. Without it, one thread's passes would trigger another's hooks."""
    return _MODEL_LOCKS.setdefault(model, threading.RLock())


@contextmanager
def borrowed(model: nn.Module) -> Iterator[None]:
    """Run a model in evaluation mode, without gradients, and restore all that this touches."""
    device, _ = placement(model)
    with ExitStack() as stack:
        stack.enter_context(_restoring_buffers(model))
        stack.enter_context(_evaluation_mode(model))
        stack.enter_context(private_randomness())
        stack.enter_context(torch.inference_mode(False))  # heat maps turn gradients on again
        stack.enter_context(torch.no_grad())
        stack.enter_context(full_precision(device))
        if "torch._dynamo" in sys.modules:  # a compiled graph would skip hooks that are added later
            stack.enter_context(_WITHOUT_COMPILATION)
        yield


@contextmanager
def channels_last_kernels(model: nn.Module) -> Iterator[None]:
    """Let a borrowed model convolve with channels-last copies of its kernels.

    Given channels-last input, torch would otherwise make those copies in every forward pass. The
    model's own parameters are not written to, and are put back on leaving.
    """
    with ExitStack() as on_exit:
        for module in model.modules():
            # A subclass, or a pruned or normalised layer, may compute its kernel in its own way.
            if type(module) is not nn.Conv2d or type(module.weight) is not nn.Parameter:
                continue
            kernel = module.weight
            if not kernel.is_contiguous(memory_format=torch.channels_last):
                on_exit.callback(setattr, module, "weight", kernel)
                reordered = kernel.detach().contiguous(memory_format=torch.channels_last)
                module.weight = nn.Parameter(reordered, requires_grad=False)
        yield


@contextmanager
def _evaluation_mode(model: nn.Module) -> Iterator[None]:
    """Set the flags directly, since an override of ``train`` may have side effects."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        for module, _ in modes:
            module.training = False
        yield
    finally:
        for module, was_training in modes:
            module.training = was_training


@contextmanager
def _restoring_buffers(model: nn.Module) -> Iterator[None]:
    """Undo changes to buffers, whether a forward pass writes into them or replaces them."""
    saved = [
        (module, name, buffer, buffer.clone())
        for module in model.modules()
        for name, buffer in module.named_buffers(recurse=False)
        if not nn.parameter.is_lazy(buffer)
    ]
    try:
        yield
    finally:
        for module, name, buffer, values in saved:
            if getattr(module, name) is not buffer:
                setattr(module, name, buffer)
            if not torch.equal(buffer, values):
                buffer.data = values
