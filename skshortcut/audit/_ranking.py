"""Whether one model ranks images better than another, which no shift or threshold changes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skshortcut._stats import (
    MIN_UNITS,
    Estimate,
    balanced_auc,
    bounded_interval,
    count_units,
    interval,
    mean_over_classes,
)
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit._groups import EVERYONE, rows_by_value
from skshortcut.audit._observations import Observations
from skshortcut.audit._pairs import coarsened

_TIED, _MOSTLY = 0.01, 0.9  # a p-value, and a share of the images
_WORRYING_FALL = 0.05
Sides = tuple[Observations, Observations]


def strata_of(attributes: dict[str, Attribute], labels: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Combine the attributes that are tied to the label, the most tied first, while labels meet.

    A model that gives up one cue loses AUC within the values of any other attribute, unless that
    cue is balanced there too.
    """

    def chance_of(codes: np.ndarray) -> float:
        return float(stats.chi2_contingency(stats.contingency.crosstab(codes, labels).count).pvalue)

    def matched(strata: np.ndarray) -> float:
        return float((pd.Series(labels).groupby(strata).transform("nunique") > 1).mean())

    chances = {name: chance_of(values.codes) for name, values in attributes.items()}
    strata, names = np.zeros(len(labels), dtype=np.intp), list[str]()
    for name in sorted(chances, key=chances.__getitem__):
        codes = (coarsened(attributes[name]) if names else attributes[name]).codes - MISSING
        finer = pd.factorize(strata * (codes.max() + 1) + codes, sort=True)[0]
        if not names or (chances[name] < _TIED and matched(finer) >= _MOSTLY * matched(strata)):
            strata, names = finer, [*names, name]
    return strata, names


def _balanced(seen: Observations, rows: np.ndarray, strata: np.ndarray) -> Estimate:
    units = seen.units_of(rows)
    return mean_over_classes(
        lambda score, positive: balanced_auc(score, positive, units, strata[rows]),
        seen.margins[rows],
        seen.cases.codes[rows],
    )


def compare_rankings(
    sides: Sides, attributes: dict[str, Attribute], strata: np.ndarray, alpha: float
) -> tuple[pd.DataFrame, str]:
    """Return the balanced AUC of all images and within each value, and the outcome."""
    labels, units = sides[0].cases.codes, sides[0].units
    subsets = {(EVERYONE, EVERYONE): np.arange(len(labels))}
    for name, values in attributes.items():
        for value, rows in rows_by_value(values):
            is_commonest = labels[rows] == np.bincount(labels[rows]).argmax()
            if (
                min(count_units(units, rows[side]) for side in (is_commonest, ~is_commonest))
                >= MIN_UNITS
            ):
                subsets[name, value] = rows
    table: list[dict[str, Any]] = []
    for position, rows in enumerate(subsets.values()):
        before, after = (_balanced(seen, rows, strata) for seen in sides)
        own = sides[0].units_of(rows)
        # Half of alpha is for all images, and the values share the other half.
        level = alpha / min(len(subsets), 2) / (len(subsets) - 1 if position else 1)
        shown, strict = (interval(after - before, own, a) for a in (alpha, level))
        is_telling = min(before.n_units, after.n_units) >= MIN_UNITS / 2
        change = "rose" if strict.low > 0 else "fell" if strict.high < 0 else "unclear"
        ends = {
            "difference": shown.value,
            "difference_low": shown.low,
            "difference_high": shown.high,
        }
        table.append(
            {"before": before.value, "after": after.value}
            | ends
            | {"change": change if is_telling else "unclear"}
        )
        if not position:
            has_skill = [bounded_interval(side, own, alpha).low > 0.5 for side in (before, after)]
    found = pd.DataFrame(table, pd.MultiIndex.from_tuples(subsets, names=["attribute", "value"]))
    return found, _outcome(found, has_skill)


def _outcome(table: pd.DataFrame, has_skill: list[bool]) -> str:
    rose, fell = ((table["change"] == change).any() for change in ("rose", "fell"))
    if rose and fell:
        return "mixed"
    # A large move the other way that falls short of proof still forbids a plain answer.
    may_fall = ((table["difference_high"] < 0) & (table["difference"] < -_WORRYING_FALL)).any()
    may_rise = ((table["difference_low"] > 0) & (table["difference"] > _WORRYING_FALL)).any()
    whole = table.iloc[0]  # one group's move must show in all images too
    if rose and whole["difference_low"] > 0 and has_skill[1] and not may_fall:
        return "better"
    return (
        "worse"
        if fell and whole["difference_high"] < 0 and has_skill[0] and not may_rise
        else "unclear"
    )
