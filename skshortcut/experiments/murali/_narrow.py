"""The paper's networks with a quarter of the channels, which cost a sixteenth to train."""

import torch
from torch import nn

_VGG_STAGES = ((16, 2), (32, 2), (64, 3), (128, 3), (128, 3))  # channels, and convolutions


def narrow_resnet18(n_classes: int) -> nn.Module:
    """Build a ResNet-18 for small colour images."""
    from torchvision.models.resnet import BasicBlock  # slow to import

    stages = [nn.Conv2d(3, 16, 3, 1, 1, bias=False), nn.BatchNorm2d(16), nn.ReLU()]
    stages += [BasicBlock(16, 16), BasicBlock(16, 16)]
    for width in (32, 64, 128):
        skip = nn.Sequential(nn.Conv2d(width // 2, width, 1, 2, bias=False), nn.BatchNorm2d(width))
        stages += [BasicBlock(width // 2, width, 2, skip), BasicBlock(width, width)]
    model = nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, n_classes))
    return model.to(memory_format=torch.channels_last)


def narrow_vgg16(n_classes: int) -> nn.Module:
    """Build a VGG16 with batch norm, for small grey images."""
    stages: list[nn.Module] = []
    channels = 1
    for width, n_convolutions in _VGG_STAGES:
        for _ in range(n_convolutions):
            stages += [nn.Conv2d(channels, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()]
            channels = width
        stages.append(nn.MaxPool2d(2, ceil_mode=True))
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, n_classes)]
    return nn.Sequential(*stages, *head).to(memory_format=torch.channels_last)
