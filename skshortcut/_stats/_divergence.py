"""Comparing the distributions of prediction depth of a clean model and of a shortcut model.

Layers are scored by their terms of the Kullback-Leibler divergence, after Boland et al. (2024).
"""

import numpy as np
from scipy import stats
from sklearn.utils import Bunch

# Added to every count (Jeffreys' prior), so that an empty layer cannot make a term infinite.
PSEUDOCOUNT = 0.5

# A cue can spread over several layers, so those with this share of the largest term are named too.
MIN_SHARE_OF_LARGEST_TERM = 0.5


def depth_counts(depths: np.ndarray, n_layers: int) -> np.ndarray:
    """Count the images at each depth, leaving out NaN; from ``(n_images,)`` to ``(n_layers,)``."""
    defined = depths[np.isfinite(depths)]
    return np.bincount(defined.astype(int), minlength=n_layers)


def _smoothed_shares(counts: np.ndarray) -> np.ndarray:
    smoothed = counts + PSEUDOCOUNT
    return smoothed / smoothed.sum(axis=-1, keepdims=True)


def divergence_terms(clean_counts: np.ndarray, shortcut_counts: np.ndarray) -> np.ndarray:
    """Return each layer's term of the Kullback-Leibler divergence, ``P * log2(P / Q)``, in bits.

    P is the shortcut model's smoothed share of images at that depth, and Q the clean model's. The
    arguments and the result have shape ``(..., n_layers)``.
    """
    p = _smoothed_shares(shortcut_counts)
    q = _smoothed_shares(clean_counts)
    return p * np.log2(p / q)


def excess_terms(clean_counts: np.ndarray, shortcut_counts: np.ndarray) -> np.ndarray:
    """Return the terms, capped at zero where the shortcut model has no larger a share of images.

    Where the two models' totals differ, smoothing alone can make a term positive. The arguments and
    the result have shape ``(n_layers,)``.
    """
    has_larger_share = shortcut_counts * clean_counts.sum() > clean_counts * shortcut_counts.sum()
    terms = divergence_terms(clean_counts, shortcut_counts)
    return np.where(has_larger_share, terms, np.minimum(terms, 0))


def _positive_layers_largest_first(terms: np.ndarray, is_chosen: np.ndarray) -> list[int]:
    layers = np.flatnonzero(is_chosen & (terms > 0))
    return layers[np.argsort(-terms[layers], kind="stable")].tolist()


def divergent_positions(terms: np.ndarray, percentile: float = 95) -> list[int]:
    """List the layers whose term is positive and reaches a percentile of the terms, largest first.

    ``terms`` has shape ``(n_layers,)``.
    """
    return _positive_layers_largest_first(terms, terms >= np.percentile(terms, percentile))


def standing_out(terms: np.ndarray, noise: float) -> list[int]:
    """List the layer with the largest positive term, and then any that are near it and above noise.

    ``terms`` has shape ``(n_layers,)``.
    """
    largest = terms.max()
    is_runner_up = terms > max(noise, MIN_SHARE_OF_LARGEST_TERM * largest)
    return _positive_layers_largest_first(terms, (terms == largest) | is_runner_up)


def _mean_std_and_count(depths: np.ndarray) -> tuple[float, float, int]:
    defined = depths[np.isfinite(depths)]
    std = defined.std(ddof=1) if len(defined) > 1 else np.nan
    return defined.mean(), std, len(defined)


def welch_test(clean: np.ndarray, shortcut: np.ndarray) -> Bunch:
    """Compare two models' mean depths by Welch's (1947) t-test, leaving out NaN.

    Each argument has shape ``(n_images,)``. The result has a two-sided ``pvalue``, and a
    ``statistic`` that is positive where the shortcut model is deeper.
    """
    # Every image may have the same depth, of which ``ttest_ind`` would warn.
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic, pvalue = stats.ttest_ind_from_stats(
            *_mean_std_and_count(shortcut), *_mean_std_and_count(clean), equal_var=False
        )
    return Bunch(statistic=float(statistic), pvalue=float(pvalue))
