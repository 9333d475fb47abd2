"""The offsets that put a repaired model's probabilities on the scale that is wanted."""

from collections.abc import Callable

import numpy as np
from scipy import special

_SLACK, _STEP, _MOST_STEPS = 0.1, 0.05, 200


def _mean_chances(logits: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.average(special.softmax(logits, axis=1), axis=0, weights=weights)


def evening_offsets(logits: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return what makes the logits treat the classes, so weighted, as equally common."""
    offsets, wanted = np.zeros(logits.shape[1]), np.bincount(codes, weights) / weights.sum()
    for _ in range(_MOST_STEPS):
        errors = np.log(wanted / _mean_chances(logits + offsets, weights).clip(1e-6))
        if np.abs(errors).max() < 1e-3:
            break
        offsets += errors.clip(-1, 1)
    return offsets


def matching_offsets(
    logits: np.ndarray,
    start: np.ndarray,
    wanted: np.ndarray,
    link: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Move offsets no further than brings each class's mean probability near the ``wanted`` one.

    Confident logits hardly move their mean, so an exact match could take them far from calibrated.
    """
    offsets = start.copy()
    for _ in range(_MOST_STEPS):
        errors = np.log(wanted / _mean_chances(link(logits + offsets)).clip(1e-12))
        if np.abs(errors).max() <= _SLACK:
            break
        offsets += _STEP * errors / np.abs(errors).max()
    return offsets
