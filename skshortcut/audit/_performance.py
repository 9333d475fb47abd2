"""Whether the model beats chance. If it does not, the audit gives no verdict."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from skshortcut._runtime import MIN_CLASS_SIZE
from skshortcut._stats import Interval, auc, bounded_interval, count_patients, mean_over_classes
from skshortcut.audit._observations import Observations
from skshortcut.exceptions import Code, Problem
from skshortcut.reports._internal import Wording, describe_problem

# This chooses only the advice: while the interval reaches it, more images may show a working model.
USEFUL_AUC = 0.65
_FLOAT32_ROUNDING = 1e-6


@dataclass(frozen=True)
class Performance:
    """The AUC with its interval and, if the model does not perform, the reason."""

    auc: float
    low: float
    high: float
    performs: bool
    message: str
    code: Code | None


def measure_performance(observations: Observations, alpha: float) -> Performance:
    """Require an AUC whose interval lies above chance."""
    estimate = observations.auc_of(np.arange(observations.n_images))
    interval = bounded_interval(estimate, observations.patients, alpha)
    code = _reason_for_no_verdict(observations, interval, alpha)
    message = ""
    if code is not None:
        details = {"auc": interval.value, "low": interval.low, "high": interval.high}
        has_patients = observations.cases.patient_names is not None
        words = Wording(observations.cases.classes, has_patients=has_patients)
        message = describe_problem(Problem(code, details), words)
    return Performance(*interval, performs=code is None, message=message, code=code)


def _reason_for_no_verdict(
    observations: Observations, interval: Interval, alpha: float
) -> Code | None:
    margins = observations.margins
    if (np.ptp(margins, axis=0) <= _FLOAT32_ROUNDING * np.abs(margins).max()).all():
        return Code.CONSTANT_OUTPUT
    if _has_too_few_patients(observations):
        return Code.SMALL_CLASS
    if interval.high < 0.5:
        return Code.WORSE_THAN_CHANCE
    if interval.low > 0.5 or _performs_by_patient(observations, alpha):
        return None
    if interval.high > USEFUL_AUC:
        return Code.TOO_FEW_IMAGES
    return Code.NO_BETTER_THAN_CHANCE


def _has_too_few_patients(observations: Observations) -> bool:
    """Say whether too few patients lie outside the commonest class or, of two, in either."""
    labels = observations.cases.codes
    is_commonest = labels == np.bincount(labels).argmax()
    sides = [~is_commonest, is_commonest] if observations.cases.is_binary else [~is_commonest]
    sizes = [count_patients(observations.patients, np.flatnonzero(side)) for side in sides]
    return min(sizes) < MIN_CLASS_SIZE


def _performs_by_patient(observations: Observations, alpha: float) -> bool:
    """Rank patients by their images' mean rank. One with very many widens the images' interval."""
    if observations.patients is None:
        return False
    ranks = pd.DataFrame(observations.margins).rank()
    means = ranks.groupby([observations.patients, observations.cases.codes]).mean()
    patients = means.index.get_level_values(0).to_numpy()
    labels = means.index.get_level_values(1).to_numpy()
    estimate = mean_over_classes(
        lambda score, is_positive: auc(score, is_positive, patients), means.to_numpy(), labels
    )
    return bool(bounded_interval(estimate, patients, alpha).low > 0.5)
