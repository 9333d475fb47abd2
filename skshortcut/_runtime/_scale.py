"""Whether outputs are probabilities, logits or scores in units of their own."""

from collections.abc import Callable

import numpy as np

from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError

_ROUNDING = 2e-3
_FEW = 0.05  # of the rows


def scale_of(
    outputs: np.ndarray,
    stated: str | None,
    *,
    are_exclusive: bool = True,
    can_be_logits: Callable[[], bool] = lambda: False,
) -> str:
    """Decide the scale from all images' outputs, or check the one that was stated.

    ``are_exclusive`` says that several columns are classes, and not independent findings.
    ``can_be_logits`` asks a torch module what these outputs leave open.
    """
    check_finite(outputs)
    is_outside = (outputs < -_ROUNDING) | (outputs > 1 + _ROUNDING)
    strays = np.count_nonzero(is_outside, axis=1) > 0
    are_classes = are_exclusive and outputs.shape[1] > 1
    if stated == "probability" and strays.any():
        raise InputError(f"scale='probability' does not fit {_rows(strays, outputs)}.", "scale")
    if stated is not None:
        return stated
    if are_classes and row_total(outputs) is None:
        strays |= ~_adds_up(outputs, 1)
    if not strays.any():
        return "probability"
    # One value outside 0..1, such as -1 or 999, is a code for a failure, however often it comes.
    is_code = np.unique(outputs[is_outside]).size == 1 and np.unique(outputs).size > 10
    is_signed = outputs.min() < 0 < outputs.max()
    if (are_classes or outputs.min() < 0) and not is_code and row_total(outputs) is None:
        if can_be_logits():
            return "logit"
        if outputs.max() <= 0 and are_classes and _adds_up(np.exp(outputs), 1).all():
            return "logit"  # the logarithms of probabilities
    if strays.mean() <= _FEW or is_code or (strays.sum() == 1 and len(strays) >= 10):
        raise InputError(
            f"The scores look like probabilities, except for {_rows(strays, outputs)}. Correct "
            "those or, if they are right, pass scale='logit' or scale='score'.",
            "scale",
        )
    if not is_outside.any():
        raise InputError(
            "The outputs lie in 0..1 but do not add up to 1. If they are independent sigmoids, "
            "pick one finding's with output= or audit them as findings. If each is a class's, "
            "pass scale='probability' or scale='logit'.",
            "output",
            "scale",
        )
    return "logit" if is_signed else "score"


def check_finite(outputs: np.ndarray) -> None:
    """Refuse NaN and infinity in outputs that are put to use; a model's others may hold them."""
    if not (is_finite := np.isfinite(outputs)).all():
        rows = np.unique(np.nonzero(~is_finite)[max(0, outputs.ndim - 2)])
        raise InputError(
            f"{len(rows)} images have a score that is missing or infinite, at rows "
            f"{listing(rows)}. Score them, or leave them out. If a model gave NaN or infinity, "
            "check its weights and preprocessing.",
            "scores",
        )


def row_total(outputs: np.ndarray) -> float | None:
    """Return what every row of shares adds up to, such as 1 or 100, if there is such a number."""
    total = float(np.median(outputs.sum(axis=1)))
    total = float(round(total)) if abs(total - round(total)) < 0.02 else total
    is_shared = outputs.shape[1] > 1 and outputs.min() >= -_ROUNDING and total >= 1
    # Rows that hardly vary add up to one number by accident.
    is_telling = total == 1 or np.ptp(outputs, axis=0).max() > 0.2 * total
    return total if is_shared and is_telling and _adds_up(outputs, total).all() else None


def _adds_up(outputs: np.ndarray, total: float) -> np.ndarray:
    rounding = np.clip(0.005 * outputs.shape[1], 0.02, 0.2)  # of two decimals in each column
    return np.abs(outputs.sum(axis=1) / total - 1) <= rounding


def _rows(is_stray: np.ndarray, outputs: np.ndarray) -> str:
    rows = np.flatnonzero(is_stray)
    return f"rows {listing(rows)} (the first holds {listing(outputs[rows[0]].round(4), 4)})"
