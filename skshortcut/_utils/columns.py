"""Reading a user's column as an attribute, in the same way for every estimator.

It decides what is blank, and whether the column is a quantity. ``Attribute.grouped`` then decides
which images count as having the same value.
"""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._utils.attributes import (
    EPOCH,
    MAX_NUMBERS_AS_CATEGORIES,
    MISSING,
    Attribute,
    recode,
)
from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError

_DAY = pd.Timedelta(days=1)

# A leading zero marks a code, and so do more than the 15 digits that a float keeps.
PLAIN_NUMBER_PATTERN = r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?"
# A number, perhaps with spaces between its thousands, and perhaps a unit: "1 200", "72 kg".
_NUMBER_AND_UNIT = re.compile(r"([-+]?\d+(?: \d{3})*(?:\.\d+)?) ?([^\d\s.,/:-][^\d]*)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
_OTHER_DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}( .*)?")
_DATE_FORMATS = ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]
_SMALLEST_LONG_CODE = 10**15  # integers of 16 digits or more are codes, which floats could merge
# Text is meant as a quantity if this share of its distinct values look like numbers or dates.
_MIN_NUMERIC_SHARE = 0.8
# Text whose values mostly have fewer images than this is unlikely to be meant as categories.
_MIN_IMAGES_OF_A_CATEGORY = 10
# What is typed where a measurement or a date is missing, without its case and its punctuation.
# The first alternative is empty, for text that is only punctuation, such as "-" or "?".
_WORDS_FOR_MISSING = re.compile(
    r"|n ?[akr]|nan|nat|null|none|nil|unk(nown)?|missing|unavailable|unspecified|no data"
    r"|not (available|applicable|known|recorded|reported|stated|specified|provided|given|done"
    r"|measured|evaluated|assessed|collected)"
)
# A list of several tags, as pandas and labelling tools write it into a cell.
_LIST_OF_TEXT = re.compile(r"""[\[{(].*['"](, ?| )['"].*[\]})]""")
# The names of the columns of ``ShortcutFinder.transform`` and ``predict``, and of ``cues.csv``.
_LEAD_NAME = re.compile(r"cue \d+( present)?")


def read_columns(columns: Any, n_images: int, kind: str) -> dict[str, Attribute]:
    """Read a DataFrame, a dict of columns, or one column. ``kind`` names them in errors."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping | pd.DataFrame):
        if isinstance(columns, str | list) and np.size(columns) < n_images:
            raise ValueError(
                f"{kind}s needs a value for each of the {n_images} images, not column names. "
                "Pass frame[names], or a dict of columns."
            )
        columns = {getattr(columns, "name", None) or kind: columns}
    names = pd.Index([str(name) for name in columns])
    if names.has_duplicates:
        raise ValueError(f"Two {kind}s are named {names[names.duplicated()][0]!r}. Rename one.")
    return {
        str(name): read_attribute(values, n_images, f"{kind.capitalize()} {str(name)!r}")
        for name, values in columns.items()
    }


def find_lead_columns(columns: Any) -> tuple[str, ...]:
    """Return the keys of the columns that are named as leads. A Series' name overrides its key."""
    if not isinstance(columns, Mapping | pd.DataFrame):
        columns = {getattr(columns, "name", None): columns}
    return tuple(
        str(key)
        for key, column in columns.items()
        if _LEAD_NAME.fullmatch(str(getattr(column, "name", None) or key))
    )


def read_attribute(column: Any, n_samples: int, name: str = "attribute") -> Attribute:
    """Read one value for each image, by position.

    Missing values and empty text are blank. Text that differs only by case, padding or Unicode form
    is one value. Numbers and dates with many values are a quantity, unless their dtype is
    ``category``.
    """
    if isinstance(column, np.ndarray) and column.dtype == object and column.ndim == 1:
        column = pd.Series(column)
    if _has_several_values_in_a_cell(column):
        raise _holds_lists(name)
    if np.ndim(column) == 2 and np.shape(column)[1] == 1:
        column = np.asarray(column)[:, 0]
    if np.ndim(column) != 1 or len(column) != n_samples:
        raise ValueError(
            f"{name} should be a 1d array with a value for each of the {n_samples} samples; got "
            f"shape {np.shape(column)}."
        )
    if not isinstance(column, pd.Series | pd.Categorical | list | tuple):
        column = np.asarray(column)
    attribute = _read_series(pd.Series(column), name)
    if not attribute.values:
        raise InputError(f"{name} is blank for every image. Fill it in, or leave it out.")
    return attribute


def says_missing(text: str) -> bool:
    """Say whether text such as "Not available" or "[unknown]" stands for a missing quantity."""
    words = re.findall(r"[^\W_]+", text.casefold())
    return _WORDS_FOR_MISSING.fullmatch(" ".join(words)) is not None


def _has_several_values_in_a_cell(column: Any) -> bool:
    if isinstance(column, pd.Series) and column.dtype == object:
        return any(map(pd.api.types.is_list_like, column))
    # A list of lists of one is a column, as an array of shape (n, 1) is.
    is_sequence = isinstance(column, list | tuple)
    return is_sequence and any(pd.api.types.is_list_like(c) and len(c) != 1 for c in column)


def _holds_lists(name: str) -> InputError:
    """Return the error for cells with several tags, whose combinations would hide each effect."""
    return InputError(
        f"{name} holds lists, and one value is needed for each image. Give each tag a column of 0 "
        "and 1."
    )


def _read_series(column: pd.Series, name: str) -> Attribute:
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    codes, uniques = pd.factorize(column)
    distinct = pd.Series(np.asarray(uniques, dtype=object)).infer_objects()
    dtype_name = pd.api.types.infer_dtype(distinct)
    if dtype_name in ("datetime64", "datetime", "date"):
        return _from_dates(codes, pd.to_datetime(distinct, utc=True), is_category)
    if dtype_name in ("timedelta64", "timedelta"):
        return _from_numbers(codes, (distinct / _DAY).to_numpy(float), is_category, name)
    is_long_code = dtype_name == "integer" and distinct.abs().max() >= _SMALLEST_LONG_CODE
    if dtype_name in ("integer", "floating", "mixed-integer-float", "decimal") and not is_long_code:
        return _from_numbers(codes, distinct.to_numpy(float), is_category, name)
    return _from_text(codes, [str(value) for value in distinct], is_category, name)


def _from_numbers(
    codes: np.ndarray, distinct: np.ndarray, is_category: bool, name: str
) -> Attribute:
    if np.isinf(distinct).any():
        raise ValueError(f"{name} holds infinity. Leave those values blank.")
    ordered, new_codes = np.unique(distinct, return_inverse=True)
    codes = recode(codes, new_codes)
    names = [f"{value:.15g}" for value in ordered.tolist()]
    if is_category or len(ordered) <= MAX_NUMBERS_AS_CATEGORIES:
        return Attribute(codes, names)
    numbers = np.append(ordered, np.nan)[codes]  # MISSING is -1, and so gets NaN
    return Attribute(codes, names, numbers)


def _from_dates(codes: np.ndarray, distinct: pd.Series, is_category: bool) -> Attribute:
    days = ((distinct - EPOCH) / _DAY).to_numpy(float)
    as_numbers = _from_numbers(codes, days, is_category, name="A date")
    moments = [str(date).removesuffix("+00:00") for date in sorted(set(distinct))]
    names = [moment.removesuffix(" 00:00:00") for moment in moments]
    return Attribute(as_numbers.codes, names, as_numbers.numbers, is_date=True)


def _from_text(codes: np.ndarray, distinct: list[str], is_category: bool, name: str) -> Attribute:
    categories = _merge_spellings(codes, distinct)
    if is_category:
        return categories
    if any(map(_LIST_OF_TEXT.fullmatch, categories.values)):
        raise _holds_lists(name)

    # Among categories, "unknown" is one of them. Among numbers or dates, it is a blank.
    is_real_value = np.array([not says_missing(value) for value in categories.values], dtype=bool)
    if is_real_value.sum() <= MAX_NUMBERS_AS_CATEGORIES:
        return categories
    without_missing = Attribute(
        recode(categories.codes, np.where(is_real_value, is_real_value.cumsum() - 1, MISSING)),
        np.compress(is_real_value, categories.values).tolist(),
    )
    text = pd.Series([unicodedata.normalize("NFKC", value) for value in without_missing.values])

    dates = _parse_dates(text)
    if dates is not None:
        return _from_dates(without_missing.codes, dates, is_category=False)
    numbers = _parse_measurements(text)
    # Digits given as text may be codes. But if words such as "unknown" made them text, convert.
    if not is_real_value.all() and text.str.fullmatch(PLAIN_NUMBER_PATTERN).all():
        numbers = text.to_numpy(float)
    if numbers is not None:
        return _from_numbers(without_missing.codes, numbers, is_category=False, name=name)
    _refuse_doubtful_text(without_missing, text, name)
    return categories


def _parse_dates(text: pd.Series) -> pd.Series | None:
    """Parse dates if their format is unambiguous, as when some day is above 12. Else None."""
    if text.str.fullmatch(_ISO_DATE).all():
        formats = ["ISO8601"]
    else:
        formats = _DATE_FORMATS
        text = text.str.replace(r"[-/., ]+", " ", regex=True)
    readings = [pd.to_datetime(text, format=form, utc=True, errors="coerce") for form in formats]
    complete = [dates for dates in readings if dates.notna().all()]
    if complete and all(complete[0].equals(other) for other in complete):
        return complete[0]
    return None


def _parse_measurements(text: pd.Series) -> np.ndarray | None:
    """Read numbers that have one unit, or spaces between thousands. Bare digits may be codes."""
    matches = [match for match in map(_NUMBER_AND_UNIT.fullmatch, text) if match]
    if len(matches) < len(text):
        return None
    units = [match[2].casefold() for match in matches if match[2]]
    # A letter after only a few of the numbers, as in "3b", is part of a code.
    has_unit = len(set(units)) == 1 and len(units) > len(matches) / 2
    has_thousands = any(" " in match[1] for match in matches)
    if has_unit or (has_thousands and not units):
        return np.array([float(match[1].replace(" ", "")) for match in matches])
    return None


def _merge_spellings(codes: np.ndarray, distinct: list[str]) -> Attribute:
    """Merge values that differ only in case, spacing or Unicode form. Keep the commonest name."""
    spellings = [" ".join(unicodedata.normalize("NFC", value).split()) for value in distinct]
    keys = [unicodedata.normalize("NFKC", spelling).casefold() for spelling in spellings]
    counts = np.bincount(codes[codes != MISSING], minlength=len(distinct))
    # The commonest comes last, and so replaces the others.
    by_count = sorted(zip(counts, spellings, keys, strict=True))
    name_of = {key: spelling for _, spelling, key in by_count if key}
    names = sorted(name_of.values())
    code_of = {name: code for code, name in enumerate(names)}
    new_codes = [code_of[name_of[key]] if key else MISSING for key in keys]
    return Attribute(recode(codes, new_codes), names)


def _refuse_doubtful_text(categories: Attribute, text: pd.Series, name: str) -> None:
    """Refuse text that is meant as a quantity, since as categories it would hide an effect."""
    values = np.array(categories.values)
    is_date = text.str.fullmatch(_OTHER_DATE).to_numpy()
    if is_date.mean() > _MIN_NUMERIC_SHARE:
        raise InputError(
            f"{name} holds dates such as {listing(values[is_date], 3)}, which can be read in more "
            "than one way or not at all. Write them all as 2024-01-31, or mark the column as "
            "dtype='category'.",
            "dtype",
        )
    is_number = text.str.fullmatch(r"-?[\d.,]+").to_numpy()
    if _MIN_NUMERIC_SHARE < is_number.mean() < 1:
        raise ValueError(
            f"{name} mixes numbers with {listing(values[~is_number])}. Make those numbers, or "
            "leave them blank."
        )
    counts = categories.counts
    is_mostly_rare = counts[counts < _MIN_IMAGES_OF_A_CATEGORY].sum() > counts.sum() / 2
    starts_as_number = text.str.match(r"[-+<>]?\d").to_numpy()
    if is_mostly_rare and starts_as_number.mean() > _MIN_NUMERIC_SHARE:
        examples = values[np.linspace(0, len(values) - 1, 4).astype(int)]
        raise InputError(
            f"{name} holds {len(values)} different numbers as text, such as "
            f"{listing([*values[~starts_as_number][:3], *examples])}. Convert them to numbers in "
            "one unit or, if they are names, mark the column as dtype='category'.",
            "dtype",
        )
