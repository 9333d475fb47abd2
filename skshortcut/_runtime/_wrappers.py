"""Finding the torch module to run, inside whatever a user passes as a model."""

from typing import Any

import torch
from torch import nn

from skshortcut._runtime._sklearn import SklearnModel, is_sklearn_model, wrapped_network


def unwrap(model: Any) -> nn.Module:
    """Return the module inside a compiled, parallel, skorch, Lightning or scikit-learn wrapper."""
    inner = _wrapped_model(model)
    if inner is not None:
        return unwrap(inner)

    if not isinstance(model, nn.Module):
        message = (
            "model must be a torch module, or a fitted classifier or Pipeline; "
            f"got {type(model).__name__}."
        )
        if hasattr(model, "fit") and not hasattr(model, "steps"):
            message += " Fit it first."
        raise TypeError(message)

    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise TypeError(
            "TorchScript modules run no hooks, so their layers cannot be read. Build the model "
            "from its Python class and load the weights with load_state_dict."
        )
    return model


def _wrapped_model(model: Any) -> Any:
    """Take off one wrapper; return ``None`` if the model is not one."""
    if is_sklearn_model(model):
        return SklearnModel(model)
    if not isinstance(model, nn.Module):
        if hasattr(model, "steps"):
            return None  # a Pipeline's other steps would be lost
        return wrapped_network(model)

    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return model.module
    if hasattr(model, "_orig_mod"):  # from torch.compile
        return model._orig_mod

    # A Lightning module that defines forward is run whole, since that may also normalise the input.
    if hasattr(model, "training_step") and "lightning." in type(model).forward.__module__:
        return _only_network(model)
    return None


def _only_network(model: nn.Module) -> nn.Module:
    networks = [child for child in model.children() if list(child.parameters())]
    if len(networks) != 1:
        raise TypeError(
            f"{type(model).__name__} has no forward method and {len(networks)} networks. "
            "Pass the one that is the classifier."
        )
    return networks[0]
