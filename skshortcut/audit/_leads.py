"""The finder's leads beside the attributes that the user named."""

import numpy as np
import pandas as pd

from skshortcut._stats import MIN_UNITS, auc
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit._observations import Observations
from skshortcut.discovery._internal import CUE_COLUMNS

_MATCHING_AUC = 0.8


def leads_table(seen: Observations, attributes: dict[str, Attribute]) -> pd.DataFrame:
    """Lay out ``leads_``."""
    inside = seen.layers
    if inside is None or inside.leads is None:
        index = pd.Index([], name="cue", dtype=object)
        return pd.DataFrame(index=index, columns=[*CUE_COLUMNS, "matches", "match_auc"])
    sampled = {name: values.codes[inside.rows] for name, values in attributes.items()}
    return with_matches(
        inside.leads.table, inside.leads.strengths, sampled, seen.cases.codes[inside.rows]
    )


def with_matches(
    leads: pd.DataFrame,
    strengths: np.ndarray,
    attributes: dict[str, np.ndarray],
    labels: np.ndarray,
) -> pd.DataFrame:
    """Add the attribute whose value each lead tells best, within labels, if it tells one well."""
    matches = []
    for strength in strengths.T:
        areas = {name: _best_auc(strength, codes, labels) for name, codes in attributes.items()}
        best = max(areas, key=areas.__getitem__, default="")
        matches.append((best, areas[best]) if areas.get(best, 0) >= _MATCHING_AUC else ("", np.nan))
    return leads.join(pd.DataFrame(matches, leads.index, ["matches", "match_auc"]))


def _best_auc(strength: np.ndarray, codes: np.ndarray, labels: np.ndarray) -> float:
    known = codes != MISSING
    areas = [0.5]
    for code in np.flatnonzero(np.bincount(codes[known]) >= MIN_UNITS):
        found = auc(strength[known], codes[known] == code, within=labels[known])
        if found.n_units >= MIN_UNITS:
            areas.append(max(found.value, 1 - found.value))
    return max(areas)
