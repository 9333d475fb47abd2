"""Tests of an attribute's regression: its effect, its interval, and whether the labels agree.

Effects are AUCs less one half. A shift of ``d`` standard deviations is an AUC of ``Φ(d / √2)``.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
from scipy import special

from skshortcut._stats._regression import Fit, pool, pseudo_inverse

POWER = 0.8
_LEAST_INFORMATION = 1e-6
_PRIOR_INFORMATION = 2  # shrinks the shifts of small values, which are mostly noise
# A label can show an effect if it has the information of ten patients a side, or of four a side
# where the effect is large enough to stand out.
_AMPLE_INFORMATION, _SCANT_INFORMATION, _CLEAR_SIGNAL = 5, 2, 2.5
_SLIGHT = 0.4
_CONFIRMING = (2.0, 2.6)  # the least and the most standard errors that are asked of another label


@dataclass(frozen=True)
class Effect:
    """An effect and its uncertainty.

    ``detectable`` is the true effect that would be found four times in five. ``value_code`` names
    the value that was compared with the rest, or is ``None`` for an attribute as a whole; ``score``
    is the column of the scores.
    """

    value: float
    low: float
    high: float
    p_value: float
    detectable: float
    value_code: int | None = None
    score: int = 0

    def corrected(self, n_tests: float) -> "Effect":
        """Apply Bonferroni's correction to the p-value."""
        return replace(self, p_value=min(1.0, self.p_value * n_tests))


def as_effect(shift: float) -> float:
    """Turn a shift in standard deviations into an AUC less one half."""
    return float(special.ndtr(shift / np.sqrt(2)) - 0.5)


def as_shift(effect: float) -> float:
    """Undo :func:`as_effect`."""
    return float(np.sqrt(2) * special.ndtri(0.5 + effect))


class Comparison:
    """The one test of an attribute: as a whole, and for each value against the rest.

    The first finds many small differences, and the second a rare value that stands out. ``p_value``
    is corrected for both, and for the number of scores.

    As a whole, the shift is twice the standard deviation of the values' shifts. For two equally
    common values that is their difference.
    """

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self.information = fit.information.diagonal().clip(_LEAST_INFORMATION)
        self.is_testable = self.information > _LEAST_INFORMATION * max(1, fit.sizes.sum() / 100)
        self.shifts = fit.moments / self.information[:, None] * self.is_testable[:, None]
        inverse, self.rank = pseudo_inverse(fit.information, fit.sizes.sum())
        self.rank = max(self.rank, 1)
        self.chi_squares = (fit.moments * (inverse @ fit.moments)).sum(axis=0).clip(0)
        self.has_many_values = self.is_testable.sum() > 2
        n_scores = fit.moments.shape[1]
        self.n_tests = n_scores * (2 * self.is_testable.sum() if self.has_many_values else 1)
        t = np.abs(self.shifts) * np.sqrt(self.information)[:, None]
        self.p_by_value = (2 * special.stdtr(fit.freedom, -t) * self.n_tests).clip(1e-300)
        self.p_whole = np.full(n_scores, np.inf)
        if self.has_many_values:
            tail = special.fdtrc(self.rank, fit.freedom, self.chi_squares / self.rank)
            self.p_whole = (2 * n_scores * tail).clip(1e-300)
        by_score = np.minimum(self.p_by_value.min(axis=0), self.p_whole)
        self.score = int(np.lexsort((-self.chi_squares, by_score))[0])
        self.p_value = min(1.0, float(by_score.min()))
        self.strength = (-by_score.min(), self.chi_squares.max())

    def effect(self, alpha: float, level: float, min_effect: float) -> Effect:
        """Return the largest effect that is significant at ``level``, or else the overall one."""
        p_values, sizes = self.p_by_value[:, self.score], np.abs(self.shifts[:, self.score])
        if not self.has_many_values:
            last = int(np.flatnonzero(self.is_testable)[-1])
            return self._of_value(last, alpha, level, min_effect)
        whole = self._of_whole(self.score, alpha, level, min_effect)
        if p_values.min() >= level:
            return whole
        single = self._of_value(
            int((sizes * (p_values < level)).argmax()), alpha, level, min_effect
        )
        return (
            whole
            if self.p_whole[self.score] < level and whole.value > abs(single.value)
            else single
        )

    def open_values(self, alpha: float, min_effect: float) -> np.ndarray:
        """Mark the values for which an effect of this size is not ruled out, on any score."""
        reach = special.stdtrit(self.fit.freedom, 1 - alpha / 2) / np.sqrt(self.information)
        # Ties shrink a shift by their resolution: answers of 0 and 1 hide most of one.
        resolution = self.fit.resolution
        largest = (np.abs(self.shifts) / resolution + reach[:, None] / np.sqrt(resolution)).max(
            axis=1
        )
        return ~self.is_testable | (largest >= as_shift(min_effect))

    def is_open_as_a_whole(self, alpha: float, min_effect: float) -> bool:
        """Say whether many small differences could add up to an effect of this size."""
        score = int(self.chi_squares.argmax())
        return self.has_many_values and self._of_whole(score, alpha, alpha, 0).high >= min_effect

    def missing_information(self, alpha: float, min_effect: float) -> np.ndarray:
        """By value, the patients' worth of information that would settle it four times in five."""
        least = as_shift(min_effect)
        # An estimate near the threshold may be noise, so do not plan as though it were exact.
        seen = np.abs(self.shifts).max(axis=1) - 1 / np.sqrt(self.information)
        room = np.abs(least - seen.clip(0)).clip(least / 2, least)
        z = special.ndtri(1 - alpha / 2) + special.ndtri((1 + POWER) / 2)
        return np.maximum((z / room.clip(0.01)) ** 2 - self.information, self.information / 4)

    def direction(self) -> np.ndarray:
        """Return each value's shift, shrunk by its uncertainty; or one that stands out."""
        information, moments = self.fit.information, self.fit.moments[:, self.score]
        best = int(self.p_by_value[:, self.score].argmin())
        if self.p_by_value[best, self.score] <= self.p_whole[self.score]:
            return np.eye(len(moments))[best] * self.shifts[best, self.score]
        return np.linalg.solve(information + _PRIOR_INFORMATION * np.eye(len(moments)), moments)

    def _of_value(self, code: int, alpha: float, level: float, min_effect: float) -> Effect:
        shift, error = self.shifts[code, self.score], self.information[code] ** -0.5
        reach, critical, slack = error * special.stdtrit(
            self.fit.freedom, [1 - alpha / 2, 1 - level / self.n_tests / 2, POWER]
        )
        ends = (as_effect(shift + side * reach) for side in (0, -1, 1))
        detectable = as_effect(max(critical, as_shift(min_effect)) + slack)
        return Effect(
            next(ends), next(ends), next(ends), self.p_value, detectable, code, self.score
        )

    def _of_whole(self, score: int, alpha: float, level: float, min_effect: float) -> Effect:
        rank, freedom, chi_square = self.rank, self.fit.freedom, self.chi_squares[score]
        shares = self.fit.sizes / self.fit.sizes.sum()
        size = self.fit.information.trace() / (1 - shares @ shares)

        def at(ratio: float, below: float) -> float:
            """The effect at which F falls below this ratio with this chance."""
            if special.fdtr(rank, freedom, ratio) <= below:
                return 0.0
            if ratio * rank > 1000:  # the exact inverse gives up; this is its normal limit
                return as_effect(
                    2 * (np.sqrt((ratio - 1) * rank) - special.ndtri(below)) / size**0.5
                )
            return as_effect(2 * np.sqrt(special.ncfdtrinc(rank, freedom, below, ratio) / size))

        value = as_effect(2 * np.sqrt(max(chi_square - rank, 0) / size))
        low, high = (at(chi_square / rank, below) for below in (1 - alpha / 2, alpha / 2))
        critical = special.fdtri(rank, freedom, 1 - level / (2 * len(self.chi_squares)))
        counts = rank + as_shift(min(min_effect, 0.499)) ** 2 * size / 4
        detectable = at(max(critical, counts / rank), 1 - POWER)
        # An unusually even sample would otherwise rule out more than its size can.
        high = max(high, value, at(special.fdtri(rank, freedom, 0.25), alpha / 2))
        return Effect(value, min(low, value), high, self.p_value, detectable, None, score)


class Agreement(Enum):
    """What the other labels say of the effect in the label that shows it most clearly."""

    SAME = auto()
    UNTESTED = auto()  # no other label can show it
    UNCONFIRMED = auto()  # they can, and neither show it nor rule it out
    DIFFERENT = auto()


def agreement(leader: Comparison, others: Sequence[Fit]) -> Agreement:
    """Look in the other labels for the pattern of shifts that the leader shows."""
    direction = leader.direction()

    def along(fit: Fit) -> tuple[float, float]:
        """In standard errors: the pattern's size as seen, and were it as large as the leader's."""
        expected = np.sqrt(max(direction @ fit.information @ direction, 1e-12))
        return direction @ fit.moments[:, leader.score] / expected, expected

    if not others:
        return Agreement.UNTESTED
    seen, expected = along(pool(others))
    information = (expected / max(np.ptp(direction), 1e-12)) ** 2
    is_clear = expected >= _CLEAR_SIGNAL and information >= _SCANT_INFORMATION
    # Where all labels are small, the others are no less able to show it than the leader is.
    is_slight = information < _AMPLE_INFORMATION and expected < _SLIGHT * along(leader.fit)[1]
    if is_slight and not is_clear and seen < _CONFIRMING[0]:
        return Agreement.UNTESTED
    if seen < np.clip(expected / 2, *_CONFIRMING):
        return Agreement.DIFFERENT if expected - seen > _CONFIRMING[0] else Agreement.UNCONFIRMED
    # Of many labels, a few may share their case mix. Then some other label plainly shows none.
    doubt = -special.ndtri(0.01 / len(others))
    shows_none = (s < 1 and e * min(1, seen / expected) - s > doubt for s, e in map(along, others))
    return Agreement.DIFFERENT if any(shows_none) else Agreement.SAME
