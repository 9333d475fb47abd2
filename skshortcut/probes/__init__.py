"""Estimators that read a model's features."""

from skshortcut._stats import (
    MIN_UNITS,
    THRESHOLDS,
    Contrast,
    Probed,
    count_units,
    depth_counts,
    divergence_terms,
    divergent_positions,
    find_contrasts,
    n_last_layers,
    resampled_auc,
    significance,
    welch_test,
)
from skshortcut.probes._attribute import (
    AttributeProbe,
    as_values,
    decode,
    in_turns,
    median_cut,
    sample_by_label,
)
from skshortcut.probes._depth import PredictionDepth, probe_accuracy
from skshortcut.probes._difficulty import compare_difficulty
from skshortcut.probes._information import UsableInformation
from skshortcut.probes._localizer import ShortcutLocalizer
from skshortcut.probes._monitor import DepthMonitor
from skshortcut.probes._votes import count_votes, winners

__all__ = [
    "MIN_UNITS",
    "THRESHOLDS",
    "AttributeProbe",
    "Contrast",
    "DepthMonitor",
    "PredictionDepth",
    "Probed",
    "ShortcutLocalizer",
    "UsableInformation",
    "as_values",
    "compare_difficulty",
    "count_units",
    "count_votes",
    "decode",
    "depth_counts",
    "divergence_terms",
    "divergent_positions",
    "find_contrasts",
    "in_turns",
    "median_cut",
    "n_last_layers",
    "probe_accuracy",
    "resampled_auc",
    "sample_by_label",
    "significance",
    "welch_test",
    "winners",
]
