"""The finder's leads beside the attributes that the user named."""

import numpy as np
import pandas as pd

from skshortcut._stats import MIN_UNITS, auc
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit._observations import Observations
from skshortcut.discovery import CUE_COLUMNS

_MATCHING_AUC = 0.8


def leads_table(seen: Observations, attributes: dict[str, Attribute]) -> pd.DataFrame:
    """Lay out ``leads_``: a lead matches the attribute whose value it tells best, within labels."""
    inside = seen.inside
    if inside is None or inside.leads is None:
        index = pd.Index([], name="cue", dtype=object)
        return pd.DataFrame(index=index, columns=[*CUE_COLUMNS, "matches", "match_auc"])
    labels, matches = seen.cases.codes[inside.rows], []
    for strength in inside.leads.strengths.T:
        areas = {
            n: _best_auc(strength, v.codes[inside.rows], labels) for n, v in attributes.items()
        }
        best = max(areas, key=areas.__getitem__, default="")
        matches.append((best, areas[best]) if areas.get(best, 0) >= _MATCHING_AUC else ("", np.nan))
    found = pd.DataFrame(matches, inside.leads.table.index, ["matches", "match_auc"])
    return inside.leads.table.join(found)


def _best_auc(strength: np.ndarray, codes: np.ndarray, labels: np.ndarray) -> float:
    known = codes != MISSING
    areas = [0.5]
    for code in np.flatnonzero(np.bincount(codes[known]) >= MIN_UNITS):
        found = auc(strength[known], codes[known] == code, within=labels[known])
        if found.n_units >= MIN_UNITS:
            areas.append(max(found.value, 1 - found.value))
    return max(areas)
