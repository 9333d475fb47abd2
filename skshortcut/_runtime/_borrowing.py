"""Borrowing a user's torch model without changing it."""

import copy
import itertools
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
import xxhash
from torch import nn

from skshortcut._utils.devices import full_precision
from skshortcut._utils.seeds import private_randomness

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)


def unwrap(model: Any) -> nn.Module:
    """Return the module inside a compiled, parallel, skorch, Lightning or classifier wrapper."""
    while (inner := _inside(model)) is not None:
        model = inner
    if not isinstance(model, nn.Module):
        hint = " Fit it first." if hasattr(model, "fit") else ""
        raise TypeError(
            "model must be a torch module, or a fitted TorchClassifier or skorch net; "
            f"got {type(model).__name__}.{hint}"
        )
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise TypeError(
            "TorchScript modules run no hooks, so their layers cannot be read. Build the model "
            "from its Python class and load the weights with load_state_dict."
        )
    return model


def _inside(model: Any) -> Any:
    if not isinstance(model, nn.Module):
        if hasattr(model, "steps"):
            return None  # a Pipeline's other steps would be lost
        return getattr(model, "model_", getattr(model, "module_", None))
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
    first = first_layer(model)  # where precisions are mixed, the input meets this one
    for tensor in itertools.chain(
        first.parameters() if first else (), model.parameters(), model.buffers()
    ):
        if tensor.is_floating_point():
            return tensor.device, tensor.dtype
    return torch.device("cpu"), torch.float32


def on_device(model: nn.Module, device: torch.device) -> nn.Module:
    """Return the model if it is on the device, or else a copy that is."""
    return model if placement(model)[0] == device else copy.deepcopy(model).to(device)


def fingerprint(model: nn.Module) -> str:
    """Hash a model's weights and buffers."""
    digest = xxhash.xxh3_128()
    for tensor in model.state_dict().values():
        if isinstance(tensor, torch.Tensor) and tensor.numel():
            digest.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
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
            stack.enter_context(torch.compiler.set_stance("force_eager"))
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
