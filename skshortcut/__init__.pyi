from . import audit as audit
from . import datasets as datasets
from . import depth as depth
from . import discovery as discovery
from . import displays as displays
from . import exceptions as exceptions
from . import experiments as experiments
from . import explain as explain
from . import features as features
from . import images as images
from . import injectors as injectors
from . import interventions as interventions
from . import models as models
from . import neighbors as neighbors
from . import probes as probes
from . import repair as repair
from . import training as training
from .audit import DatasetAudit, MultiLabelAudit, ShortcutAudit, compare_audits
from .depth import (
    DepthMonitor,
    PredictionDepth,
    ShortcutLocalizer,
    ShortcutTracer,
    probe_accuracy,
)
from .discovery import CueDetector, RegionSegmenter, ShortcutFinder
from .explain import ProbeGradCAM
from .features import LayerFeatureExtractor, LayerFeatures
from .interventions import CueTransfer
from .probes import AttributeProbe, UsableInformation, compare_difficulty
from .repair import ShortcutRepair
from .training import TorchClassifier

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
    "RegionSegmenter",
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

__version__: str
