"""Statistics on arrays: resampling, AUCs, effects and tests. No torch, and no words for users."""

from skshortcut._stats._association import Agreement, Effect, agreement
from skshortcut._stats._auc import (
    attribute_auc,
    auc,
    balanced_auc,
    mean_over_classes,
    resampled_auc,
    resampled_group_aucs,
)
from skshortcut._stats._contrasts import MIN_UNITS, Contrast, cramers_v, find_contrasts
from skshortcut._stats._differences import Design, Differences, severity_of
from skshortcut._stats._divergence import (
    depth_counts,
    divergence_terms,
    divergent_positions,
    excess_terms,
    standing_out,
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
from skshortcut._stats._gaps import Gaps, auc_gaps, rate_gaps
from skshortcut._stats._likeness import near_pairs, nearest_of_others, unit_rows
from skshortcut._stats._paired import PairedCells, change, paired_cells
from skshortcut._stats._regression import Fit, Term, WithinLabels, categories, curve, pool
from skshortcut._stats._resampling import (
    bootstrap_weights,
    deal_units,
    hold_out,
    in_turns,
    join_copies,
    stratified_folds,
)
from skshortcut._stats._retraining import (
    RULE_ALPHA,
    Probed,
    looks_swapped,
    n_last_layers,
    noise_level,
    resampled_terms,
    significance,
)
from skshortcut._stats._reweighting import mixed_rate, weighted_auc, weighted_share
from skshortcut._stats._shifts import by_unit, excess_movement, mean_shifts
from skshortcut._stats._study import Study
