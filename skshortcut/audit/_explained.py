"""How much of a gap in score is reproduced by giving images another value's look."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from skshortcut._stats import UNKNOWN, Design, Estimate, Interval, count_units, interval
from skshortcut._utils.attributes import MISSING
from skshortcut.audit._observations import Observations, Transferred
from skshortcut.interventions._internal import ASPECTS, CAPTURED, FEWEST_IN_A_CELL, VISIBLE

ALL = "all"
LEAST_SHARE = 1 / 3  # of the gap, for an edit to count
_WELL_CAPTURED = 0.85
_SETTLING_ALPHA, _PRECISE = 1e-4, 0.08  # so small that looking again costs next to nothing
_FEWEST_EDITED = 10
_MOST_SEVERITY = 2  # times the gap between the labels


class Cause(Enum):
    """What the edits say of a gap."""

    READ = auto()
    INVISIBLE = auto()  # the images do not show the attribute, apart from the disease
    UNMOVED = auto()  # the edit fools the probe, and not the model
    DISTURBED = auto()  # it moves the score a little, and a meaningless edit does so too
    NOT_CAPTURED = auto()
    OPEN = auto()


@dataclass(frozen=True)
class Explained:
    """The ``shares`` of the gap by aspect, and their ``cause``."""

    shares: dict[str, Interval]
    cause: Cause
    is_settled: bool
    transferred: Transferred

    @property
    def is_case_mix(self) -> bool:
        return self.cause in (Cause.INVISIBLE, Cause.UNMOVED)

    @property
    def is_unread(self) -> bool:
        return self.is_case_mix or self.cause is Cause.DISTURBED


def explain(
    seen: Observations, edits: Transferred, alpha: float, level: float, min_shift: float
) -> Explained:
    """Test the aspects at ``level``, which they share. ``alpha`` sets the intervals."""
    shares = dict.fromkeys([*ASPECTS, ALL], Interval(0.0, 0.0, 0.0))
    if not edits.margins:
        return Explained(shares, _cause_if_unread(seen, edits, 0), True, edits)
    gap, weights = _gap(seen, edits)
    if np.count_nonzero(weights) < _FEWEST_EDITED:
        return Explained(dict.fromkeys(shares, UNKNOWN), Cause.OPEN, False, edits)

    def ends(estimate: Estimate, strictness: float = alpha) -> Interval:
        return interval(estimate, seen.units, strictness)

    def beats(move: Estimate, excess: Estimate, strictness: float) -> bool:
        found = np.array([ends(one, strictness) for one in (move, excess)])
        return bool((found > 0).all() or (found < 0).all())

    has_gap, large = ends(gap).low > 0, min_shift * seen.spread
    least = max(min(LEAST_SHARE * gap.value if has_gap else np.inf, large), 1e-12)
    before, counting = _score(seen, edits, seen.margins[edits.rows], edits.rows), []
    for aspect, margins in edits.margins.items():  # the last is of them all together
        moved, by_control = _score(seen, edits, margins, edits.rows) - before
        move, excess = (_mean(seen, edits.rows, weights, m) for m in (moved, moved - by_control))
        shares[aspect] = shares[ALL] = ends(_ratio(move, gap)) if has_gap else UNKNOWN
        if not -large < move.value < least:  # a large move against the gap is a reading too
            counting.append((move, excess))
    is_read = any(beats(*pair, min(level / len(edits.margins), alpha)) for pair in counting)
    is_sure = any(beats(*pair, _SETTLING_ALPHA) for pair in counting)
    is_sure |= ends(move, _SETTLING_ALPHA).high < least and not counting
    is_precise = ends(move).high - move.value <= _PRECISE * max(abs(gap.value), abs(move.value))
    cause = Cause.READ if is_read else _cause_if_unread(seen, edits, ends(move).high / least)
    is_slight = max(np.abs(ends(move))) < large and edits.captured >= CAPTURED
    if cause is Cause.OPEN and is_slight and excess.value < move.value / 2:
        cause = Cause.DISTURBED
    return Explained(shares, cause, is_sure and is_precise, edits)


def _cause_if_unread(seen: Observations, edits: Transferred, most_moved: float) -> Cause:
    """``most_moved`` is the largest move that is not ruled out, over the least that counts."""
    if _exceeds_severity(seen, edits):
        return Cause.NOT_CAPTURED
    # An edit that copies only part of a look would move a model that reads it only part of the way.
    is_captured = edits.captured >= CAPTURED
    if is_captured and most_moved < min(1, edits.captured / _WELL_CAPTURED):
        return Cause.UNMOVED
    if edits.visibility.high < VISIBLE and most_moved < 1:
        return Cause.INVISIBLE
    is_missed = edits.visibility.value >= VISIBLE and not is_captured
    return Cause.NOT_CAPTURED if is_missed else Cause.OPEN


def _exceeds_severity(seen: Observations, edits: Transferred) -> bool:
    """Say whether two values differ in score far more than the labels do, which no case mix can.

    The model is then a better probe than ours, as it is for a thin line in any place.
    """
    rows, ends = np.flatnonzero(edits.codes != MISSING), np.unique(edits.targets)
    if edits.scored_class is None or len(ends) < 2:
        return False
    is_class, codes = seen.cases.codes[rows] == edits.scored_class, edits.codes[rows]
    design = Design(codes, len(edits.targets), is_class[:, None], count_units(seen.units, rows))
    score = seen.margins[rows, edits.scored_class]
    fitted = design.fit(score[:, None])
    contrast = design.of_values[ends[0]] - design.of_values[ends[1]]
    beyond = np.sign(contrast @ score) * contrast - _MOST_SEVERITY * design.of_labels[0]
    error = fitted.spread[0] * np.sqrt(design.repeats * beyond @ beyond)
    return bool(beyond @ score > 2 * error)


def _score(
    seen: Observations, edits: Transferred, margins: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    if edits.scored_class is None:
        return seen.score_of(margins, rows)
    return margins[..., edits.scored_class]


def _gap(seen: Observations, edits: Transferred) -> tuple[Estimate, np.ndarray]:
    """Return the mean gap between the edited images' cells and their targets', and their weights.

    A weight has the sign of the move that is expected, so that moves up and down add up.
    """
    n_values, everyone = len(edits.targets), np.arange(len(edits.codes))
    score, labels = _score(seen, edits, seen.margins, everyone), seen.cases.codes
    cell = np.where(edits.codes == MISSING, 0, 1 + labels * n_values + edits.codes)
    sizes = np.bincount(cell, minlength=1 + len(seen.cases.classes) * n_values)
    means = np.bincount(cell, score, len(sizes)) / sizes.clip(1)
    sources, own = edits.codes[edits.rows], cell[edits.rows]
    other = own - sources + edits.targets[sources]
    is_usable = np.minimum(sizes[own], sizes[other]) >= FEWEST_IN_A_CELL
    expected = np.bincount(sources, (means[other] - means[own]) * is_usable, n_values)
    weights = np.sign(expected)[sources] * is_usable / max(is_usable.sum(), 1)
    by_cell = np.bincount(other, weights, len(sizes)) - np.bincount(own, weights, len(sizes))
    influence = by_cell[cell] * (score - means[cell]) / np.sqrt(sizes * (sizes - 1)).clip(1)[cell]
    return Estimate(float(by_cell @ means), influence, is_usable.sum()), weights


def _mean(seen: Observations, rows: np.ndarray, weights: np.ndarray, moves: np.ndarray) -> Estimate:
    value, influence = float(weights @ moves), np.zeros(len(seen.rows))
    influence[rows] = weights * moves - np.abs(weights) * value
    return Estimate(value, influence, len(rows))


def _ratio(top: Estimate, bottom: Estimate) -> Estimate:
    divisor = bottom.value or np.nan
    influence = (top.influence - top.value / divisor * bottom.influence) / divisor
    return Estimate(top.value / divisor, influence, top.n_units)


def explained_table(explained: dict[str, Explained]) -> pd.DataFrame:
    """Lay out ``explained_``."""
    rows = [
        (name, aspect, *ends)
        for name, own in explained.items()
        for aspect, ends in own.shares.items()
    ]
    table = pd.DataFrame(rows, columns=["attribute", "aspect", "share", "share_low", "share_high"])
    return table.set_index(["attribute", "aspect"]).astype(float)
