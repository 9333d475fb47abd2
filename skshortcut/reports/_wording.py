"""The user's names for classes and attributes, and small pieces of English."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from skshortcut._utils.attributes import ABSENT_AND_PRESENT, Attribute
from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError

_REGIONS = {
    "background (masked)": "the background",
    "border (masked)": "the border of the image",
    "corners (masked)": "the corners of the image",
    "outside the anatomy (masked)": "what lies outside the anatomy",
}
_ASPECTS = {
    "background": "what surrounds the subject",
    "tone": "brightness and contrast",
    "texture": "sharpness or noise",
    "layout": "something at a fixed place, such as a mark or a frame",
    "patch": "a small mark that moves",
}
# Every image has one of these, so their 0 and 1 are codes, and no image is "without site".
_ALWAYS_THERE = re.compile(
    "site|source|scanner|hospital|cent(re|er)|place|sex|gender|race|view|ward|group|type", re.I
)


def presences_among(attributes: Mapping[str, Attribute]) -> list[str]:
    """Name the attributes that say whether something, such as hair, is there."""
    return [
        name
        for name, own in attributes.items()
        if {value.lower() for value in own.values} in ABSENT_AND_PRESENT
        and not _ALWAYS_THERE.search(name)
    ]


class Wording:
    """Names for classes, by label or in output order, and for attributes."""

    def __init__(
        self,
        classes: np.ndarray,
        class_names: Any = None,
        attribute_names: Mapping[str, str] | None = None,
        pairs: Mapping[str, Sequence[str]] | None = None,
        presences: Sequence[str] = (),
    ) -> None:
        labels = [str(label) for label in classes.tolist()]
        given = {} if class_names is None else class_names
        if not isinstance(given, Mapping):
            if len(given) != len(labels):
                raise InputError(
                    f"class_names has {len(given)} names for {len(labels)} classes.", "class_names"
                )
            given = dict(zip(labels, given, strict=True))
        names = {str(label): str(name) for label, name in given.items()}
        if unknown := sorted(set(names) - set(labels)):
            raise ValueError(
                f"class_names names {listing(unknown)}, but the classes are {listing(labels)}."
            )
        prefix = "" if classes.dtype.kind in "US" else "class "
        self.by_label = {label: names.get(label, prefix + label) for label in labels}
        self.pairs, self.presences = pairs or {}, presences
        self.attributes = {str(key): str(name) for key, name in (attribute_names or {}).items()}

    @classmethod
    def of(cls, summary: Mapping[str, Any], class_names: Any, attribute_names: Any) -> "Wording":
        """Return the words for an audit's summary."""
        classes = np.array(summary["classes"])
        return cls(classes, class_names, attribute_names, summary["pairs"], summary["presences"])

    def label(self, label: Any) -> str:
        """Name a class."""
        return self.by_label[str(label)]

    def cue(self, name: str) -> str:
        """Name an attribute, or any other cue."""
        if name in self.attributes:
            return self.attributes[name]
        if name in self.pairs:
            return " combined with ".join(map(self.cue, self.pairs[name]))
        if name.endswith(" (planted)"):
            return f"the planted {name.removesuffix(' (planted)')}"
        return _REGIONS.get(name, name)

    def where(self, name: str, value: str) -> str:
        """Name the images that have a value."""
        if name in self.presences and value.lower() in set.union(*ABSENT_AND_PRESENT):
            is_absent = value.lower() in ("0", "false", "no")
            return f"on images {'without' if is_absent else 'with'} {self.cue(name)}"
        return f"where {self.cue(name)} is “{clipped(value)}”"

    def measure(self, name: str) -> str:
        """Name a column of figures, such as ``"auc"`` or ``"recall (3)"``."""
        recalls = {
            f"recall ({label})": f"the recall of {shown}" for label, shown in self.by_label.items()
        }
        return (recalls | {"auc": "the AUC"}).get(name, name)

    def cues(self, names: Iterable[str], conjunction: str = "and") -> str:
        """Name several."""
        return joined(map(self.cue, names), conjunction)

    def images(self, labels: Sequence[Any]) -> str:
        """Say "benign images", or how many classes; no labels stand for each in turn."""
        if 0 < len(labels) <= 2:
            return f"{joined(map(self.label, labels))} images"
        return f"images of {len(labels)} classes" if labels else "images with the same diagnosis"

    def fill(self, template: str, details: Mapping[str, Any]) -> str:
        """Fill a sentence, putting each detail in words as its key says."""
        spellings: dict[str, Callable[[Any], str]] = {
            "cue": self.cue,
            "confounders": self.cues,
            "share": lambda share: f"{min(round(20 * share) / 20, 1):.0%}",
            "aspects": lambda names: " and from ".join(_ASPECTS.get(name, name) for name in names),
            "group": lambda pair: self.where(*pair),
            "label": self.label,
            "labels": lambda labels: joined(map(self.label, labels)),
            "among": self.images,
            "scores": lambda label: (
                "scores for their own class" if label is None else f"{self.label(label)} scores"
            ),
            "n_images": lambda number: counted(number, "image"),
            **dict.fromkeys(("value", "highest", "lowest"), clipped),
            "rows": lambda rows: joined(map(str, rows)),
            "sizes": lambda sizes: joined(f"“{value}” ({n:,})" for value, n in sizes.items()),
            "cells": lambda cells: joined(f"“{value}” with {self.label(y)}" for value, y in cells),
        }
        if "cue" in details and "value" in details:
            details = {**details, "group": (details["cue"], details["value"])}
        return template.format(
            **{key: spellings[key](v) if key in spellings else v for key, v in details.items()}
        )


def joined(items: Iterable[str], conjunction: str = "and", most: int = 5) -> str:
    """Join a few items as a sentence does, and count the rest."""
    shown = list(items)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(number: float, noun: str) -> str:
    """Say "1 image" or "1,200 images"."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def sentence(text: str) -> str:
    """Start with a capital, and leave the rest as it is."""
    return text[:1].upper() + text[1:]


def name_scores(columns: Sequence[Any] | None, file: str = "") -> str:
    """Name saved scores by their columns and their file, as far as those are known."""
    named = f" {joined((f'“{clipped(str(name))}”' for name in columns), most=3)}" if columns else ""
    return f"the saved scores{named}{f' in {file}' * bool(file)}"


def clipped(name: str, longest: int = 60) -> str:
    """Shorten a long name in the middle, since either end may tell it from others."""
    return name if len(name) <= longest else f"{name[: longest // 2]}…{name[1 - longest // 2 :]}"
