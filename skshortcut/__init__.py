"""Find out whether, where and when a torch image classifier takes a shortcut."""

__version__ = "0.1.0"

from skshortcut.features import LayerFeatureExtractor, LayerFeatures
from skshortcut.probes import PredictionDepth, ShortcutLocalizer, probe_accuracy
from skshortcut.training import TorchClassifier

__all__ = [
    "LayerFeatureExtractor",
    "LayerFeatures",
    "PredictionDepth",
    "ShortcutLocalizer",
    "TorchClassifier",
    "probe_accuracy",
]
