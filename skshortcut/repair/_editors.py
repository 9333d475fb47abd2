"""The ways to give an image the cue of any value of an attribute, whatever its label.

An image that keeps its own value is edited too, or the traces of editing would give its label away.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import ndimage

from skshortcut.images import Images
from skshortcut.injectors import BaseInjector
from skshortcut.interventions._internal import Appearance, Swap, swap_in_place, swap_mark
from skshortcut.repair._masks import Masks


class CueEditor(Protocol):
    """Edits one cue of the repair's images."""

    @property
    def values(self) -> np.ndarray:
        """Each image's own value, as a code from 0, or -1 if the image cannot be edited."""

    def edit(self, image: np.ndarray, row: int, value: int, rng: np.random.Generator) -> np.ndarray:
        """Give the image at a row the cue of a value."""


def _random_key(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def _read_image(images: Images, row: int) -> np.ndarray:
    return images.take([row]).first().pixels[0]


@dataclass(frozen=True)
class AppearanceEditor:
    """Gives an image the appearance that was learned for a value."""

    appearance: Appearance
    values: np.ndarray
    labels: np.ndarray

    def edit(self, image: np.ndarray, row: int, value: int, rng: np.random.Generator) -> np.ndarray:
        """Give the image at a row the cue of a value."""
        source = self.values[row]
        if source == value:
            if rng.random() < self._untouched_shares[value, self.labels[row]]:
                return image
            # Edit it to another value and back, so that it too bears the traces of editing.
            source = rng.choice(np.setdiff1d(np.arange(len(self._untouched_shares)), value))
            image = self.appearance.apply(image, value, source, _random_key(rng))
        return self.appearance.apply(image, source, value, _random_key(rng))

    @cached_property
    def _untouched_shares(self) -> np.ndarray:
        """The share to leave unedited of the images that keep their value, by value and label.

        Each label then has the same share of unedited images, so their look says nothing of it.
        """
        is_known = self.values >= 0
        shares = np.zeros((self.values.max() + 1, self.labels.max() + 1))
        np.add.at(shares, (self.values[is_known], self.labels[is_known]), 1)
        shares /= shares.sum(axis=0).clip(1)
        return shares.min(axis=1, keepdims=True) / shares.clip(1e-12)


@dataclass(frozen=True)
class InjectorEditor:
    """Plants an injector's cue, and removes it with an ``appearance`` that was learned from that.

    A value is 1 with the cue, and 0 without.
    """

    injector: BaseInjector
    appearance: Appearance
    values: np.ndarray

    def edit(self, image: np.ndarray, row: int, value: int, rng: np.random.Generator) -> np.ndarray:
        """Give the image at a row the cue, or take it away."""
        if not self.values[row]:
            # Cues are numbered from 0, and this injector has only one.
            image, _ = self.injector._plant(image.copy(), image_id=_random_key(rng), cue=0)
        # Every image now has the cue, so all are edited alike.
        return self.appearance.apply(image, source=1, target=value, key=_random_key(rng))


@dataclass(frozen=True)
class MarkEditor:
    """Covers a mark that only some images have, and pastes one that is cut from a donor.

    A value is 1 with the mark, and 0 without. ``donors`` are the rows of some images with it.
    """

    images: Images
    masks: Masks
    values: np.ndarray
    donors: np.ndarray

    def edit(self, image: np.ndarray, row: int, value: int, rng: np.random.Generator) -> np.ndarray:
        """Give the image at a row the mark, or take it away."""
        donor, other_donor = rng.choice(self.donors, size=2)
        # An image without the mark is covered too, where another image has it.
        hole = self.masks[row] if self.values[row] else self.masks[other_donor]
        hole = ndimage.binary_dilation(hole)  # a mark's edge is often blurred
        if not value:
            return swap_mark(image, hole, image, np.zeros_like(hole))
        return swap_mark(image, hole, _read_image(self.images, donor), self.masks[donor])


@dataclass(frozen=True)
class RegionEditor:
    """Refills a region, such as the background, from a donor of a value."""

    images: Images
    masks: Masks
    values: np.ndarray
    swap: Swap = swap_in_place

    def edit(self, image: np.ndarray, row: int, value: int, rng: np.random.Generator) -> np.ndarray:
        """Give the image at a row the region of another image."""
        donor = rng.choice(np.flatnonzero(self.values == value))
        donor_image = _read_image(self.images, donor)
        return self.swap(image, self.masks[row], donor_image, self.masks[donor])
