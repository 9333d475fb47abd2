"""Networks that start from ImageNet's weights, which timm downloads."""

import torch
from torch import nn

from skshortcut._utils.validation import import_extra
from skshortcut.images import Preprocess
from skshortcut.models import make_model

WEIGHTS = {
    "resnet18": "resnet18.tv_in1k",
    "resnet34": "resnet34.tv_in1k",
    "densenet121": "densenet121.tv_in1k",
    "inception_v3": "inception_v3.tv_in1k",
}
_HEADS = ("fc.", "classifier.")


def imagenet_preprocess(size: int | None = None) -> Preprocess:
    """Return the normalisation that those weights expect."""
    return Preprocess(size, 3, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def imagenet_model(name: str, n_classes: int) -> nn.Module:
    """Return a pretrained network with a new head, for images of 64 pixels or more."""
    timm = import_extra("timm", "An experiment with pretrained weights")
    pretrained = timm.create_model(WEIGHTS[name], pretrained=True).state_dict()
    model = make_model(name, n_classes, image_size=64)
    own = model.state_dict()
    model.load_state_dict({k: own[k] if k.startswith(_HEADS) else pretrained[k] for k in own})
    return model.to(memory_format=torch.channels_last)  # much faster on a processor
