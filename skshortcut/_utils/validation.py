"""Checks of parameters, labels and groups, with errors that say what is allowed."""

import importlib
import sys
from collections.abc import Collection, Iterable, Mapping
from itertools import combinations
from numbers import Integral, Real
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target

from skshortcut.exceptions import InputError

CONTINUOUS = "A continuous target is not supported; only classifiers are."


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, integer: bool = False
) -> None:
    """Require a number from ``low`` to ``high``, both included."""
    is_number = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        span = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
        kind = "an integer" if integer else "a number"
        remedy = " Pass its .item()." * (
            getattr(value, "shape", None) == () and not np.isscalar(value)
        )
        raise InputError(
            f"{name} must be {kind} {span}; got {value!r}.{remedy}", name.split(",")[0]
        )


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Require one of a few values."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        allowed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {allowed}; got {value!r}.", name.split(",")[0])


def listing(items: Iterable[Any], most: int = 8) -> str:
    """Join the first few items for a message."""
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def is_tensor(value: Any) -> bool:
    """Ask without importing torch: nothing can be a tensor before that."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def without_tensors(value: Any) -> Any:
    """Turn a tensor, or each in a list, into an array or, if it has no axes, a Python number."""
    if is_tensor(value):
        value = (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy(force=True)
    if isinstance(value, list | tuple) and any(map(is_tensor, value)):
        return list(map(without_tensors, value))
    return value.item() if isinstance(value, np.ndarray | np.generic) and not value.ndim else value


def as_column(values: Any, n_samples: int, name: str) -> np.ndarray:
    """Copy one value per sample into a 1-D array, by position, refusing missing values."""
    values = without_tensors(values)
    column = np.array(np.asarray(values))
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array with one value per sample; got shape {column.shape}. "
            "With several findings per image, pass the column of one finding."
        )
    if len(column) != n_samples:
        raise ValueError(
            f"Found inconsistent numbers of samples: {name} has {len(column)}, X has {n_samples}."
        )
    # numpy writes a NaN in a list of strings as the string "nan".
    given = np.array(values, dtype=object).ravel() if isinstance(values, list) else column
    missing = np.flatnonzero(pd.isna(given))
    if missing.size:
        raise ValueError(
            f"{name} contains NaN or None, at rows {listing(missing)}. Fill or drop those rows."
        )
    return np.array(column.tolist()) if column.dtype == object else column


def as_labels(y: Any, n_samples: int) -> np.ndarray:
    """Return class labels as a 1-D array."""
    labels = as_column(y, n_samples, "y")
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("y contains infinity. Pass one class label per sample.")
    if labels.dtype.kind in "fc" and type_of_target(labels) == "continuous":
        raise ValueError(f"Unknown label type: y is continuous. {CONTINUOUS}")
    return labels


def require_labels(y: Any, held: np.ndarray | None, n_samples: int, owner: object) -> np.ndarray:
    """Return ``y``, or else the labels that came with the data."""
    if y is None and held is None:
        raise ValueError(
            f"{type(owner).__name__} requires y to be passed, but the target y is None and X "
            "carries no class labels (in a dataset, the second item of each tuple). Pass one class "
            "label per sample."
        )
    return as_labels(held if y is None else y, n_samples)


def encode_classes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes and each label's index among them; one class is refused."""
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            f"y holds one class only ({listing(classes)}). Pass samples of at least two classes; "
            "if the rows are sorted by class, draw them at random.",
            "y",
        )
    return classes, codes


def class_codes(labels: Any, classes: np.ndarray, name: str = "y") -> np.ndarray:
    """Return each label's index among known classes."""
    index = {label: code for code, label in enumerate(classes.tolist())}
    given = np.asarray(without_tensors(labels)).tolist()
    unknown = sorted(set(given) - set(index), key=str)
    if unknown:
        raise InputError(
            f"{name} holds {listing(unknown)}, but the classes are {listing(classes)}.", name
        )
    return np.array([index[label] for label in given], dtype=np.intp)


def as_identifiers(groups: Any, n_samples: int) -> np.ndarray:
    """Return identifiers as text, so that 7, 7.0 and "7" agree and "007" differs."""
    column = as_column(groups, n_samples, "groups")
    if column.dtype.kind == "f" and (column == column.round()).all():
        column = column.astype(np.int64)
    return column.astype(str)


def as_groups(groups: Any, n_samples: int, name: str = "groups") -> np.ndarray | None:
    """Return patients as text, refusing one that is written in two ways."""
    if groups is None:
        return None
    column = as_identifiers(groups, n_samples)
    ids = pd.Series(pd.unique(column), dtype=str)
    plain = ids.str.normalize("NFKC").str.strip().str.casefold()
    plain = plain.str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    if (alike := plain.duplicated(keep=False)).any():
        raise InputError(
            f"{name} holds {listing(ids[plain[alike].sort_values().index])}, which would count as "
            "different patients. Write each patient in one way; if they do differ, number them.",
            name,
        )
    return column


def check_aligned(**given: Any) -> None:
    """Refuse pandas columns whose indexes say that their rows are in different orders."""
    indexes = [
        (name, column.index)
        for name, part in given.items()
        for column in (part.values() if isinstance(part, Mapping) else [part])
        if isinstance(column, pd.Series | pd.DataFrame)
    ]
    for (name, one), (other_name, other) in combinations(indexes, 2):
        if len(one) != len(other) or one.equals(other):
            continue
        # Where an index was reset, it says nothing unless the other has the very same labels.
        is_reset = any(index.equals(pd.RangeIndex(len(index))) for index in (one, other))
        if one.isin(other).all() if is_reset else one.isin(other).any():
            raise InputError(
                f"{name} and {other_name} have one pandas index in different orders, and rows are "
                "matched by position. Put both in the images' order with .loc; if they already "
                "are, pass .to_numpy() or reset their indexes.",
                name,
                other_name,
            )


def import_extra(module: str, purpose: str, package: str | None = None) -> ModuleType:
    """Import an optional dependency, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        name = package or module.partition(".")[0]
        raise ImportError(f"{purpose} needs {name}: pip install {name}") from error


def import_object(name: str) -> Any:
    """Import what ``module:attribute`` names."""
    module, _, attribute = name.partition(":")
    try:
        return getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise ValueError(
            f"Cannot find {name!r}: {error}. Write it as module:name, with the module installed or "
            "on PYTHONPATH."
        ) from error
