"""What wrong labels alone would do to a model that is blind to an attribute.

Where a value has more ill patients, more of its "healthy" labels are wrong, so even a blind model
scores that value's "healthy" images higher. If labels are wrong at the rate ``e`` and a value's
recorded prevalence is ``r``, its true prevalence is ``p = (r - e) / (1 - 2 e)`` (Rogan and Gladen,
1978). The truly ill are then ``p (1 - e) / r`` of its positives and ``p e / (1 - r)`` of its
negatives. A blind model's AUCs and rates are linear in those two shares.

With more classes than two, each is set against the rest, and a wrong label is any other class with
equal probability.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special


@dataclass(frozen=True)
class LabelNoise:
    """The true make-up of each value's images, if labels are wrong at the allowed ``rate``.

    The arrays have shape ``(n_values, n_classes)``.

    Attributes
    ----------
    counts : ndarray
        The images of each value that are labelled with each class.
    true_if_labelled : ndarray
        The share of those images that truly are of the class.
    true_if_not_labelled : ndarray
        The share of the value's other images that truly are of the class.
    """

    rate: float
    counts: np.ndarray
    true_if_labelled: np.ndarray
    true_if_not_labelled: np.ndarray

    @property
    def other_counts(self) -> np.ndarray:
        """The images of each value that are not labelled with each class."""
        return self.counts.sum(axis=1, keepdims=True) - self.counts

    @property
    def contrast(self) -> np.ndarray:
        """By value and class, the share of a true difference that the recorded labels keep."""
        return self.true_if_labelled - self.true_if_not_labelled

    def undiluted(self, observed: np.ndarray, ceiling: float) -> np.ndarray:
        """Correct, for each class, a difference between all images with its label and the others.

        That is an AUC less one half, whose ``ceiling`` is 0.5, or a difference of two rates, whose
        ceiling is 1.
        """
        kept = _column_means(self.true_if_labelled, self.counts)
        kept -= _column_means(self.true_if_not_labelled, self.other_counts)
        return np.clip(np.nan_to_num(observed) / kept.clip(1e-12), 0, ceiling)


def fit_label_noise(
    codes: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    shape: tuple[int, int],
    max_rate: float,
    level: float,
) -> LabelNoise:
    """Take the highest rate of wrong labels that ``max_rate`` and the recorded prevalences allow.

    No label can be rarer at a value than mistakes alone would make it. Small values have extreme
    prevalences by chance, so the limit comes from Clopper and Pearson's upper bounds, which are all
    right with probability ``1 - level``.

    ``codes``, ``labels`` and the patients' ``weights`` have shape ``(n_images,)``, and ``shape`` is
    ``(n_values, n_classes)``.
    """
    counts = np.zeros(shape)
    np.add.at(counts, (codes, labels), 1)
    patients = np.zeros(shape)
    np.add.at(patients, (codes, labels), weights)
    is_recorded = counts.any(axis=0)
    n_other_classes = max(int(is_recorded.sum()) - 1, 1)

    other_patients = patients.sum(axis=1, keepdims=True) - patients
    upper_bounds = special.betaincinv(
        patients + 1, other_patients.clip(1e-12), 1 - level / patients.size
    )
    rate = min(max_rate, n_other_classes * float(upper_bounds[:, is_recorded].min()))

    # A class loses images at ``rate``, and gains those of the other classes at ``inflow``.
    inflow = rate / n_other_classes
    recorded = counts / counts.sum(axis=1, keepdims=True).clip(1)
    true = np.clip((recorded - inflow) / (1 - rate - inflow), 0, 1)
    rightly_labelled = true * (1 - rate)
    labelled = rightly_labelled + (1 - true) * inflow
    return LabelNoise(
        rate=rate,
        counts=counts,
        true_if_labelled=rightly_labelled / labelled.clip(1e-12),
        true_if_not_labelled=true * rate / (1 - labelled).clip(1e-12),
    )


def blind_rank_shifts(
    noise: LabelNoise, aucs: np.ndarray, codes: np.ndarray, labels: np.ndarray, scored: np.ndarray
) -> np.ndarray:
    """Return each image's expected rank within its label, up to a constant for each label.

    ``aucs`` has each class's observed AUC. ``scored`` has, for each image, the class whose score is
    ranked. The other arrays, and the result, have shape ``(n_images,)``.
    """
    truly_scored_class = np.where(
        labels == scored,
        noise.true_if_labelled[codes, scored],
        noise.true_if_not_labelled[codes, scored],
    )
    return truly_scored_class * noise.undiluted(aucs - 0.5, 0.5)[scored]


def blind_auc_losses(noise: LabelNoise, aucs: np.ndarray, mixes: np.ndarray) -> np.ndarray:
    """Return, by class, the AUC that is lost when both sides are weighted to one mix of values.

    ``mixes`` has shape ``(n_values, n_classes)``.
    """
    skill = noise.undiluted(aucs - 0.5, 0.5)
    overall = _column_means(noise.true_if_labelled, noise.counts)
    overall -= _column_means(noise.true_if_not_labelled, noise.other_counts)
    return skill * (overall - _column_means(noise.contrast, mixes))


def blind_auc_gaps(noise: LabelNoise, aucs: np.ndarray) -> np.ndarray:
    """Return, by value, how far the AUC within it falls below that within the other values."""
    n_pairs = noise.counts * noise.other_counts
    wins_above_chance = n_pairs * noise.contrast * noise.undiluted(aucs - 0.5, 0.5)
    return _shortfalls(wins_above_chance.sum(axis=1), n_pairs.sum(axis=1))


def blind_recall_gaps(noise: LabelNoise, informedness: np.ndarray, label: int) -> np.ndarray:
    """Return, by value, how far the recall of one label falls below that of the other values.

    ``informedness`` has, by class, the recall less the false positive rate (Youden's index).
    """
    counts = noise.counts[:, label]
    purity_gaps = _shortfalls(counts * noise.true_if_labelled[:, label], counts)
    return purity_gaps * noise.undiluted(informedness, 1)[label]


def _column_means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (values * weights).sum(axis=0) / weights.sum(axis=0).clip(1e-12)


def _shortfalls(totals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the mean of all other values, less each value's own."""
    others = (totals.sum() - totals) / (sizes.sum() - sizes).clip(1e-12)
    return others - totals / sizes.clip(1e-12)
