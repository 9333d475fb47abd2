"""Find out whether, where and when a torch image classifier takes a shortcut."""

from skshortcut.audit import ShortcutAudit
from skshortcut.discovery import ShortcutFinder
from skshortcut.explain import ProbeGradCAM
from skshortcut.features import LayerFeatureExtractor, LayerFeatures
from skshortcut.probes import (
    AttributeProbe,
    DepthMonitor,
    PredictionDepth,
    ShortcutLocalizer,
    UsableInformation,
    compare_difficulty,
    probe_accuracy,
)
from skshortcut.training import TorchClassifier

__version__ = "0.1.0"

__all__ = [
    "AttributeProbe",
    "DepthMonitor",
    "LayerFeatureExtractor",
    "LayerFeatures",
    "PredictionDepth",
    "ProbeGradCAM",
    "ShortcutAudit",
    "ShortcutFinder",
    "ShortcutLocalizer",
    "TorchClassifier",
    "UsableInformation",
    "compare_difficulty",
    "probe_accuracy",
]
