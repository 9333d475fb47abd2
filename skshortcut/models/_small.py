"""A residual network that trains in seconds on a CPU."""

import torch
from torch import nn


class SmallResNet(nn.Module):
    """A ResNet of 13 main-path convolutions in three stages, for images of 8 to 64 pixels.

    Read more in the :doc:`manual </reference/models>`.

    Parameters
    ----------
    n_classes : int, default=2
        The number of outputs.
    in_channels : int, default=3
        The number of channels of the images.
    width : int, default=16
        The number of channels in the first stage. Each later stage doubles it.
    stride : int, default=1
        The stride of the first convolution.

    See Also
    --------
    make_model : Builds the papers' architectures.

    Examples
    --------
    >>> SmallResNet(n_classes=10, in_channels=1)(torch.zeros(2, 1, 28, 28)).shape
    torch.Size([2, 10])
    """

    def __init__(
        self, n_classes: int = 2, in_channels: int = 3, width: int = 16, stride: int = 1
    ) -> None:
        super().__init__()
        self.conv1 = _convolution(in_channels, width, kernel_size=3, stride=stride)
        self.bn1 = nn.BatchNorm2d(width)
        self.layer1 = _stage(width, width, stride=1)
        self.layer2 = _stage(width, 2 * width, stride=2)
        self.layer3 = _stage(2 * width, 4 * width, stride=2)
        self.fc = nn.Linear(4 * width, n_classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Return the logits."""
        x = self.bn1(self.conv1(x)).relu_()
        x = self.layer1(x)
        x = self.layer2(x)
        x = self.layer3(x)
        pooled = x.mean(dim=(2, 3))
        return self.fc(pooled)


class _Block(nn.Module):
    """ResNet's basic block: two convolutions, whose output is added to the block's input."""

    def __init__(self, in_channels: int, out_channels: int, stride: int) -> None:
        super().__init__()
        self.conv1 = _convolution(in_channels, out_channels, kernel_size=3, stride=stride)
        self.bn1 = nn.BatchNorm2d(out_channels)
        self.conv2 = _convolution(out_channels, out_channels, kernel_size=3, stride=1)
        self.bn2 = nn.BatchNorm2d(out_channels)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            projection = _convolution(in_channels, out_channels, kernel_size=1, stride=stride)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(out_channels))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        residual = self.bn1(self.conv1(x)).relu_()
        residual = self.bn2(self.conv2(residual))
        return (self.downsample(x) + residual).relu_()


def _stage(in_channels: int, out_channels: int, stride: int) -> nn.Module:
    return nn.Sequential(
        _Block(in_channels, out_channels, stride),
        _Block(out_channels, out_channels, stride=1),
    )


def _convolution(in_channels: int, out_channels: int, kernel_size: int, stride: int) -> nn.Conv2d:
    padding = kernel_size // 2
    return nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, bias=False)
