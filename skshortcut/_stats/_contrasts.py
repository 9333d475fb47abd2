"""Which of an attribute's values can be compared within a label, and its correlation with it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import contingency

from skshortcut._stats._estimates import count_patients

# With fewer patients on either side, a comparison is too noisy to be made.
MIN_PATIENTS = 10


@dataclass(frozen=True)
class Contrast:
    """Within one label, the images with one value of an attribute against those with the others.

    Attributes
    ----------
    label : object
        The label within which images are compared.
    value : str
        The value that is compared with the others.
    rows : ndarray of int, of shape (n_rows,)
        The images that have the label, and any value.
    inside : ndarray of bool, of shape (n_rows,)
        Which of those have this value.
    """

    label: Any
    value: str
    rows: np.ndarray
    inside: np.ndarray


def find_contrasts(
    values: np.ndarray, labels: np.ndarray, patients: np.ndarray | None
) -> list[Contrast]:
    """List the contrasts that have at least ``MIN_PATIENTS`` patients on each side.

    All arguments have shape ``(n_images,)``. ``values`` are strings, and an empty one is missing.
    """
    contrasts = []
    for label in np.unique(labels).tolist():
        rows = np.flatnonzero((labels == label) & (values != ""))
        candidates = np.unique(values[rows]).tolist()
        if len(candidates) == 2:
            candidates = candidates[1:]  # Both values would give the same comparison.
        for value in candidates:
            inside = values[rows] == value
            n_inside = count_patients(patients, rows[inside])
            n_outside = count_patients(patients, rows[~inside])
            if min(n_inside, n_outside) >= MIN_PATIENTS:
                contrasts.append(Contrast(label, value, rows, inside))
    return contrasts


def cramers_v(codes: np.ndarray, labels: np.ndarray) -> float:
    """Return Cramér's V, which is 0 for codes that are independent of the label, and at most 1.

    Both arguments have shape ``(n_images,)``, and a negative code is missing. The result is NaN
    unless there are two values and two labels.
    """
    has_value = codes >= 0
    if not has_value.any():
        return np.nan
    counts = contingency.crosstab(codes[has_value], labels[has_value]).count
    if min(counts.shape) < 2:
        return np.nan
    return float(contingency.association(counts, method="cramer"))
