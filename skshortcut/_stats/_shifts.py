"""How much further an edit of the images moves the score than its control does."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats._association import POWER, Effect


def by_unit(values: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    """Average each patient's rows, so that one with many images counts once."""
    return values if units is None else pd.DataFrame(values).groupby(units).mean().to_numpy()


def _tested(
    values: np.ndarray, errors: np.ndarray, n_units: int, alpha: float, level: float, least: float
) -> list[Effect]:
    errors, freedom = errors.clip(1e-12), n_units - 1
    reach, critical, slack = special.stdtrit(freedom, [1 - alpha / 2, 1 - level / 2, POWER])
    p_values = 2 * special.stdtr(freedom, -np.abs(values) / errors)
    return [
        Effect(
            float(value),
            float(value - reach * error),
            float(value + reach * error),
            float(p_value),
            float(max(critical * error, least) + slack * error),
        )
        for value, error, p_value in zip(values, errors, p_values, strict=True)
    ]


def mean_shifts(excess: np.ndarray, alpha: float, level: float, min_shift: float) -> list[Effect]:
    """Test the mean of each column of signed differences, which have a row for each patient."""
    errors = excess.std(axis=0, ddof=1) / np.sqrt(len(excess))
    return _tested(excess.mean(axis=0), errors, len(excess), alpha, level, min_shift)


def excess_movement(squares: np.ndarray, alpha: float, level: float, min_shift: float) -> Effect:
    """Compare the root mean square movement under an edit (column 0) and its control (column 1).

    Squares, unlike absolute values, do not lose a cue that moves few images far.
    """
    roots = np.sqrt(squares.mean(axis=0))
    influence = (squares / (2 * roots.clip(1e-12))) @ [1, -1]
    error = influence.std(ddof=1) / np.sqrt(len(squares))
    (found,) = _tested(
        roots[:1] - roots[1], np.array([error]), len(squares), alpha, level, min_shift
    )
    # Under the root, two images that move far would pass for proof. The squares do not let them.
    (of_squares,) = mean_shifts(squares @ [[1], [-1]], alpha, level, min_shift)
    return replace(found, p_value=max(found.p_value, of_squares.p_value))
