"""A residual network that trains in seconds on a processor."""

import torch
from torch import nn


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = _convolution(outputs, outputs, 3), nn.BatchNorm2d(outputs)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            projection = _convolution(inputs, outputs, 1, stride)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return (self.downsample(x) + change).relu_()


class SmallResNet(nn.Module):
    """A ResNet of 13 main-path convolutions in three stages, for images of 8 to 64 pixels.

    Read more in the :doc:`user guide </models>`.

    Parameters
    ----------
    n_classes : int, default=2
        The number of outputs.
    in_channels : int, default=3
        The channels of the images.
    width : int, default=16
        The channels of the first stage; each later stage doubles them.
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
        self.conv1, self.bn1 = _convolution(in_channels, width, 3, stride), nn.BatchNorm2d(width)
        self.layer1 = self._stage(width, width, 1)
        self.layer2 = self._stage(width, 2 * width, 2)
        self.layer3 = self._stage(2 * width, 4 * width, 2)
        self.fc = nn.Linear(4 * width, n_classes)

    @staticmethod
    def _stage(inputs: int, outputs: int, stride: int) -> nn.Module:
        return nn.Sequential(_Block(inputs, outputs, stride), _Block(outputs, outputs, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Return the logits."""
        x = self.bn1(self.conv1(x)).relu_()
        return self.fc(self.layer3(self.layer2(self.layer1(x))).mean(dim=(2, 3)))
