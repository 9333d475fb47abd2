"""Whether one model ranks images better than another, which no shift or threshold changes."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from skshortcut._stats import (
    MIN_PATIENTS,
    Estimate,
    auc,
    balanced_auc,
    bounded_interval,
    count_patients,
    interval,
    mean_over_classes,
)
from skshortcut._utils.attributes import Attribute
from skshortcut.audit._groupings import coarsened, rows_by_value
from skshortcut.audit._observations import Observations
from skshortcut.audit._result import interval_columns
from skshortcut.reports._internal import EVERYONE

# A further attribute is balanced if it is correlated with the label at this p-value...
CORRELATION_P_VALUE = 0.01
# ...and if that keeps this share of the images that could be compared without it.
MIN_SHARE_KEPT = 0.9
# A group's AUC that moves this far against the others forbids a plain "better" or "worse".
CONTRARY_CHANGE = 0.05


class RankingChange(NamedTuple):
    """The balanced AUC of all images and within each value, and what follows from that ``table``.

    ``may_be_wrong_labels`` says that they could explain the change in all images, which is then
    unclear. ``beats_chance`` is of each model.
    """

    table: pd.DataFrame
    outcome: str
    may_be_wrong_labels: bool
    beats_chance: tuple[bool, bool]


def balancing_strata(
    attributes: Mapping[str, Attribute], labels: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Combine the attributes that are correlated with the label, the most correlated first.

    A model that gives up one cue loses AUC within the values of any other attribute, unless that
    cue is balanced there too. Return each image's stratum, and the attributes that were used.
    """
    p_values = {}
    for name, attribute in attributes.items():
        counts = stats.contingency.crosstab(attribute.codes, labels).count
        p_values[name] = stats.chi2_contingency(counts).pvalue
    if not p_values:
        return np.zeros(len(labels), dtype=np.intp), []

    first, *others = sorted(p_values, key=p_values.__getitem__)
    strata = np.unique(attributes[first].codes, return_inverse=True)[1]
    names = [first]
    for name in others:
        combinations = np.column_stack([strata, coarsened(attributes[name]).codes])
        finer = np.unique(combinations, axis=0, return_inverse=True)[1].ravel()
        n_needed = MIN_SHARE_KEPT * _n_comparable(strata, labels)
        keeps_enough = _n_comparable(finer, labels) >= n_needed
        if p_values[name] < CORRELATION_P_VALUE and keeps_enough:
            strata = finer
            names.append(name)
    return strata, names


def _n_comparable(strata: np.ndarray, labels: np.ndarray) -> int:
    """Count the images whose stratum has more than one label."""
    return int((pd.Series(labels).groupby(strata).transform("nunique") > 1).sum())


def compare_rankings(
    before: Observations,
    after: Observations,
    attributes: Mapping[str, Attribute],
    strata: np.ndarray,
    alpha: float,
    may_be_blind: tuple[bool, bool],
) -> RankingChange:
    """Compare the two models' AUCs, with the ``strata`` balanced.

    ``may_be_blind`` says of each model whether wrong labels would explain how its score follows the
    attributes.
    """
    everyone = np.arange(before.n_images)
    groups = {
        (name, value): rows
        for name, attribute in attributes.items()
        for value, rows in rows_by_value(attribute).items()
        if _has_enough_patients(before, rows)
    }
    # Half of alpha is for all images, and the groups share the other half.
    overall = _change(before, after, everyone, strata, alpha, alpha / 2 if groups else alpha)
    records = [overall]
    for rows in groups.values():
        records.append(_change(before, after, rows, strata, alpha, alpha / 2 / len(groups)))

    # Wrong labels gather in the rare cells, to which balancing gives most weight. So a model gains
    # on a blind one by reading the attribute backwards, which changes no rank within a value.
    change = overall["change"]
    loser_may_be_blind = may_be_blind[0] if change == "rose" else may_be_blind[1]
    is_in_doubt = (
        change != "unclear"
        and loser_may_be_blind
        and _change_within_strata(before, after, strata, alpha) != change
    )
    if is_in_doubt:
        overall["change"] = "unclear"

    index = pd.MultiIndex.from_tuples([(EVERYONE, EVERYONE), *groups], names=["attribute", "value"])
    table = pd.DataFrame(records, index)

    def beats_chance(observations: Observations) -> bool:
        estimate = _balanced_auc(observations, everyone, strata)
        return bounded_interval(estimate, before.patients, alpha).low > 0.5

    above_chance = (beats_chance(before), beats_chance(after))
    return RankingChange(table, _outcome(table, *above_chance), is_in_doubt, above_chance)


def _has_enough_patients(observations: Observations, rows: np.ndarray) -> bool:
    labels = observations.cases.codes[rows]
    is_commonest = labels == np.bincount(labels).argmax()
    sides = (rows[is_commonest], rows[~is_commonest])
    return all(count_patients(observations.patients, side) >= MIN_PATIENTS for side in sides)


def _balanced_auc(observations: Observations, rows: np.ndarray, strata: np.ndarray) -> Estimate:
    patients = observations.patients_of(rows)
    return mean_over_classes(
        lambda score, is_positive: balanced_auc(score, is_positive, patients, strata[rows]),
        observations.margins[rows],
        observations.cases.codes[rows],
    )


def _change(
    before: Observations,
    after: Observations,
    rows: np.ndarray,
    strata: np.ndarray,
    alpha: float,
    level: float,
) -> dict[str, float | str]:
    """Compare the AUCs of some images. The change is tested at ``level``."""
    first = _balanced_auc(before, rows, strata)
    second = _balanced_auc(after, rows, strata)
    difference = second - first
    patients = before.patients_of(rows)
    return {
        "before": first.value,
        "after": second.value,
        **interval_columns("difference", interval(difference, patients, alpha)),
        "change": _direction(difference, patients, level),
    }


def _change_within_strata(
    before: Observations, after: Observations, strata: np.ndarray, alpha: float
) -> str:
    """Say how the AUC among images of one stratum changed."""
    auc_within = partial(auc, patients=before.patients, within=strata)
    first = mean_over_classes(auc_within, before.margins, before.cases.codes)
    second = mean_over_classes(auc_within, after.margins, after.cases.codes)
    return _direction(second - first, before.patients, alpha)


def _direction(difference: Estimate, patients: np.ndarray | None, level: float) -> str:
    if difference.n_patients < MIN_PATIENTS / 2:  # uneven weights make the patients worth fewer
        return "unclear"
    tested = interval(difference, patients, level)
    if tested.low > 0:
        return "rose"
    return "fell" if tested.high < 0 else "unclear"


def _outcome(table: pd.DataFrame, first_beats_chance: bool, second_beats_chance: bool) -> str:
    """A change in one group must also show in all images, and no group may contradict it."""
    some_rose = (table["change"] == "rose").any()
    some_fell = (table["change"] == "fell").any()
    if some_rose and some_fell:
        return "mixed"

    overall = table.iloc[0]
    may_have_fallen = (table["difference_high"] < 0) & (table["difference"] < -CONTRARY_CHANGE)
    may_have_risen = (table["difference_low"] > 0) & (table["difference"] > CONTRARY_CHANGE)
    is_gain = some_rose and overall["difference_low"] > 0 and not may_have_fallen.any()
    is_loss = some_fell and overall["difference_high"] < 0 and not may_have_risen.any()
    if is_gain and second_beats_chance:
        return "better"
    if is_loss and first_beats_chance:
        return "worse"
    return "unclear"
