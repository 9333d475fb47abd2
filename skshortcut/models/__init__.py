"""Loading models and their weights, and building the papers' architectures."""

from skshortcut.models._architectures import make_model
from skshortcut.models._loading import load_model
from skshortcut.models._probe_layers import probe_layers
from skshortcut.models._small import SmallResNet
from skshortcut.models._weights import load_weights

__all__ = ["SmallResNet", "load_model", "load_weights", "make_model", "probe_layers"]
