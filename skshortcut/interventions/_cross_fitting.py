"""Learning an appearance on half of the patients, and evaluating it on the other half.

Each *value* of an attribute, such as each site, has a *target*: another value that its images are
edited to resemble. The evaluation uses a *probe*: a linear discriminant that predicts an image's
value from its statistics. After a good edit, the probe predicts the target. The probe ignores
*severity*, which is how diseased a value's images are, since an edit must leave that alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skshortcut._stats import UNKNOWN, Interval, assign_folds, auc, bounded_interval
from skshortcut.interventions._appearance import Appearance
from skshortcut.interventions._sample import Sample
from skshortcut.interventions._selection import learn_appearance
from skshortcut.interventions._terms import MIN_CELL_SIZE

# The number of images of each half that are edited for the evaluation.
N_EDITED_IMAGES = 128


@dataclass(frozen=True)
class CrossFitResult:
    """The result of :func:`cross_fit`.

    Attributes
    ----------
    appearances : tuple of Appearance
        The appearance to apply to each half, which was learned on the other half.
    halves : ndarray of shape (n_images,)
        The half that each image is in, 0 or 1.
    visibility : Interval
        The AUC with which the probe tells a value from its target, within classes and apart from
        severity.
    captured : float
        How far the edits move the probe's score, as a share of the gap between a value's mean score
        and its target's. NaN if there is no gap.
    """

    appearances: tuple[Appearance, ...]
    halves: np.ndarray
    visibility: Interval
    captured: float

    @property
    def aspects(self) -> list[str]:
        """The names of the aspects, such as colour, that are edited in either half."""
        first, second = self.appearances
        return list(dict.fromkeys(first.aspects + second.aspects))


class _Comparison(NamedTuple):
    """The probe's scores for the held-out images of one class that have a value or its target.

    A higher score means more like the target.
    """

    scores: np.ndarray
    is_target: np.ndarray
    patients: np.ndarray
    shifts: np.ndarray  # the change in score of those images of the value that were edited

    @property
    def gap(self) -> float:
        """The shift that a perfect edit would cause, on average."""
        return self.scores[self.is_target].mean() - self.scores[~self.is_target].mean()


def cross_fit(sample: Sample, targets: np.ndarray, seed: int, alpha: float) -> CrossFitResult:
    """Learn an appearance on each half of the patients, and evaluate it on the other half.

    Images of the value ``i`` are edited to resemble those of ``targets[i]``. The confidence level
    of the visibility is ``1 - alpha``.
    """
    # There is a stratum for each combination of a class and a value.
    strata = sample.classes * sample.n_values + sample.codes
    rows = np.arange(len(strata))
    halves = assign_folds(rows, strata, sample.patients, n_folds=2, seed=seed)

    appearances = []
    comparisons: list[_Comparison] = []
    for half in (0, 1):
        train = sample.take(halves != half)
        test = sample.take(halves == half)
        appearance = learn_appearance(train, seed)
        appearances.append(appearance)
        probe = _fit_probe(train, test)
        comparisons.extend(_compare_with_targets(appearance, probe, test, targets))

    visibility = _stratified_auc(comparisons, alpha)
    return CrossFitResult(tuple(appearances), halves, visibility, _share_of_gap_closed(comparisons))


def _all_statistics(sample: Sample) -> np.ndarray:
    """Return the statistics of every kind, of shape ``(n_images, n_statistics)``."""
    return np.hstack(list(sample.statistics.values()))


def _fit_probe(train: Sample, test: Sample) -> np.ndarray:
    """Fit a linear discriminant for each value that does not respond to severity.

    Return its weights, of shape ``(n_statistics, n_values)``. ``test`` supplies only a second
    estimate of the labels' effect, and not the values' effects that the probe is judged on.
    """
    regression = train.design.fit(_all_statistics(train))
    whitening = regression.whitening
    # Whitening an effect twice multiplies it by the inverse covariance, which gives its weights.
    value_weights = whitening @ regression.effects_orthogonal_to(train.severity).T
    severity_weights = whitening @ (train.severity @ regression.label_effects @ whitening).T

    # The direction of severity was estimated with noise, so the value weights still respond to it
    # a little. Measure that response on an independent estimate of the direction, and cancel it.
    test_regression = test.design.fit(_all_statistics(test))
    severity_direction = (train.severity @ test_regression.label_effects).T
    value_response = (severity_direction * value_weights).sum(axis=0)
    severity_response = (severity_direction * severity_weights).sum(axis=0)
    leakage = np.divide(
        value_response,
        severity_response,
        out=np.zeros_like(value_response),
        where=severity_response > 0,
    )
    return value_weights - severity_weights * leakage


def _compare_with_targets(
    appearance: Appearance, probe: np.ndarray, test: Sample, targets: np.ndarray
) -> Iterator[_Comparison]:
    """Compare each value with its target, in each class that has enough images of both."""
    edited_rows = slice(N_EDITED_IMAGES)
    edited = appearance.apply_to_sample(test.take(edited_rows), targets)
    scores = _all_statistics(test) @ probe  # shape (n_images, n_values)
    shifts = _all_statistics(edited) @ probe - scores[edited_rows]

    for class_code, source in np.unique(np.column_stack([test.classes, test.codes]), axis=0):
        target = targets[source]
        is_source = (test.classes == class_code) & (test.codes == source)
        is_target = (test.classes == class_code) & (test.codes == target)
        if source == target or min(is_source.sum(), is_target.sum()) < MIN_CELL_SIZE:
            continue
        rows = is_source | is_target
        source_shifts = shifts[is_source[edited_rows]]
        yield _Comparison(
            scores=scores[rows, target] - scores[rows, source],
            is_target=is_target[rows],
            patients=test.patients[rows],
            shifts=source_shifts[:, target] - source_shifts[:, source],
        )


def _stratified_auc(comparisons: list[_Comparison], alpha: float) -> Interval:
    """Return the probe's AUC over pairs of images from the same comparison."""
    if not comparisons:
        return UNKNOWN
    scores = np.concatenate([comparison.scores for comparison in comparisons])
    is_target = np.concatenate([comparison.is_target for comparison in comparisons])
    patients = np.concatenate([comparison.patients for comparison in comparisons])
    sizes = [len(comparison.scores) for comparison in comparisons]
    strata = np.repeat(np.arange(len(comparisons)), sizes)
    return bounded_interval(auc(scores, is_target, patients, strata), patients, alpha)


def _share_of_gap_closed(comparisons: list[_Comparison]) -> float:
    """Divide the total shift in the probe's score by the total that perfect edits would cause."""
    total_shift = sum(comparison.shifts.sum() for comparison in comparisons)
    total_gap = sum(len(comparison.shifts) * comparison.gap for comparison in comparisons)
    if total_gap > 0:
        return total_shift / total_gap
    return np.nan
