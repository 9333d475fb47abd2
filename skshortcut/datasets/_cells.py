"""Interpreting the text in a table's cells: blanks, names and numbers."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from skshortcut._utils.attributes import MAX_NUMBERS_AS_CATEGORIES
from skshortcut._utils.columns import PLAIN_NUMBER_PATTERN, says_missing

MISSING_VALUE_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "<na>", "-", "?")
SPREADSHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
BLANKS = MISSING_VALUE_WORDS + SPREADSHEET_ERRORS

UNICODE_MINUS = "\u2212"


class NumberFormat(NamedTuple):
    """A convention for writing numbers."""

    decimal_mark: str
    thousands_separator: str

    def fits(self, cells: pd.Series) -> bool:
        """Say whether every cell is a number in this format."""
        grouped_digits = rf"[1-9]\d{{0,2}}([{self.thousands_separator}]\d{{3}})+"
        fraction = rf"[{self.decimal_mark}]\d+"
        exponent_or_percent = r"[eE][-+]?\d+| ?%"
        pattern = rf"[-+]?(\d+|{grouped_digits})({fraction})?({exponent_or_percent})?"
        return bool(cells.str.fullmatch(pattern).all())


NUMBER_FORMATS = (
    NumberFormat(decimal_mark=".", thousands_separator=","),
    NumberFormat(decimal_mark=",", thousands_separator="."),
    NumberFormat(decimal_mark=".", thousands_separator=" "),
    NumberFormat(decimal_mark=",", thousands_separator=" "),
)


def is_blank(cells: pd.Series) -> pd.Series:
    """Mark the cells that are empty, or hold a word for a missing value such as ``NA``."""
    return cells.str.casefold().isin(BLANKS)


def name_key(name: str) -> str:
    """Normalise a name, so that case, spacing, underscores and Unicode form do not matter."""
    name = unicodedata.normalize("NFKC", name)
    return re.sub(r"[\s_]+", " ", name).strip().casefold()


def cells_differ(one: pd.Series, other: pd.Series) -> pd.Series:
    """Mark the rows in which two columns disagree. ``1``, ``1.0`` and ``True`` agree."""
    if one.equals(other):  # the usual case, and much quicker
        return one != other
    return _canonical_text(one) != _canonical_text(other)


def _canonical_text(cells: pd.Series) -> pd.Series:
    text = cells.mask(is_blank(cells), "")
    text = text.str.normalize("NFKC").str.casefold()
    text = text.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    return text.replace({"true": "1", "false": "0"})


def with_decimal_points(cells: pd.Series) -> pd.Series:
    """Rewrite a column of numbers such as ``1.234,5`` in Python's format, as ``1234.5``.

    A column keeps its separators if no format fits all of it, or if it is ambiguous: ``1,234``
    alone may be above a thousand or below two.
    """
    cells = cells.str.normalize("NFKC").str.replace(UNICODE_MINUS, "-")
    punctuated = cells[cells.str.contains(r"\d[., ]\d")]
    has_commas = punctuated.str.contains(",").any()
    has_spaces = punctuated.str.contains(" ").any()
    if not has_commas and not has_spaces:
        return cells

    formats = [number_format for number_format in NUMBER_FORMATS if number_format.fits(punctuated)]
    decimal_marks = {number_format.decimal_mark for number_format in formats}
    is_ambiguous = has_commas and len(decimal_marks) > 1
    if not formats or is_ambiguous:
        return cells

    cells = cells.str.replace(formats[0].thousands_separator, "")
    return cells.str.replace(formats[0].decimal_mark, ".")


def convert_numeric_columns(table: pd.DataFrame, identifiers: Sequence[str | None]) -> pd.DataFrame:
    """Convert the columns that hold only numbers, except ``identifiers``.

    Empty cells become NaN in every column.
    """
    converted = table.mask(table == "")
    for name in table.columns.difference(identifiers):
        converted[name] = _as_numbers_if_safe(converted[name])
    return converted


def _as_numbers_if_safe(column: pd.Series) -> pd.Series:
    """Convert a column of text, unless it holds words or two values would become one."""
    codes, unique_cells = pd.factorize(column)
    text = pd.Series(unique_cells, dtype=str)
    text = text[~is_blank(text)]
    has_digits = text.str.contains(r"\d")
    # Among many numbers, a word such as "unknown" is a blank. Among few, it is one more category.
    if has_digits.sum() > MAX_NUMBERS_AS_CATEGORIES and all(map(says_missing, text[~has_digits])):
        text = text[has_digits]
    text = with_decimal_points(text)
    if not text.str.fullmatch(PLAIN_NUMBER_PATTERN).all():
        return column

    # Versions 2.1 and 2.10 must stay apart, although 2 and 2.0 are one number.
    numbers = pd.to_numeric(text)
    n_values = text.str.replace(r"\.0+$", "", regex=True).nunique()
    if numbers.nunique() != n_values:
        return column
    return numbers.reindex(codes).set_axis(column.index)  # blanks have no number, and get NaN
