"""Comparing two distributions of depth."""

from typing import Any

import numpy as np
from scipy import stats
from sklearn.utils import Bunch

SMOOTHING = 0.5
_NEAR = 0.5


def depth_counts(depths: np.ndarray, n_layers: int) -> np.ndarray:
    """Count the defined depths at each layer."""
    return np.bincount(depths[np.isfinite(depths)].astype(int), minlength=n_layers)


def smoothed_shares(counts: np.ndarray) -> np.ndarray:
    """Add one half to each count, so that an empty bin does not make the divergence infinite."""
    return (counts + SMOOTHING) / (counts + SMOOTHING).sum(axis=-1, keepdims=True)


def divergence_terms(clean_counts: np.ndarray, shortcut_counts: np.ndarray) -> np.ndarray:
    """Return ``P * log2(P / Q)`` by layer, with P the shortcut model's share and Q the clean's."""
    p, q = smoothed_shares(shortcut_counts), smoothed_shares(clean_counts)
    return p * np.log2(p / q)


def divergent_positions(terms: np.ndarray, percentile: float = 95) -> list[int]:
    """List the layers whose term is positive and at or above the percentile, largest first."""
    chosen = (terms > 0) & (terms >= np.percentile(terms, percentile))
    return [int(i) for i in np.argsort(-terms, kind="stable") if chosen[i]]


def excess_terms(clean_counts: np.ndarray, shortcut_counts: np.ndarray) -> np.ndarray:
    """Return the terms, with none above zero by smoothing alone, as when the totals differ."""
    is_excess = shortcut_counts * clean_counts.sum() > clean_counts * shortcut_counts.sum()
    terms = divergence_terms(clean_counts, shortcut_counts)
    return np.where(is_excess, terms, np.minimum(terms, 0))


def standing_out(terms: np.ndarray, noise: float) -> list[int]:
    """List the layer with the largest positive term, and any near it and above the noise."""
    chosen = (terms > 0) & ((terms == terms.max()) | (terms > max(noise, _NEAR * terms.max())))
    return [int(i) for i in np.argsort(-terms, kind="stable") if chosen[i]]


def welch_test(clean: np.ndarray, shortcut: np.ndarray) -> Any:
    """Compare mean defined depths; the statistic is positive where the shortcut model is deeper."""
    summaries = []
    for depths in (shortcut, clean):
        defined = depths[np.isfinite(depths)]
        spread = defined.std(ddof=1) if len(defined) > 1 else np.nan
        summaries += [defined.mean(), spread, len(defined)]
    with np.errstate(divide="ignore", invalid="ignore"):  # every image may have the same depth
        statistic, pvalue = stats.ttest_ind_from_stats(*summaries, equal_var=False)
    return Bunch(statistic=float(statistic), pvalue=float(pvalue))
