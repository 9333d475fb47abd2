"""Performance by group: ``group_performance_``, ``operating_points_`` and ``calibration_``."""

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats import (
    MIN_PATIENTS,
    UNKNOWN,
    Interval,
    bounded_interval,
    count_patients,
    share_interval,
)
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._groupings import for_tables, rows_by_value
from skshortcut.audit._observations import Observations
from skshortcut.audit._rates import CLINICAL_RATES, rates_of
from skshortcut.audit._result import CheckResult, interval_columns
from skshortcut.reports._internal import EVERYONE

Groups = dict[tuple[str, str], np.ndarray]  # the rows of each attribute and value


def tabulate_group_performance(evidence: Evidence) -> CheckResult:
    """Give the three tables. The last two start with a row for all images."""
    observations = evidence.observations
    alpha = evidence.settings.alpha
    groups = {
        (name, value): rows
        for name, attribute in evidence.attributes.items()
        for value, rows in rows_by_value(for_tables(attribute)).items()
    }
    with_everyone = {(EVERYONE, EVERYONE): np.arange(observations.n_images)} | groups
    tables = {
        "groups": _by_value_and_label(observations, groups, alpha),
        "operating_points": _operating_points(observations, with_everyone, alpha),
        "calibration": _calibration(observations, with_everyone, alpha),
    }
    return CheckResult(tables=tables)


def _share_correct(observations: Observations, rows: np.ndarray, alpha: float) -> Interval:
    if observations.predicted is None:
        return UNKNOWN
    return share_interval(observations.is_correct[rows], observations.patients_of(rows), alpha)


def _by_value_and_label(observations: Observations, groups: Groups, alpha: float) -> pd.DataFrame:
    """Also mark each attribute's ``worst`` cell, among those that have enough patients."""
    if not groups:
        return pd.DataFrame()
    cases = observations.cases
    labels = np.unique(cases.codes)
    records = []
    for (name, value), rows in groups.items():
        auc = bounded_interval(observations.auc_of(rows), observations.patients_of(rows), alpha)
        for label in labels:
            cell = rows[cases.codes[rows] == label]
            records.append(
                {
                    "attribute": name,
                    "value": value,
                    "label": cases.classes[label].item(),
                    "images": len(cell),
                    "groups": count_patients(observations.patients, cell),
                    **interval_columns("correct", _share_correct(observations, cell, alpha)),
                    **interval_columns("auc", auc),
                }
            )
    table = pd.DataFrame(records)
    correct = table["correct"].where(table["groups"] >= MIN_PATIENTS)
    lowest = correct.groupby(table["attribute"]).transform("min")
    highest = correct.groupby(table["attribute"]).transform("max")
    return table.assign(worst=(correct == lowest) & (lowest < highest))


def _operating_points(observations: Observations, groups: Groups, alpha: float) -> pd.DataFrame:
    """The rates at the threshold; empty for more classes than two."""
    if not observations.cases.is_binary:
        return pd.DataFrame()
    rates = rates_of(observations)
    records = []
    for rows in groups.values():
        record: dict[str, float] = {"images": len(rows)}
        for name in CLINICAL_RATES:  # these columns are there even without a positive class
            record |= interval_columns(name, UNKNOWN)
        for name, rate in rates.items():
            counted = rows[rate.is_counted(observations, rows)]
            record |= interval_columns(name, _share_correct(observations, counted, alpha))
        records.append(record)
    return pd.DataFrame(records, _index(groups))


def _calibration(observations: Observations, groups: Groups, alpha: float) -> pd.DataFrame:
    """The positives observed over those expected; empty without their probabilities."""
    if not observations.has_positive_class or observations.meaning.scale == "score":
        return pd.DataFrame()
    records = []
    for rows in groups.values():
        is_ill = observations.cases.codes[rows] == 1
        n_expected = special.expit(observations.score[rows]).sum()
        prevalence = share_interval(is_ill, observations.patients_of(rows), alpha)
        ratio = np.array(prevalence) * len(rows) / max(n_expected, 1e-12)
        counts = {"images": len(rows), "observed": is_ill.sum(), "expected": n_expected}
        records.append(counts | interval_columns("ratio", ratio))
    return pd.DataFrame(records, _index(groups))


def _index(groups: Groups) -> pd.MultiIndex:
    return pd.MultiIndex.from_tuples(groups, names=["attribute", "value"])
