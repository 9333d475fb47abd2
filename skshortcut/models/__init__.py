"""The papers' architectures, and the layers that each paper probes."""

from skshortcut.models._architectures import ARCHITECTURES, make_model
from skshortcut.models._presets import probe_layers
from skshortcut.models._small import SmallResNet

__all__ = ["ARCHITECTURES", "SmallResNet", "make_model", "probe_layers"]
