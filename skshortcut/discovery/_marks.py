"""Marks: small things, such as a stamp or a lesion, that some classes have more often than others.

A mark is too small to get one of a few clusters. So the patches are also cut into many fine
clusters. A *group* is one of them, or several similar ones. It becomes a mark if its presence
predicts the label.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, stats
from scipy.cluster import hierarchy

from skshortcut.discovery._patches import closeness, cluster_centres, unit_length

# An average cluster then covers 1% of the image, as the smallest marks that a patch can show do.
N_FINE_CLUSTERS = 96

# The largest mean share of an image that a mark may cover: a square with a quarter of its side.
MAX_MARK_AREA = 1 / 16

# The probability of finding any mark in images whose labels are random.
ALPHA = 0.05


@dataclass(frozen=True)
class Marks:
    """The ``centres`` of the fine clusters and, for each mark, the ``clusters`` that make it up."""

    centres: np.ndarray
    clusters: tuple[tuple[int, ...], ...]

    def locate(self, features: np.ndarray) -> np.ndarray:
        """Return a mask of each mark's patches: ``(n_images, GRID_SIDE, GRID_SIDE, n_marks)``."""
        nearest = _nearest_cluster(features, self.centres)
        is_mark = np.zeros((*nearest.shape, len(self.clusters)), dtype=bool)
        for number, clusters in enumerate(self.clusters):
            is_mark[..., number] = np.isin(nearest, clusters)
        return is_mark


def learn_marks(features: np.ndarray, labels: np.ndarray, max_marks: int, seed: int) -> Marks:
    """Find up to ``max_marks`` marks whose presence predicts the label, the best first."""
    centres = cluster_centres(unit_length(features), N_FINE_CLUSTERS, seed, n_starts=1)
    nearest = _nearest_cluster(features, centres)

    marks: list[set[int]] = []
    for group in _predictive_small_groups(nearest, _similar_groups(centres), labels):
        unclaimed = group.difference(*marks)
        if not unclaimed:
            continue
        # A mark's middle and its edges may fall into different clusters, so join those that touch.
        adjoining = [mark for mark in marks if _adjoins(nearest, unclaimed, mark)]
        if adjoining:
            if _is_small(_coverage(nearest, adjoining[0] | unclaimed)):
                adjoining[0].update(unclaimed)
        elif unclaimed == group and len(marks) < max_marks:
            # Only a whole group starts a mark, since what is left of one was not tested.
            marks.append(unclaimed)
    return Marks(centres, tuple(tuple(sorted(mark)) for mark in marks))


def _nearest_cluster(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return closeness(unit_length(features), centres).argmax(axis=-1)


def _similar_groups(centres: np.ndarray) -> list[set[int]]:
    """Return every cluster alone, and every group that merging the most similar ones gives."""
    _, nodes = hierarchy.to_tree(hierarchy.linkage(centres, "average"), rd=True)
    return [set(node.pre_order()) for node in nodes]


def _predictive_small_groups(
    nearest: np.ndarray, groups: list[set[int]], labels: np.ndarray
) -> list[set[int]]:
    """List the small groups whose presence differs by label, by Pearson's chi-squared test."""
    statistics = {}
    for index, group in enumerate(groups):
        coverage = _coverage(nearest, group)
        if not _is_small(coverage):
            continue
        test = stats.chi2_contingency(stats.contingency.crosstab(labels, coverage > 0).count)
        if test.pvalue < ALPHA / len(groups):
            statistics[index] = test.statistic
    best_first = sorted(statistics, key=lambda index: -statistics[index])
    return [groups[index] for index in best_first]


def _coverage(nearest: np.ndarray, clusters: set[int]) -> np.ndarray:
    """Return the share of each image that some clusters cover."""
    return np.isin(nearest, list(clusters)).mean(axis=(1, 2))


def _is_small(coverage: np.ndarray) -> bool:
    is_present = coverage > 0
    return bool(is_present.any() and coverage[is_present].mean() <= MAX_MARK_AREA)


def _adjoins(nearest: np.ndarray, clusters: set[int], mark: set[int]) -> bool:
    """Say whether most of the patches of some clusters touch the mark."""
    beside_mark = ndimage.maximum_filter(np.isin(nearest, list(mark)), size=(1, 3, 3))
    is_in_clusters = np.isin(nearest, list(clusters))
    return bool(beside_mark[is_in_clusters].sum() > is_in_clusters.sum() / 2)
