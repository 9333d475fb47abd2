"""Marks: small things, such as a stamp or a lesion, that some classes have more often than others.

A mark is too small to get one of a few clusters. So the patches are also cut into many fine
clusters, and those whose presence predicts the label are kept apart.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage, stats

from skshortcut.discovery._patches import closeness, cluster_centres, unit_length

# An average cluster then covers 1% of the image, as the smallest marks that a patch can show do.
N_FINE_CLUSTERS = 96

# Of an image that has it. This is a square a quarter of the image's side long.
MAX_MARK_AREA = 1 / 16

# The probability of finding any mark in images whose labels are random.
ALPHA = 0.05


@dataclass(frozen=True)
class Marks:
    """The ``centres`` of the fine clusters and, for each mark, the ``clusters`` that make it up."""

    centres: np.ndarray
    clusters: tuple[tuple[int, ...], ...]

    def locate(self, features: np.ndarray) -> np.ndarray:
        """Mark each mark's patches: ``(n_images, GRID_SIDE, GRID_SIDE, n_marks)``."""
        nearest = _nearest_cluster(features, self.centres)
        is_mark = np.zeros((*nearest.shape, len(self.clusters)), dtype=bool)
        for number, clusters in enumerate(self.clusters):
            is_mark[..., number] = np.isin(nearest, clusters)
        return is_mark


def learn_marks(features: np.ndarray, labels: np.ndarray, max_marks: int, seed: int) -> Marks:
    """Find the marks that predict the labels best, the best first."""
    centres = cluster_centres(unit_length(features), N_FINE_CLUSTERS, seed, n_starts=1)
    nearest = _nearest_cluster(features, centres)

    marks: list[list[int]] = []
    for cluster in _predictive_small_clusters(nearest, labels):
        # A mark's middle and its edges can be clusters of their own.
        adjoining = [mark for mark in marks if _adjoins(nearest, cluster, mark)]
        if adjoining:
            adjoining[0].append(cluster)
        elif len(marks) < max_marks:
            marks.append([cluster])
    return Marks(centres, tuple(tuple(mark) for mark in marks))


def _nearest_cluster(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return closeness(unit_length(features), centres).argmax(axis=-1)


def _predictive_small_clusters(nearest: np.ndarray, labels: np.ndarray) -> list[int]:
    """List the small clusters whose presence differs by label, by Pearson's chi-squared test."""
    statistics = {}
    for cluster in np.unique(nearest).tolist():
        areas = (nearest == cluster).mean(axis=(1, 2))
        is_present = areas > 0
        if areas[is_present].mean() > MAX_MARK_AREA:
            continue
        test = stats.chi2_contingency(pd.crosstab(labels, is_present))
        if test.pvalue < ALPHA / N_FINE_CLUSTERS:
            statistics[cluster] = test.statistic
    return sorted(statistics, key=lambda cluster: -statistics[cluster])


def _adjoins(nearest: np.ndarray, cluster: int, mark: list[int]) -> bool:
    """Say whether most of a cluster's patches touch the mark."""
    beside_mark = ndimage.maximum_filter(np.isin(nearest, mark), size=(1, 3, 3))
    return bool(beside_mark[nearest == cluster].mean() > 0.5)
