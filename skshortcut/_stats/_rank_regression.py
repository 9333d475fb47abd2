"""Regression of the score's rank, within each label, on an attribute and on confounders.

Ranks are scaled to a range of one. The difference in mean rank between two sets of images is then
the AUC with which the score tells them apart, less one half (Mann and Whitney, 1947). Combining
labels gives van Elteren's stratified test (1960).

A patient's images share a weight of one. However alike they are, the variance of an estimate is
then no more than if each patient had a single image.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, stats

# The variance of a uniform rank. Ties and adjustment only lower it, so tests with it stay valid.
RANK_VARIANCE = 1 / 12
# Smaller labels share one regression, since confounders would use up their degrees of freedom.
MIN_PATIENTS_FOR_SEPARATE_FIT = 30
# The number of pieces of the linear spline with which a numeric confounder is adjusted for.
N_SPLINE_PIECES = 5
# The design has redundant columns. A singular value below this share of the largest counts as zero.
SINGULAR_VALUE_TOLERANCE = 1e-10


@dataclass(frozen=True)
class RankFit:
    """The regression of the ranks on an attribute's values, within some labels.

    ``rank_sums / information`` is each value's mean rank less that of the other values, and its
    variance is at most ``RANK_VARIANCE / information``.

    Attributes
    ----------
    labels : tuple of int
        The labels whose images were used.
    n_images : int
        The number of those images.
    sizes : ndarray of shape (n_values,)
        The number of patients with each value.
    information : ndarray of shape (n_values,)
        The weighted sum of squares of each value's indicator, after adjustment. It is 0 for a value
        that the labels and the confounders determine.
    rank_sums : ndarray of shape (n_values, n_scores)
        Each value's weighted sum of adjusted ranks.
    resolution : ndarray of shape (n_scores,)
        The variance of the ranks as a share of ``RANK_VARIANCE``: about 1 without ties, and 0 if
        all scores are equal.
    """

    labels: tuple[int, ...]
    n_images: int
    sizes: np.ndarray
    information: np.ndarray
    rank_sums: np.ndarray
    resolution: np.ndarray


def patient_weights(patients: np.ndarray | None, n_images: int) -> np.ndarray:
    """Weight each image by one over the number of its patient's images. Patients are integers."""
    if patients is None:
        return np.ones(n_images)
    return 1 / np.bincount(patients)[patients]


def ranks_within_labels(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rank each column within each label, on a scale from -0.5 to 0.5. Ties share their mean rank.

    ``scores`` and the result have shape ``(n_images, n_scores)``.
    """
    ranks = np.empty(scores.shape)
    for rows in pd.Series(labels).groupby(labels).indices.values():
        values = scores[rows]
        sorted_weights = weights[rows][np.argsort(values, axis=0)]
        cumulative = np.pad(sorted_weights.cumsum(axis=0), [(1, 0), (0, 0)])
        first = stats.rankdata(values, "min", axis=0).astype(np.intp)
        last = stats.rankdata(values, "max", axis=0).astype(np.intp)
        weight_below = np.take_along_axis(cumulative, first - 1, axis=0)
        weight_up_to = np.take_along_axis(cumulative, last, axis=0)
        total = cumulative[-1]
        # Dividing by one more than the total keeps the variance within its bound in a small label.
        ranks[rows] = (weight_below + weight_up_to - total) / 2 / (total + 1)
    return ranks


def indicator_columns(codes: np.ndarray) -> sparse.csr_array:
    """Return a column of 0 and 1 for each distinct code."""
    column = np.unique(codes, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), column)))


def spline_columns(numbers: np.ndarray, labels: np.ndarray) -> sparse.csr_array:
    """Return a linear spline basis over a quantity's rank within each label.

    Images whose number is NaN get a separate column.
    """
    percentile = pd.Series(numbers).groupby(labels).rank(pct=True).to_numpy()
    distance_to_knots = np.abs(
        N_SPLINE_PIECES * percentile[:, None] - np.arange(N_SPLINE_PIECES + 1)
    )
    basis = np.nan_to_num(1 - distance_to_knots).clip(0)
    return sparse.csr_array(np.column_stack([basis, np.isnan(numbers)]))


def fit_ranks(
    ranks: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    codes: np.ndarray,
    n_values: int,
    confounders: Sequence[sparse.csr_array] = (),
) -> list[RankFit]:
    """Fit a weighted least-squares regression for each label, or one for all the small labels.

    Parameters
    ----------
    ranks : ndarray of shape (n_images, n_scores)
        The result of :func:`ranks_within_labels`.
    labels, weights : ndarray of shape (n_images,)
        Each image's label, and its weight from :func:`patient_weights`.
    codes : ndarray of shape (n_images,)
        Each image's value of the attribute, below ``n_values``.
    n_values : int
        The number of values.
    confounders : sequence of sparse arrays of shape (n_images, n_columns)
        The columns to adjust for.

    Returns
    -------
    list of RankFit
        A fit for each label, or for the small labels together, in which two values can be compared.
    """
    is_large = np.bincount(labels, weights) >= MIN_PATIENTS_FOR_SEPARATE_FIT
    strata = np.where(is_large[labels], labels, -1)  # the small labels share the stratum -1
    fits = []
    for rows in pd.Series(strata).groupby(strata).indices.values():
        columns = [indicator_columns(labels[rows]), *(block[rows] for block in confounders)]
        design = sparse.hstack(columns, format="csr")
        fit = _fit_stratum(ranks[rows], labels[rows], weights[rows], codes[rows], n_values, design)
        if fit.information.any():
            fits.append(fit)
    return fits


def _fit_stratum(
    ranks: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    codes: np.ndarray,
    n_values: int,
    design: sparse.csr_array,
) -> RankFit:
    """Remove the design's columns from the ranks and from each value's indicator (Frisch-Waugh)."""
    n_images = len(codes)
    by_value = sparse.csr_array((weights, (codes, np.arange(n_images))), (n_values, n_images))
    weighted_design = design.multiply(weights[:, None]).tocsr()
    gram = (design.T @ weighted_design).toarray()
    inverse = np.linalg.pinv(gram, SINGULAR_VALUE_TOLERANCE, hermitian=True)

    residuals = ranks - design @ (inverse @ (weighted_design.T @ ranks))
    sizes = np.bincount(codes, weights, n_values)
    overlap = (by_value @ design).toarray()
    explained_by_design = ((overlap @ inverse) * overlap).sum(axis=1)
    information = sizes - explained_by_design
    is_testable = information > 1e-6 * sizes  # anything less is rounding error
    return RankFit(
        labels=tuple(np.unique(labels).tolist()),
        n_images=n_images,
        sizes=sizes,
        information=np.where(is_testable, information, 0),
        rank_sums=np.where(is_testable[:, None], by_value @ residuals, 0),
        resolution=np.average(ranks**2, axis=0, weights=weights) / RANK_VARIANCE,
    )


def pool_fits(fits: Sequence[RankFit]) -> RankFit:
    """Combine labels, to estimate an effect that they share."""
    shares = [fit.information.sum() for fit in fits]
    return RankFit(
        labels=tuple(sorted(label for fit in fits for label in fit.labels)),
        n_images=sum(fit.n_images for fit in fits),
        sizes=np.sum([fit.sizes for fit in fits], axis=0),
        information=np.sum([fit.information for fit in fits], axis=0),
        rank_sums=np.sum([fit.rank_sums for fit in fits], axis=0),
        resolution=np.average([fit.resolution for fit in fits], axis=0, weights=shares),
    )
