"""Whether the score differs by an attribute: shown, ruled out, or neither.

An effect is an AUC less one half, so it runs from -0.5 to 0.5.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from skshortcut._stats._effects import POWER, Effect
from skshortcut._stats._rank_regression import RANK_VARIANCE, RankFit, pool_fits


@dataclass(frozen=True)
class RankContrast:
    """One comparison, on one column of the scores and among the images of some ``labels``.

    ``value`` is the code of the value that is compared with the others. It is ``None`` for the
    comparison of all values at once, and then ``highest`` and ``lowest`` are the two that stand
    out most.
    """

    effect: Effect
    labels: tuple[int, ...]
    score_column: int
    value: int | None = None
    highest: int = 0
    lowest: int = 0


@dataclass(frozen=True)
class AssociationTest:
    """The outcome of all comparisons between an attribute's values.

    Attributes
    ----------
    contrast : RankContrast
        The one to report: the first that shows an effect, and else that of all labels together.
    fits, pooled : tuple of RankFit, and RankFit
        The fit of each label, and of all together.
    is_significant : bool
        Some comparison is significant, after correction for all of them.
    is_shown : bool
        Some comparison is both significant and as large as the minimum effect.
    is_ruled_out : bool
        With all labels together, the interval of every value lies within the minimum effect.
    is_ruled_out_in_each_label : bool
        The same holds in each label on its own.
    strength : float
        The evidence for an effect, less a penalty for the number of values, as in the Bayesian
        information criterion. It serves to compare attributes.
    """

    contrast: RankContrast
    fits: tuple[RankFit, ...]
    pooled: RankFit
    is_significant: bool
    is_shown: bool
    is_ruled_out: bool
    is_ruled_out_in_each_label: bool
    strength: float

    def effect_of(self, contrast: RankContrast) -> float:
        """Estimate here the effect of a comparison that another test of the attribute made.

        It is 0 if the values cannot be compared here.
        """
        fits = [fit for fit in self.fits if set(fit.labels) & set(contrast.labels)]
        if not fits:
            return 0.0
        fit = pool_fits(fits)
        if contrast.value is None:
            return _omnibus_effect(fit, _omnibus_statistics(fit)[contrast.score_column])
        rank_sum = fit.rank_sums[contrast.value, contrast.score_column]
        return float(rank_sum / max(fit.information[contrast.value], 1e-12))


def association_test(
    fits: Sequence[RankFit], alpha: float, level: float, min_effect: float
) -> AssociationTest | None:
    """Test an attribute in all labels together and in each alone; ``None`` if there are no fits.

    The second finds an effect that only one label has, or that runs opposite ways in two. By
    Bonferroni's rule, half of ``level`` goes to the labels together, and the labels share the rest.
    Intervals have coverage ``1 - alpha``.
    """
    if not fits:
        return None
    pooled = pool_fits(fits)
    if len(fits) == 1:
        contrasts = _contrasts(pooled, 1, alpha, level, min_effect)
    else:
        contrasts = _contrasts(pooled, 2, alpha, level, min_effect)
        by_label = [
            c for fit in fits for c in _contrasts(fit, 2 * len(fits), alpha, level, min_effect)
        ]
        contrasts += sorted(by_label, key=lambda contrast: contrast.effect.p_value)

    significant = [contrast for contrast in contrasts if contrast.effect.p_value < level]
    shown = [contrast for contrast in significant if abs(contrast.effect.value) >= min_effect]
    is_small = _largest_plausible_effects(pooled, alpha / 2).max() < min_effect
    # Every label must pass, so one side of each interval is enough (an intersection-union test).
    is_small_in_each = all(_largest_plausible_effects(f, alpha).max() < min_effect for f in fits)
    penalty = _omnibus_df(pooled) * np.log(pooled.sizes.sum())
    return AssociationTest(
        contrast=shown[0] if shown else contrasts[0],
        fits=tuple(fits),
        pooled=pooled,
        is_significant=bool(significant),
        is_shown=bool(shown),
        is_ruled_out=not shown and bool(is_small),
        is_ruled_out_in_each_label=not shown and is_small_in_each,
        strength=float(_omnibus_statistics(pooled).max() - penalty),
    )


def _contrasts(
    fit: RankFit, n_shares: int, alpha: float, level: float, min_effect: float
) -> list[RankContrast]:
    """Return a fit's clearest comparisons, with p-values corrected for ``n_shares`` such fits.

    Of many values, the comparison of all at once finds many small differences, and that of each
    with the rest finds a rare value that stands out. Each kind has half of the level.
    """
    testable = np.flatnonzero(fit.information)
    n_shares *= fit.rank_sums.shape[1]
    if len(testable) <= 2:  # the two values' comparisons are the same, but for the sign
        return [_value_contrast(fit, testable[-1:], n_shares, alpha, level, min_effect)]
    return [
        _omnibus_contrast(fit, 2 * n_shares, alpha, level, min_effect),
        _value_contrast(fit, testable, 2 * n_shares * len(testable), alpha, level, min_effect),
    ]


def _value_contrast(
    fit: RankFit, values: np.ndarray, n_tests: int, alpha: float, level: float, min_effect: float
) -> RankContrast:
    """Compare each of some values with the rest, on each score, by the rank-sum test.

    Return the largest effect that is significant or, if none is, the one that comes nearest.
    """
    information = fit.information[values, None]
    effects = fit.rank_sums[values] / information
    errors = np.sqrt(RANK_VARIANCE / information)
    z_scores = np.abs(effects) / errors
    z_critical = -special.ndtri(level / n_tests / 2)
    is_significant = z_scores > z_critical
    merit = np.where(is_significant, np.abs(effects), 0) if is_significant.any() else z_scores
    row, column = np.unravel_index(merit.argmax(), merit.shape)

    value = effects[row, column]
    error = errors[row, 0]
    margin = special.ndtri(1 - alpha / 2) * error
    detectable = max(z_critical * error, min_effect) + special.ndtri(POWER) * error
    p_value = 2 * special.ndtr(-z_scores[row, column])
    effect = _bounded_effect(value, value - margin, value + margin, p_value, detectable)
    return RankContrast(effect.corrected(n_tests), fit.labels, int(column), int(values[row]))


def _omnibus_statistics(fit: RankFit) -> np.ndarray:
    """Return Kruskal and Wallis's statistic for each score."""
    is_present = fit.sizes > 0
    squares = fit.rank_sums[is_present] ** 2 / fit.sizes[is_present, None]
    return squares.sum(axis=0) / RANK_VARIANCE


def _omnibus_df(fit: RankFit) -> float:
    """Return that statistic's degrees of freedom: its mean where there is no effect.

    Adjustment lowers the mean, and the variance by more, so the chi-squared test stays valid.
    """
    is_present = fit.sizes > 0
    return max(1.0, float((fit.information[is_present] / fit.sizes[is_present]).sum()))


def _effective_size(fit: RankFit) -> float:
    """Return the number of patients, less those that the adjustment uses up."""
    shares = fit.sizes / fit.sizes.sum()
    return float(fit.information.sum() / (1 - shares @ shares))


def _omnibus_effect(fit: RankFit, statistic: float) -> float:
    """Turn a statistic into twice the standard deviation of the values' true mean ranks.

    For two equally common values, that would be their difference.
    """
    excess = max(statistic - _omnibus_df(fit), 0)
    return float(2 * np.sqrt(excess * RANK_VARIANCE / _effective_size(fit)))


def _omnibus_contrast(
    fit: RankFit, n_tests: int, alpha: float, level: float, min_effect: float
) -> RankContrast:
    """Compare all values at once, on the score that differs most.

    The interval takes the square root of the statistic to be normal, with a variance of at most 1.
    """
    statistics = _omnibus_statistics(fit)
    df = _omnibus_df(fit)
    column = int(statistics.argmax())

    def effect_at(root: float) -> float:
        return _omnibus_effect(fit, max(root, 0) ** 2)

    root = np.sqrt(statistics[column])
    margin = special.ndtri(1 - alpha / 2)
    critical_root = np.sqrt(special.chdtri(df, level / n_tests))
    min_root = np.sqrt(df + (min_effect / 2) ** 2 * _effective_size(fit) / RANK_VARIANCE)
    effect = _bounded_effect(
        value=effect_at(root),
        low=effect_at(root - margin),
        high=effect_at(max(root, np.sqrt(df)) + margin),  # an unusually even sample proves no more
        p_value=special.chdtrc(df, statistics[column]),
        detectable=effect_at(max(critical_root, min_root) + special.ndtri(POWER)),
    )
    z_scores = fit.rank_sums[:, column] / np.sqrt(fit.information.clip(1e-12))
    return RankContrast(
        effect.corrected(n_tests),
        fit.labels,
        column,
        highest=int(z_scores.argmax()),
        lowest=int(z_scores.argmin()),
    )


def _largest_plausible_effects(fit: RankFit, tail: float) -> np.ndarray:
    """Bound each value's effect on any score; the bound is too low with probability ``tail``.

    Ties shrink an effect in proportion to the resolution: answers of 0 and 1 hide most of one. The
    bound is scaled up to allow for that.
    """
    information = fit.information.clip(1e-12)[:, None]
    resolution = fit.resolution.clip(1e-12)
    effects = np.abs(fit.rank_sums) / information / resolution
    errors = np.sqrt(RANK_VARIANCE / information / resolution)
    return (effects - special.ndtri(tail) * errors).max(axis=1)


def _bounded_effect(
    value: float, low: float, high: float, p_value: float, detectable: float
) -> Effect:
    value, low, high, detectable = np.clip([value, low, high, detectable], -0.5, 0.5).tolist()
    return Effect(value, low, high, float(p_value), detectable)
