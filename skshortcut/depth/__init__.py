"""Prediction depth, and what is built on it: the localizer and the monitor."""

from skshortcut.depth._depth import PredictionDepth, probe_accuracy
from skshortcut.depth._localizer import ShortcutLocalizer
from skshortcut.depth._monitor import DepthMonitor

__all__ = ["DepthMonitor", "PredictionDepth", "ShortcutLocalizer", "probe_accuracy"]
