"""One attribute's fits in all labels, taken together: is an effect shown, ruled out, or neither?"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from skshortcut._stats._association import Agreement, Comparison, Effect, agreement
from skshortcut._stats._regression import Fit, pool

_LARGEST_EFFECT = 0.499


class Study:
    """Tests an attribute in all labels at once and, with ``by_label``, in each on its own.

    The second finds an effect that only one label has, or that runs opposite ways in two. Half of
    ``level`` goes to the first test, and the labels share the rest.

    Attributes
    ----------
    effect : Effect or None
        The pooled effect, unless only one label's is shown. ``None`` if nothing can be compared.
    p_value : float
        Corrected for all tests in this study.
    is_shown : bool
        The effect is significant, and at least ``min_effect``.
    labels : tuple of int
        The labels in which ``effect`` was measured.
    """

    def __init__(
        self,
        fits: Sequence[Fit],
        alpha: float,
        level: float,
        min_effect: float,
        *,
        by_label: bool = True,
    ) -> None:
        self.fits, self.alpha, self.level, self.by_label = fits, alpha, level, by_label
        self.min_effect = min(min_effect, _LARGEST_EFFECT)
        self.effect: Effect | None = None
        self.p_value, self.is_shown = 1.0, False
        self.labels: tuple[int, ...] = ()
        if not fits:
            return
        self.pooled = Comparison(pool(fits))
        self.singles = [Comparison(fit) for fit in fits] if by_label and len(fits) > 1 else []
        tests = [(self.pooled, 2 if self.singles else 1)]
        tests += [(single, 2 * len(fits)) for single in sorted(self.singles, key=_p_value)]
        effects = [test.effect(alpha, level / n, self.min_effect).corrected(n) for test, n in tests]
        shown = [e.p_value < level and abs(e.value) >= self.min_effect for e in effects]
        best = int(np.argmax(shown))
        self.effect, self.is_shown = effects[best], bool(shown[best])
        self.labels = tests[best][0].fit.labels
        self.p_value = min(effect.p_value for effect in effects)

    def like(self, fits: Sequence[Fit]) -> "Study":
        """Put other fits to the same tests."""
        return Study(fits, self.alpha, self.level, self.min_effect, by_label=self.by_label)

    @property
    def is_significant(self) -> bool:
        return bool(self.p_value < self.level)

    @property
    def n_images(self) -> int:
        return sum(fit.n_images for fit in self.fits)

    @cached_property
    def leader(self) -> int:
        """The position of the fit that shows the effect most clearly."""
        strengths = [Comparison(fit).strength for fit in self._of_best_score]
        return strengths.index(max(strengths))

    @cached_property
    def agreement(self) -> Agreement:
        """Whether the other labels show what the leader does."""
        others = list(self._of_best_score)
        return agreement(Comparison(others.pop(self.leader)), others)

    @cached_property
    def open_values(self) -> np.ndarray:
        """The codes of the values for which an effect that counts is not ruled out."""
        return np.flatnonzero(self.pooled.open_values(self.alpha, self.min_effect))

    @cached_property
    def doubtful_labels(self) -> tuple[int, ...]:
        """Labels that hint at an effect which the pooled estimate would average away."""
        level = self.alpha / max(len(self.singles), 1)
        return tuple(
            label
            for single in self.singles
            if single.p_value < level
            and abs(single.effect(self.alpha, level, self.min_effect).value) >= self.min_effect
            for label in single.fit.labels
        )

    @property
    def is_ruled_out(self) -> bool:
        if self.effect is None or self.is_shown or len(self.open_values) or self.doubtful_labels:
            return False
        return not self.pooled.is_open_as_a_whole(self.alpha, self.min_effect)

    @property
    def is_ruled_out_in_each(self) -> bool:
        """Whether each label rules the effect out on its own, for every value."""
        # All must hold at once, so each needs only one side of its interval.
        return not any(
            single.open_values(2 * self.alpha, self.min_effect).any() for single in self.singles
        )

    @property
    def has_opposite_labels(self) -> bool:
        """Whether two labels clearly move opposite ways: towards each other, or apart."""
        if len(self.fits) != 2:
            return False
        other, leader = self._of_best_score[1 - self.leader], self._of_best_score[self.leader]
        direction = Comparison(leader).direction()
        return bool(
            direction @ other.moments[:, 0]
            < -2 * np.sqrt(direction @ other.information @ direction)
        )

    def share_left(self, fits: Sequence[Fit]) -> float:
        """Say how much of this study's shifts remains in fits that allow for something more."""
        direction, score = self.pooled.direction(), self.pooled.score

        def size(fit: Fit) -> float:
            information = max(direction @ fit.information @ direction, 1e-12)
            return float(direction @ fit.moments[:, score] * fit.spread[score] / information)

        return size(pool(fits)) / (size(self.pooled.fit) or np.inf) if fits else 0.0

    def needed(self) -> np.ndarray:
        """By value, the further information that would settle it; a patient gives at most 1."""
        missing = self.pooled.missing_information(self.alpha, self.min_effect)
        return np.where(self.pooled.is_testable, missing, missing.max())

    def value_shifts(self) -> np.ndarray:
        """Return each value's shift in the labels of ``effect``, in standard errors."""
        fit = pool([fit for fit in self._of_best_score if fit.labels[0] in self.labels])
        return fit.moments[:, 0] / np.sqrt(fit.information.diagonal().clip(1e-6))

    @cached_property
    def _of_best_score(self) -> list[Fit]:
        return [fit.of_score(self.effect.score if self.effect else 0) for fit in self.fits]


def _p_value(comparison: Comparison) -> float:
    return comparison.p_value
