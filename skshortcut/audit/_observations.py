"""What an audit rests on, as plain data. Everything after this runs without a model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from skshortcut._runtime import Classes, Meaning
from skshortcut._stats import Interval, join_copies
from skshortcut._utils.attributes import Attribute
from skshortcut.discovery._internal import Leads
from skshortcut.exceptions import Problem

if TYPE_CHECKING:
    from skshortcut._runtime import Runner
    from skshortcut.depth._internal import Trace
    from skshortcut.discovery import Gallery
    from skshortcut.features import LayerFeatures
    from skshortcut.interventions._internal import Design


@dataclass(frozen=True)
class Cases:
    """What the user knows of each image. ``codes`` index ``classes``, and are -1 if unknown."""

    classes: np.ndarray
    codes: np.ndarray
    groups: np.ndarray | None
    attributes: dict[str, Attribute]
    covariates: dict[str, Attribute]

    @cached_property
    def labels(self) -> np.ndarray:
        return self.classes[self.codes]

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    def take(self, rows: np.ndarray) -> Cases:
        """Keep some of the images."""
        return Cases(
            self.classes,
            self.codes[rows],
            None if self.groups is None else self.groups[rows],
            {name: values.take(rows) for name, values in self.attributes.items()},
            {name: values.take(rows) for name, values in self.covariates.items()},
        )


@dataclass(frozen=True)
class Task:
    """One question that the model answers: all images' cases, and the outputs that answer it."""

    cases: Cases
    classes: Classes
    columns: slice
    threshold: float | None

    def margins(self, outputs: np.ndarray, meaning: Meaning) -> np.ndarray:
        """Return a margin for each of the cases' classes, along the last axis."""
        return meaning.margins(outputs[..., self.columns])[..., self.classes.positive_last]


@dataclass(frozen=True)
class Subject:
    """What was audited: a ``"module"``, an ``"opaque"`` model or saved ``"scores"``."""

    kind: str
    name: str
    weights: str | None = None
    preprocess: Any = None

    @classmethod
    def of(cls, runner: Runner) -> Subject:
        """Describe a model that has been started."""
        module, preprocess = runner.module, runner.description.preprocess
        if runner.description.has_layers:
            from skshortcut._runtime import SklearnModel

            method = getattr(runner.description.wrapper, "method_", "unchanged")
            if isinstance(module, SklearnModel):
                module = module.steps[-1]
            name = type(module).__name__ + f" (repaired by {method})" * (method != "unchanged")
            # A hash of the encoder alone would give two heads the same one.
            return cls(
                "module", name, runner.weights if module is runner.module else None, preprocess
            )
        return cls("opaque", str(module.name), str(module.digest), preprocess)


@dataclass(frozen=True)
class Edited:
    """The margins of some rows under an edit, of shape ``(versions, rows, classes)``."""

    design: Design
    rows: np.ndarray
    margins: np.ndarray
    n_unusable: int = 0


class Example(NamedTuple):
    """An image of the value ``source``, before and after it got the look of ``target``."""

    source: str
    target: str
    before: np.ndarray
    after: np.ndarray


@dataclass(frozen=True)
class Transferred:
    """The margins of some rows with the look of their value's target, and with its control.

    ``codes`` has every image's value, and ``margins`` has an array of shape ``(2, rows, classes)``
    for each aspect that was found. ``visibility`` and ``captured`` are a probe's.
    """

    codes: np.ndarray
    targets: np.ndarray
    scored_class: int | None
    rows: np.ndarray
    margins: dict[str, np.ndarray]
    visibility: Interval
    captured: float
    is_grey: bool
    examples: list[Example]


@dataclass
class Layers:
    """What the layers of a model showed, on the sample ``rows``."""

    names: list[str]
    rows: np.ndarray
    summaries: LayerFeatures | None
    depths: np.ndarray
    maps: list[np.ndarray] = field(default_factory=list)
    pictures: list[np.ndarray] = field(default_factory=list)
    captions: list[tuple[Any, float, Any]] = field(default_factory=list)  # label, depth, answer
    note: str = ""
    leads: Leads | None = None
    galleries: dict[str, Gallery] = field(default_factory=dict)


@dataclass
class Observations:
    """A task's audited ``rows``, with their margins and whatever else the model or images gave.

    ``cut`` is the margin from which the second of two classes is predicted, if one is known.
    """

    task: Task
    rows: np.ndarray
    outputs: np.ndarray
    meaning: Meaning
    cut: float | None
    ids: np.ndarray | None
    properties: pd.DataFrame
    problems: list[Problem]
    overlap: dict[str, int | None]
    edited: dict[str, Edited] = field(default_factory=dict)
    layers: Layers | None = None
    transferred: dict[str, Transferred] = field(default_factory=dict)
    traces: dict[str, Trace] = field(default_factory=dict)

    @cached_property
    def cases(self) -> Cases:
        is_whole = len(self.rows) == len(self.task.cases.codes)
        return self.task.cases if is_whole else self.task.cases.take(self.rows)

    @cached_property
    def margins(self) -> np.ndarray:
        return self.task.margins(self.outputs, self.meaning)

    @cached_property
    def units(self) -> np.ndarray | None:
        """Numbers the sets of images that a patient or a copy links; ``None`` if there are none."""
        groups = self.cases.groups
        if self.ids is not None:
            return join_copies(self.ids, groups)
        return None if groups is None else pd.factorize(groups)[0]

    @cached_property
    def score(self) -> np.ndarray:
        return self.score_of(self.margins, np.arange(len(self.margins)))

    @property
    def shown_score(self) -> np.ndarray:
        """The score as the user knows it, where it has units of its own."""
        return (
            self.score if self.meaning.knots is None else self.outputs[:, self.task.columns][:, 0]
        )

    @cached_property
    def predicted(self) -> np.ndarray:
        if self.cases.is_binary:
            return (self.score >= (self.cut or 0) - 1e-9).astype(np.intp)
        return self.margins.argmax(axis=1)

    @cached_property
    def is_correct(self) -> np.ndarray:
        return self.predicted == self.cases.codes

    @cached_property
    def spread(self) -> float:
        """A margin's standard deviation, were the classes equally common."""
        shares = 1 / np.bincount(self.cases.codes)[self.cases.codes]
        centred = self.margins - np.average(self.margins, axis=0, weights=shares)
        return max(float(np.sqrt(np.average(centred**2, axis=0, weights=shares).mean())), 1e-300)

    def score_of(self, margins: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Pick the positive class's margin or, with more than two, each image's own class's."""
        column = 1 if self.cases.is_binary else self.cases.codes[rows]
        return margins[..., np.arange(len(rows)), column]

    def take(self, rows: np.ndarray) -> Observations:
        """Keep the outputs of some of the task's rows."""
        own = np.searchsorted(self.rows, rows)
        ids, properties = None if self.ids is None else self.ids[own], self.properties.iloc[own]
        return replace(
            self,
            rows=rows,
            outputs=self.outputs[own],
            ids=ids,
            properties=properties,
            edited={},
            layers=None,
            transferred={},
            traces={},
        )

    def units_of(self, rows: np.ndarray) -> np.ndarray | None:
        """Return the units of some rows."""
        return None if self.units is None else self.units[rows]
