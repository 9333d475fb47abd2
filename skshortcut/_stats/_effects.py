"""Effects with their uncertainty, and the paired tests of an edit against its control."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

POWER = 0.8  # the conventional probability with which a "detectable" effect is found

# Keeps differences that are all equal from being divided by zero.
MIN_STANDARD_ERROR = 1e-12


@dataclass(frozen=True)
class Effect:
    """An estimate, its confidence interval and its p-value.

    ``detectable`` is the smallest true effect that this sample would show with probability
    ``POWER``.
    """

    value: float
    low: float
    high: float
    p_value: float
    detectable: float

    def corrected(self, n_tests: float) -> "Effect":
        """Apply Bonferroni's correction to the p-value."""
        return replace(self, p_value=min(1.0, self.p_value * n_tests))


def mean_by_patient(values: np.ndarray, patients: np.ndarray | None) -> np.ndarray:
    """Average each patient's rows, so that a patient with many images counts once.

    ``values`` has shape ``(n_images, n_columns)``, and the result ``(n_patients, n_columns)``.
    """
    if patients is None:
        return values
    return pd.DataFrame(values).groupby(patients).mean().to_numpy()


def paired_t_test(differences: np.ndarray, alpha: float, level: float, min_effect: float) -> Effect:
    """Test whether paired differences, of shape ``(n_patients,)``, have a mean of zero.

    The interval has coverage ``1 - alpha``. To be detectable, an effect must be significant at
    ``level``, which is the threshold on its p-value after any correction for multiple tests. It
    must also be estimated at ``min_effect`` or more.
    """
    error = stats.sem(differences)
    return _t_effect(differences.mean(), error, len(differences) - 1, alpha, level, min_effect)


def ratio_of_means(
    numerators: np.ndarray,
    denominators: np.ndarray,
    alpha: float,
    level: float,
    min_effect: float,
) -> Effect | None:
    """Estimate the ratio of two paired samples' means, and test whether it is zero.

    Both have shape ``(n_samples,)``. The test is of the numerators, and the interval is by the
    delta method (Cochran 1977, Sampling Techniques, chapter 6). The result is ``None`` unless the
    denominator is clearly positive.
    """
    if paired_t_test(denominators, alpha, level, 0).low <= 0:
        return None
    ratio = numerators.mean() / denominators.mean()
    error = stats.sem(numerators - ratio * denominators) / denominators.mean()
    effect = _t_effect(ratio, error, len(numerators) - 1, alpha, level, min_effect)
    of_numerators = paired_t_test(numerators, alpha, level, 0)
    return replace(effect, p_value=of_numerators.p_value)


def _t_effect(
    value: float, error: float, df: int, alpha: float, level: float, min_effect: float
) -> Effect:
    """Return the t interval and the two-sided t test of an estimate with this standard error."""
    error = max(error, MIN_STANDARD_ERROR)
    t_interval, t_critical, t_power = stats.t.ppf([1 - alpha / 2, 1 - level / 2, POWER], df)
    return Effect(
        value=float(value),
        low=float(value - t_interval * error),
        high=float(value + t_interval * error),
        p_value=float(2 * stats.t.sf(abs(value) / error, df)),
        detectable=float(max(t_critical * error, min_effect) + t_power * error),
    )
