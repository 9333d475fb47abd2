"""The layers that each paper probes."""

import re
from typing import Any

from skshortcut._runtime import CONVOLUTIONS, unwrap
from skshortcut._utils.validation import check_choice

# torchvision's names for a ResNet's skip projections and for Inception's auxiliary head.
SIDE_BRANCH = re.compile(r"(^|\.)(downsample|AuxLogits)\.")
# The first module of every second dense layer.
EVEN_DENSE_LAYER_NORM = re.compile(r"denselayer\d*[02468]\.norm1$")


def probe_layers(model: Any, paper: str = "boland") -> list[str]:
    """Name the layers that a paper probes, for ``LayerFeatureExtractor(model, layers=...)``.

    Parameters
    ----------
    model : torch.nn.Module
        A ResNet, VGG, DenseNet or Inception with torchvision's module names, or a wrapper around
        one. For other models, pass ``layers="auto"`` to the estimator instead.
    paper : {"boland", "murali"}, default="boland"
        The paper to follow. Both probe the output of every convolution, before its normalisation,
        except in skip projections and auxiliary heads. In a DenseNet, Murali et al. instead probe
        the concatenated features after every second dense layer. They report probe ``i``, counted
        from 0, as layer ``4 * (i + 1)``.

    Returns
    -------
    list of str
        The names of the layers.

    Examples
    --------
    >>> from skshortcut.models import SmallResNet
    >>> probe_layers(SmallResNet())[:3]
    ['conv1', 'layer1.0.conv1', 'layer1.0.conv2']
    """
    check_choice("paper", paper, ("boland", "murali"))
    modules = dict(unwrap(model).named_modules())

    if paper == "murali":
        # No module returns a dense block's concatenated features, but each layer's norm gets them.
        norms = [name for name in modules if EVEN_DENSE_LAYER_NORM.search(name)]
        if norms:
            return [f"{name}:input" for name in norms]

    convolutions = [name for name, module in modules.items() if isinstance(module, CONVOLUTIONS)]
    if len(convolutions) < 2:  # a vision transformer has one, which embeds its patches
        raise ValueError("The papers probe convolutional networks only. Use layers='auto'.")
    return [name for name in convolutions if not SIDE_BRANCH.search(name)]
