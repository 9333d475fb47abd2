"""The user's names for classes, attributes and groups, as a sentence uses them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from skshortcut._utils.attributes import ABSENT_AND_PRESENT, Attribute
from skshortcut._utils.shortening import shorten_names, text_width
from skshortcut._utils.validation import listing
from skshortcut.exceptions import InputError
from skshortcut.reports._english import Row, counted, distinct, joined

EVERYONE = "(all)"  # the attribute and the value of a table's row for all images
MAX_NAME_WIDTH = 60  # in columns; about half a printed line

REGIONS = {
    "background (masked)": "the background",
    "border (masked)": "the border of the image",
    "corners (masked)": "the corners of the image",
    "outside the anatomy (masked)": "what lies outside the anatomy",
}
_ASPECTS = {
    "background": "what surrounds the subject",
    "colour": "colour",
    "tone": "brightness and contrast",  # "colour", in grey images
    "texture": "sharpness or noise",
    "layout": "the layout (a stamp, a frame, a tilt, or anything else at a fixed place)",
    "patch": "a small mark that moves",
}
# Every image has one of these, so their 0 and 1 are codes, and no image is "without site".
_NEVER_ABSENT = re.compile(
    "site|source|scanner|hospital|cent(re|er)|place|sex|gender|race|view|ward|group|type", re.I
)


def presences_among(attributes: Mapping[str, Attribute]) -> list[str]:
    """Name the attributes that say whether something, such as hair, is there."""
    return [
        name
        for name, attribute in attributes.items()
        if {value.lower() for value in attribute.values} in ABSENT_AND_PRESENT
        and not _NEVER_ABSENT.search(name)
    ]


def name_scores(columns: Sequence[Any] | None, file: str = "") -> str:
    """Name saved scores by their columns and their file, as far as those are known."""
    parts = ["the saved scores"]
    if columns:
        short_names = shorten_names(columns, MAX_NAME_WIDTH)
        parts.append(joined((f"“{short_names[str(name)]}”" for name in columns), most=3))
    if file:
        parts.append(f"in {file}")
    return " ".join(parts)


class Wording:
    """The words for one audit.

    Parameters
    ----------
    classes : ndarray
    class_names : dict or sequence, default=None
        By label, or in the order of ``classes``.
    attribute_names : dict, default=None
    pairs : dict, default=None
        The two attributes of each pair.
    presences : sequence of str, default=()
        See :func:`presences_among`.
    values : sequence of str, default=()
        The values of all attributes, so that long ones can be shortened and stay distinct.
    bags, has_patients : bool, default=False

    Attributes
    ----------
    sample : {"image", "slide"}
    unit : {"patient", "image", "slide"}
        What counts as independent.
    """

    def __init__(
        self,
        classes: np.ndarray,
        class_names: Any = None,
        attribute_names: Mapping[str, str] | None = None,
        *,
        pairs: Mapping[str, Sequence[str]] | None = None,
        presences: Sequence[str] = (),
        values: Sequence[str] = (),
        bags: bool = False,
        has_patients: bool = False,
    ) -> None:
        self.by_label = _name_classes(classes.tolist(), class_names)
        self.attributes = {str(key): str(name) for key, name in (attribute_names or {}).items()}
        self.pairs = pairs or {}
        self.sample = "slide" if bags else "image"
        self.unit = "patient" if has_patients else self.sample
        self._presences = presences
        self._values = values

    @cached_property
    def _short_values(self) -> dict[str, str]:
        too_long = [value for value in self._values if text_width(value) > MAX_NAME_WIDTH]
        return shorten_names(too_long, MAX_NAME_WIDTH)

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
        return REGIONS.get(name, name)

    def cues(self, names: Iterable[str], conjunction: str = "and") -> str:
        """Name several cues, each once."""
        return joined(map(self.cue, distinct(names)), conjunction)

    def value(self, value: str) -> str:
        """Quote a value of an attribute."""
        return f"“{self._short_values.get(value, value)}”"

    def measure(self, name: str) -> str:
        """Name a column of figures, such as ``"auc"`` or ``"recall (3)"``."""
        if name == "auc":
            return "the AUC"
        for label, class_name in self.by_label.items():
            if name == f"recall ({label})":
                return f"the recall of {class_name}"
        return name

    def having(self, name: str, values: Sequence[str]) -> str:
        """Say "with hair", or "where site is “A” or “B”"."""
        if name in self._presences and len(values) == 1:
            value = values[0].lower()
            if value in ("0", "false", "no"):
                return f"without {self.cue(name)}"
            if value in set.union(*ABSENT_AND_PRESENT):
                return f"with {self.cue(name)}"
        quoted = joined(map(self.value, values), "or", most=len(values))
        return f"where {self.cue(name)} is {quoted}"

    def where(self, name: str, *values: str) -> str:
        """Name the images that have one of some values: "on images with hair"."""
        if name == EVERYONE:
            return f"over all {self.sample}s"
        having = self.having(name, values)
        return having if having.startswith("where") else f"on {self.sample}s {having}"

    def groups(self, rows: Iterable[Row], most: int) -> str:
        """Name the groups of some rows or, if there are more than ``most``, count them.

        It never names only some, so advice that uses it covers them all.
        """
        groups = groups_of(rows)
        if len(groups) > most:
            return f"for {len(groups)} values of {self.cues(name for name, _ in groups)}"
        values_by_name: dict[str, list[str]] = {}
        for name, value in groups:
            values_by_name.setdefault(name, []).append(value)
        return ", and also ".join(
            self.where(name, *values) for name, values in values_by_name.items()
        )

    def samples_of(self, labels: Sequence[Any]) -> str:
        """Say "benign images", or count the classes. With no labels, speak of any one class."""
        if not labels:
            return f"{self.sample}s with the same diagnosis"
        if len(labels) <= 2:
            return f"{joined(map(self.label, labels))} {self.sample}s"
        return f"{self.sample}s of {len(labels)} classes"

    def fill(self, template: str, details: Mapping[str, Any]) -> str:
        """Fill a sentence, putting each detail in words as its key says."""
        spellings: dict[str, Callable[[Any], str]] = {
            "cue": self.cue,
            "cues": self.cues,
            "confounders": self.cues,
            "leads": self.cues,
            "label": self.label,
            "labels": lambda labels: joined(map(self.label, labels)),
            "among": self.samples_of,
            "scores": self._scores_of,
            "highest": self.value,
            "lowest": self.value,
            "n_images": lambda number: counted(number, self.sample),
            "rows": lambda rows: joined(map(str, rows)),
            "sizes": lambda sizes: joined(f"{self.value(v)} ({n:,})" for v, n in sizes.items()),
            "cells": lambda cells: joined(
                f"{self.value(v)} with {self.label(y)}" for v, y in cells
            ),
            "shares": lambda shares: joined(
                f"{share:.0%} through {_ASPECTS[aspect]}" for aspect, share in shares.items()
            ),
        }
        fields = {"sample": self.sample, "unit": self.unit}
        for key, detail in details.items():
            if key in spellings:
                fields[key] = spellings[key](detail)
            else:
                fields.setdefault(key, detail)
        if "cue" in details and "value" in details:
            fields["group"] = self.where(details["cue"], details["value"])
        return template.format(**fields)

    def _scores_of(self, label: Any) -> str:
        if label is None:
            return "the scores for their own class"
        return f"the scores for “{self.label(label)}”"


def groups_of(rows: Iterable[Row]) -> list[tuple[str, str]]:
    """List the attribute and the value of some rows, each group once.

    All images together are listed only if no group is.
    """
    groups = distinct((row["attribute"], row["value"]) for row in rows)
    return [group for group in groups if group != (EVERYONE, EVERYONE)] or groups


def _name_classes(classes: list[Any], class_names: Any) -> dict[str, str]:
    """Return each class's name, by its label as text."""
    labels = [str(label) for label in classes]
    given = {} if class_names is None else class_names
    if not isinstance(given, Mapping):
        if len(given) != len(labels):
            raise InputError(
                f"class_names has {len(given)} names for {len(labels)} classes.", "class_names"
            )
        given = dict(zip(labels, given, strict=True))
    names = {str(label): str(name) for label, name in given.items()}
    unknown = sorted(set(names) - set(labels))
    if unknown:
        raise ValueError(
            f"class_names names {listing(unknown)}, but the classes are {listing(labels)}."
        )
    prefix = "" if all(isinstance(label, str) for label in classes) else "class "
    return {label: names.get(label, prefix + label) for label in labels}
