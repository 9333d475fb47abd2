"""The odds ratio of each label, between each value of an attribute and the other values."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from skshortcut._stats._estimates import patient_codes


@dataclass(frozen=True)
class OddsRatios:
    """Odds ratios with their uncertainty, as arrays of shape ``(n_values, n_labels)``.

    Attributes
    ----------
    log_ratio : ndarray
        The logarithm of the label's odds with this value, over its odds with the others.
    margin : ndarray
        Half the width of its confidence interval.
    p_value : ndarray
        The p-value of a one-sided test, in the direction that was observed.
    """

    log_ratio: np.ndarray
    margin: np.ndarray
    p_value: np.ndarray


def odds_ratios(
    codes: np.ndarray, labels: np.ndarray, patients: np.ndarray | None, alpha: float
) -> OddsRatios:
    """Give Woolf's interval with Haldane's correction, and Fisher's exact test, for every cell.

    ``codes`` and ``labels`` have shape ``(n_images,)``, and are numbered from 0. A patient's images
    of one value share a weight of one, as if they were fully dependent.
    """
    n_values = codes.max() + 1
    # A cluster is one patient's images with one value.
    keys = patient_codes(patients, len(codes)) * n_values + codes
    _, cluster, cluster_sizes = np.unique(keys, return_inverse=True, return_counts=True)
    weights = np.zeros((n_values, labels.max() + 1))
    np.add.at(weights, (codes, labels), 1 / cluster_sizes[cluster])
    # The first rounding removes the error of summation, which depends on the order of the rows.
    both = weights.round(6).round()

    n_with_value = both.sum(axis=1, keepdims=True)
    n_with_label = both.sum(axis=0, keepdims=True)
    total = both.sum()
    value_only = n_with_value - both
    label_only = n_with_label - both
    neither = total - both - value_only - label_only

    # The diagonal of each two-by-two table comes first.
    cells = np.stack([both, neither, value_only, label_only]) + 0.5
    log_ratio = np.log(cells[:2].prod(axis=0) / cells[2:].prod(axis=0))
    margin = special.ndtri(1 - alpha / 2) * np.sqrt((1 / cells).sum(axis=0))

    at_least = stats.hypergeom.sf(both - 1, total, n_with_label, n_with_value)
    # At most this many with the label is at least that many without it.
    at_most = stats.hypergeom.sf(value_only - 1, total, total - n_with_label, n_with_value)
    return OddsRatios(log_ratio, margin, np.where(log_ratio > 0, at_least, at_most))
