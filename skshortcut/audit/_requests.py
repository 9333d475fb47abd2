"""How many more patients would settle what is open only for want of them.

Every *cell*, the patients with one value of an attribute and one label, is to be filled up to one
*quota*. It is the smallest with which, if the model treats the groups alike, all attributes are
ruled out with the probability ``POWER``. It is worked out for the tests of the score's ranks and of
the rates. Those of the AUC are left out, since an AUC is the more precise.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats import POWER, RANK_VARIANCE, GroupMeans, ranks_within_labels
from skshortcut._utils.attributes import Attribute
from skshortcut.audit._associations import scored_classes
from skshortcut.audit._decision import is_required
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._groupings import names_in_tables
from skshortcut.audit._observations import Observations
from skshortcut.audit._result import Answer, Obstacle
from skshortcut.audit._settings import Settings
from skshortcut.audit._sites import is_sample_of_sites, max_spread_of_figures

ANOTHER_VALUE = "(another value)"  # which must be collected, where an attribute has only one

# Round numbers: the multiples of 5 below 100, and then those of two figures below a million.
QUOTAS = [*range(10, 100, 5), *(n * 10**power for power in range(1, 5) for n in range(10, 100))]
_MAX_VARIANCE_OF_A_RATE = 0.25


@dataclass(frozen=True)
class _Test:
    """Some measures of one label's patients, with what the audit asks of them.

    ``variances`` are those that the audit's intervals use. All arrays have an entry by measure.
    """

    means: GroupMeans
    variances: np.ndarray
    max_differences: np.ndarray
    max_spreads: np.ndarray


def request_patients(evidence: Evidence, unsettled: Sequence[Answer]) -> list[dict[str, Any]]:
    """Return a request for each attribute that more patients could clear."""
    lacks_patients = (Obstacle.FEW_PATIENTS, Obstacle.NOT_COMPARABLE)
    answers = {
        answer.cue: answer
        for answer in unsettled
        if answer.obstacle in lacks_patients
        and answer.cue in evidence.attributes
        and evidence.associations[answer.cue].showing_test is None
    }
    n_required = sum(is_required(answer, evidence.settings.require) for answer in answers.values())
    # Each attribute needs this much, if all are to be ruled out with the probability ``POWER``.
    power = POWER ** (1 / max(n_required, 1))
    requests = [_request(evidence, name, power) for name in answers]
    return [request for request in requests if request is not None]


def _request(evidence: Evidence, name: str, power: float) -> dict[str, Any] | None:
    """Find one attribute's quota. There is none if no number would do, as with ``max_gap=0``."""
    observations = evidence.observations
    attribute = evidence.attributes[name]
    if len(attribute.values) < 2:
        attribute = Attribute(attribute.codes, [*attribute.values, ANOTHER_VALUE])
    labels = np.unique(observations.cases.codes).tolist()
    settings = evidence.settings
    of_ranks = [_test_of_ranks(observations, attribute, label, settings) for label in labels]
    of_rates = [_test_of_a_rate(observations, attribute, label, settings) for label in labels]
    n_patients = np.hstack([test.means.n_patients for test in of_rates])
    are_sites = is_sample_of_sites(attribute)

    def is_enough(quota: int) -> bool:
        # What is open may be a test that is left out here, so the smallest cell at least doubles.
        if quota < 2 * n_patients.min():
            return False
        return _chance_to_pass(of_ranks + of_rates, quota, settings, are_sites) >= power

    position = bisect_left(QUOTAS, True, key=is_enough)
    if position == len(QUOTAS):
        return None
    quota = QUOTAS[position]
    cells = _cells(attribute, observations.cases.classes[labels], n_patients, quota)
    association = evidence.associations[name]
    return {
        "attribute": name,
        "kind": "value" if attribute.numbers is None else "band",
        "n_groups": len(attribute.values),
        "quota": quota,
        "needed": sum(cell["needed"] for cell in cells),
        "cells": cells,
        "alike_in": list(association.confounders) if association.is_inseparable else [],
    }


def _cells(
    attribute: Attribute, classes: np.ndarray, n_patients: np.ndarray, quota: int
) -> list[dict[str, Any]]:
    """List the cells that are short. ``n_patients`` has shape ``(n_values, n_classes)``.

    Rare values share their rows, as in every table, since they may identify a patient.
    """
    values = names_in_tables(attribute)
    index = pd.MultiIndex.from_product([values, classes.tolist()], names=["value", "label"])
    cells = pd.DataFrame({"patients": n_patients.ravel()}, index)
    cells["needed"] = (quota - cells["patients"]).clip(lower=0)
    cells = cells.groupby(["value", "label"], sort=False).sum().reset_index()
    return cells[cells["needed"] > 0].to_dict("records")


def _chance_to_pass(
    tests: Sequence[_Test], quota: int, settings: Settings, are_sites: bool
) -> float:
    """Return the probability that the groups are ruled out, one by one or, as sites, together."""
    n_differences = sum(test.means.deviations.size for test in tests)
    z_to_rule_out = special.ndtri(1 - settings.alpha)
    z_to_stand_out = special.ndtri(1 - settings.alpha / 2 / n_differences)

    one_by_one = 1.0
    together = 1.0 if are_sites else 0.0
    for test in tests:
        errors = test.means.errors_of_differences(quota, test.variances)
        limits = test.max_differences - z_to_rule_out * errors
        one_by_one *= test.means.chance_of_small_differences(quota, limits)
        if are_sites:
            limits = np.maximum(limits, z_to_stand_out * errors)
            together *= test.means.chance_of_small_differences(quota, limits)
            together *= test.means.chance_of_small_spread(quota, test.max_spreads, settings.alpha)
    return max(one_by_one, together)


def _rows_of(observations: Observations, attribute: Attribute, label: int) -> np.ndarray:
    return np.flatnonzero(attribute.is_known & (observations.cases.codes == label))


def _group_means(
    observations: Observations, attribute: Attribute, rows: np.ndarray, values: np.ndarray
) -> GroupMeans:
    patients = observations.patients_of(rows)
    return GroupMeans.of(values, attribute.codes[rows], patients, len(attribute.values))


def _test_of_ranks(
    observations: Observations, attribute: Attribute, label: int, settings: Settings
) -> _Test:
    """Describe the test of an association. Ties shrink an effect, as they do the variance."""
    rows = _rows_of(observations, attribute, label)
    columns = [code for code in scored_classes(observations) if code is not None]
    scores = observations.margins[rows][:, columns]
    weights = observations.weights_of(rows)
    ranks = ranks_within_labels(scores, observations.cases.codes[rows], weights)
    means = _group_means(observations, attribute, rows, ranks)

    tie_correction = np.ones(len(columns))
    n_patients = means.n_patients.sum()
    if n_patients > 1:
        variance_without_ties = RANK_VARIANCE * (n_patients - 1) / (n_patients + 1)
        tie_correction = np.minimum(1, ranks.var(axis=0) / variance_without_ties)
    min_effects = settings.min_effect * tie_correction
    max_spreads = min_effects / 2  # an association's effect is twice the spread
    return _Test(means, RANK_VARIANCE * tie_correction, min_effects, max_spreads)


def _test_of_a_rate(
    observations: Observations, attribute: Attribute, label: int, settings: Settings
) -> _Test:
    """Describe the test of a gap in one label's recall; without a threshold, the hardest one."""
    rows = _rows_of(observations, attribute, label)
    means = _group_means(observations, attribute, rows, observations.is_correct[rows, None])
    if observations.predicted is None:
        means = replace(means, variances=np.array([_MAX_VARIANCE_OF_A_RATE]))
    max_spread = max_spread_of_figures(settings)
    return _Test(means, means.variances, np.array([settings.max_gap]), np.array([max_spread]))
