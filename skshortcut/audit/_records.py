"""What is recorded of a model, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from skshortcut.exceptions import Problem

if TYPE_CHECKING:
    from skshortcut.depth._internal import Trace
    from skshortcut.discovery._internal import Leads
    from skshortcut.displays._internal import RegionPicture

ALL_ASPECTS = "all"
BACKGROUND = "background"  # a row of ``regions_``, and an aspect in ``explained_``

# The regions that get a verdict, as ``findings_`` names them.
OUTSIDE_ANATOMY = "outside the anatomy (masked)"
BACKGROUND_CUE = "background (masked)"
CORNERS = "corners (masked)"
BORDER = "border (masked)"


@dataclass(frozen=True)
class Subject:
    """What was audited: a ``"module"``, an ``"opaque"`` model or saved ``"scores"``.

    ``weights`` is a hash, and ``left_out`` says why the layers of a model could not be read.
    ``found_in_data`` has the sentences of an audit of the images themselves, if there was one.
    """

    kind: str
    name: str
    weights: str | None = None
    preprocess: Any = None
    left_out: str = ""
    found_in_data: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recording:
    """One pass of the model over all images.

    Attributes
    ----------
    outputs : ndarray of shape (n_images, n_outputs)
    scale : {"probability", "logit", "score"}
    decisions : ndarray of bool, shaped like the outputs, or None
        What the model predicts by a rule of its own, if it has one.
    ids, training_ids : ndarray or None
        Hashes of these images, and of those that the model was trained or repaired on.
    training_groups : ndarray or None
        The patients that the model itself says it was fitted on.
    properties : DataFrame
        What was measured from each image's pixels.
    """

    outputs: np.ndarray
    scale: str
    is_scale_stated: bool
    is_class_order_stated: bool
    decisions: np.ndarray | None
    ids: np.ndarray | None
    training_ids: np.ndarray | None
    training_groups: np.ndarray | None
    properties: pd.DataFrame
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class EditedScores:
    """The margins of some images with a cue planted, and under its controls.

    Attributes
    ----------
    design : str
        How the versions are laid out; see ``interventions._edits.Edit``.
    rows : ndarray of int
        The edited images, as positions in the observations.
    margins : ndarray of shape (n_versions, n_rows, n_classes)
    level : float
        The significance level of this edit, at each of its sample sizes.
    """

    design: str
    rows: np.ndarray
    margins: np.ndarray
    level: float


@dataclass(frozen=True)
class SwappedScores:
    """What swapping one region did to the scores, in their standard deviations.

    Each image got the region from two donors, the first of its own class or side and the second of
    another. The arrays have a row for each block, and a column for each of its four images; see
    ``interventions._blocks``.

    Attributes
    ----------
    moves : ndarray
        The image's score with the second donor's region, less that with the first's.
    donor_gaps : ndarray
        The second donor's own score, less the first's.
    directions : ndarray
        1 where the second donor's class scores higher, -1 where lower, and 0 where neither does.
    area : float
        The region's mean share of an image.
    is_outside_subject : bool
        Whether it is known to hold nothing that a model should read.
    level : float
        The significance level of this region's tests together.
    n_unusable : int
        The images that were left out, for a mask that is empty or full.
    """

    moves: np.ndarray
    donor_gaps: np.ndarray
    directions: np.ndarray
    area: float
    is_outside_subject: bool
    level: float
    n_unusable: int = 0

    @classmethod
    def of_no_region(cls) -> SwappedScores:
        """Stand for a region that no image has."""
        empty = np.empty((0, 4))
        return cls(empty, empty, empty, area=0, is_outside_subject=False, level=0)


@dataclass(frozen=True)
class RegionRecord:
    """The swaps of the regions that get a verdict, by cue, and of the encoder's, by their number.

    ``segmented`` ends with the background. ``pictures`` has those regions that are not empty.
    """

    tested: Mapping[str, SwappedScores] = field(default_factory=dict)
    segmented: Mapping[str | int, SwappedScores] = field(default_factory=dict)
    pictures: Mapping[str | int, RegionPicture] = field(default_factory=dict)


class Example(NamedTuple):
    """An image of the value ``source``, before and after it got the look of ``target``."""

    source: str
    target: str
    before: np.ndarray
    after: np.ndarray


@dataclass(frozen=True)
class TransferredScores:
    """The scores of some images that were given the look of an attribute's other values.

    The values are divided into two sides: those whose images score high, and the others.

    Attributes
    ----------
    scored_classes : ndarray of shape (n_images,)
        For every image, the class whose margin is the score here.
    unedited : ndarray of shape (n_images,)
        Every image's score as it is.
    sides : ndarray of shape (n_images,)
        1 for the high side, -1 for the low side, and 0 for an image on neither.
    rows : ndarray of int
        The edited images, as positions in the observations.
    scores : dict
        For each aspect in which the sides' images differ, and for ``ALL_ASPECTS`` if there are
        several: the scores after the edit and after its control, of shape ``(2, n_rows)``.
    level : float
        The significance level of this attribute's edits, at each of their sample sizes.
    """

    scored_classes: np.ndarray
    unedited: np.ndarray
    sides: np.ndarray
    rows: np.ndarray
    scores: Mapping[str, np.ndarray]
    level: float
    is_grey: bool
    examples: tuple[Example, ...]

    @property
    def directions(self) -> np.ndarray:
        """For each edited image, 1 if the other side scores higher, and -1 if it scores lower."""
        return -self.sides[self.rows]


@dataclass(frozen=True)
class LayerRecord:
    """What a model's layers show, on a sample of the images.

    Attributes
    ----------
    rows : ndarray of int
        The sample, as positions in the observations.
    decoding : dict of DataFrame
        By cue, the ``auroc`` with which each layer tells its values apart, and its ``error``.
    depths : ndarray
        The layer at which each of the sample is decided. It is measured for about 250 images of
        each class, and is NaN for the others.
    maps, pictures, captions : tuple
        A few heat maps, their images, and the label, depth and explained class of each.
    note : str
        Why depth or heat maps are missing.
    """

    names: list[str]
    rows: np.ndarray
    leads: Leads
    decoding: Mapping[str, pd.DataFrame]
    depths: np.ndarray
    galleries: Mapping[str, Any] = field(default_factory=dict)
    maps: tuple[np.ndarray, ...] = ()
    pictures: tuple[np.ndarray, ...] = ()
    captions: tuple[tuple[Any, float, Any], ...] = ()
    note: str = ""


@dataclass(frozen=True)
class Examination:
    """What was recorded beyond the scores. ``edits`` is by cue; the other dicts, by attribute."""

    layers: LayerRecord | None = None
    edits: Mapping[str, EditedScores] = field(default_factory=dict)
    regions: RegionRecord = field(default_factory=RegionRecord)
    transfers: Mapping[str, TransferredScores] = field(default_factory=dict)
    background_swaps: Mapping[str, SwappedScores] = field(default_factory=dict)
    traces: Mapping[str, Trace] = field(default_factory=dict)
