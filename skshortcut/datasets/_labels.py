"""Turning a column of text into class labels, without creating a class by accident."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from skshortcut._utils.validation import CONTINUOUS_TARGET_MESSAGE, listing
from skshortcut.datasets._cells import BLANKS, UNICODE_MINUS, name_key
from skshortcut.exceptions import InputError

LabelMap = Mapping[Any, Any] | Callable[[Any], Any] | None

# CheXpert's labeler, among others, writes this for an uncertain finding.
UNCERTAIN = -1

# An integer may be written as 1.0 or 1.00, but not as 1.000, which can mean a thousand.
INTEGER_PATTERN = r"([-+]?\d+)(?:[.,]0{1,2})?"
FRACTION_PATTERN = r"-?\d*[.,]\d+"

# Labels with fractions are always refused. With more distinct values than this, the error says that
# they are continuous. With fewer they may be grades, so it suggests label_map.
MAX_GRADES = 20


def parse_labels(
    cells: pd.Series,
    *,
    blank: Any = None,
    uncertain: Any = None,
    label_map: LabelMap = None,
    may_be_empty: bool = False,
) -> pd.Series:
    """Read the class of each row from a column of text.

    Parameters
    ----------
    cells : Series of str
        A column from ``read_table``, indexed by line.
    blank, uncertain, label_map
        See :func:`load_image_table`.
    may_be_empty : bool, default=False
        Whether it is acceptable that every row is dropped.

    Returns
    -------
    Series
        The classes, indexed by line. Rows that are dropped are absent.
    """
    value_of_cell = {cell: _parse_cell(cell) for cell in cells.unique()}
    values = set(value_of_cell.values())
    if None in values and blank is None:
        raise InputError(
            f"Column {cells.name!r} is blank in {_describe_rows(cells, None)}. Pass blank='drop' "
            "to leave them out, or blank= with their class, such as 0.",
            "blank",
        )
    if may_have_uncertain(values) and uncertain is None and not isinstance(label_map, Mapping):
        raise InputError(
            f"Column {cells.name!r} is -1, which often means uncertain, in "
            f"{_describe_rows(cells, UNCERTAIN)}. Pass uncertain='drop' to leave them out, or "
            "uncertain= with their class: 0, 1, or -1 to keep it as a separate class.",
            "uncertain",
        )

    class_of_cell = {}
    for cell, value in value_of_cell.items():
        if value is None:
            label = None if blank == "drop" else blank
        elif value == UNCERTAIN and uncertain is not None:
            label = None if uncertain == "drop" else uncertain
        else:
            label = _apply_label_map(label_map, cell, value, cells)
        if label is not None:
            class_of_cell[cell] = label

    if class_of_cell or not may_be_empty:
        check_classes(set(class_of_cell.values()), cells.name)
    labelled_cells = cells[cells.isin(class_of_cell)]
    return labelled_cells.astype(object).map(class_of_cell)


def may_have_uncertain(labels: set[Any]) -> bool:
    """Say whether -1 occurs, other than as the negative class of -1 and +1."""
    return UNCERTAIN in labels and labels != {-1, 1}


def _parse_cell(cell: str) -> int | str | None:
    """Return None for a blank, an integer for a whole number or a boolean, and else the text."""
    word = cell.casefold()
    if word in BLANKS:
        return None
    if word in ("true", "false"):
        return int(word == "true")
    integer = re.fullmatch(INTEGER_PATTERN, cell.replace(UNICODE_MINUS, "-"))
    if integer:
        return int(integer.group(1))
    return cell


def _apply_label_map(label_map: LabelMap, cell: str, value: int | str, column: pd.Series) -> Any:
    """Return a cell's class. A dictionary may list the parsed value or the cell's text."""
    if label_map is None:
        return value
    if callable(label_map):
        return label_map(value)
    if value in label_map:
        return label_map[value]
    if cell in label_map:
        return label_map[cell]
    raise InputError(
        f"label_map lacks {cell!r}, the label of {_describe_rows(column, value)}. Map it to a "
        "class, or to None to leave them out.",
        "label_map",
    )


def _describe_rows(cells: pd.Series, value: int | str | None) -> str:
    """Say, for an error message, which rows have this parsed value."""
    spellings = [cell for cell in cells.unique() if _parse_cell(cell) == value]
    lines = cells.index[cells.isin(spellings)]
    return f"{len(lines)} rows (lines {listing(lines, 5)})"


def check_classes(classes: set[Any], column: Any) -> None:
    """Refuse classes that look like one class written in two ways, or like measurements."""
    if not classes:
        raise InputError(f"No row is left with a label in column {column!r}.")

    names = sorted(label for label in classes if isinstance(label, str))
    if 0 < len(names) < len(classes):
        raise _needs_label_map(column, f"mixes numbers with {listing(names)}")

    key_of_name = {name: name_key(name).strip(" .,;") for name in names}
    key_counts = Counter(key_of_name.values())
    similar_names = [name for name in names if key_counts[key_of_name[name]] > 1]
    if similar_names:
        raise _needs_label_map(
            column,
            f"has {listing(similar_names)}, which differ only in case, spacing or punctuation",
        )

    if any(re.fullmatch(FRACTION_PATTERN, name) for name in names):
        if len(names) > MAX_GRADES:
            raise InputError(
                f"Column {column!r} has {len(names)} different numbers. {CONTINUOUS_TARGET_MESSAGE}"
            )
        raise _needs_label_map(column, f"has fractions, such as {listing(names, 3)}")


def _needs_label_map(column: Any, problem: str) -> InputError:
    return InputError(
        f"Column {column!r} {problem}. Correct the table, or pass label_map= to say which class "
        "each value is (None leaves its rows out).",
        "label_map",
    )
