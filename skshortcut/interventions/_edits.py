"""Edits that mask a region or plant a cue. Each makes several versions of an image to compare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from skshortcut.images import Images
from skshortcut.injectors import BaseInjector
from skshortcut.interventions._pixels import sized_like
from skshortcut.interventions._regions import Region, borders, corners, outside

# A batch of channels-first images, which may differ in size.
Pictures = list[np.ndarray]

EditDesign = Literal["masked", "planted", "planted by class", "transferred"]


@dataclass(frozen=True)
class Edit:
    """A way to make versions of images, whose scores are then compared.

    Attributes
    ----------
    design : str
        What the versions are, in order:

        - ``"masked"``: for each region, the region replaced and then its control replaced.
        - ``"planted"``: the cue planted, and then its control.
        - ``"planted by class"``: each class's cue planted. Each is the control of the others.
        - ``"transferred"``: for each aspect, another value's appearance and then its control.
    versions : callable
        ``versions(images, donors, rows)`` returns a batch for each version. ``donors`` are other
        images to take pixels from, and ``rows`` are the positions of ``images`` in the data set.
    usable : ndarray of bool or None
        Which images of the data set can be edited. None means all.
    """

    design: EditDesign
    versions: Callable[[Pictures, Pictures, np.ndarray], list[Pictures]]
    usable: np.ndarray | None = None


def mask_border() -> Edit:
    """Return the edit that masks the border, at two widths."""
    return _mask_regions(lambda image, row: borders(*image.shape[-2:]))


def mask_corners() -> Edit:
    """Return the edit that masks the corners."""
    return _mask_regions(lambda image, row: [corners(*image.shape[-2:])])


def mask_outside(masks: Images) -> Edit:
    """Return the edit that masks everything outside the anatomy, which ``masks`` mark.

    An image whose mask is empty or full cannot be edited.
    """
    usable = []
    for batch in masks.batches(masks.how_many_fit()):
        for mask in batch.pixels:
            anatomy = mask.max(axis=0) > 0
            usable.append(anatomy.any() and not anatomy.all())
    if not any(usable):
        raise ValueError(
            "Every mask is all inside or all outside. Make them non-zero on the anatomy only."
        )

    def find_regions(image: np.ndarray, row: int) -> list[Region]:
        mask = masks.take([row]).first().pixels[0]
        anatomy = mask.max(axis=0, keepdims=True) > 0
        coverage = sized_like(anatomy.astype(np.float32), image[:1])[0]
        return [outside(coverage > 0.5)]

    return _mask_regions(find_regions, np.array(usable))


def _mask_regions(
    find_regions: Callable[[np.ndarray, int], Sequence[Region]], usable: np.ndarray | None = None
) -> Edit:
    """Return the edit that masks the regions ``find_regions(image, row)`` and their controls.

    They are filled with a donor's pixels, which look like the data, as a flat fill would not.
    """

    def versions(images: Pictures, donors: Pictures, rows: np.ndarray) -> list[Pictures]:
        versions_by_image = []
        for image, donor, row in zip(images, donors, rows, strict=True):
            filling = sized_like(donor, image)
            image_versions = []
            for region in find_regions(image, row):
                image_versions.append(np.where(region.suspect, filling, image))
                image_versions.append(np.where(region.control, filling, image))
            versions_by_image.append(image_versions)
        return [list(version) for version in zip(*versions_by_image, strict=True)]

    return Edit("masked", versions, usable)


def plant(injector: BaseInjector) -> Edit:
    """Return the edit that plants a fitted injector's cue, or each of its cues."""

    def each_cue(images: Pictures, donors: Pictures, rows: np.ndarray) -> list[Pictures]:
        versions = []
        for cue in range(len(injector.classes_)):
            injection = injector.inject(images, cue=cue)
            versions.append(list(injection.images.first(len(images)).pixels))
        return versions

    def cue_and_control(images: Pictures, donors: Pictures, rows: np.ndarray) -> list[Pictures]:
        injection = injector.inject(images, cue=0)
        with_cue = list(injection.images.first(len(images)).pixels)
        controls = [
            _fill_with_surrounding_colour(image, mask)
            for image, mask in zip(images, injection.masks[:], strict=True)
        ]
        return [with_cue, controls]

    if injector.one_cue_per_class:
        return Edit("planted by class", each_cue)
    return Edit("planted", cue_and_control)


def _fill_with_surrounding_colour(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Make the control of a planted cue, by filling its mask with the median colour around it.

    That hides as much anatomy as the cue does, and erases the cue if the image has it already.
    A donor's pixels would not do, since they may carry the cue too. For a cue that covers half of
    the image or more, such as noise, the control is the unchanged image.
    """
    if not mask.any() or mask.mean() >= 0.5:
        return image
    surroundings = ndimage.binary_dilation(mask, iterations=2) & ~mask
    filled = image.copy()
    filled[..., mask] = np.median(image[..., surroundings], axis=-1, keepdims=True)
    return filled
