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

CONTINUOUS_TARGET_MESSAGE = "A continuous target is not supported; only classifiers are."


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, integer: bool = False
) -> None:
    """Require a number from ``low`` to ``high``, both included.

    ``name`` starts the error message. It is the parameter's name, which a remark may follow after
    a comma, as in ``"max_memory, unless it is 'auto',"``.
    """
    expected_type = Integral if integer else Real
    is_number = isinstance(value, expected_type) and not isinstance(value, bool)
    if is_number and low <= value <= high:
        return

    kind = "an integer" if integer else "a number"
    bounds = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
    message = f"{name} must be {kind} {bounds}; got {value!r}."
    is_zero_dimensional_array = getattr(value, "shape", None) == () and not np.isscalar(value)
    if is_zero_dimensional_array:
        message += " Pass its .item()."
    raise InputError(message, _without_remark(name))


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Require one of ``choices``. ``name`` is as for :func:`check_number`."""
    for choice in choices:
        # Checking the type first keeps 1.0 from passing as 1, and arrays from being compared.
        if isinstance(value, type(choice)) and value == choice:
            return
    allowed = ", ".join(repr(choice) for choice in choices)
    raise InputError(f"{name} must be one of {allowed}; got {value!r}.", _without_remark(name))


def _without_remark(name: str) -> str:
    """Return the parameter's name, without the remark that may follow it after a comma."""
    return name.split(",")[0]


def listing(items: Iterable[Any], max_items: int = 8) -> str:
    """Format up to ``max_items`` items for a message, as in ``'a', 'b' and 3 more``."""
    # The repr of a numpy scalar would show its type.
    values = [item.item() if isinstance(item, np.generic) else item for item in items]
    text = ", ".join(repr(value) for value in values[:max_items])
    if len(values) > max_items:
        text += f" and {len(values) - max_items} more"
    return text


def is_tensor(value: Any) -> bool:
    """Return whether a value is a torch tensor, without importing torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def tensors_to_numpy(value: Any) -> Any:
    """Convert a tensor, or the tensors in a list or tuple, to numpy.

    A tensor or numpy value without axes becomes a Python scalar. Other values are unchanged.
    """
    if is_tensor(value):
        import torch

        if value.dtype == torch.bfloat16:  # numpy has no such type
            value = value.float()
        value = value.numpy(force=True)
    if isinstance(value, list | tuple) and any(map(is_tensor, value)):
        return [tensors_to_numpy(item) for item in value]
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        return value.item()
    return value


def as_column(values: Any, n_samples: int, name: str) -> np.ndarray:
    """Copy values into an array of shape ``(n_samples,)``, by position, refusing missing ones."""
    values = tensors_to_numpy(values)
    column = np.asarray(values).copy()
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

    if isinstance(values, list):
        # In `column`, numpy has turned a NaN among strings into the string "nan".
        is_missing = pd.isna(np.array(values, dtype=object).ravel())
    else:
        is_missing = pd.isna(column)
    if is_missing.any():
        rows = np.flatnonzero(is_missing)
        raise ValueError(
            f"{name} contains NaN or None, at rows {listing(rows)}. Fill or drop those rows."
        )

    if column.dtype == object:
        return np.array(column.tolist())  # so that numpy infers a numeric or string type
    return column


def as_labels(y: Any, n_samples: int) -> np.ndarray:
    """Return class labels as an array of shape ``(n_samples,)``."""
    labels = as_column(y, n_samples, "y")
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("y contains infinity. Pass one class label per sample.")
    if labels.dtype.kind in "fc" and type_of_target(labels) == "continuous":
        raise ValueError(f"Unknown label type: y is continuous. {CONTINUOUS_TARGET_MESSAGE}")
    return labels


def require_labels(
    y: Any, labels_in_X: np.ndarray | None, n_samples: int, owner: object
) -> np.ndarray:
    """Return ``y`` as labels or, if it is ``None``, the labels that came inside ``X``.

    ``owner`` is the estimator that needs them, for the error message.
    """
    if y is not None:
        return as_labels(y, n_samples)
    if labels_in_X is not None:
        return as_labels(labels_in_X, n_samples)
    raise ValueError(
        f"{type(owner).__name__} requires y to be passed, but the target y is None and X "
        "carries no class labels (in a dataset, the second item of each tuple). Pass one class "
        "label per sample."
    )


def encode_classes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes and each label's index among them. Two classes are required."""
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            f"y holds one class only ({listing(classes)}). Pass samples of at least two classes; "
            "if the rows are sorted by class, draw them at random.",
            "y",
        )
    return classes, codes


def class_codes(labels: Any, classes: np.ndarray, name: str = "y") -> np.ndarray:
    """Return each label's index in ``classes``, refusing a label that is not among them."""
    code_of_class = {label: code for code, label in enumerate(classes.tolist())}
    label_list = np.asarray(tensors_to_numpy(labels)).tolist()
    unknown = sorted(set(label_list) - set(code_of_class), key=str)
    if unknown:
        raise InputError(
            f"{name} holds {listing(unknown)}, but the classes are {listing(classes)}.", name
        )
    return np.array([code_of_class[label] for label in label_list], dtype=np.intp)


def as_identifiers(groups: Any, n_samples: int) -> np.ndarray:
    """Return identifiers as strings, so that 7, 7.0 and "7" are equal and "007" is not."""
    column = as_column(groups, n_samples, "groups")
    if column.dtype.kind == "f" and (column == column.round()).all():
        column = column.astype(np.int64)
    return column.astype(str)


def as_groups(groups: Any, n_samples: int, name: str = "groups") -> np.ndarray | None:
    """Return each sample's patient as a string, refusing a patient who is spelled in two ways.

    Spellings such as "P1" and "p1 ", or "7" and "7.0", would put one patient on both sides of a
    split.
    """
    if groups is None:
        return None
    identifiers = as_identifiers(groups, n_samples)

    spellings = pd.Series(pd.unique(identifiers), dtype=str)
    normalized = spellings.str.normalize("NFKC").str.strip().str.casefold()
    normalized = normalized.str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    duplicates = normalized[normalized.duplicated(keep=False)]
    if len(duplicates) > 0:
        ambiguous = spellings[duplicates.sort_values().index]
        raise InputError(
            f"{name} holds {listing(ambiguous)}, which would count as different patients. Spell "
            "each patient in one way or, if they are different patients, give them numbers.",
            name,
        )
    return identifiers


def check_aligned(**arguments: Any) -> None:
    """Refuse pandas arguments whose indexes show that their rows are in different orders.

    Each keyword is a parameter's name. Its value may also be a mapping of columns.
    """
    named_indexes = []
    for name, argument in arguments.items():
        columns = argument.values() if isinstance(argument, Mapping) else [argument]
        for column in columns:
            if isinstance(column, pd.Series | pd.DataFrame):
                named_indexes.append((name, column.index))

    for (name, index), (other_name, other_index) in combinations(named_indexes, 2):
        if _are_in_different_orders(index, other_index):
            raise InputError(
                f"{name} and {other_name} have the same pandas index in different orders, but rows "
                "are matched by position. Put both in the images' order with .loc. If they are in "
                "that order already, pass .to_numpy() or reset their indexes.",
                name,
                other_name,
            )


def _are_in_different_orders(index: pd.Index, other: pd.Index) -> bool:
    if len(index) != len(other) or index.equals(other):
        return False
    is_shared = index.isin(other)
    default_index = pd.RangeIndex(len(index))
    if index.equals(default_index) or other.equals(default_index):
        # An index that was reset shares some labels with most others, by coincidence.
        return bool(is_shared.all())
    return bool(is_shared.any())


def import_extra(module: str, purpose: str, package: str | None = None) -> ModuleType:
    """Import an optional dependency, or say which ``package`` to install for this ``purpose``."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if package is None:
            package = module.partition(".")[0]
        raise ImportError(f"{purpose} needs {package}: pip install {package}") from error


def import_object(name: str) -> Any:
    """Import the object that a string of the form ``module:attribute`` names."""
    module, _, attribute = name.partition(":")
    try:
        return getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise ValueError(
            f"Cannot find {name!r}: {error}. Write it as module:name, with the module installed or "
            "on PYTHONPATH."
        ) from error
