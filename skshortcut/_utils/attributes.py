"""An attribute of the images, and the groups into which every estimator divides them by it.

An attribute is either categorical or a *quantity*: a number or a date with many distinct values.
``columns.read_attribute`` makes one from a user's column.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

MISSING = -1
RARE = "(rare values)"
ABSENT_AND_PRESENT = ({"0", "1"}, {"false", "true"}, {"no", "yes"})

# Numbers with more distinct values than a year has months are a quantity.
MAX_NUMBERS_AS_CATEGORIES = 12

# A quantity is cut into quartiles, which can also show an effect at both of its ends.
N_BANDS = 4

# Numbers are treated as mere codes only on strong evidence, since their order is then lost.
CODES_P_VALUE = 0.001

EPOCH = pd.Timestamp(0, tz="UTC")


@dataclass(frozen=True)
class Attribute:
    """Each image's value, as an index into ``values`` or ``MISSING``.

    A quantity also keeps each image's number, in ``numbers``. A date is a quantity, in days.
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
    def is_known(self) -> np.ndarray:
        """Whether each image has a value."""
        return self.codes != MISSING

    @property
    def n_missing(self) -> int:
        return int((self.codes == MISSING).sum())

    @property
    def counts(self) -> np.ndarray:
        """The number of images with each value."""
        return np.bincount(self.codes[self.is_known], minlength=len(self.values))

    @property
    def presence(self) -> np.ndarray | None:
        """For a yes-or-no attribute without blanks, whether each image has it. Otherwise None."""
        words = [value.casefold() for value in self.values]
        if self.n_missing or set(words) not in ABSENT_AND_PRESENT:
            return None
        word_for_present = max(words)  # "1", "true" and "yes" all sort last
        return self.codes == words.index(word_for_present)

    def take(self, rows: np.ndarray) -> "Attribute":
        """Keep some images, and the values that they have."""
        codes = self.codes[rows]
        present = np.unique(codes[codes != MISSING])
        codes = np.where(codes == MISSING, MISSING, present.searchsorted(codes))
        numbers = None
        if self.numbers is not None and len(present) > 1:
            numbers = self.numbers[rows]
        return Attribute(codes, [self.values[code] for code in present], numbers, self.is_date)

    def combined_with(self, other: "Attribute") -> "Attribute":
        """Give each image the pair of its two values."""
        is_known = self.is_known & other.is_known
        pair_codes = self.codes[is_known] * len(other.values) + other.codes[is_known]
        pairs, new_codes = np.unique(pair_codes, return_inverse=True)
        codes = np.full(len(is_known), MISSING)
        codes[is_known] = new_codes
        firsts, seconds = np.divmod(pairs, max(len(other.values), 1))
        names = [
            f"{self.values[i]} / {other.values[j]}" for i, j in zip(firsts, seconds, strict=True)
        ]
        return Attribute(codes, names)

    def groupings(self, labels: np.ndarray, patients: Any = None) -> list["Attribute"]:
        """Return the ways to group the images by this attribute, the main one first.

        Categories are groups already, and a quantity is cut into bands. But numbers that repeat
        may be codes, such as site numbers. If consecutive values clearly differ in their labels,
        the numbers are grouped only by exact value. Otherwise that is a second grouping.
        """
        if self.numbers is None:
            return [self]
        bands = self.in_bands(N_BANDS)
        values_repeat = 2 * len(self.values) <= self.is_known.sum()  # twice each, on average
        if not values_repeat:
            return [bands]
        exact_values = Attribute(self.codes, self.values)
        if _neighbours_p_value(exact_values, labels, patients) < CODES_P_VALUE:
            return [exact_values]
        return [bands, exact_values]

    def grouped(self, labels: np.ndarray, patients: Any = None) -> "Attribute":
        """Return the main one of :meth:`groupings`."""
        return self.groupings(labels, patients)[0]

    def in_bands(self, n_bands: int) -> "Attribute":
        """Cut a quantity into bands of about equal size. Categories stay as they are."""
        if self.numbers is None:
            return self
        numbers = self.numbers[self.is_known]
        cuts = np.quantile(numbers, np.arange(1, n_bands) / n_bands, method="inverted_cdf")
        # Where the highest value is the commonest, a cut there would leave nothing above it.
        second_highest = numbers[numbers < numbers.max()].max()
        cuts = np.unique(np.minimum(cuts, second_highest))
        edges = _date_names(cuts) if self.is_date else _number_names(cuts)
        between = [f"{low} to {high}" for low, high in pairwise(edges)]
        names = [f"up to {edges[0]}", *between, f"above {edges[-1]}"]
        codes = np.where(self.is_known, np.searchsorted(cuts, self.numbers), MISSING)
        return Attribute(codes, names, self.numbers, self.is_date)

    def with_rare_merged(self, min_images: int, max_values: int = 200) -> "Attribute":
        """If there are many categories, merge the rare ones into one.

        A category is rare if it has fewer than ``min_images``, or if it is not among the
        ``max_values`` commonest. Categories of equal size are treated alike, whatever their names.
        """
        if len(self.values) <= min(MAX_NUMBERS_AS_CATEGORIES, max_values):
            return self
        counts = self.counts
        is_kept = counts >= min_images
        if len(counts) > max_values:
            n_kept = max_values - 1  # which leaves room for the merged category
            is_kept &= counts >= np.sort(counts)[::-1][n_kept - 1]
        if is_kept.all():
            return self
        new_codes = np.where(is_kept, is_kept.cumsum() - 1, is_kept.sum())
        names = [*np.compress(is_kept, self.values).tolist(), RARE]
        return Attribute(recode(self.codes, new_codes), names)


def median_cut(column: pd.Series) -> float:
    """Return the median or, if no value is above that, the next value down."""
    return min(column.median(), column[column < column.max()].max())


def _neighbours_p_value(attribute: Attribute, labels: np.ndarray, patients: Any) -> float:
    """Test whether the labels jump between consecutive values, unlike in a smooth trend.

    Consecutive values are paired, and the pairs' chi-squared statistics are added. Pairing can
    start at the first or the second value, so both are tried, with a Bonferroni correction. A
    patient's images share a weight of one.
    """
    is_known = attribute.is_known
    weights = np.ones(is_known.sum())
    if patients is not None:
        patient_codes = pd.factorize(np.asarray(patients)[is_known])[0]
        weights /= np.bincount(patient_codes)[patient_codes]
    label_codes = pd.factorize(np.asarray(labels)[is_known])[0]
    counts = np.zeros((len(attribute.values), label_codes.max() + 1))
    np.add.at(counts, (attribute.codes[is_known], label_codes), weights)

    tables = np.stack([counts[:-1], counts[1:]], axis=1)  # (pairs, 2 values, labels)
    totals = tables.sum(axis=(1, 2))
    by_label = tables.sum(axis=1, keepdims=True)
    expected = tables.sum(axis=2, keepdims=True) * by_label / totals[:, None, None]
    pearson = ((tables - expected) ** 2 / expected.clip(1e-12)).sum(axis=(1, 2))
    statistics = pearson * (1 - 1 / totals).clip(0)  # so that small tables have the right mean
    df = (by_label > 0).sum(axis=(1, 2)) - 1
    p_values = [special.chdtrc(max(df[i::2].sum(), 1), statistics[i::2].sum()) for i in (0, 1)]
    return 2 * min(p_values)


def _date_names(days: np.ndarray) -> list[str]:
    """Write dates, with the time of day only where the days alone would not tell them apart."""
    moments = EPOCH + pd.to_timedelta(days, unit="D")
    names = moments.strftime("%Y-%m-%d")
    return list(moments.strftime("%Y-%m-%d %H:%M:%S") if names.has_duplicates else names)


def _number_names(numbers: np.ndarray) -> list[str]:
    """Write numbers with the fewest digits, from three, that tell them apart."""
    for n_digits in range(3, 18):  # 17 digits tell any two floats apart
        rounded = [float(f"{number:.{n_digits}g}") for number in numbers]
        if len(set(rounded)) == len(numbers):
            break
    return [f"{number:.15g}" for number in rounded]


def recode(codes: np.ndarray, new_codes: Any) -> np.ndarray:
    """Replace each code by its entry in ``new_codes``. ``MISSING`` stays."""
    # MISSING is -1, so it indexes the entry that is appended.
    return np.append(new_codes, MISSING).astype(np.intp)[codes]
