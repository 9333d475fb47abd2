"""The effects that wrong labels alone would cause in a *blind* model, which ignores an attribute.

Where a value has more ill patients, more of its "healthy" labels are wrong, so even a blind model
scores that value's "healthy" images higher. If labels are wrong at the rate ``e`` and a value's
recorded prevalence is ``r``, its true prevalence is ``p = (r - e) / (1 - 2 e)`` (Rogan and Gladen,
1978). The truly ill are then ``p (1 - e) / r`` of its positives and ``p e / (1 - r)`` of its
negatives. A blind model's AUCs and rates are linear in those two shares.

With more classes than two, each is set against the rest, and a wrong label is any other class with
equal probability.

A model's *skill* is how far above chance it would be on the true labels.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

# Keeps an empty cell from causing a division by zero.
TINY = 1e-12


@dataclass(frozen=True)
class Allowance:
    """An effect that wrong labels alone could cause, with its standard error.

    The error comes from the recorded prevalences, which are themselves estimates.
    """

    value: float
    error: float

    def is_exceeded_by(self, estimate: float, lower_bound: float, level: float) -> bool:
        """Test whether an observed effect exceeds this one, adding their margins in quadrature.

        ``lower_bound`` is the observed effect's one-sided bound at the significance ``level``.
        """
        own_margin = -special.ndtri(level) * self.error
        margin = np.hypot(estimate - lower_bound, own_margin)
        return bool(estimate - max(self.value, 0) > margin)


@dataclass(frozen=True)
class LabelNoise:
    """The true classes of each value's images, if labels are wrong at the allowed ``rate``.

    The arrays have shape ``(n_values, n_classes)``.

    Attributes
    ----------
    counts : ndarray
        The images of each value that are labelled with each class.
    true_if_labelled : ndarray
        The share of those images that truly are of the class.
    true_if_not_labelled : ndarray
        The share of the value's other images that truly are of the class.
    labelled_error, attenuation_error : ndarray
        The standard errors of ``true_if_labelled`` and of ``attenuation``.
    """

    rate: float
    counts: np.ndarray
    true_if_labelled: np.ndarray
    true_if_not_labelled: np.ndarray
    labelled_error: np.ndarray
    attenuation_error: np.ndarray

    @property
    def other_counts(self) -> np.ndarray:
        """The images of each value that are not labelled with each class."""
        return self.counts.sum(axis=1, keepdims=True) - self.counts

    @property
    def attenuation(self) -> np.ndarray:
        """By value and class, the share of a true difference that the recorded labels keep."""
        return self.true_if_labelled - self.true_if_not_labelled

    @property
    def overall_attenuation(self) -> np.ndarray:
        """The same by class, for all values together."""
        if_labelled = _column_means(self.true_if_labelled, self.counts)
        return if_labelled - _column_means(self.true_if_not_labelled, self.other_counts)

    def undiluted(self, observed: np.ndarray, ceiling: float) -> np.ndarray:
        """Correct each class's observed discrimination for the attenuation by wrong labels.

        ``observed`` is either an AUC minus one half, whose ``ceiling`` is 0.5, or a difference of
        two rates, whose ceiling is 1.
        """
        return np.clip(np.nan_to_num(observed) / self.overall_attenuation.clip(TINY), 0, ceiling)


def fit_label_noise(
    codes: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    shape: tuple[int, int],
    max_rate: float,
    level: float,
) -> LabelNoise:
    """Assume the highest rate of wrong labels that ``max_rate`` and the prevalences allow.

    Within a value, no label can be rarer than mistakes alone would make it. A value with few images
    may have an extreme prevalence by chance, so the limit comes from Clopper and Pearson's upper
    bounds, which hold simultaneously with probability ``1 - level``.

    ``codes``, ``labels`` and the patients' ``weights`` have shape ``(n_images,)``, and ``shape`` is
    ``(n_values, n_classes)``.
    """
    counts = np.zeros(shape)
    np.add.at(counts, (codes, labels), 1)
    patient_counts = np.zeros(shape)
    np.add.at(patient_counts, (codes, labels), weights)
    is_recorded = counts.any(axis=0)
    n_other_classes = max(int(is_recorded.sum()) - 1, 1)

    other_patients = patient_counts.sum(axis=1, keepdims=True) - patient_counts
    upper_bounds = special.betaincinv(
        patient_counts + 1, other_patients.clip(TINY), 1 - level / patient_counts.size
    )
    rate = min(max_rate, n_other_classes * float(upper_bounds[:, is_recorded].min()))

    def true_shares(recorded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inflow = rate / n_other_classes  # the share of another class that gets this one's label
        true = np.clip((recorded - inflow) / (1 - rate - inflow), 0, 1)
        labelled = true * (1 - rate) + (1 - true) * inflow
        if_labelled = true * (1 - rate) / labelled.clip(TINY)
        if_not_labelled = true * rate / (1 - labelled).clip(TINY)
        return if_labelled, if_not_labelled

    prevalences = counts / counts.sum(axis=1, keepdims=True).clip(1)
    if_labelled, if_not_labelled = true_shares(prevalences)
    # Move each prevalence by its standard error, either way, and see how far the shares move.
    n_patients = patient_counts.sum(axis=1, keepdims=True).clip(1)
    prevalence_errors = np.sqrt(prevalences * (1 - prevalences) / n_patients)
    above = np.array(true_shares(prevalences + prevalence_errors))
    below = np.array(true_shares(prevalences - prevalence_errors))
    labelled_change, not_labelled_change = (above - below) / 2
    return LabelNoise(
        rate=rate,
        counts=counts,
        true_if_labelled=if_labelled,
        true_if_not_labelled=if_not_labelled,
        labelled_error=np.abs(labelled_change),
        attenuation_error=np.abs(labelled_change - not_labelled_change),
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


def blind_auc_loss(noise: LabelNoise, aucs: np.ndarray, mixes: np.ndarray) -> Allowance:
    """Return the AUC that is lost when a class and the others are weighted to one mix of values.

    ``mixes`` has shape ``(n_values, n_classes)``, and holds the weight of each value in each
    class's mix. The loss is the mean over the classes.
    """
    skill = noise.undiluted(aucs - 0.5, 0.5)
    shares = mixes / mixes.sum(axis=0).clip(TINY)
    losses = skill * (noise.overall_attenuation - (shares * noise.attenuation).sum(axis=0))
    errors = skill * np.linalg.norm(shares * noise.attenuation_error, axis=0)
    is_compared = mixes.any(axis=0)
    return Allowance(float(losses[is_compared].mean()), float(errors[is_compared].mean()))


def blind_auc_gap(noise: LabelNoise, aucs: np.ndarray, value: int) -> Allowance:
    """Return how far the AUC within one value falls below that within the other values."""
    n_pairs = noise.counts * noise.other_counts
    class_shares = n_pairs / n_pairs.sum(axis=1, keepdims=True).clip(1)
    weights = class_shares * noise.undiluted(aucs - 0.5, 0.5)
    above_chance = (weights * noise.attenuation).sum(axis=1)
    errors = (weights * noise.attenuation_error).sum(axis=1)
    return _shortfall(above_chance, errors, n_pairs.sum(axis=1), value)


def blind_recall_gap(
    noise: LabelNoise, informedness: np.ndarray, label: int, value: int
) -> Allowance:
    """Return how far one value's recall of one label falls below that of the other values.

    ``informedness`` has, by class, the recall less the false positive rate (Youden's index).
    """
    skill = noise.undiluted(informedness, 1)[label]
    above_chance = skill * noise.true_if_labelled[:, label]
    errors = skill * noise.labelled_error[:, label]
    return _shortfall(above_chance, errors, noise.counts[:, label], value)


def _column_means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (values * weights).sum(axis=0) / weights.sum(axis=0).clip(TINY)


def _shortfall(figures: np.ndarray, errors: np.ndarray, sizes: np.ndarray, value: int) -> Allowance:
    """Return the other values' mean figure, weighted by their sizes, minus this value's figure."""
    weights = sizes / max(sizes.sum() - sizes[value], 1)
    weights[value] = -1  # so that the weighted sum is the difference
    return Allowance(float(weights @ figures), float(np.linalg.norm(weights * errors)))
