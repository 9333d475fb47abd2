"""Two attributes as one, for a cue or a harm that lies only in their combination."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from skshortcut._utils.attributes import MISSING, RARE, Attribute

_MOST_VALUES, _BANDS = 8, 3


class Pair(NamedTuple):
    """The two attributes' names and codes, and their combinations."""

    names: tuple[str, str]
    codes: tuple[np.ndarray, np.ndarray]
    joint: Attribute


def coarsened(values: Attribute) -> Attribute:
    """Keep three bands of a quantity, or the commonest categories."""
    values = values.in_bands(_BANDS)
    if len(values.values) <= _MOST_VALUES:
        return values
    counts = np.bincount(values.codes[values.codes != MISSING], minlength=len(values.values))
    kept = np.sort(np.argsort(-counts, kind="stable")[: _MOST_VALUES - 1])
    new_code = np.r_[np.full(len(counts), len(kept)), MISSING]
    new_code[kept] = range(len(kept))
    return Attribute(new_code[values.codes], [*(values.values[code] for code in kept), RARE])


def pairs_of(attributes: dict[str, Attribute]) -> dict[str, Pair]:
    """Combine every two attributes, unless one gives the other away."""
    pairs = {}
    coarse = {name: coarsened(values) for name, values in attributes.items()}
    for (first, one), (second, other) in combinations(coarse.items(), 2):
        joint = one.combined_with(other)
        if len(joint.values) > max(len(one.values), len(other.values)):
            pairs[f"{first} / {second}"] = Pair((first, second), (one.codes, other.codes), joint)
    return pairs
