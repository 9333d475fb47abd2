"""Statistics on arrays: resampling, AUCs, effects and tests. No torch, and no words for users."""

from skshortcut._stats._association import AssociationTest, association_test
from skshortcut._stats._auc import (
    attribute_auc,
    auc,
    balanced_auc,
    mean_over_classes,
    resampled_auc,
    resampled_group_aucs,
)
from skshortcut._stats._contrasts import MIN_PATIENTS, Contrast, cramers_v, find_contrasts
from skshortcut._stats._depth_noise import noise_level, resampled_terms
from skshortcut._stats._differences import Design, Differences, estimate_severity
from skshortcut._stats._divergence import (
    depth_counts,
    divergence_terms,
    divergent_positions,
    excess_terms,
    standing_out,
    welch_test,
)
from skshortcut._stats._effects import POWER, Effect, mean_by_patient, paired_t_test, ratio_of_means
from skshortcut._stats._estimates import (
    MAX_TRIALS_PER_PATIENT,
    UNKNOWN,
    Estimate,
    Interval,
    bounded_interval,
    count_patients,
    interval,
    mean_of,
    share_interval,
    standard_error,
)
from skshortcut._stats._gaps import Gaps, auc_gaps, rate_gaps
from skshortcut._stats._label_noise import (
    Allowance,
    LabelNoise,
    blind_auc_gap,
    blind_auc_loss,
    blind_rank_shifts,
    blind_recall_gap,
    fit_label_noise,
)
from skshortcut._stats._likeness import approximate_neighbours, nearest_of_others, unit_rows
from skshortcut._stats._new_site import NEW_SITE_COVERAGE, new_site_interval
from skshortcut._stats._odds import odds_ratios
from skshortcut._stats._paired import PairedCells, change, paired_cells
from skshortcut._stats._rank_regression import (
    RANK_VARIANCE,
    fit_ranks,
    indicator_columns,
    patient_weights,
    ranks_within_labels,
    spline_columns,
)
from skshortcut._stats._resampling import (
    assign_folds,
    balanced_order,
    bootstrap_weights,
    hold_out,
    join_copies,
    rarest_finding,
    stratified_folds,
)
from skshortcut._stats._retraining import ProbeResults, retraining_test
from skshortcut._stats._reweighting import mixed_rate, weighted_auc, weighted_share
from skshortcut._stats._sample_size import GroupMeans
from skshortcut._stats._sites import SiteSample, sample_of_means, sample_of_ratios
