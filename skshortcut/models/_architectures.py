"""torchvision's networks, adapted to the channels and the size of the images.

torchvision is slow to import, so each function imports it when it is called.
"""

from typing import Any

import torch
from torch import nn

from skshortcut._utils.validation import check_choice, check_number
from skshortcut.models._small import SmallResNet

ARCHITECTURES = ("small_resnet", "resnet18", "resnet34", "vgg16", "densenet121", "inception_v3")

# Images with a shorter side than this are not downsampled by the first layers.
SMALL_IMAGE_SIZE = 64
# The smallest images that torchvision's Inception accepts unchanged.
MIN_STANDARD_INCEPTION_SIZE = 75
# The size for which VGG's fully connected head was designed.
STANDARD_VGG_SIZE = 224
# Below these sizes, even the adapted networks would pool a feature map down to nothing.
MIN_IMAGE_SIZES = {"inception_v3": 13, "densenet121": 8}


def make_model(
    name: str, n_classes: int = 2, *, in_channels: int = 3, image_size: int = 224
) -> nn.Module:
    """Build an untrained network of an architecture that the papers use.

    Parameters
    ----------
    name : str
        The architecture: ``"resnet18"``, ``"resnet34"``, ``"vgg16"`` (with batch norm),
        ``"densenet121"``, ``"inception_v3"`` (without its auxiliary head) or ``"small_resnet"``.
    n_classes : int, default=2
        The number of outputs.
    in_channels : int, default=3
        The number of channels of the images.
    image_size : int, default=224
        The shorter side of the images, in pixels. The network is adapted to small images, and keeps
        the number and the names of its convolutions:

        - Below 224, VGG ends in global pooling and one linear layer.
        - Below 75, Inception pads where it would otherwise crop.
        - Below 64, ResNet and DenseNet start with a 3 x 3 convolution and no pooling.

    Returns
    -------
    torch.nn.Module
        The network, with random weights.

    Examples
    --------
    >>> make_model("resnet18", in_channels=1, image_size=32).conv1.weight.shape
    torch.Size([64, 1, 3, 3])
    """
    check_choice("The architecture's name", name, ARCHITECTURES)
    check_number("n_classes", n_classes, 1, integer=True)
    check_number("in_channels", in_channels, 1, integer=True)
    check_number(f"image_size for {name}", image_size, MIN_IMAGE_SIZES.get(name, 1), integer=True)

    if name == "small_resnet":
        stride = 1 if image_size < SMALL_IMAGE_SIZE else 2
        return SmallResNet(n_classes, in_channels, stride=stride)

    if name == "vgg16":
        model = _make_vgg16(n_classes, image_size)
    elif name == "inception_v3":
        model = _make_inception(n_classes, image_size)
    else:
        model = _make_resnet_or_densenet(name, n_classes, image_size)
    _replace_first_convolution(model, in_channels, image_size)
    return model


def _make_vgg16(n_classes: int, image_size: int) -> nn.Module:
    from torchvision.models import vgg16_bn

    if image_size >= STANDARD_VGG_SIZE:
        return vgg16_bn(num_classes=n_classes)

    with torch.device("meta"):  # so that the 120 million weights of its head are never allocated
        model = vgg16_bn(init_weights=False)
    model.avgpool = nn.AdaptiveAvgPool2d(1)
    model.classifier = nn.Linear(512, n_classes)  # its last convolution has 512 channels
    model.features.to_empty(device="cpu")
    for module in model.features:
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d):
            module.reset_parameters()
        elif isinstance(module, nn.MaxPool2d):
            module.ceil_mode = True  # or a map of one pixel would be pooled to none
    return model


def _make_inception(n_classes: int, image_size: int) -> nn.Module:
    from torchvision.models import inception_v3

    model = inception_v3(num_classes=n_classes, aux_logits=False, init_weights=False)
    if image_size >= MIN_STANDARD_INCEPTION_SIZE:
        return model

    # Pad the first layers, and pool less, so that the two later reductions have maps to reduce.
    for block in (model.Conv2d_1a_3x3, model.Conv2d_2a_3x3, model.Conv2d_4a_3x3):
        block.conv.padding = (1, 1)
    model.maxpool1 = nn.MaxPool2d(3, stride=2, padding=1)
    if image_size < SMALL_IMAGE_SIZE:
        model.maxpool2 = nn.Identity()
    else:
        model.maxpool2 = nn.MaxPool2d(3, stride=2, padding=1)
    return model


def _make_resnet_or_densenet(name: str, n_classes: int, image_size: int) -> nn.Module:
    from torchvision.models import get_model

    model = get_model(name, num_classes=n_classes)
    if image_size < SMALL_IMAGE_SIZE:
        first_pooling = "features.pool0" if name == "densenet121" else "maxpool"
        model.set_submodule(first_pooling, nn.Identity())
    return model


def _replace_first_convolution(model: nn.Module, in_channels: int, image_size: int) -> None:
    """Put in a new first convolution, which for small images is 3x3 and keeps their size."""
    name = next(name for name, module in model.named_modules() if isinstance(module, nn.Conv2d))
    old: Any = model.get_submodule(name)
    has_bias = old.bias is not None
    if image_size < SMALL_IMAGE_SIZE:
        new = nn.Conv2d(in_channels, old.out_channels, kernel_size=3, padding=1, bias=has_bias)
    else:
        new = nn.Conv2d(
            in_channels, old.out_channels, old.kernel_size, old.stride, old.padding, bias=has_bias
        )
    nn.init.kaiming_normal_(new.weight, mode="fan_out", nonlinearity="relu")
    model.set_submodule(name, new)
