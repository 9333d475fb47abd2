"""How far a model's score follows an attribute, among images of one label.

*Reliance* is an AUC: the probability that, of two images with the same label, the one whose value
the model favours gets the higher score. It is 0.5 for a model that ignores the attribute.

``margins`` have shape ``(n_images, n_classes)``, and hold each class's log odds against the others.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from skshortcut._stats import (
    Estimate,
    auc,
    blind_rank_shifts,
    fit_label_noise,
    interval,
    mean_of,
    patient_weights,
)
from skshortcut.repair._linear import effects_within_labels

# The level of a repair's tests. A one-sided test reads one bound of an interval at 2 * ALPHA.
ALPHA = 0.05

# A reliance, or a change in it, that is smaller than this does not count, however certain it is.
MIN_RELIANCE = 0.05

# Of more classes, only the commonest are measured, for speed.
MAX_SCORED_CLASSES = 20


@dataclass(frozen=True)
class RelianceMeter:
    """Measures any model's reliance on one attribute, on one set of images.

    All arrays have shape ``(n_images,)``, and hold codes from 0.
    """

    labels: np.ndarray
    values: np.ndarray
    patients: np.ndarray | None
    folds: np.ndarray

    def measure(self, margins: np.ndarray) -> Estimate:
        """Estimate the reliance. With more classes than two, it is the mean over their scores."""
        by_class = []
        for scored in self._scored_classes:
            score = margins[:, scored]
            by_class.append(auc(score, self._is_favoured(score), self.patients, self._strata))
        return mean_of(by_class)

    def is_shown(self, margins: np.ndarray, label_noise: float) -> bool:
        """Say whether the reliance clearly exceeds what wrong labels would give a blind model."""
        reliance = interval(self.measure(margins), self.patients, ALPHA)
        allowance = self._due_to_wrong_labels(margins, label_noise)
        return bool(reliance.low > 0.5 + allowance and reliance.value >= 0.5 + MIN_RELIANCE)

    def clearly_exceeds(self, first: Estimate, second: Estimate) -> bool:
        """Say whether one model's reliance is clearly greater than another's."""
        difference = interval(first - second, self.patients, 2 * ALPHA)
        return bool(difference.low > 0 and difference.value >= MIN_RELIANCE)

    @cached_property
    def _scored_classes(self) -> np.ndarray:
        sizes = np.bincount(self.labels)
        if len(sizes) == 2:
            return np.array([1])
        return np.argsort(-sizes, kind="stable")[:MAX_SCORED_CLASSES]

    @cached_property
    def _strata(self) -> np.ndarray:
        """Images are paired within a label, and within a fold, which one model has scored."""
        return self.labels * (self.folds.max() + 1) + self.folds

    def _is_favoured(self, score: np.ndarray) -> np.ndarray:
        """Say which images have a value that the score favours.

        Among many values, some are favoured by chance. So for each fold the others decide.
        """
        ranks = _centred_ranks(score, self._strata)
        n_values = self.values.max() + 1
        if len(np.unique(self.values)) <= 2:
            return _favoured_values(ranks, self.values, n_values)[self.values]

        is_favoured = np.zeros(len(score), dtype=bool)
        for fold in np.unique(self.folds):
            is_inside = self.folds == fold
            favoured = _favoured_values(ranks[~is_inside], self.values[~is_inside], n_values)
            is_favoured[is_inside] = favoured[self.values[is_inside]]
        return is_favoured

    def _due_to_wrong_labels(self, margins: np.ndarray, label_noise: float) -> float:
        """Return the reliance above 0.5 that a blind model as skilled as this one could show."""
        if label_noise == 0:
            return 0.0
        n_images, n_classes = margins.shape
        patients = None if self.patients is None else pd.factorize(self.patients)[0]
        noise = fit_label_noise(
            self.values,
            self.labels,
            patient_weights(patients, n_images),
            shape=(self.values.max() + 1, n_classes),
            max_rate=label_noise,
            level=ALPHA,
        )
        aucs = np.full(n_classes, 0.5)
        for scored in self._scored_classes:
            aucs[scored] = auc(margins[:, scored], self.labels == scored).value

        by_class = []
        for scored in self._scored_classes:
            scored_by_image = np.full(n_images, scored)
            shifts = blind_rank_shifts(noise, aucs, self.values, self.labels, scored_by_image)
            is_favoured = self._is_favoured(margins[:, scored])
            by_class.append(_mean_paired_difference(shifts, is_favoured, self._strata))
        return max(float(np.mean(by_class)), 0.0)


def favoured_side(
    margins: np.ndarray, labels: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, int]:
    """Pool the values into the two sides that the model's score tells apart best.

    Return which images are on the side that scores higher, and the class for which it does. Many
    small sites often share one cue, which none has the images to show alone.
    """
    effects = effects_within_labels(margins, labels, values)
    # Of two classes, each one's margin is the other's negative.
    scored_class = 1 if margins.shape[1] == 2 else int(effects[values].var(axis=0).argmax())
    ranks = _centred_ranks(margins[:, scored_class], labels)
    return _favoured_values(ranks, values, values.max() + 1)[values], scored_class


def _centred_ranks(score: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Rank the images within each stratum, on a scale from -0.5 to 0.5."""
    by_stratum = pd.Series(score).groupby(strata)
    return ((by_stratum.rank() - 0.5) / by_stratum.transform("size") - 0.5).to_numpy()


def _favoured_values(ranks: np.ndarray, values: np.ndarray, n_values: int) -> np.ndarray:
    """Split the values in two by their mean ranks, and mark the higher side; ``(n_values,)``.

    The split is that with the most variance between its sides, as in a regression tree.
    """
    sizes = np.bincount(values, minlength=n_values)
    sums = np.bincount(values, ranks - ranks.mean(), minlength=n_values)
    present = np.flatnonzero(sizes)
    ascending = present[np.argsort(sums[present] / sizes[present], kind="stable")]

    is_favoured = np.zeros(n_values, dtype=bool)
    if len(ascending) > 1:
        lower_sums = sums[ascending].cumsum()[:-1]
        lower_sizes = sizes[ascending].cumsum()[:-1]
        between_variances = lower_sums**2 / (lower_sizes * (len(values) - lower_sizes))
        is_favoured[ascending[between_variances.argmax() + 1 :]] = True
    return is_favoured


def _mean_paired_difference(measure: np.ndarray, is_first: np.ndarray, strata: np.ndarray) -> float:
    """Average one side's measure less the other's, over all pairs of images within a stratum."""
    n_first = np.bincount(strata, is_first)
    n_second = np.bincount(strata, ~is_first)
    first_sums = np.bincount(strata, measure * is_first)
    second_sums = np.bincount(strata, measure * ~is_first)
    return float((first_sums @ n_second - second_sums @ n_first) / max(n_first @ n_second, 1))
