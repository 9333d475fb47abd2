"""Figures. Each display holds results, is built by a ``from_*`` method and drawn by ``plot``."""

from skshortcut.displays._depth import DepthDisplay, DepthEntropyDisplay, DepthHistoryDisplay
from skshortcut.displays._divergence import DivergenceDisplay
from skshortcut.displays._encoding import EncodingDisplay
from skshortcut.displays._heatmaps import HeatMapDisplay
from skshortcut.displays._performance import CorrelationDisplay, SubgroupRocDisplay

__all__ = [
    "CorrelationDisplay",
    "DepthDisplay",
    "DepthEntropyDisplay",
    "DepthHistoryDisplay",
    "DivergenceDisplay",
    "EncodingDisplay",
    "HeatMapDisplay",
    "SubgroupRocDisplay",
]
