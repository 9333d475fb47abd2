"""Edits of images. Each makes several versions of every image, to be scored and compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from skshortcut.images import Images
from skshortcut.images._internal import resized_array
from skshortcut.injectors import BaseInjector
from skshortcut.interventions._regions import Region, borders, corners, outside

Pictures = list[np.ndarray]
Design = Literal["masked", "planted", "planted by class", "transferred"]
_SURROUNDINGS = 2  # pixels around a cue, from which its place is filled in


@dataclass(frozen=True)
class Edit:
    """Makes versions from images, their donors and their rows.

    A ``"masked"`` edit gives pairs: a region replaced, then its control replaced. ``"planted"``
    gives the cue, then its control. ``"planted by class"`` gives each class's cue, and each is the
    control of the others. ``"transferred"`` gives pairs too: another value's look, then its
    control. ``usable`` marks the rows that can be edited, if not all can.
    """

    design: Design
    versions: Callable[[Pictures, Pictures, np.ndarray], list[Pictures]]
    usable: np.ndarray | None = None


def sized_like(donor: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Give a donor the channels and the size of an image."""
    if len(donor) != len(image):
        donor = donor.mean(axis=0, keepdims=True).repeat(len(image), axis=0)
    if donor.shape == image.shape:
        return donor
    return resized_array(donor, image.shape[1:])


def _masking(
    find: Callable[[np.ndarray, int], Sequence[Region]], usable: np.ndarray | None = None
) -> Edit:
    """Replace regions with another image's pixels, which unlike a flat fill look like the data."""

    def versions(images: Pictures, donors: Pictures, rows: np.ndarray) -> list[Pictures]:
        by_image = [
            [np.where(mask, donor, image) for region in find(image, row) for mask in region]
            for image, donor, row in zip(images, map(sized_like, donors, images), rows, strict=True)
        ]
        return [list(version) for version in zip(*by_image, strict=True)]

    return Edit("masked", versions, usable)


def mask_border() -> Edit:
    """Mask the border, at two widths."""
    return _masking(lambda image, _: borders(*image.shape[-2:]))


def mask_corners() -> Edit:
    """Mask the corners."""
    return _masking(lambda image, _: [corners(*image.shape[-2:])])


def mask_outside(masks: Images) -> Edit:
    """Mask all outside the anatomy. An image whose mask is empty or full is left out."""
    batches = masks.batches(masks.how_many_fit())
    shares = [(mask.max(axis=0) > 0).mean() for batch in batches for mask in batch.pixels]
    usable = (np.array(shares) > 0) & (np.array(shares) < 1)
    if not usable.any():
        raise ValueError(
            "Every mask is all inside or all outside. Make them non-zero on the anatomy only."
        )

    def find(image: np.ndarray, row: int) -> list[Region]:
        given = masks.take([row]).first().pixels[0].max(axis=0, keepdims=True) > 0
        return [outside(sized_like(given.astype(np.float32), image[:1])[0] > 0.5)]

    return _masking(find, usable)


def plant(injector: BaseInjector) -> Edit:
    """Plant a fitted injector's cue, or each of its cues."""

    def planted(images: Pictures, cue: int) -> tuple[Pictures, Sequence[np.ndarray]]:
        found = injector.inject(images, cue=cue)
        return list(found.images.first(len(images)).pixels), found.masks

    def each_cue(images: Pictures, donors: Pictures, rows: np.ndarray) -> list[Pictures]:
        return [planted(images, cue)[0] for cue in range(len(injector.classes_))]

    def with_control(images: Pictures, donors: Pictures, rows: np.ndarray) -> list[Pictures]:
        marked, masks = planted(images, 0)
        return [marked, list(map(_filled_in, images, masks[:]))]

    if injector.one_cue_per_class:
        return Edit("planted by class", each_cue)
    return Edit("planted", with_control)


def _filled_in(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Cover a cue's place with the colour around it, or do nothing for a cue that is everywhere.

    That hides as much anatomy as the cue does, and erases the cue if the image has it already.
    Another image's pixels would not do, since they may carry the cue too.
    """
    if not 0 < mask.mean() < 0.5:
        return image
    around = ndimage.binary_dilation(mask, iterations=_SURROUNDINGS) & ~mask
    filled = image.copy()
    filled[..., mask] = np.median(image[..., around], axis=-1, keepdims=True)
    return filled
