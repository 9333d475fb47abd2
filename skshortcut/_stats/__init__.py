"""Statistics on arrays: resampling, AUCs, effects and tests. No torch, and no words for users."""

from skshortcut._stats._association import (
    Agreement,
    Effect,
    agreement,
)
from skshortcut._stats._auc import (
    attribute_auc,
    auc,
    balanced_auc,
    mean_over_classes,
    resampled_auc,
)
from skshortcut._stats._contrasts import MIN_UNITS, Contrast, cramers_v, find_contrasts
from skshortcut._stats._divergence import (
    depth_counts,
    divergence_terms,
    divergent_positions,
    excess_terms,
    standing_out,
    welch_test,
)
from skshortcut._stats._estimates import (
    Estimate,
    bounded_interval,
    count_units,
    interval,
    mean_of,
    share,
    share_interval,
    standard_error,
)
from skshortcut._stats._paired import PairedCells, change, paired_cells
from skshortcut._stats._regression import (
    Fit,
    Term,
    WithinLabels,
    categories,
    curve,
    pool,
)
from skshortcut._stats._resampling import (
    bootstrap_weights,
    deal_units,
    hold_out,
    join_copies,
    stratified_folds,
)
from skshortcut._stats._retraining import (
    RULE_ALPHA,
    THRESHOLDS,
    UNPAIRED_THRESHOLDS,
    Probed,
    looks_swapped,
    n_last_layers,
    noise_level,
    resampled_terms,
    significance,
)
from skshortcut._stats._reweighting import weighted_auc, weighted_share
from skshortcut._stats._shifts import by_unit, excess_movement, mean_shifts
from skshortcut._stats._study import Study

__all__ = [
    "MIN_UNITS",
    "RULE_ALPHA",
    "THRESHOLDS",
    "UNPAIRED_THRESHOLDS",
    "Agreement",
    "Contrast",
    "Effect",
    "Estimate",
    "Fit",
    "PairedCells",
    "Probed",
    "Study",
    "Term",
    "WithinLabels",
    "agreement",
    "attribute_auc",
    "auc",
    "balanced_auc",
    "bootstrap_weights",
    "bounded_interval",
    "by_unit",
    "categories",
    "change",
    "count_units",
    "cramers_v",
    "curve",
    "deal_units",
    "depth_counts",
    "divergence_terms",
    "divergent_positions",
    "excess_movement",
    "excess_terms",
    "find_contrasts",
    "hold_out",
    "interval",
    "join_copies",
    "looks_swapped",
    "mean_of",
    "mean_over_classes",
    "mean_shifts",
    "n_last_layers",
    "noise_level",
    "paired_cells",
    "pool",
    "resampled_auc",
    "resampled_terms",
    "share",
    "share_interval",
    "significance",
    "standard_error",
    "standing_out",
    "stratified_folds",
    "weighted_auc",
    "weighted_share",
    "welch_test",
]
