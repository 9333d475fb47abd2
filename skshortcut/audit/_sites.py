"""An attribute with many values as a sample of sites, which can be cleared together.

Their *spread* is the standard deviation of their true figures. A small spread says that nearly all
sites are alike. It does not say that each one is, and the report words the two differently.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from skshortcut._stats import (
    RANK_VARIANCE,
    SiteSample,
    ranks_within_labels,
    sample_of_means,
    sample_of_ratios,
)
from skshortcut._utils.attributes import RARE, Attribute
from skshortcut.audit._group_comparisons import GroupComparison
from skshortcut.audit._groupings import BLANK, for_tables
from skshortcut.audit._observations import Observations
from skshortcut.audit._settings import Settings

MIN_SITES = 8  # fewer say too little about their spread

# Sites count as served alike if, were their figures normal, no more than this share would be
# ``max_gap`` below the mean.
MAX_SHARE_SERVED_WORSE = 0.05

# A key of ``Answer.figures``. It is set where only the sites' spread rules the question out.
TOGETHER = "together"


def is_site(groups: Attribute) -> np.ndarray:
    """Mark the values that are one site each, and neither the blanks nor several rare ones."""
    return ~np.isin(groups.values, [BLANK, RARE])


def is_sample_of_sites(attribute: Attribute) -> bool:
    """Say whether an attribute is categorical, and has enough values with a few images each."""
    return attribute.numbers is None and is_site(for_tables(attribute)).sum() >= MIN_SITES


def site_figures(comparison: GroupComparison) -> SiteSample:
    """Return the sites' AUCs, or one of their rates."""
    return sample_of_ratios(comparison.gaps, is_site(comparison.groups))


def are_served_alike(comparison: GroupComparison, settings: Settings) -> bool:
    """Say whether the sites' spread in one measure is shown to be small."""
    sample = site_figures(comparison)
    if sample.n_sites < MIN_SITES:
        return False
    return sample.spread_is_below(max_spread_of_figures(settings), settings.alpha)


def may_be_served_differently(
    comparison: GroupComparison, settings: Settings, level: float
) -> bool:
    """Say whether the sites clearly differ in one measure, by an amount not shown to be small."""
    sample = site_figures(comparison)
    if sample.n_sites < MIN_SITES:
        return False
    return sample.sites_differ(level) and not are_served_alike(comparison, settings)


def are_scored_alike(
    observations: Observations, attribute: Attribute, scores: np.ndarray, settings: Settings
) -> bool:
    """Say whether the sites' spread in mean rank is shown to be small, in each label and score.

    ``scores`` has shape ``(n_images, n_scores)``.
    """
    if not is_sample_of_sites(attribute):
        return False
    # Where each site has a label of its own, their shortcut would pass for the disease.
    rows, sites = _rows_and_sites(attribute)
    labels = observations.cases.codes
    cells = np.unique(np.column_stack([sites, labels[rows]]), axis=0)
    has_every_label = np.bincount(cells[:, 0]) == len(np.unique(labels))
    if has_every_label.sum() < MIN_SITES:
        return False
    return all(
        sample.spread_is_below(max_spread, settings.alpha)
        for sample, max_spread in _mean_ranks(observations, attribute, scores, settings)
    )


def max_spread_of_figures(settings: Settings) -> float:
    """Return the spread of the sites' AUCs, or of their rates, below which they are alike."""
    return settings.max_gap / special.ndtri(1 - MAX_SHARE_SERVED_WORSE)


def _rows_and_sites(attribute: Attribute) -> tuple[np.ndarray, np.ndarray]:
    """Return the images that are from a site, and the code of each one's site."""
    groups = for_tables(attribute)
    rows = np.flatnonzero(groups.is_known & is_site(groups)[groups.codes])
    return rows, groups.codes[rows]


def _mean_ranks(
    observations: Observations, attribute: Attribute, scores: np.ndarray, settings: Settings
) -> Iterator[tuple[SiteSample, float]]:
    """Yield the sites' mean ranks for each label and score, with the spread that would count."""
    rows, sites = _rows_and_sites(attribute)
    labels = observations.cases.codes[rows]
    all_ranks = ranks_within_labels(scores[rows], labels, observations.weights_of(rows))
    for label in np.unique(labels):
        has_label = labels == label
        patients = observations.patients_of(rows[has_label])
        for ranks in all_ranks[has_label].T:
            # An association's effect is twice the spread. Ties shrink it, as they do the variance.
            max_spread = settings.min_effect / 2 * ranks.var() / RANK_VARIANCE
            yield sample_of_means(ranks, sites[has_label], patients), max_spread
