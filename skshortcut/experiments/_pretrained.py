"""Networks that start from ImageNet's weights, which timm downloads."""

import torch
from torch import nn

from skshortcut._utils.validation import import_extra
from skshortcut.images import Preprocess
from skshortcut.models import make_model

# timm's name for torchvision's weights of each architecture.
WEIGHTS = {
    "resnet18": "resnet18.tv_in1k",
    "resnet34": "resnet34.tv_in1k",
    "densenet121": "densenet121.tv_in1k",
    "inception_v3": "inception_v3.tv_in1k",
}
_HEAD_PREFIXES = ("fc.", "classifier.")
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)


def imagenet_preprocess(size: int | None = None) -> Preprocess:
    """Return the preprocessing that ImageNet's weights expect."""
    return Preprocess(size, channels=3, mean=_IMAGENET_MEAN, std=_IMAGENET_STD)


def imagenet_model(name: str, n_classes: int) -> nn.Module:
    """Return a pretrained network with a new head, for images of 64 pixels or more."""
    timm = import_extra("timm", "An experiment with pretrained weights")
    pretrained_weights = timm.create_model(WEIGHTS[name], pretrained=True).state_dict()
    model = make_model(name, n_classes, image_size=64)
    weights = {}
    for key, initial_value in model.state_dict().items():
        is_head = key.startswith(_HEAD_PREFIXES)
        weights[key] = initial_value if is_head else pretrained_weights[key]
    model.load_state_dict(weights)
    return model.to(memory_format=torch.channels_last)  # much faster on a CPU
