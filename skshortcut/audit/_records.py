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

ALL_ASPECTS = "all"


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
    """The margins of some images with a region masked or a cue planted, and under the controls.

    Attributes
    ----------
    design : str
        How the versions are laid out; see ``interventions._edits.Edit``.
    rows : ndarray of int
        The edited images, as positions in the observations.
    margins : ndarray of shape (n_versions, n_rows, n_classes)
    level : float
        The significance level of this edit, at each of its sample sizes.
    n_unusable : int
        The images that could not be edited, for a mask that is empty or full.
    """

    design: str
    rows: np.ndarray
    margins: np.ndarray
    level: float
    n_unusable: int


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
        The layer at which each of the sample is decided, or NaN.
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
    transfers: Mapping[str, TransferredScores] = field(default_factory=dict)
    traces: Mapping[str, Trace] = field(default_factory=dict)
