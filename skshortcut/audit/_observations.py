"""What an audit rests on, as plain data. Everything after this runs without a model."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats import join_copies
from skshortcut._utils.attributes import Attribute
from skshortcut.discovery._leads import Leads
from skshortcut.discovery._maps import Gallery
from skshortcut.features import LayerFeatures
from skshortcut.interventions._edits import Design


@dataclass(frozen=True)
class Cases:
    """What the user knows of each image. ``codes`` index ``classes``."""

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

    def take(self, rows: np.ndarray) -> "Cases":
        """Keep some of the images."""
        return Cases(
            self.classes,
            self.codes[rows],
            None if self.groups is None else self.groups[rows],
            {name: values.take(rows) for name, values in self.attributes.items()},
            {name: values.take(rows) for name, values in self.covariates.items()},
        )


@dataclass(frozen=True)
class Edited:
    """The margins of some rows under an edit, of shape ``(versions, rows, classes)``."""

    design: Design
    rows: np.ndarray
    margins: np.ndarray
    n_unusable: int = 0


@dataclass
class Inside:
    """What the layers of a model showed, on the sample ``rows``."""

    layers: list[str]
    rows: np.ndarray
    summaries: LayerFeatures | None
    depths: np.ndarray
    maps: list[np.ndarray] = field(default_factory=list)
    pictures: list[np.ndarray] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    note: str = ""
    leads: Leads | None = None
    galleries: dict[str, Gallery] = field(default_factory=dict)


@dataclass
class Observations:
    """The cases with each class's log odds, and whatever else the model or its images gave."""

    cases: Cases
    margins: np.ndarray
    threshold: float | None = None
    ids: np.ndarray | None = None
    properties: pd.DataFrame = field(default_factory=pd.DataFrame)
    edited: dict[str, Edited] = field(default_factory=dict)
    inside: Inside | None = None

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
    def cut(self) -> float:
        """The score above which the second of two classes is predicted."""
        return float(special.logit(self.threshold or 0.5))

    @cached_property
    def predicted(self) -> np.ndarray:
        if self.cases.is_binary:
            is_above = self.score >= self.cut - 1e-9 if self.threshold else self.score > 0
            return is_above.astype(np.intp)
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

    def units_of(self, rows: np.ndarray) -> np.ndarray | None:
        """Return the units of some rows."""
        return None if self.units is None else self.units[rows]
