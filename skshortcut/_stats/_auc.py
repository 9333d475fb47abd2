"""Areas under the ROC curve: as observed, within values of an attribute, and after balancing it.

The AUC is the Mann-Whitney statistic: the share of the pairs of a positive and a negative image
that are concordant, which means that the positive one scores higher. A tie counts as one half.
An image's *placement* is the share of its own pairs that are concordant.

``score`` and the boolean ``positive`` always have shape ``(n_images,)``. So do ``codes``, which
number an attribute's values from 0.
"""

from collections.abc import Callable

import numpy as np

from skshortcut._stats._estimates import (
    Estimate,
    count_patients,
    deviations_in_cells,
    mean_of,
    undefined,
)

# With fewer images than this, a class's variance cannot be estimated from its images alone.
MIN_IMAGES_FOR_VARIANCE = 5

# Estimates an AUC from ``score`` and ``positive``.
AucFunction = Callable[[np.ndarray, np.ndarray], Estimate]


def resampled_auc(score: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted AUC in each resample.

    Parameters
    ----------
    score, positive : ndarray of shape (n_images,)
    weights : ndarray of shape (n_resamples, n_images)

    Returns
    -------
    ndarray of shape (n_resamples,)
        NaN where the positives or the negatives have no weight.
    """
    order = np.argsort(score, kind="stable")
    sorted_score = score[order]
    sorted_weights = weights[:, order].astype(np.float64)

    # The weight at each distinct score, of shape (n_resamples, n_distinct_scores).
    is_new_score = np.r_[True, sorted_score[1:] != sorted_score[:-1]]
    starts = np.flatnonzero(is_new_score)
    positive_weight = np.add.reduceat(sorted_weights * positive[order], starts, axis=1)
    negative_weight = np.add.reduceat(sorted_weights, starts, axis=1) - positive_weight

    negatives_below = negative_weight.cumsum(axis=1) - negative_weight / 2
    concordant = (positive_weight * negatives_below).sum(axis=1)
    pairs = positive_weight.sum(axis=1) * negative_weight.sum(axis=1)
    with np.errstate(invalid="ignore"):
        return concordant / pairs


def resampled_group_aucs(
    score: np.ndarray, positive: np.ndarray, group: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the weighted AUC of each group's positives against all negatives, in each resample.

    Parameters
    ----------
    score, positive, group : ndarray of shape (n_images,)
    weights : ndarray of shape (n_resamples, n_images)

    Returns
    -------
    ndarray of shape (n_resamples, n_groups)
        A column for each group that has positives, in sorted order. NaN where its positives, or the
        negatives, have no weight.
    """
    negatives = np.flatnonzero(~positive)
    negatives = negatives[np.argsort(score[negatives], kind="stable")]
    # Column k is the weight of the k lowest negatives.
    cumulative_weight = weights[:, negatives].cumsum(axis=1, dtype=float)
    cumulative_weight = np.pad(cumulative_weight, [(0, 0), (1, 0)])

    n_lower = np.searchsorted(score[negatives], score[positive], side="left")
    n_lower_or_tied = np.searchsorted(score[negatives], score[positive], side="right")
    negatives_below = (cumulative_weight[:, n_lower] + cumulative_weight[:, n_lower_or_tied]) / 2

    membership = (group[positive, None] == np.unique(group[positive])).astype(float)
    positive_weight = weights[:, positive]
    concordant = (positive_weight * negatives_below) @ membership
    pairs = (positive_weight @ membership) * cumulative_weight[:, -1:]
    with np.errstate(invalid="ignore"):
        return concordant / pairs


def count_pairs(
    score: np.ndarray,
    positive: np.ndarray,
    *,
    strata: np.ndarray | None = None,
    weight: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Count the pairs that each image forms with images of the other class, by sorting.

    Parameters
    ----------
    score, positive : ndarray of shape (n_images,)
    strata : ndarray of int, of shape (n_images,), default=None
        Only images of one stratum are paired.
    weight : ndarray of shape (n_images,), default=None
        Each of an image's pairs is counted with the weight of the other image in it.

    Returns
    -------
    concordant, pairs : ndarray of shape (n_images,)
        Each image's concordant pairs, and all of its pairs. Their ratio is its placement.
    """
    n_images = len(score)
    if weight is None:
        weight = np.ones(n_images)

    # A level is a distinct score within a stratum. Levels are sorted by stratum, and then by score.
    distinct_scores, level = np.unique(score, return_inverse=True)
    if strata is None:
        strata = np.zeros(n_images, dtype=np.intp)
        stratum_of_level = np.zeros(len(distinct_scores), dtype=np.intp)
    else:
        keys, level = np.unique(strata * n_images + level, return_inverse=True)
        stratum_of_level = keys // n_images

    def weight_below_and_in_all(is_member: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each image, the weight of a class below it and in all, within its stratum."""
        at_level = np.bincount(level, weights=weight * is_member)
        in_stratum = np.bincount(stratum_of_level, weights=at_level)
        in_earlier_strata = in_stratum.cumsum() - in_stratum
        below_level = at_level.cumsum() - at_level / 2 - in_earlier_strata[stratum_of_level]
        return below_level[level], in_stratum[strata]

    negatives_below, all_negatives = weight_below_and_in_all(~positive)
    positives_below, all_positives = weight_below_and_in_all(positive)
    concordant = np.where(positive, negatives_below, all_positives - positives_below)
    pairs = np.where(positive, all_negatives, all_positives)
    return concordant, pairs


def effective_size_of_rarer_class(positive: np.ndarray, weight: np.ndarray) -> float:
    """Return Kish's effective sample size of the positives or the negatives, whichever is less.

    ``weight`` has shape ``(n_images,)``, and sums to one in each class.
    """
    return min(1 / (weight[positive] ** 2).sum(), 1 / (weight[~positive] ** 2).sum())


def _patients_of_rarer_class(
    patients: np.ndarray | None, positive: np.ndarray, is_used: np.ndarray
) -> int:
    n_positive = count_patients(patients, np.flatnonzero(is_used & positive))
    n_negative = count_patients(patients, np.flatnonzero(is_used & ~positive))
    return min(n_positive, n_negative)


def auc(
    score: np.ndarray,
    positive: np.ndarray,
    patients: np.ndarray | None = None,
    within: np.ndarray | None = None,
) -> Estimate:
    """Estimate the AUC, with the influences of DeLong, DeLong and Clarke-Pearson (1988).

    With the codes ``within``, of shape ``(n_images,)``, only images that share a code are paired.
    """
    if positive.all() or not positive.any():
        return undefined(len(score))
    concordant, pairs = count_pairs(score, positive, strata=within)
    n_pairs = pairs[positive].sum()
    if n_pairs == 0:
        return undefined(len(score))

    value = float(np.clip(concordant[positive].sum() / n_pairs, 0, 1))
    influence = (concordant - value * pairs) / n_pairs
    return Estimate(value, influence, _patients_of_rarer_class(patients, positive, pairs > 0))


def balanced_auc(
    score: np.ndarray, positive: np.ndarray, patients: np.ndarray | None, codes: np.ndarray
) -> Estimate:
    """Estimate the AUC if an attribute were independent of the label, by direct standardisation.

    The positives and the negatives are each weighted to the mix of values among all images. A value
    that only one class has cannot be balanced, and is left out.
    """
    # A cell is the images of one value and one class.
    n_values = codes.max() + 1
    cell = 2 * codes + positive
    cell_sizes = np.bincount(cell, minlength=2 * n_values)
    counts = cell_sizes.reshape(n_values, 2)
    value_sizes = np.where(counts.all(axis=1), counts.sum(axis=1), 0)
    n_used = value_sizes.sum()
    if n_used == 0:
        return undefined(len(score))

    weight = value_sizes[codes] / n_used / cell_sizes[cell]
    placement, _ = count_pairs(score, positive, weight=weight)
    value = float(np.clip(weight[positive] @ placement[positive], 0, 1))

    # An image moves the mean placement of its cell, and also its value's share of the mix.
    influence_on_cell = weight * deviations_in_cells(placement, cell)
    cell_sums = np.bincount(cell, weights=placement, minlength=2 * n_values)
    cell_means = (cell_sums / np.maximum(cell_sizes, 1)).reshape(n_values, 2)
    # Over the mix, the positives' mean placement is the AUC, and so is the negatives'.
    influence_on_mix = (cell_means.sum(axis=1)[codes] - 2 * value) / n_used
    is_used = weight > 0
    influence = np.where(is_used, influence_on_cell + influence_on_mix, 0)

    n_patients = min(
        effective_size_of_rarer_class(positive, weight),
        _patients_of_rarer_class(patients, positive, is_used),
    )
    return Estimate(value, influence, n_patients)


def attribute_auc(
    codes: np.ndarray, positive: np.ndarray, patients: np.ndarray | None, fold: np.ndarray
) -> Estimate:
    """Estimate the AUC of predicting the label from an attribute alone, by cross-fitting.

    An image's score is the prevalence of its value in the other folds. Images are paired within
    their fold only. Across folds, a useless attribute would score below one half, since a fold that
    is rich in positives leaves the others poor in them. ``fold`` has shape ``(n_images,)``.
    """
    shape = (codes.max() + 1, fold.max() + 1)
    cell = np.ravel_multi_index((codes, fold), shape)
    n_images = np.bincount(cell, minlength=np.prod(shape)).reshape(shape)
    n_positives = np.bincount(cell, weights=positive, minlength=np.prod(shape)).reshape(shape)

    n_training_images = n_images.sum(axis=1, keepdims=True) - n_images
    n_training_positives = n_positives.sum(axis=1, keepdims=True) - n_positives
    # Smooth with one pseudo-image at the overall prevalence, so that a new value has a score too.
    overall = n_training_positives.sum(axis=0) / np.maximum(n_training_images.sum(axis=0), 1)
    prevalence = (n_training_positives + overall) / (n_training_images + 1)
    return auc(prevalence[codes, fold], positive, patients, within=fold)


def mean_over_classes(area: AucFunction, margins: np.ndarray, labels: np.ndarray) -> Estimate:
    """Return the macro average of an AUC, with each class that is present against the rest.

    Parameters
    ----------
    area : callable
        Estimates an AUC from ``score`` and ``positive``.
    margins : ndarray of shape (n_images, n_classes)
        The score of each class. Of two classes, only the second is scored.
    labels : ndarray of int, of shape (n_images,)
        Each image's column of ``margins``.
    """
    n_images = len(labels)
    classes, class_index, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        return undefined(n_images)
    if margins.shape[1] == 2:
        return area(margins[:, 1], labels == 1)

    # Influences are summed on the way, since there may be a thousand classes.
    total_influence = np.zeros(n_images)
    no_influence = np.zeros(1)
    by_class = []
    for label in classes:
        estimate = area(margins[:, label], labels == label)
        total_influence += estimate.influence
        by_class.append(Estimate(estimate.value, no_influence, estimate.n_patients))
    mean = mean_of(by_class)
    if np.isnan(mean.value):
        return undefined(n_images)

    # A small class shows too little variance about its own AUC. So its images' influence is
    # measured from the mean AUC of all classes.
    class_aucs = np.array([estimate.value for estimate in by_class])
    offsets = np.nan_to_num(class_aucs - mean.value) / class_sizes
    offsets[class_sizes >= MIN_IMAGES_FOR_VARIANCE] = 0
    influence = (total_influence + offsets[class_index]) / np.isfinite(class_aucs).sum()
    return Estimate(mean.value, influence, mean.n_patients)
