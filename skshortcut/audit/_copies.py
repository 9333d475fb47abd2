"""Copies and near-copies in a dataset, and what they do to its split and its labels."""

import numpy as np
import pandas as pd

from skshortcut._stats import near_pairs, unit_rows
from skshortcut.audit._survey import Survey

_ALIKE_APART_FROM_OTHERS, _ALIKE = 0.95, 0.98  # cosines


def find_copies(
    found: Survey | None, labels: np.ndarray, split: np.ndarray | None, seed: int
) -> pd.DataFrame:
    """Lay out ``copies_``. ``labels`` has a column for each finding, with -1 for unknown."""
    exact = near = np.empty((0, 2), dtype=np.intp)
    if found is not None:
        _, first, image = np.unique(found.ids, return_index=True, return_inverse=True)
        later = np.flatnonzero(first[image] != np.arange(len(image)))
        exact = np.c_[first[image[later]], later]
        near = np.sort(first[near_pairs(found.signatures[first], _ALIKE_APART_FROM_OTHERS, seed)])
        one, other = (unit_rows(found.signatures[rows]) for rows in near.T)
        near = near[(one * other).sum(axis=1) > _ALIKE]
        if found.is_embedding and found.signatures.shape[1] < 16:  # so few numbers agree by chance
            near = near[:0]
    rows, others = np.r_[exact, near].T
    is_known = np.minimum(labels[rows], labels[others]) >= 0
    columns = {
        "row": rows,
        "other": others,
        "kind": np.repeat(["copy", "near-copy"], [len(exact), len(near)]),
        "across_split": rows < 0 if split is None else split[rows] != split[others],
        "labels_differ": ((labels[rows] != labels[others]) & is_known).any(axis=1),
    }
    return pd.DataFrame(columns).sort_values(
        ["across_split", "labels_differ"], ascending=False, kind="stable", ignore_index=True
    )
