"""torchvision's networks, fitted to the channels and the size of the images."""

from typing import Any

import torch
from torch import nn

from skshortcut._utils.validation import check_choice, check_number
from skshortcut.models._small import SmallResNet

ARCHITECTURES = ("small_resnet", "resnet18", "resnet34", "vgg16", "densenet121", "inception_v3")
_SMALLEST_FOR_INCEPTION = 75


def make_model(
    name: str, n_classes: int = 2, *, in_channels: int = 3, image_size: int = 224
) -> nn.Module:
    """Build an untrained network.

    Parameters
    ----------
    name : str
        ``"resnet18"``, ``"resnet34"``, ``"vgg16"`` (with batch norm), ``"densenet121"``,
        ``"inception_v3"`` (without its auxiliary head) or ``"small_resnet"``.
    n_classes : int, default=2
        The number of outputs.
    in_channels : int, default=3
        The channels of the images.
    image_size : int, default=224
        Their shorter side. Below 64 pixels, ResNet and DenseNet start with a 3x3 convolution and
        no pooling. Below 75, Inception pads where it would crop. Below 224, VGG ends in global
        pooling and one linear layer. The convolutions keep their number and their names.

    Returns
    -------
    torch.nn.Module

    Examples
    --------
    >>> make_model("resnet18", in_channels=1, image_size=32).conv1.weight.shape
    torch.Size([64, 1, 3, 3])
    """
    check_choice("The architecture's name", name, ARCHITECTURES)
    for label, value in (("n_classes", n_classes), ("in_channels", in_channels)):
        check_number(label, value, 1, integer=True)
    smallest = {"inception_v3": 13, "densenet121": 8}.get(name, 1)
    check_number(f"image_size for {name}", image_size, smallest, integer=True)
    if name == "small_resnet":
        return SmallResNet(n_classes, in_channels, stride=1 if image_size < 64 else 2)
    from torchvision import models  # slow to import

    is_small = image_size < 64
    if name == "vgg16":
        model = _vgg16(n_classes, image_size)
    elif name == "inception_v3":
        model = models.inception_v3(num_classes=n_classes, aux_logits=False, init_weights=False)
        if image_size < _SMALLEST_FOR_INCEPTION:
            _shrink_inception(model, is_small)
    else:
        model = models.get_model(name, num_classes=n_classes)
        if is_small:
            model.set_submodule("features.pool0" if "dense" in name else "maxpool", nn.Identity())
    path, first = next((p, m) for p, m in model.named_modules() if isinstance(m, nn.Conv2d))
    own: Any = (first.kernel_size, first.stride, first.padding)
    size, stride, padding = (3, 1, 1) if is_small else own
    stem = nn.Conv2d(
        in_channels, first.out_channels, size, stride, padding, bias=first.bias is not None
    )
    nn.init.kaiming_normal_(stem.weight, mode="fan_out", nonlinearity="relu")
    model.set_submodule(path, stem)
    return model


def _vgg16(n_classes: int, image_size: int) -> nn.Module:
    from torchvision.models import vgg16_bn

    if image_size >= 224:
        return vgg16_bn(num_classes=n_classes)
    with torch.device("meta"):  # so that the 120 million weights of its head are never made
        model = vgg16_bn(init_weights=False)
    model.avgpool = nn.AdaptiveAvgPool2d(1)
    model.classifier = nn.Linear(512, n_classes)
    for module in model.features.to_empty(device="cpu"):
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d):
            module.reset_parameters()
        elif isinstance(module, nn.MaxPool2d):
            module.ceil_mode = True  # or a map of one pixel would be pooled to none
    return model


def _shrink_inception(model: Any, is_small: bool) -> None:
    """Pad the stem, and pool less, so that the two later reductions have maps to reduce."""
    for name in ("Conv2d_1a_3x3", "Conv2d_2a_3x3", "Conv2d_4a_3x3"):
        getattr(model, name).conv.padding = (1, 1)
    model.maxpool1 = nn.MaxPool2d(3, 2, padding=1)
    model.maxpool2 = nn.Identity() if is_small else nn.MaxPool2d(3, 2, padding=1)
