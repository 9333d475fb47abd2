"""The effects of edits: how much further each moves the score than its control."""

from dataclasses import dataclass

import numpy as np

from skshortcut._stats import MIN_UNITS, Effect, by_unit, count_units, excess_movement, mean_shifts
from skshortcut.audit._observations import Edited, Observations

FEWEST_EDITED = 2 * MIN_UNITS
_SETTLING_ALPHA = 1e-4  # so small that looking again as the sample grows costs next to nothing


@dataclass(frozen=True)
class Shift:
    """What an edit showed. ``effect`` is the strongest comparison, or ``None`` for too few images.

    ``is_matched`` says that a masked region moves the score by enough to count, and its control
    too.
    """

    is_masked: bool
    effect: Effect | None = None
    is_significant: bool = False
    is_shown: bool = False
    is_ruled_out: bool = False
    is_matched: bool = False
    n_units: int = 0
    n_unusable: int = 0


def measure_shift(
    seen: Observations, edited: Edited, alpha: float, level: float, min_shift: float
) -> Shift:
    """Test an edit at ``level``, which its comparisons share. ``alpha`` sets the intervals."""
    is_masked, n_units = edited.design == "masked", count_units(seen.units, edited.rows)
    if n_units < FEWEST_EDITED:
        return Shift(is_masked, n_units=n_units, n_unusable=edited.n_unusable)
    own_movement = 0.0
    if is_masked:
        moved = (seen.score_of(edited.margins, edited.rows) - seen.score[edited.rows]) / seen.spread
        squares = by_unit(moved.T**2, seen.units_of(edited.rows))
        pairs = np.split(squares, squares.shape[1] // 2, axis=1)
        effects = [excess_movement(pair, alpha, level / len(pairs), min_shift) for pair in pairs]
        own_movement = float(np.sqrt(squares[:, 0].mean()))
    else:
        parts = _signed_excess(seen, edited)
        share = level / sum(part.shape[1] for part in parts)
        effects = [e for part in parts for e in mean_shifts(part, alpha, share, min_shift)]

    def size(value: float) -> float:
        return value if is_masked else abs(value)

    def is_significant(effect: Effect) -> bool:
        return bool(effect.p_value * len(effects) < level)

    effect = max(effects, key=lambda e: (is_significant(e) and size(e.value) > 0, size(e.value)))
    is_within = all(max(size(e.low), size(e.high)) < min_shift for e in effects)
    return Shift(
        is_masked,
        effect.corrected(len(effects)),
        is_significant(effect),
        is_shown=is_significant(effect) and size(effect.value) >= max(min_shift, 1e-12),
        is_ruled_out=is_within and own_movement < min_shift,
        is_matched=is_within and own_movement >= min_shift,
        n_units=n_units,
        n_unusable=edited.n_unusable,
    )


def _signed_excess(seen: Observations, edited: Edited) -> list[np.ndarray]:
    """Return tables of the cue's pull beyond its control's, each with a row for a patient."""
    margins, units = edited.margins / seen.spread, seen.units_of(edited.rows)
    if edited.design == "planted by class":
        cues = np.arange(len(margins))
        own = margins[cues, :, cues].T
        excess = own - (margins.sum(axis=0)[:, cues] - own) / (len(cues) - 1)
    else:  # a cue pulls towards one class, whatever an image's own
        excess = margins[0] - margins[1]
    if not seen.cases.is_binary:
        return [by_unit(excess, units)]
    # One label's scores may be at their ceiling, which would halve the mean over both.
    codes, excess = seen.cases.codes[edited.rows], excess[:, 1:]
    subsets = [np.flatnonzero(rows) for rows in (codes >= 0, codes == 0, codes == 1)]
    parts = [by_unit(excess[rows], None if units is None else units[rows]) for rows in subsets]
    return [part for part in parts if len(part) >= MIN_UNITS]


def is_settled(seen: Observations, edited: Edited, min_shift: float) -> bool:
    """Say whether more images could hardly change an edit's verdict."""
    shift = measure_shift(seen, edited, _SETTLING_ALPHA, _SETTLING_ALPHA, min_shift)
    if shift.effect is None:
        return False
    is_beyond = min(abs(shift.effect.low), abs(shift.effect.high)) >= min_shift
    return shift.is_ruled_out or shift.is_matched or (shift.is_shown and is_beyond)
