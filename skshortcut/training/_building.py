"""Building the objects that the ``model`` and ``optimizer`` parameters describe."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from skshortcut._runtime import copy_of, placement, unwrap
from skshortcut._utils.devices import has_contiguous_weights, needs_contiguous
from skshortcut._utils.validation import check_choice
from skshortcut.models import make_model
from skshortcut.models._internal import ARCHITECTURES

# Networks that are known to work in the channels-last memory format, and to train faster in it.
CHANNELS_LAST_PACKAGES = ("skshortcut.models.", "torchvision.models.")
CHANNELS_LAST_CLASSES = ("SmallResNet", "ResNet", "VGG", "DenseNet", "Inception3")


def build_model(model: Any, n_classes: int, shape: tuple[int, ...]) -> nn.Module:
    """Return a new module: an architecture by name, a factory's result, or a copy of a model.

    ``shape`` is that of one input, channels first.
    """
    if isinstance(model, str):
        return _build_by_name(model, n_classes, shape)
    if callable(model) and not isinstance(model, nn.Module):
        model = _call_factory(model, n_classes, in_channels=shape[0])
    # A factory's result is copied too, since it may return the same module each time.
    return copy_of(unwrap(model))


def _build_by_name(name: str, n_classes: int, shape: tuple[int, ...]) -> nn.Module:
    check_choice("model, unless it is a module (see load_model),", name, ARCHITECTURES)
    if len(shape) != 3:
        raise ValueError(
            f"model={name!r} takes 2-D images, and the samples have shape {shape}. Pass a "
            "module or a factory of your own."
        )
    n_channels, height, width = shape
    return make_model(name, n_classes, in_channels=n_channels, image_size=min(height, width))


def _call_factory(factory: Callable[..., Any], n_classes: int, in_channels: int) -> Any:
    """Call a factory with the arguments that it names, unless ``functools.partial`` set them."""
    available = {"n_classes": n_classes, "num_classes": n_classes, "in_channels": in_channels}
    parameters = inspect.signature(factory).parameters
    already_set = getattr(factory, "keywords", {})
    arguments = {
        name: value
        for name, value in available.items()
        if name in parameters and name not in already_set
    }
    return factory(**arguments)


def build_optimizer(
    optimizer: Any, model: nn.Module, *, lr: float, momentum: float, weight_decay: float | None
) -> torch.optim.Optimizer:
    """Return an optimizer over the weights that are not frozen."""
    weights = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if not weights:
        raise ValueError("The model has no weights to train: all have requires_grad=False.")
    options: dict[str, Any] = {"lr": lr}
    if weight_decay is not None:
        options["weight_decay"] = weight_decay
    if callable(optimizer):
        return optimizer(weights, **options)

    name = optimizer.lower() if isinstance(optimizer, str) else optimizer
    check_choice("optimizer, unless it is a class,", name, ("sgd", "adam", "adamw"))
    if name == "sgd":
        return torch.optim.SGD(weights, momentum=momentum, fused=True, **options)
    if name == "adam":
        return torch.optim.Adam(weights, fused=True, **options)
    return torch.optim.AdamW(weights, fused=True, **options)


def suits_channels_last(model: nn.Module) -> bool:
    """Say whether to train a model in the channels-last memory format, on its present device."""
    device, _ = placement(model)
    if needs_contiguous(device):
        return False
    model_class = type(model)
    if not model_class.__module__.startswith(CHANNELS_LAST_PACKAGES):
        return False
    if model_class.__name__ not in CHANNELS_LAST_CLASSES:
        return False
    # The weights are made contiguous after training, which must not undo a format the user chose.
    return has_contiguous_weights(model)
