"""The layers that each paper probes."""

import re
from typing import Any

from torch import nn

from skshortcut._runtime import CONVOLUTIONS, unwrap
from skshortcut._utils.validation import check_choice

_OFF_THE_MAIN_PATH = re.compile(r"(^|\.)(downsample|AuxLogits)\.")
_EVEN_DENSE_LAYER = re.compile(r"denselayer\d*[02468]\.norm1$")


def probe_layers(model: Any, paper: str = "boland") -> list[str]:
    """Name the layers that a paper probes, for ``LayerFeatureExtractor(model, layers=...)``.

    Parameters
    ----------
    model : torch.nn.Module
        A ResNet, VGG, DenseNet or Inception with torchvision's module names, or a wrapper of one.
        For other models use ``layers="auto"``.
    paper : {"boland", "murali"}, default="boland"
        Both probe every convolution before its norm, less skip projections and auxiliary heads. In
        a DenseNet, Murali et al. probe instead all features gathered after every other dense
        layer, and report probe ``i`` (from 0) as layer ``4 * (i + 1)``.

    Returns
    -------
    list of str

    Examples
    --------
    >>> from skshortcut.models import SmallResNet
    >>> probe_layers(SmallResNet())[:3]
    ['conv1', 'layer1.0.conv1', 'layer1.0.conv2']
    """
    check_choice("paper", paper, ("boland", "murali"))
    modules: dict[str, nn.Module] = dict(unwrap(model).named_modules())
    # No module returns what a dense layer has gathered, but the next layer's norm is given it.
    gathered = [f"{name}:input" for name in modules if _EVEN_DENSE_LAYER.search(name)]
    if paper == "murali" and gathered:
        return gathered
    convolutions = [name for name, module in modules.items() if isinstance(module, CONVOLUTIONS)]
    if len(convolutions) < 2:
        raise ValueError("The papers probe convolutional networks only. Use layers='auto'.")
    return [name for name in convolutions if not _OFF_THE_MAIN_PATH.search(name)]
