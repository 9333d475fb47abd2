"""What else the score follows, beside the attributes that the user named: ``leads_``."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from skshortcut._stats import MIN_PATIENTS, auc
from skshortcut._utils.attributes import MISSING
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._groupings import for_tables
from skshortcut.audit._result import CheckResult
from skshortcut.discovery._internal import CUE_COLUMNS

MIN_MATCHING_AUC = 0.8  # the conventional mark of a good classifier
_MATCH_COLUMNS = ["matches", "match_auc"]


def tabulate_leads(evidence: Evidence) -> CheckResult:
    """Give a row for each lead, with the attribute that it matches."""
    layers = evidence.examination.layers
    if layers is None:
        index = pd.Index([], name="cue", dtype=object)
        table = pd.DataFrame(index=index, columns=[*CUE_COLUMNS, *_MATCH_COLUMNS])
    else:
        attributes = evidence.attributes.items()
        codes = {name: for_tables(attribute).codes[layers.rows] for name, attribute in attributes}
        labels = evidence.observations.cases.codes[layers.rows]
        table = with_matches(layers.leads.table, layers.leads.strengths, codes, labels)
    return CheckResult(tables={"leads": table})


def with_matches(
    leads: pd.DataFrame,
    strengths: np.ndarray,
    attributes: Mapping[str, np.ndarray],
    labels: np.ndarray,
) -> pd.DataFrame:
    """Add the attribute whose value each lead tells best, within labels, if it tells one well.

    ``strengths`` has a column for each lead, and ``attributes`` each attribute's codes.
    """
    matches = []
    for strength in strengths.T:
        aucs = {name: _best_auc(strength, codes, labels) for name, codes in attributes.items()}
        matching = [(name, value) for name, value in aucs.items() if value >= MIN_MATCHING_AUC]
        matches.append(max(matching, key=lambda match: match[1], default=("", np.nan)))
    return leads.join(pd.DataFrame(matches, leads.index, _MATCH_COLUMNS))


def _best_auc(strength: np.ndarray, codes: np.ndarray, labels: np.ndarray) -> float:
    """Return the highest AUC, either way round, with which a lead tells one value from the rest."""
    rows = np.flatnonzero(codes != MISSING)
    best = 0.5
    for code in np.flatnonzero(np.bincount(codes[rows]) >= MIN_PATIENTS):
        estimate = auc(strength[rows], codes[rows] == code, within=labels[rows])
        if estimate.n_patients >= MIN_PATIENTS:
            best = max(best, estimate.value, 1 - estimate.value)
    return best
