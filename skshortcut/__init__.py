"""Find out whether, where and when a torch image classifier takes a shortcut."""

from skshortcut.audit import DatasetAudit, MultiLabelAudit, ShortcutAudit, compare_audits
from skshortcut.depth import (
    DepthMonitor,
    PredictionDepth,
    ShortcutLocalizer,
    ShortcutTracer,
    probe_accuracy,
)
from skshortcut.discovery import CueDetector, ShortcutFinder
from skshortcut.explain import ProbeGradCAM
from skshortcut.features import LayerFeatureExtractor, LayerFeatures
from skshortcut.interventions import CueTransfer
from skshortcut.probes import AttributeProbe, UsableInformation, compare_difficulty
from skshortcut.repair import ShortcutRepair
from skshortcut.training import TorchClassifier

__version__ = "0.1.0"

__all__ = [
    "AttributeProbe",
    "CueDetector",
    "CueTransfer",
    "DatasetAudit",
    "DepthMonitor",
    "LayerFeatureExtractor",
    "LayerFeatures",
    "MultiLabelAudit",
    "PredictionDepth",
    "ProbeGradCAM",
    "ShortcutAudit",
    "ShortcutFinder",
    "ShortcutLocalizer",
    "ShortcutRepair",
    "ShortcutTracer",
    "TorchClassifier",
    "UsableInformation",
    "compare_audits",
    "compare_difficulty",
    "probe_accuracy",
]
