"""Whether a model's outputs are probabilities, logits, or scores in arbitrary units."""

from collections.abc import Callable

import numpy as np

from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError

# Rounding may take a probability this far outside 0..1.
RANGE_TOLERANCE = 2e-3

# Probabilities that were saved with two decimals are each off by this much at most. The tolerance
# of their sum grows with their number, within these bounds.
ROUNDING_PER_COLUMN = 0.005
MIN_SUM_TOLERANCE = 0.02
MAX_SUM_TOLERANCE = 0.2

# If no more than this share of the rows are invalid as probabilities, they are taken for mistakes.
MAX_SHARE_OF_MISTAKES = 0.05

# It takes about this many rows, or distinct values, before a single odd one stands out.
MIN_VALUES_FOR_AN_OUTLIER = 10

# Rows that hardly vary have equal sums by accident. To count as shares of a total, some column must
# vary by more than this fraction of the total.
MIN_RANGE_OF_SHARES = 0.2


def scale_of(
    outputs: np.ndarray,
    stated: str | None,
    *,
    are_exclusive: bool = True,
    can_be_logits: Callable[[], bool] = lambda: False,
) -> str:
    """Decide the scale from all images' outputs, or check the one that was stated.

    Parameters
    ----------
    outputs : ndarray of shape (n_samples, n_outputs)
        The model's outputs.
    stated : {"probability", "logit", "score"} or None
        The scale that the user gave, if any.
    are_exclusive : bool, default=True
        Whether several columns are classes, and not independent findings.
    can_be_logits : callable
        Says whether the model can give outputs of both signs. It runs the model, so it is called
        only where ``outputs`` leave that open.

    Returns
    -------
    {"probability", "logit", "score"}
    """
    check_finite(outputs)
    is_out_of_range = (outputs < -RANGE_TOLERANCE) | (outputs > 1 + RANGE_TOLERANCE)
    is_invalid_row = np.count_nonzero(is_out_of_range, axis=1) > 0
    if stated == "probability" and is_invalid_row.any():
        rows = _describe_rows(is_invalid_row, outputs)
        raise InputError(f"scale='probability' does not fit {rows}.", "scale")
    if stated is not None:
        return stated

    are_classes = are_exclusive and outputs.shape[1] > 1
    are_shares = row_total(outputs) is not None
    if are_classes and not are_shares:
        is_invalid_row |= ~_sums_to(outputs, 1)
    if not is_invalid_row.any():
        return "probability"

    # One value outside 0..1, such as -1 or 999, is a code for a failure, however often it comes.
    has_failure_code = (
        np.unique(outputs[is_out_of_range]).size == 1
        and np.unique(outputs).size > MIN_VALUES_FOR_AN_OUTLIER
    )
    may_be_logits = are_classes or outputs.min() < 0
    if may_be_logits and not has_failure_code and not are_shares:
        if can_be_logits():
            return "logit"
        if are_classes and outputs.max() <= 0 and _sums_to(np.exp(outputs), 1).all():
            return "logit"  # the logarithms of probabilities

    has_one_outlier = is_invalid_row.sum() == 1 and len(outputs) >= MIN_VALUES_FOR_AN_OUTLIER
    if has_failure_code or has_one_outlier or is_invalid_row.mean() <= MAX_SHARE_OF_MISTAKES:
        rows = _describe_rows(is_invalid_row, outputs)
        raise InputError(
            f"The scores look like probabilities, except for {rows}. Correct those or, if they are "
            "right, pass scale='logit' or scale='score'.",
            "scale",
        )
    if not is_out_of_range.any():
        raise InputError(
            "The outputs lie in 0..1 but do not add up to 1. If they are independent sigmoids, "
            "pick one finding with output= or audit them as findings. If each output is for "
            "one class, pass scale='probability' or scale='logit'.",
            "output",
            "scale",
        )
    return "logit" if outputs.min() < 0 < outputs.max() else "score"


def check_finite(outputs: np.ndarray) -> None:
    """Refuse NaN and infinity in outputs of shape ``(..., n_samples, n_outputs)``."""
    is_finite = np.isfinite(outputs)
    if is_finite.all():
        return
    sample_axis = max(0, outputs.ndim - 2)
    rows = np.unique(np.nonzero(~is_finite)[sample_axis])
    raise InputError(
        f"{len(rows)} images have a score that is missing or infinite, at rows {listing(rows)}. "
        "Score them, or leave them out. If a model gave NaN or infinity, check its weights and "
        "preprocessing.",
        "scores",
    )


def row_total(outputs: np.ndarray) -> float | None:
    """Return what every row adds up to, such as 1 or 100, if the outputs are shares of a total."""
    if outputs.shape[1] == 1 or outputs.min() < -RANGE_TOLERANCE:
        return None

    total = float(np.median(outputs.sum(axis=1)))
    if abs(total - round(total)) < MIN_SUM_TOLERANCE:
        total = float(round(total))
    if total < 1:  # more likely sigmoids, or the probabilities of only some classes
        return None
    if total > 1 and np.ptp(outputs, axis=0).max() <= MIN_RANGE_OF_SHARES * total:
        return None
    return total if _sums_to(outputs, total).all() else None


def _sums_to(outputs: np.ndarray, total: float) -> np.ndarray:
    rounding = ROUNDING_PER_COLUMN * outputs.shape[1]
    tolerance = np.clip(rounding, MIN_SUM_TOLERANCE, MAX_SUM_TOLERANCE)
    return np.abs(outputs.sum(axis=1) / total - 1) <= tolerance


def _describe_rows(is_chosen: np.ndarray, outputs: np.ndarray) -> str:
    rows = np.flatnonzero(is_chosen)
    return f"rows {listing(rows)} (the first holds {listing(outputs[rows[0]].round(4), 4)})"
