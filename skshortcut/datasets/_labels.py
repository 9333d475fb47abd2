"""A column of text becomes classes, and never a silent extra class."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from skshortcut._utils.validation import CONTINUOUS, listing
from skshortcut.exceptions import InputError

LabelMap = Mapping[Any, Any] | Callable[[Any], Any] | None
BLANKS: tuple[str, ...] = ("", "na", "n/a", "#n/a", "nan", "null", "<na>", "-", "?")
BLANKS += ("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
_WHOLE_NUMBER = re.compile(r"([-+]?\d+)(?:[.,]0{1,2})?")
_MOST_GRADES = 20


def is_blank(cells: pd.Series) -> pd.Series:
    """Mark the cells that are empty, or say so."""
    return cells.str.casefold().isin(BLANKS)


def name_key(name: str) -> str:
    """Return a name without regard to its case, spaces and underscores."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def _parse(cell: str) -> Any:
    if cell.casefold() in BLANKS:
        return None
    if cell.casefold() in ("true", "false"):
        return int(cell.casefold() == "true")
    number = _WHOLE_NUMBER.fullmatch(cell.replace("\u2212", "-"))
    return int(number[1]) if number else cell


def parse_labels(
    cells: pd.Series,
    *,
    blank: Any = None,
    uncertain: Any = None,
    label_map: LabelMap = None,
    may_be_empty: bool = False,
) -> pd.Series:
    """Return the class of each row that is kept."""
    values = {cell: _parse(cell) for cell in cells.unique()}

    def where(value: Any) -> str:
        lines = cells.index[cells.isin([cell for cell in values if values[cell] == value])]
        return f"{len(lines)} rows (lines {listing(lines, 5)})"

    found = set(values.values())
    if None in found and blank is None:
        raise InputError(
            f"Column {cells.name!r} is blank in {where(None)}. Pass blank='drop' to leave them "
            "out, or blank= with their class, such as 0.",
            "blank",
        )
    is_decided = uncertain is not None or isinstance(label_map, Mapping)
    if -1 in found and found != {-1, 1} and not is_decided:
        raise InputError(
            f"Column {cells.name!r} is -1, which often means uncertain, in {where(-1)}. Pass "
            "uncertain='drop' to leave them out, or uncertain= with their class: 0, 1, or -1 to "
            "keep it as a class of its own.",
            "uncertain",
        )

    def decide(cell: str, value: Any) -> Any:
        if value is None or (value == -1 and uncertain is not None):
            rule = blank if value is None else uncertain
            return None if rule == "drop" else rule
        if label_map is None:
            return value
        if callable(label_map):
            return label_map(value)
        if value not in label_map and cell not in label_map:
            raise InputError(
                f"label_map lacks {cell!r}, the label of {where(value)}. Map it to a class, or to "
                "None to leave them out.",
                "label_map",
            )
        return label_map[value if value in label_map else cell]

    classes = {cell: decide(cell, value) for cell, value in values.items()}
    kept = {cell: label for cell, label in classes.items() if label is not None}
    if kept or not may_be_empty:
        check_classes(set(kept.values()), cells.name)
    return cells[cells.isin(kept)].astype(object).map(kept)


def _spelling(name: str) -> str:
    return name_key(name).strip(" .,;")


def check_classes(classes: set[Any], column: Any) -> None:
    """Refuse classes that look like one class written in two ways, or like measurements."""
    names = sorted(label for label in classes if isinstance(label, str))
    spellings = Counter(map(_spelling, names))
    if not classes:
        raise InputError(f"No row is left with a label in column {column!r}.")
    if names and len(names) < len(classes):
        problem = f"mixes numbers with {listing(names)}"
    elif alike := [n for n in names if spellings[_spelling(n)] > 1]:
        problem = f"has {listing(alike)}, which differ only in case, spacing or punctuation"
    elif any(re.fullmatch(r"-?\d*[.,]\d+", name) for name in names):
        if len(names) > _MOST_GRADES:
            raise InputError(f"Column {column!r} has {len(names)} different numbers. {CONTINUOUS}")
        problem = f"has fractions, such as {listing(names, 3)}"
    else:
        return
    raise InputError(
        f"Column {column!r} {problem}. Correct the table, or pass label_map= to say which class "
        "each value is (None leaves its rows out).",
        "label_map",
    )
