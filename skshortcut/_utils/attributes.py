"""Attributes as people type them: categories, numbers with or without units, and dates."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError

MISSING = -1
RARE = "(rare values)"
MOST_AS_CATEGORIES = 12  # a number with more values than this is a quantity
ABSENT_AND_PRESENT = ({"0", "1"}, {"false", "true"}, {"no", "yes"})
_MOST_VALUES = 200
_RARE_BELOW = 10
_QUANTITY = re.compile(r"([-+]?\d+(?: \d{3})*(?:\.\d+)?) ?([^\d\s.,/:-][^\d]*)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
_OTHER_DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}( .*)?")
_DATE_FORMATS = ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]
_EPOCH, _DAY = pd.Timestamp(0, tz="UTC"), pd.Timedelta(days=1)


@dataclass(frozen=True)
class Attribute:
    """Each image's value, as an index into ``values`` or ``MISSING``.

    A quantity also keeps its ``numbers``; a date is one, in days.
    """

    codes: np.ndarray
    values: list[str]
    numbers: np.ndarray | None = None
    is_date: bool = False

    @property
    def text(self) -> np.ndarray:
        """Each image's value in words, with "" where it is missing."""
        return np.array([*self.values, ""], dtype=object)[self.codes]

    @property
    def n_missing(self) -> int:
        return int((self.codes == MISSING).sum())

    @property
    def presence(self) -> np.ndarray | None:
        """Whether each image has the thing, if the values say so for all of them."""
        words = [value.casefold() for value in self.values]
        if self.n_missing or set(words) not in ABSENT_AND_PRESENT:
            return None
        return self.codes == words.index(max(words))

    def take(self, rows: np.ndarray) -> "Attribute":
        """Keep some images, and the values that they have."""
        present = np.setdiff1d(self.codes[rows], [MISSING])
        codes = np.where(
            self.codes[rows] == MISSING, MISSING, present.searchsorted(self.codes[rows])
        )
        numbers = self.numbers[rows] if self.numbers is not None and len(present) > 1 else None
        return Attribute(codes, [self.values[code] for code in present], numbers, self.is_date)

    def combined_with(self, other: "Attribute") -> "Attribute":
        """Give each image the pair of its two values."""
        is_known = (self.codes != MISSING) & (other.codes != MISSING)
        codes = np.where(is_known, self.codes * len(other.values) + other.codes, MISSING)
        names = [f"{a} / {b}" for a in self.values for b in other.values]
        return Attribute(codes, names).take(np.arange(len(codes)))

    def in_bands(self, n_bands: int) -> "Attribute":
        """Cut a quantity into bands of about equal size. Categories stay as they are."""
        if self.numbers is None:
            return self
        known = self.numbers[self.codes != MISSING]
        cuts = np.quantile(known, np.arange(1, n_bands) / n_bands, method="inverted_cdf")
        # Where the highest value is the commonest, a cut there would leave nothing above it.
        cuts = np.unique(np.minimum(cuts, known[known < known.max()].max()))
        shown = self._name(cuts)
        values = [f"up to {shown[0]}"]
        values += [f"{low} to {high}" for low, high in pairwise(shown)]
        codes = np.where(self.codes == MISSING, MISSING, np.searchsorted(cuts, self.numbers))
        return Attribute(codes, [*values, f"above {shown[-1]}"], self.numbers, self.is_date)

    def with_rare_merged(self, fewest: int) -> "Attribute":
        """Of many categories, make one of those with fewer images than this."""
        counts = np.bincount(self.codes[self.codes != MISSING], minlength=len(self.values))
        is_kept = counts >= fewest
        is_kept[np.argsort(-counts, kind="stable")[_MOST_VALUES:]] = False
        if len(self.values) <= MOST_AS_CATEGORIES or is_kept.all():
            return Attribute(self.codes, self.values)
        new_code = np.r_[np.where(is_kept, is_kept.cumsum() - 1, is_kept.sum()), MISSING]
        return Attribute(new_code[self.codes], [*np.compress(is_kept, self.values).tolist(), RARE])

    def _name(self, cuts: np.ndarray) -> list[str]:
        if self.is_date:
            return [str(_EPOCH + cut * _DAY)[: 10 if np.ptp(cuts) > 9 else 19] for cut in cuts]
        for digits in range(3, 18):
            shown = [f"{float(f'{cut:.{digits}g}'):.15g}" for cut in cuts]
            if len(set(shown)) == len(cuts):
                break
        return shown


def read_columns(columns: Any, n_images: int, kind: str) -> dict[str, Attribute]:
    """Read a DataFrame, a dict of columns, or one column."""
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


def read_attribute(given: Any, n_samples: int, name: str = "attribute") -> Attribute:
    """Read one value for each image, by position.

    Text that differs only by case, padding or Unicode form is one value. Numbers and dates with
    many values are a quantity, unless their dtype is ``category``.
    """
    if np.ndim(given) == 2 and np.shape(given)[1] == 1:
        given = np.asarray(given)[:, 0]
    if np.ndim(given) != 1 or len(given) != n_samples:
        raise ValueError(
            f"{name} should be a 1d array with a value for each of the {n_samples} samples; got "
            f"shape {np.shape(given)}."
        )
    is_category = isinstance(getattr(given, "dtype", None), pd.CategoricalDtype)
    is_native = isinstance(given, pd.Series | pd.Categorical | list | tuple)
    codes, found = pd.factorize(pd.Series(given if is_native else np.asarray(given)))
    distinct = pd.Series(np.asarray(found, dtype=object)).infer_objects()
    kind = pd.api.types.infer_dtype(distinct)
    if kind in ("datetime64", "datetime", "date"):
        return _from_dates(codes, pd.to_datetime(distinct, utc=True), is_category)
    if kind in ("timedelta64", "timedelta"):
        return _from_numbers(codes, (distinct / _DAY).to_numpy(float), is_category, name)
    is_long_code = kind == "integer" and distinct.abs().max() >= 10**15  # floats would merge them
    if not is_long_code and kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        return _from_numbers(codes, distinct.to_numpy(float), is_category, name)
    return _from_text(codes, [str(value) for value in distinct], is_category, name)


def _recoded(codes: np.ndarray, new_code: Any) -> np.ndarray:
    return np.r_[new_code, MISSING].astype(np.intp)[codes]


def _from_numbers(
    codes: np.ndarray, distinct: np.ndarray, is_category: bool, name: str
) -> Attribute:
    if np.isinf(distinct).any():
        raise ValueError(f"{name} holds infinity. Leave those values blank.")
    ordered, new_code = np.unique(distinct, return_inverse=True)
    codes = _recoded(codes, new_code)
    is_quantity = len(ordered) > MOST_AS_CATEGORIES and not is_category
    numbers = np.r_[ordered, np.nan][codes] if is_quantity else None
    return Attribute(codes, [f"{value:.15g}" for value in ordered.tolist()], numbers)


def _from_dates(codes: np.ndarray, distinct: pd.Series, is_category: bool) -> Attribute:
    found = _from_numbers(codes, ((distinct - _EPOCH) / _DAY).to_numpy(float), is_category, "")
    dates = [str(date).removesuffix("+00:00") for date in sorted(set(distinct))]
    values = [date.removesuffix(" 00:00:00") for date in dates]
    return Attribute(found.codes, values, found.numbers, is_date=True)


def _from_text(codes: np.ndarray, distinct: list[str], is_category: bool, name: str) -> Attribute:
    found = _merge_spellings(codes, distinct)
    if len(found.values) <= MOST_AS_CATEGORIES or is_category:
        return found
    plain = pd.Series([unicodedata.normalize("NFKC", value) for value in found.values])
    if (dates := _as_dates(plain)) is not None:
        return _from_dates(found.codes, dates, False)
    matches = [_QUANTITY.fullmatch(value) for value in plain]
    units = {match[2].casefold() for match in matches if match and match[2]}
    is_grouped = any(match and " " in match[1] for match in matches)
    if all(matches) and (len(units) == 1 or (is_grouped and not units)):
        numbers = np.array([float(match[1].replace(" ", "")) for match in matches if match])
        return _from_numbers(found.codes, numbers, False, name)
    _refuse_doubtful_text(found, plain, name)
    return found


def _as_dates(text: pd.Series) -> pd.Series | None:
    """Read dates if exactly one format fits them all, as when some day is above 12."""
    formats = ["ISO8601"]
    if not text.str.fullmatch(_ISO_DATE).all():
        text, formats = text.str.replace(r"[-/., ]+", " ", regex=True), _DATE_FORMATS
    readings = [pd.to_datetime(text, format=f, utc=True, errors="coerce") for f in formats]
    whole = [dates for dates in readings if dates.notna().all()]
    return whole[0] if whole and all(whole[0].equals(other) for other in whole) else None


def _merge_spellings(codes: np.ndarray, distinct: list[str]) -> Attribute:
    """Give each value its commonest spelling."""
    tidy = [" ".join(unicodedata.normalize("NFC", value).split()) for value in distinct]
    keys = [unicodedata.normalize("NFKC", value).casefold() for value in tidy]
    counts = np.bincount(codes[codes != MISSING], minlength=len(distinct))
    spelling = {keys[i]: tidy[i] for i in np.argsort(counts, kind="stable") if keys[i]}
    values = sorted(spelling.values())
    code_of = {value: code for code, value in enumerate(values)}
    new_code = [code_of[spelling[key]] if key else MISSING for key in keys]
    return Attribute(_recoded(codes, new_code), values)


def _refuse_doubtful_text(found: Attribute, plain: pd.Series, name: str) -> None:
    """Refuse text that is meant as a quantity, since as categories it would hide an effect."""
    values = np.array(found.values)
    is_date = plain.str.fullmatch(_OTHER_DATE).to_numpy()
    if is_date.mean() > 0.8:
        raise InputError(
            f"{name} holds dates such as {listing(values[is_date], 3)}, which can be read in more "
            "than one way or not at all. Write them all as 2024-01-31, or mark the column as "
            "dtype='category'.",
            "dtype",
        )
    is_number = plain.str.fullmatch(r"-?[\d.,]+").to_numpy()
    if 0.8 < is_number.mean() < 1:
        raise ValueError(
            f"{name} mixes numbers with {listing(values[~is_number])}. Make those numbers, or "
            "leave them blank."
        )
    counts = np.bincount(found.codes[found.codes != MISSING])
    is_mostly_rare = counts[counts < _RARE_BELOW].sum() > counts.sum() / 2
    starts_as_number = plain.str.match(r"[-+<>]?\d").to_numpy()
    if is_mostly_rare and starts_as_number.mean() > 0.8:
        spread = values[np.linspace(0, len(values) - 1, 4).astype(int)]
        raise InputError(
            f"{name} holds {len(values)} different numbers as text, such as "
            f"{listing([*values[~starts_as_number][:3], *spread])}. Convert them to numbers in one "
            "unit or, if they are names, mark the column as dtype='category'.",
            "dtype",
        )


def median_cut(column: pd.Series) -> float:
    """Return the median or, if no value is above that, the next value down."""
    return min(column.median(), column[column < column.max()].max())
