"""Estimators that read a model's features."""

from skshortcut.probes._depth import PredictionDepth, probe_accuracy
from skshortcut.probes._localizer import ShortcutLocalizer

__all__ = ["PredictionDepth", "ShortcutLocalizer", "probe_accuracy"]
