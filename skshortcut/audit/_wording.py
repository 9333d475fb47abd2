"""The user's names for classes and attributes, and small pieces of English."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from skshortcut._utils.validation import listing

_REGIONS = {
    "border (masked)": "the border of the image",
    "corners (masked)": "the corners of the image",
    "outside the anatomy (masked)": "what lies outside the anatomy",
}


class Wording:
    """Names for classes, by label or in output order, and for attributes."""

    def __init__(
        self,
        classes: np.ndarray,
        class_names: Any = None,
        attribute_names: Mapping[str, str] | None = None,
    ) -> None:
        labels = [str(label) for label in classes.tolist()]
        given = {} if class_names is None else class_names
        if not isinstance(given, Mapping):
            if len(given) != len(labels):
                raise ValueError(f"class_names has {len(given)} names for {len(labels)} classes.")
            given = dict(zip(labels, given, strict=True))
        names = {str(label): str(name) for label, name in given.items()}
        if unknown := sorted(set(names) - set(labels)):
            raise ValueError(
                f"class_names names {listing(unknown)}, but the classes are {listing(labels)}."
            )
        prefix = "" if classes.dtype.kind in "US" else "class "
        self.classes = [names.get(label, prefix + label) for label in labels]
        self.by_label = dict(zip(labels, self.classes, strict=True))
        self.attributes = {str(key): str(name) for key, name in (attribute_names or {}).items()}

    def cue(self, name: str) -> str:
        """Name an attribute, or any other cue."""
        if name in self.attributes:
            return self.attributes[name]
        if name.endswith(" (planted)"):
            return f"the planted {name.removesuffix(' (planted)')}"
        return _REGIONS.get(name, name)

    def cues(self, names: Iterable[str], conjunction: str = "and") -> str:
        """Name several."""
        return joined(map(self.cue, names), conjunction)

    def images(self, codes: Iterable[int]) -> str:
        """Say "benign images", or "images of several classes" for many."""
        names = [self.classes[code] for code in codes]
        return f"{joined(names)} images" if len(names) <= 2 else f"images of {len(names)} classes"


def joined(items: Iterable[str], conjunction: str = "and", most: int = 5) -> str:
    """Join a few items as a sentence does, and count the rest."""
    shown = list(items)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(number: float, noun: str) -> str:
    """Say "1 image" or "1,200 images"."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def rounded_up(number: float) -> int:
    """Round a count to collect up to two figures, and to a multiple of five."""
    step = max(5, 10 ** (int(math.log10(max(number, 1))) - 1))
    return step * max(1, math.ceil(number / step))


def sentence(text: str) -> str:
    """Start with a capital, and leave the rest as it is."""
    return text[:1].upper() + text[1:]
