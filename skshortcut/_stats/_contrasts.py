"""An attribute as comparisons between two sets of images of one label."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import contingency

from skshortcut._stats._estimates import count_units

MIN_UNITS = 10  # patients, or images, on each side of a comparison


@dataclass(frozen=True)
class Contrast:
    """Among the ``rows`` of one label, those that are ``inside`` one value against the rest."""

    label: Any
    value: str
    rows: np.ndarray
    inside: np.ndarray


def find_contrasts(
    values: np.ndarray, labels: np.ndarray, units: np.ndarray | None
) -> list[Contrast]:
    """List the comparisons that have enough on both sides."""
    contrasts = []
    for label in np.unique(labels).tolist():
        rows = np.flatnonzero((labels == label) & (values != ""))
        present = np.unique(values[rows]).tolist()
        for value in present[1:] if len(present) == 2 else present:
            inside = values[rows] == value
            if min(count_units(units, rows[side]) for side in (inside, ~inside)) >= MIN_UNITS:
                contrasts.append(Contrast(label, value, rows, inside))
    return contrasts


def cramers_v(codes: np.ndarray, labels: np.ndarray) -> float:
    """Return 0 where codes say nothing of the label, and 1 where they give it away.

    Negative codes are missing.
    """
    if not (known := codes >= 0).any():
        return np.nan
    counts = contingency.crosstab(codes[known], labels[known]).count
    return float(contingency.association(counts)) if min(counts.shape) > 1 else np.nan
