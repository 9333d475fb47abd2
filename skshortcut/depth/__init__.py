"""Prediction depth, and what is built on it: the localizer and the monitor."""

from skshortcut.depth._depth import PredictionDepth, probe_accuracy
from skshortcut.depth._localizer import ShortcutLocalizer
from skshortcut.depth._monitor import DepthMonitor
from skshortcut.depth._tracer import ShortcutTracer

__all__ = [
    "DepthMonitor",
    "PredictionDepth",
    "ShortcutLocalizer",
    "ShortcutTracer",
    "probe_accuracy",
]
