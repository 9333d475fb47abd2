"""What a repair is asked to remove: some attributes, or a cue that the user points at."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from skshortcut._utils.attributes import Attribute
from skshortcut._utils.columns import read_attribute, read_columns
from skshortcut.discovery import RegionSegmenter
from skshortcut.exceptions import InputError
from skshortcut.images import Images, open_images
from skshortcut.injectors import BaseInjector
from skshortcut.interventions._internal import (
    Sample,
    boolean_masks,
    can_be_edited,
    learn_appearance,
)
from skshortcut.repair._cells import MIN_CELL_SIZE
from skshortcut.repair._editors import CueEditor, InjectorEditor, MarkEditor, RegionEditor
from skshortcut.repair._masks import Masks

# Masks are of a mark, which comes and goes, if at least this share of the images lack it, and it
# covers less than this share of the others. Otherwise they are of a region.
MIN_SHARE_WITHOUT_MARK = 0.05
MAX_MARK_AREA = 0.5

# An injector's cue is planted on this many images, to learn how to remove it.
N_PLANTED_IMAGES = 300


@dataclass(frozen=True)
class Cues:
    """The ``attributes`` by name, and any ``injector`` or ``masks`` that point at the cue.

    A ``segmenter`` does not point at it, but offers regions in which to look for it.
    """

    attributes: dict[str, Attribute]
    injector: BaseInjector | None = None
    masks: Masks | None = None
    segmenter: RegionSegmenter | None = None

    @classmethod
    def read(
        cls, images: Images, attribute: Any, cue: Any, labels: np.ndarray, groups: Any
    ) -> "Cues":
        """Read the arguments of ``fit``."""
        columns = read_columns(images.matched(attribute, "attribute"), len(images), "attribute")
        attributes = {
            name: column.grouped(labels, groups).with_rare_merged(MIN_CELL_SIZE)
            for name, column in columns.items()
        }
        if cue is None:
            return cls(attributes)
        if not can_be_edited(images.first().pixels[0]):
            raise InputError("cue= needs 2-D images, which can be edited.", "cue")
        if isinstance(cue, RegionSegmenter):
            check_is_fitted(cue)
            if not attributes:
                raise InputError(
                    "A segmenter's regions are searched for the cue of an attribute. Pass one, or "
                    "pass the masks of the region to remove, such as its background(X).",
                    "attribute",
                )
            return cls(attributes, segmenter=cue)
        if len(attributes) > 1:
            raise InputError("cue= points at one attribute. Repair the others apart.", "cue")

        if isinstance(cue, BaseInjector):
            # The pixels cannot say which value has the cue, since the classes differ as well.
            if not any(column.presence is not None for column in attributes.values()):
                raise InputError(
                    "Say with attribute, for every image, whether it has the injector's cue: 1 or "
                    "0, True or False, yes or no.",
                    "attribute",
                )
            return cls(attributes, injector=cue)

        masks = read_masks(cue, images)
        if not attributes and is_mark(masks):
            attributes = {"cue": read_attribute(masks.is_marked, len(images))}
        return cls(attributes, masks=masks)

    @property
    def is_pointed_at(self) -> bool:
        """Whether the user has said where or what the cue is."""
        return self.injector is not None or self.masks is not None

    @property
    def joint(self) -> Attribute | None:
        """The combinations of the attributes' values."""
        if not self.attributes:
            return None
        return reduce(Attribute.combined_with, self.attributes.values())

    def pointed_editors(
        self, images: Images, labels: np.ndarray, predicted: np.ndarray, seed: int
    ) -> dict[str, CueEditor]:
        """Return the editor of the cue that is pointed at, under its name.

        A region is taken from donors of each value. Without an attribute, the class that the model
        has ``predicted`` for a donor stands in for its value.
        """
        name = next(iter(self.attributes), "region")
        attribute = self.attributes.get(name)
        if self.masks is not None:
            donor_values = predicted if attribute is None else attribute.codes
            return {name: mask_editor(images, self.masks, donor_values)}
        has_cue: Any = self.attributes[name].presence
        return {name: _injector_editor(self.injector, images, has_cue, labels, seed)}


def read_masks(cue: Any, images: Images) -> Masks:
    """Read masks that are given, or that a detector makes."""
    given = open_images(cue.masks(images) if hasattr(cue, "masks") else cue)
    if len(given) != len(images):
        raise InputError(f"cue= has {len(given)} masks for {len(images)} images.", "cue")
    masks = Masks(boolean_masks(given))
    if masks.is_marked.sum() < 2:
        raise InputError("The masks of cue= are empty in nearly every image.", "cue")
    if masks.areas.min() == 1:
        raise InputError("The masks of cue= cover the whole of every image.", "cue")
    return masks


def is_mark(masks: Masks) -> bool:
    """Say whether masks are of a mark that comes and goes, and not of a region of every image."""
    is_often_absent = np.mean(~masks.is_marked) >= MIN_SHARE_WITHOUT_MARK
    return bool(is_often_absent and masks.areas[masks.is_marked].mean() < MAX_MARK_AREA)


def mask_editor(images: Images, masks: Masks, donor_values: np.ndarray) -> CueEditor:
    """Return an editor of a mark, or one of a region whose donors have these values."""
    if is_mark(masks):
        donors = np.flatnonzero(masks.is_marked)
        return MarkEditor(images, masks, masks.is_marked.astype(int), donors)

    can_give = masks.is_marked & (donor_values >= 0)
    values = np.full(len(images), -1)
    values[can_give] = pd.factorize(donor_values[can_give], sort=True)[0]
    if values.max() < 1:  # the donors are all of one kind, so any two halves of them will do
        values[can_give] = np.arange(can_give.sum()) % 2
    return RegionEditor(images, masks, values)


def _injector_editor(
    injector: Any, images: Images, has_cue: np.ndarray, labels: np.ndarray, seed: int
) -> InjectorEditor:
    """Learn how to remove an injector's cue, by planting it on images that lack it."""
    # The images are already open, and so have their channels first.
    injector = clone(injector).set_params(channel_axis=1).fit(images, labels)
    if injector.one_cue_per_class:
        raise InputError("An injector's cue must be present or absent, whatever the class.", "cue")

    # Each image comes twice, without the cue and with it, so there is no label to adjust for.
    rows = np.flatnonzero(~has_cue)[:N_PLANTED_IMAGES].repeat(2)
    is_planted = np.arange(len(rows)) % 2
    pairs = injector.inject(images.take(rows), cue=is_planted == 1).images
    one_class = np.zeros_like(rows)
    no_labels = np.empty((len(rows), 0))
    sample = Sample.read(pairs, is_planted, one_class, no_labels, patients=None, n_values=2)
    appearance = learn_appearance(sample, seed)
    if not appearance.steps:
        raise InputError("No edit can remove this injector's cue. Point at it with masks.", "cue")
    return InjectorEditor(injector, appearance, has_cue.astype(int))
