"""Effects with their uncertainty, and the paired tests of an edit against its control."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

POWER = 0.8  # the conventional probability with which a "detectable" effect is found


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
    ``level`` and estimated at ``min_effect`` or more.
    """
    error = stats.sem(differences)
    return _t_effect(differences.mean(), error, len(differences) - 1, alpha, level, min_effect)


def excess_movement(
    edit_squares: np.ndarray,
    control_squares: np.ndarray,
    alpha: float,
    level: float,
    min_effect: float,
) -> Effect:
    """Estimate the root mean square move of the score under an edit, less that under its control.

    Both arrays hold squared moves, and have shape ``(n_patients,)``. Squares, unlike absolute
    values, do not lose a cue that moves a few images far. The interval is by the delta method.
    """
    edit_rms = max(np.sqrt(edit_squares.mean()), 1e-12)
    control_rms = max(np.sqrt(control_squares.mean()), 1e-12)
    linearised = edit_squares / (2 * edit_rms) - control_squares / (2 * control_rms)
    error = stats.sem(linearised)
    effect = _t_effect(edit_rms - control_rms, error, len(linearised) - 1, alpha, level, min_effect)
    # The delta method would take two images that move far for proof; a test of the squares won't.
    of_squares = paired_t_test(edit_squares - control_squares, alpha, level, min_effect)
    return replace(effect, p_value=max(effect.p_value, of_squares.p_value))


def _t_effect(
    value: float, error: float, df: int, alpha: float, level: float, min_effect: float
) -> Effect:
    error = max(error, 1e-12)
    t_interval, t_critical, t_power = stats.t.ppf([1 - alpha / 2, 1 - level / 2, POWER], df)
    return Effect(
        value=float(value),
        low=float(value - t_interval * error),
        high=float(value + t_interval * error),
        p_value=float(2 * stats.t.sf(abs(value) / error, df)),
        detectable=float(max(t_critical * error, min_effect) + t_power * error),
    )
