"""The ways in which an audit divides the images into groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from skshortcut._utils.attributes import MISSING, RARE, Attribute

BLANK = "(blank)"
# Of many values, tables merge those with fewer images, since no rate means anything there.
MIN_IMAGES_PER_TABLE_ROW = 3
# A pair keeps so many of each attribute's values, or most combinations would be nearly empty.
MAX_VALUES_IN_A_PAIR = 8


@dataclass(frozen=True)
class Grouping:
    """The images, divided by the values of an attribute or of a pair of attributes.

    Each attribute has one *main* grouping, in which a harm must be ruled out before the model is
    clear. The others are a pair, or the exact values of a quantity in bands. Their groups are often
    too small to rule anything out, so they count only where a difference is significant.
    """

    cue: str
    attribute: Attribute
    concerns: tuple[str, ...]
    is_main: bool


@dataclass(frozen=True)
class Pair:
    """Two attributes, with few values each, and their combinations."""

    names: tuple[str, str]
    parts: tuple[Attribute, Attribute]
    combined: Attribute


def for_tables(attribute: Attribute) -> Attribute:
    """Merge the values that are too small for a row of their own."""
    return attribute.with_rare_merged(MIN_IMAGES_PER_TABLE_ROW)


def names_in_tables(attribute: Attribute) -> list[str]:
    """Give each value the name of its row. The rare ones share one, as they may name a patient."""
    shown_values = set(for_tables(attribute).values)
    return [value if value in shown_values else RARE for value in attribute.values]


def coarsened(attribute: Attribute) -> Attribute:
    """Keep few enough values to combine with another attribute's."""
    return attribute.with_rare_merged(MIN_IMAGES_PER_TABLE_ROW, MAX_VALUES_IN_A_PAIR)


def make_pairs(attributes: Mapping[str, Attribute]) -> dict[str, Pair]:
    """Combine every two attributes, unless one determines the other."""
    coarse = {name: coarsened(attribute) for name, attribute in attributes.items()}
    pairs = {}
    for (first_name, first), (second_name, second) in combinations(coarse.items(), 2):
        combined = first.combined_with(second)
        if len(combined.values) > max(len(first.values), len(second.values)):
            names = (first_name, second_name)
            pairs[" / ".join(names)] = Pair(names, (first, second), combined)
    return pairs


def rows_by_value(attribute: Attribute) -> dict[str, np.ndarray]:
    """Return the rows of each value that occurs, and last those of the blanks."""
    rows_by_code = pd.Series(attribute.codes).groupby(attribute.codes).indices
    names = dict(enumerate(attribute.values)) | {MISSING: BLANK}
    return {name: rows_by_code[code] for code, name in names.items() if code in rows_by_code}
