"""Statistics on arrays: resampling, AUCs, effects and tests. No torch, and no words for users."""

from skshortcut._stats._association import (
    Agreement,
    Comparison,
    Effect,
    agreement,
    as_effect,
    as_shift,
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
    welch_test,
)
from skshortcut._stats._estimates import (
    UNKNOWN,
    Estimate,
    Interval,
    bounded_interval,
    count_units,
    interval,
    mean_of,
    share,
    share_interval,
    standard_error,
)
from skshortcut._stats._regression import (
    Fit,
    Term,
    WithinLabels,
    categories,
    curve,
    normal_scores,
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
    THRESHOLDS,
    Probed,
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
    "THRESHOLDS",
    "UNKNOWN",
    "Agreement",
    "Comparison",
    "Contrast",
    "Effect",
    "Estimate",
    "Fit",
    "Interval",
    "Probed",
    "Study",
    "Term",
    "WithinLabels",
    "agreement",
    "as_effect",
    "as_shift",
    "attribute_auc",
    "auc",
    "balanced_auc",
    "bootstrap_weights",
    "bounded_interval",
    "by_unit",
    "categories",
    "count_units",
    "cramers_v",
    "curve",
    "deal_units",
    "depth_counts",
    "divergence_terms",
    "divergent_positions",
    "excess_movement",
    "find_contrasts",
    "hold_out",
    "interval",
    "join_copies",
    "mean_of",
    "mean_over_classes",
    "mean_shifts",
    "n_last_layers",
    "noise_level",
    "normal_scores",
    "pool",
    "resampled_auc",
    "resampled_terms",
    "share",
    "share_interval",
    "significance",
    "standard_error",
    "stratified_folds",
    "weighted_auc",
    "weighted_share",
    "welch_test",
]
