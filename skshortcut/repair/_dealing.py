"""Images whose cue is dealt out anew at each reading, whatever their label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.base import clone

from skshortcut._stats import balanced_order
from skshortcut.exceptions import InputError
from skshortcut.images import Images
from skshortcut.injectors import BaseInjector
from skshortcut.interventions._internal import (
    Appearance,
    Sample,
    fill_by_mirroring,
    label_columns,
    learn_appearance,
    resized_mask,
    sized_like,
)

_MOST_LEARNED, _MOST_DONORS, _FEWEST = 600, 64, 10


class Dealer(Protocol):
    """Gives an image a value of one attribute at random."""

    def deal(self, image: np.ndarray, row: int, rng: np.random.Generator) -> np.ndarray:
        """Return the image at a row of the repair's images, with any value's cue."""


def _key(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


@dataclass(frozen=True)
class LookDealer:
    """Deals the ``dealt`` values' looks. An image stays as it is with the chance ``untouched``."""

    look: Appearance
    codes: np.ndarray
    dealt: np.ndarray
    untouched: np.ndarray

    def deal(self, image: np.ndarray, row: int, rng: np.random.Generator) -> np.ndarray:
        """Return the image at a row of the repair's images, with any value's cue."""
        source, (target, other) = self.codes[row], rng.permutation(self.dealt)[:2]
        if source not in self.dealt or (source == target and rng.random() < self.untouched[row]):
            return image
        if source == target:  # there and back, or the traces of editing would give the label away
            image, source = self.look.apply(image, source, other, _key(rng)), other
        return self.look.apply(image, source, target, _key(rng))


@dataclass(frozen=True)
class InjectorDealer:
    """Plants an injector's cue, and removes it with the ``look`` that was learned from planting."""

    injector: BaseInjector
    look: Appearance
    has_cue: np.ndarray

    def deal(self, image: np.ndarray, row: int, rng: np.random.Generator) -> np.ndarray:
        """Return the image at a row of the repair's images, with any value's cue."""
        if not self.has_cue[row]:  # so that both labels show the traces of removing it
            image = self.injector._plant(image.copy(), _key(rng), 0)[0]
        return image if rng.random() < 0.5 else self.look.apply(image, 1, 0, _key(rng))


@dataclass(frozen=True)
class MaskDealer:
    """Covers what the ``masks`` mark, and pastes one of the ``donors`` into half of the images."""

    masks: Images
    donors: list[tuple[np.ndarray, np.ndarray]]

    def deal(self, image: np.ndarray, row: int, rng: np.random.Generator) -> np.ndarray:
        """Return the image at a row of the repair's images, with any value's cue."""
        (_, harmless), (pixels, place) = (self.donors[i] for i in rng.choice(len(self.donors), 2))
        own = _mask_of(self.masks, row, image)
        # An image without the cue is covered somewhere too, so that the seam says nothing.
        hole = own if own.any() else resized_mask(harmless, image.shape[1:])
        image = fill_by_mirroring(image, ndimage.binary_dilation(hole))
        if rng.random() < 0.5:
            return image
        return np.where(resized_mask(place, image.shape[1:]), sized_like(pixels, image), image)


def _mask_of(masks: Images, row: int, image: np.ndarray) -> np.ndarray:
    return resized_mask(masks.take([row]).first().pixels[0].max(axis=0) > 0, image.shape[1:])


class DealtImages(Images):
    """Images that every dealer edits: anew each time that they are read, unless ``is_fixed``."""

    def __init__(
        self, source: Images, dealers: Sequence[Dealer], seed: int, *, is_fixed: bool
    ) -> None:
        super().__init__(len(source))
        self.source, self.dealers, self.rng = source, dealers, np.random.default_rng(seed)
        self.seed, self.is_fixed = seed, is_fixed

    @property
    def is_raw(self) -> bool:
        return self.source.is_raw

    def _load(self, index: np.ndarray) -> tuple[Any, None]:
        images = list(self.source.take(index).first(len(index)).pixels)
        rngs = [np.random.default_rng([self.seed, i]) if self.is_fixed else self.rng for i in index]
        for dealer in self.dealers:
            images = list(map(dealer.deal, images, index, rngs))
        return [image.astype(np.float32, copy=False) for image in images], None


def learn_dealer(
    images: Images,
    ids: np.ndarray,
    codes: np.ndarray,
    classes: np.ndarray,
    patients: np.ndarray | None,
    seed: int,
) -> LookDealer | None:
    """Learn the looks of an attribute's values, if they have any. ``codes`` are -1 if unknown."""
    counts = pd.crosstab(codes, classes).drop(-1, errors="ignore")
    dealt = counts.index[counts.sum(axis=1) >= _FEWEST].to_numpy()
    rows = balanced_order(ids, classes * (codes.max() + 2) + codes + 1, seed)
    rows = rows[np.isin(codes[rows], dealt)][:_MOST_LEARNED]
    if len(dealt) < 2:
        return None
    sample_patients = None if patients is None else patients[rows]
    n_values = codes.max() + 1
    sample = Sample.read(
        images.take(rows),
        codes[rows],
        classes[rows],
        label_columns(classes[rows]),
        sample_patients,
        n_values,
    )
    look = learn_appearance(sample, seed)
    # Each label then has about as many untouched images of a value.
    untouched = counts.rdiv(counts.min(axis=1), axis=0).stack()
    chances = untouched.reindex(list(zip(codes, classes, strict=True))).fillna(0).to_numpy()
    return LookDealer(look, codes, dealt, chances) if look.steps else None


def injector_dealer(
    injector: BaseInjector, images: Images, has_cue: np.ndarray, classes: np.ndarray, seed: int
) -> InjectorDealer:
    """Learn how to remove an injector's cue, by planting it on images that lack it."""
    fitted = clone(injector).set_params(channel_axis=1).fit(images, classes)
    if fitted.one_cue_per_class:
        raise InputError("An injector's cue must be present or absent, whatever the class.", "cue")
    rows = np.flatnonzero(~has_cue)[: _MOST_LEARNED // 2].repeat(2)
    is_planted = np.arange(len(rows)) % 2
    pairs = fitted.inject(images.take(rows), cue=is_planted == 1).images
    sample = Sample.read(pairs, is_planted, 0 * rows, np.empty((len(rows), 0)), None, 2)
    look = learn_appearance(sample, seed)
    if not look.steps:
        raise InputError("No edit can remove this injector's cue. Point at it with masks.", "cue")
    return InjectorDealer(fitted, look, has_cue)


def marked_by(masks: Images, n_images: int) -> np.ndarray:
    """Say which images have a mask that marks something."""
    if len(masks) != n_images:
        raise InputError(f"There are {len(masks)} masks for {n_images} images.", "cue")
    batches = masks.batches(masks.how_many_fit())
    shares = np.array([(mask.max(axis=0) > 0).mean() for batch in batches for mask in batch.pixels])
    if not shares.any() or shares.max() > 0.75:
        raise InputError("Masks must be non-zero on the cue alone, and zero on the anatomy.", "cue")
    return shares > 0


def mask_dealer(masks: Images, images: Images, is_marked: np.ndarray) -> MaskDealer:
    """Cut some of the cues out."""
    donors = []
    for row in np.flatnonzero(is_marked)[:_MOST_DONORS]:
        image = images.take([row]).first().pixels[0]
        donors.append((image, _mask_of(masks, row, image)))
    return MaskDealer(masks, donors)
