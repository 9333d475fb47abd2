"""Estimators that read a model's features."""

from skshortcut.probes._depth import PredictionDepth, probe_accuracy
from skshortcut.probes._difficulty import compare_difficulty
from skshortcut.probes._divergence import (
    depth_counts,
    divergence_terms,
    divergent_positions,
    welch_test,
)
from skshortcut.probes._information import UsableInformation
from skshortcut.probes._localizer import ShortcutLocalizer
from skshortcut.probes._monitor import DepthMonitor
from skshortcut.probes._votes import count_votes, winners

__all__ = [
    "DepthMonitor",
    "PredictionDepth",
    "ShortcutLocalizer",
    "UsableInformation",
    "compare_difficulty",
    "count_votes",
    "depth_counts",
    "divergence_terms",
    "divergent_positions",
    "probe_accuracy",
    "welch_test",
    "winners",
]
