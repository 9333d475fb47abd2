"""The paper's networks with a quarter of the channels, which cost a sixteenth to train."""

import torch
from torch import nn

# Each stage's number of channels and of convolutions.
_VGG_STAGES = ((16, 2), (32, 2), (64, 3), (128, 3), (128, 3))


def narrow_resnet18(n_classes: int) -> nn.Module:
    """Build a ResNet-18 for small colour images."""
    from torchvision.models.resnet import BasicBlock  # slow to import

    layers = [
        nn.Conv2d(3, 16, kernel_size=3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        BasicBlock(16, 16),
        BasicBlock(16, 16),
    ]
    for in_channels, out_channels in [(16, 32), (32, 64), (64, 128)]:
        downsample = nn.Sequential(
            nn.Conv2d(in_channels, out_channels, kernel_size=1, stride=2, bias=False),
            nn.BatchNorm2d(out_channels),
        )
        layers.append(BasicBlock(in_channels, out_channels, stride=2, downsample=downsample))
        layers.append(BasicBlock(out_channels, out_channels))
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, n_classes)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def narrow_vgg16(n_classes: int) -> nn.Module:
    """Build a VGG16 with batch norm, for small grey images."""
    layers: list[nn.Module] = []
    in_channels = 1
    for out_channels, n_convolutions in _VGG_STAGES:
        for _ in range(n_convolutions):
            layers.append(nn.Conv2d(in_channels, out_channels, kernel_size=3, padding=1))
            layers.append(nn.BatchNorm2d(out_channels))
            layers.append(nn.ReLU())
            in_channels = out_channels
        layers.append(nn.MaxPool2d(2, ceil_mode=True))
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(in_channels, n_classes)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)
