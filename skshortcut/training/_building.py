"""From the ``model`` and ``optimizer`` parameters to objects that can be trained."""

import inspect
from typing import Any

import torch
from torch import nn

from skshortcut._runtime import copy_of, unwrap
from skshortcut._utils.validation import check_choice
from skshortcut.models import make_model
from skshortcut.models._internal import ARCHITECTURES

_OWN_FAMILIES = ("SmallResNet", "ResNet", "VGG", "DenseNet", "Inception3")


def suits_channels_last(model: nn.Module) -> bool:
    """Say whether a model is of a kind that trains faster so, and can be put back as it was."""
    is_known = type(model).__module__.startswith(("skshortcut.models.", "torchvision.models."))
    is_plain = all(weights.is_contiguous() for weights in model.parameters())
    return is_known and type(model).__name__ in _OWN_FAMILIES and is_plain


def build_model(model: Any, n_classes: int, shape: tuple[int, ...]) -> nn.Module:
    """Return a new module for inputs of this shape: by name, from a factory, or as a copy."""
    if isinstance(model, str):
        check_choice("model, unless it is a module (see load_model),", model, ARCHITECTURES)
        if len(shape) != 3:
            raise ValueError(
                f"model={model!r} takes 2-D images, and the samples have shape {shape}. Pass a "
                "module or a factory of your own."
            )
        return make_model(model, n_classes, in_channels=shape[0], image_size=min(shape[1:]))
    if isinstance(model, nn.Module) or not callable(model):
        return copy_of(unwrap(model))
    offered = {"n_classes": n_classes, "num_classes": n_classes, "in_channels": shape[0]}
    accepted = inspect.signature(model).parameters
    fixed = getattr(model, "keywords", {})  # of a functools.partial
    arguments = {
        key: value for key, value in offered.items() if key in accepted and key not in fixed
    }
    # A copy, as a factory may hand out the same module each time.
    return copy_of(unwrap(model(**arguments)))


def build_optimizer(
    optimizer: Any, model: nn.Module, *, lr: float, momentum: float, weight_decay: float | None
) -> torch.optim.Optimizer:
    """Return an optimizer over the weights that are not frozen."""
    weights = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if not weights:
        raise ValueError("The model has no weights to train: all have requires_grad=False.")
    options: dict[str, Any] = {} if weight_decay is None else {"weight_decay": weight_decay}
    if callable(optimizer):
        return optimizer(weights, lr=lr, **options)
    name = optimizer.lower() if isinstance(optimizer, str) else optimizer
    check_choice("optimizer, unless it is a class,", name, ("sgd", "adam", "adamw"))
    if name == "sgd":
        return torch.optim.SGD(weights, lr=lr, momentum=momentum, fused=True, **options)
    kind = torch.optim.Adam if name == "adam" else torch.optim.AdamW
    return kind(weights, lr=lr, fused=True, **options)


def start_training(model: nn.Module) -> None:
    """Switch to training mode, but keep the statistics of norms whose weights are frozen."""
    model.train()
    for module in model.modules():
        weights = list(module.parameters(recurse=False))
        is_frozen = bool(weights) and not any(weight.requires_grad for weight in weights)
        if is_frozen and getattr(module, "track_running_stats", False):
            module.eval()
