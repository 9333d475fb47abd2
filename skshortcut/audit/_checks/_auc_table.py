"""How much of the AUC is each attribute's: ``harm_``."""

import numpy as np
import pandas as pd

from skshortcut._stats import Estimate, auc, balanced_auc, bounded_interval, mean_over_classes
from skshortcut._utils.attributes import Attribute
from skshortcut.audit._attribute_auc import attribute_alone_auc
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._observations import Observations
from skshortcut.audit._result import CheckResult, interval_columns

_AUCS = ("auc", "auc_attribute_alone", "auc_within", "auc_balanced")


def tabulate_aucs(evidence: Evidence) -> CheckResult:
    """Give a row for each attribute, on the images that have a value."""
    observations = evidence.observations
    settings = evidence.settings
    table = []
    for attribute in evidence.attributes.values():
        rows = np.flatnonzero(attribute.is_known)
        patients = observations.patients_of(rows)
        row: dict[str, float] = {}
        for name, estimate in four_aucs(observations, attribute, settings.seed).items():
            row |= interval_columns(name, bounded_interval(estimate, patients, settings.alpha))
        labels_by_value = pd.Series(observations.cases.codes[rows]).groupby(attribute.codes[rows])
        row["images"] = len(rows)
        row["images_unmatched"] = int((labels_by_value.transform("nunique") < 2).sum())
        table.append(row)

    index = pd.Index(list(evidence.attributes), name="attribute", dtype=object)
    columns = [name + end for name in _AUCS for end in ("", "_low", "_high")]
    columns += ["images", "images_unmatched"]
    return CheckResult(tables={"harm": pd.DataFrame(table, index, columns)})


def four_aucs(observations: Observations, attribute: Attribute, seed: int) -> dict[str, Estimate]:
    """Estimate the four AUCs of the images that have a value."""
    rows = np.flatnonzero(attribute.is_known)
    if not len(rows):  # possible for one of several findings
        return dict.fromkeys(_AUCS, observations.auc_of(rows))
    codes = attribute.codes[rows]
    patients = observations.patients_of(rows)

    def attribute_alone(score: np.ndarray, is_positive: np.ndarray) -> Estimate:
        return attribute_alone_auc(codes, is_positive, patients, seed)

    def within_values(score: np.ndarray, is_positive: np.ndarray) -> Estimate:
        return auc(score, is_positive, patients, within=codes)

    def balanced(score: np.ndarray, is_positive: np.ndarray) -> Estimate:
        return balanced_auc(score, is_positive, patients, codes)

    margins = observations.margins[rows]
    labels = observations.cases.codes[rows]
    return {
        "auc": observations.auc_of(rows),
        "auc_attribute_alone": mean_over_classes(attribute_alone, margins, labels),
        "auc_within": mean_over_classes(within_values, margins, labels),
        "auc_balanced": mean_over_classes(balanced, margins, labels),
    }
