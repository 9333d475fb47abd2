from ._calibration import GroupCalibrationDisplay
from ._correlation import CorrelationDisplay
from ._cues import CueDisplay
from ._depth import DepthDisplay, DepthEntropyDisplay, DepthHistoryDisplay
from ._divergence import DivergenceDisplay
from ._encoding import EncodingDisplay
from ._heatmaps import HeatMapDisplay
from ._questions import QuestionDisplay
from ._roc import SubgroupRocDisplay
from ._scores import ScoreDisplay
from ._trace import TraceDisplay
from ._transfer import TransferDisplay

__all__ = [
    "CorrelationDisplay",
    "CueDisplay",
    "DepthDisplay",
    "DepthEntropyDisplay",
    "DepthHistoryDisplay",
    "DivergenceDisplay",
    "EncodingDisplay",
    "GroupCalibrationDisplay",
    "HeatMapDisplay",
    "QuestionDisplay",
    "ScoreDisplay",
    "SubgroupRocDisplay",
    "TraceDisplay",
    "TransferDisplay",
]
