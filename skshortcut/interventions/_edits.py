"""Edits that make several versions of an image to compare, such as planting a cue."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from skshortcut.injectors import BaseInjector

# A batch of channels-first images, which may differ in size.
Pictures = list[np.ndarray]

EditDesign = Literal["planted", "planted by class", "transferred"]


@dataclass(frozen=True)
class Edit:
    """A way to make versions of images, whose scores are then compared.

    Attributes
    ----------
    design : str
        What the versions are, in order:

        - ``"planted"``: the cue planted, and then its control.
        - ``"planted by class"``: each class's cue planted. Each is the control of the others.
        - ``"transferred"``: for each aspect, another value's appearance and then its control.
    versions : callable
        ``versions(images, rows)`` returns a batch for each version. ``rows`` are the positions of
        ``images`` in the data set.
    """

    design: EditDesign
    versions: Callable[[Pictures, np.ndarray], list[Pictures]]


def plant(injector: BaseInjector) -> Edit:
    """Return the edit that plants a fitted injector's cue, or each of its cues."""

    def each_cue(images: Pictures, rows: np.ndarray) -> list[Pictures]:
        versions = []
        for cue in range(len(injector.classes_)):
            injection = injector.inject(images, cue=cue)
            versions.append(list(injection.images.first(len(images)).pixels))
        return versions

    def cue_and_control(images: Pictures, rows: np.ndarray) -> list[Pictures]:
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
    Another image's pixels would not do, since they may carry the cue too. For a cue that covers
    half of the image or more, such as noise, the control is the unchanged image.
    """
    if not mask.any() or mask.mean() >= 0.5:
        return image
    surroundings = ndimage.binary_dilation(mask, iterations=2) & ~mask
    filled = image.copy()
    filled[..., mask] = np.median(image[..., surroundings], axis=-1, keepdims=True)
    return filled
