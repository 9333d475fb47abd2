"""Borrowing a user's torch model without changing it."""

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
from skshortcut._runtime._sklearn import SklearnModel, is_sklearn_model, wrapped_network
from skshortcut._utils.devices import full_precision
from skshortcut._utils.seeds import private_randomness
from skshortcut._utils.threads import SharedSetting

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_EAGER = SharedSetting(lambda: torch.compiler.set_stance("force_eager"))
_LOCKS: WeakKeyDictionary[nn.Module, Any] = WeakKeyDictionary()
Copied = TypeVar("Copied")


def unwrap(model: Any) -> nn.Module:
    """Return the module inside a compiled, parallel, skorch, Lightning or scikit-learn wrapper."""
    while (inner := _inside(model)) is not None:
        model = inner
    if not isinstance(model, nn.Module):
        hint = " Fit it first." if hasattr(model, "fit") and not hasattr(model, "steps") else ""
        raise TypeError(
            "model must be a torch module, or a fitted classifier or Pipeline; "
            f"got {type(model).__name__}.{hint}"
        )
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise TypeError(
            "TorchScript modules run no hooks, so their layers cannot be read. Build the model "
            "from its Python class and load the weights with load_state_dict."
        )
    return model


def _inside(model: Any) -> Any:
    if is_sklearn_model(model):
        return SklearnModel(model)
    if not isinstance(model, nn.Module):
        if hasattr(model, "steps"):
            return None  # a Pipeline's other steps would be lost
        return wrapped_network(model)
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return model.module
    if hasattr(model, "_orig_mod"):
        return model._orig_mod
    # A Lightning module with its own forward is the model: that method may normalise, say.
    if hasattr(model, "training_step") and "lightning." in type(model).forward.__module__:
        networks = [child for child in model.children() if any(True for _ in child.parameters())]
        if len(networks) != 1:
            raise TypeError(
                f"{type(model).__name__} has no forward method and {len(networks)} networks. "
                "Pass the attribute that classifies."
            )
        return networks[0]
    return None


def first_layer(model: nn.Module) -> Any:
    """Return the first convolution or, without one, the first linear layer."""
    kinds = (CONVOLUTIONS, nn.Linear)
    return next((m for kind in kinds for m in model.modules() if isinstance(m, kind)), None)


def placement(model: nn.Module) -> tuple[torch.device, torch.dtype]:
    """Return the device and the floating-point type in which a model takes its input."""
    if isinstance(model, SklearnModel) and model.encoder is None:
        return torch.device("cpu"), torch.float64
    first = first_layer(model)  # where precisions are mixed, the input meets this one
    for tensor in itertools.chain(
        first.parameters() if first else (), model.parameters(), model.buffers()
    ):
        if tensor.is_floating_point():
            return tensor.device, tensor.dtype
    return torch.device("cpu"), torch.float32


class _DetachedCopies(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def copy_of(model: Copied) -> Copied:
    """Copy a model, or what holds one, also if it keeps computed tensors, as a pruned one does."""
    with torch.inference_mode(False), _DetachedCopies():
        return copy.deepcopy(model)


def on_device(model: nn.Module, device: torch.device) -> nn.Module:
    """Return the model if it can be evaluated on the device as it is, or else a copy that can.

    A ``train`` of the model's own may build what evaluation needs, or merge weights for good.
    """
    must_switch = any(
        m.training and (type(m).train, type(m).eval) != (nn.Module.train, nn.Module.eval)
        for m in model.modules()
    )
    if placement(model)[0] == device and not must_switch:
        return model
    with torch.inference_mode(False):
        twin = copy_of(model).to(device)
        restart_evaluation(twin)
    return twin


def restart_evaluation(model: nn.Module) -> None:
    """Put a model of our own in evaluation mode, and have it renew what it keeps for that mode."""
    with private_randomness():
        model.train()
        model.eval()


def exclusive(model: nn.Module) -> AbstractContextManager[Any]:
    """Keep other threads from a model, since each would hear the others' hooks."""
    return _LOCKS.setdefault(model, threading.RLock())


def fingerprint(model: nn.Module) -> str:
    """Hash a model's weights and buffers."""
    digest = xxhash.xxh3_128()
    for tensor in tensors_in(model.state_dict()):  # a quantised layer keeps its own in a tuple
        values = tensor.dequantize() if tensor.is_quantized else tensor.detach()
        if values.numel():
            digest.update(values.cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


@contextmanager
def borrowed(model: nn.Module) -> Iterator[None]:
    """Run a model in evaluation mode, without gradients, and put back all that this touches."""
    modes = [(module, module.training) for module in model.modules()]
    buffers = [
        (module, name, buffer, buffer.clone())
        for module in model.modules()
        for name, buffer in module.named_buffers(recurse=False)
        if not nn.parameter.is_lazy(buffer)
    ]
    with ExitStack() as stack:
        stack.enter_context(private_randomness())
        stack.enter_context(torch.inference_mode(False))  # heat maps need gradients inside
        stack.enter_context(torch.no_grad())
        stack.enter_context(full_precision(placement(model)[0]))
        if "torch._dynamo" in sys.modules:  # a compiled graph would skip hooks added later
            stack.enter_context(_EAGER)
        try:
            for module, _ in modes:
                module.training = False  # not eval(): an override of train() may have side effects
            yield
        finally:
            for module, training in modes:
                module.training = training
            for module, name, buffer, saved in buffers:
                if getattr(module, name) is not buffer:
                    setattr(module, name, buffer)
                if not torch.equal(buffer, saved):
                    buffer.data = saved
