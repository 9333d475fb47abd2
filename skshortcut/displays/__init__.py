"""Figures. Each display holds results, is built by a ``from_*`` method and drawn by ``plot``."""

from skshortcut.displays._calibration import GroupCalibrationDisplay
from skshortcut.displays._cues import CueDisplay
from skshortcut.displays._depth import DepthDisplay, DepthEntropyDisplay, DepthHistoryDisplay
from skshortcut.displays._divergence import DivergenceDisplay
from skshortcut.displays._encoding import EncodingDisplay
from skshortcut.displays._heatmaps import HeatMapDisplay
from skshortcut.displays._performance import CorrelationDisplay, SubgroupRocDisplay
from skshortcut.displays._questions import QuestionDisplay
from skshortcut.displays._scores import ScoreDisplay
from skshortcut.displays._trace import TraceDisplay
from skshortcut.displays._transfer import TransferDisplay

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
