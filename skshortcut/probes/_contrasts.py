"""An attribute as comparisons between two sets of images of one label, and their AUCs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._utils.validation import listing

MIN_UNITS = 10  # patients, or images, on each side of a comparison
_MOST_VALUES = 12


@dataclass(frozen=True)
class Contrast:
    """Among the ``rows`` of one label, those that are ``inside`` one value against the rest."""

    label: Any
    value: str
    rows: np.ndarray
    inside: np.ndarray


def as_values(attribute: Any, n_samples: int, name: str = "attribute") -> np.ndarray:
    """Return an attribute as text, by position, with "" where it is missing.

    A number with many values is cut at its median, unless its dtype is ``category``; of many
    categories, the rare ones are merged.
    """
    if np.ndim(attribute) == 2 and np.shape(attribute)[1] == 1:
        attribute = np.asarray(attribute)[:, 0]
    if np.ndim(attribute) != 1 or len(attribute) != n_samples:
        raise ValueError(
            f"{name} should be a 1d array with a value for each of the {n_samples} samples; got "
            f"shape {np.shape(attribute)}."
        )
    column = pd.Series(np.asarray(attribute, dtype=object))
    column = column.dropna().infer_objects().reindex(column.index)
    is_category = isinstance(getattr(attribute, "dtype", None), pd.CategoricalDtype)
    text = column.astype(object).map(str).str.strip().str.normalize("NFC")
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        text = column.map("{:.12g}".format)
        if column.nunique() > _MOST_VALUES and not is_category:
            cut = median_cut(column)
            text = (column > cut).map({True: f"above {cut:.3g}", False: f"up to {cut:.3g}"})
    text = text.where(column.notna(), "")
    counts = text[text != ""].value_counts()
    if len(counts) > _MOST_VALUES:
        is_number = counts.index.str.fullmatch(r"-?[\d.,]+")
        if 0.8 < is_number.mean() < 1:
            raise ValueError(
                f"{name} mixes numbers with {listing(counts.index[~is_number])}. Make those "
                "numbers, or leave them blank."
            )
        rare = counts[counts < MIN_UNITS]
        if is_number.all() and not is_category and rare.sum() > counts.sum() / 2:
            raise ValueError(
                f"{name} holds {len(counts)} different numbers as text. Convert them to numbers, "
                "or to the dtype 'category' if they are names."
            )
        text = text.mask(text.isin(rare.index), "(rare values)")
    return text.to_numpy(dtype=str)


def median_cut(column: pd.Series) -> float:
    """Return the median or, if no value is above that, the next value down."""
    return min(column.median(), column[column < column.max()].max())


def count_units(units: np.ndarray | None, rows: np.ndarray) -> int:
    """Count the groups, or else the images, among some rows."""
    return len(rows) if units is None else len(np.unique(units[rows]))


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


def resampled_auc(score: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the AUC under each row of sample weights; NaN where one side has no weight."""
    order = np.argsort(score, kind="stable")
    starts = np.flatnonzero(np.r_[True, score[order][1:] != score[order][:-1]])
    ordered = weights[:, order].astype(np.float64)
    ups = np.add.reduceat(ordered * positive[order], starts, axis=1)
    downs = np.add.reduceat(ordered, starts, axis=1) - ups
    wins = (ups * (downs.cumsum(axis=1) - downs / 2)).sum(axis=1)
    with np.errstate(invalid="ignore"):
        return wins / (ups.sum(axis=1) * downs.sum(axis=1))
