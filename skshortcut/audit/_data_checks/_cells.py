"""The patients of each value and label, and how many more a thin cell needs: ``cells_``."""

import numpy as np
import pandas as pd

from skshortcut._stats import MIN_PATIENTS, count_patients
from skshortcut.audit._data_checks._evidence import DataEvidence
from skshortcut.audit._groupings import BLANK, for_tables, rows_by_value
from skshortcut.audit._result import CheckResult

ENOUGH_PATIENTS = 30  # a cell that is too thin to test is asked to grow to this
_INDEX = ["attribute", "value", "label"]


def tabulate_cells(evidence: DataEvidence) -> CheckResult:
    """Give a row for each attribute, value and label."""
    cases = evidence.cases
    labels = np.unique(cases.codes)
    records = []
    for name, attribute in evidence.attributes.items():
        for value, rows in rows_by_value(for_tables(attribute)).items():
            if value == BLANK:
                continue
            for label in labels:
                cell = rows[cases.codes[rows] == label]
                n_patients = count_patients(evidence.patients, cell)
                n_needed = ENOUGH_PATIENTS - n_patients if n_patients < MIN_PATIENTS else 0
                key = (name, value, cases.classes[label].item())
                records.append((*key, len(cell), n_patients, n_needed))
    table = pd.DataFrame(records, columns=[*_INDEX, "images", "patients", "needed"])
    return CheckResult(tables={"cells": table.set_index(_INDEX)})
