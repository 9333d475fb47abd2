"""Images in memory, with what is known of them, from which a look is learned."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from skshortcut._stats import Design, Differences, severity_of
from skshortcut.images import Images
from skshortcut.interventions._appearance import describe, shrunk
from skshortcut.interventions._edits import sized_like

SMALLEST_SIDE, _LONGEST_SIDE = 4, 224
_MOST_BYTES, _FEWEST_HELD = 2**28, 200


def can_be_edited(image: np.ndarray) -> bool:
    """Say whether a channels-first sample is a picture, and not a vector, a signal or a volume."""
    return image.ndim == 3 and min(image.shape[1:]) >= SMALLEST_SIDE


def label_columns(classes: np.ndarray) -> np.ndarray:
    """Give each class but the first a column of 0 and 1."""
    return (classes[:, None] == np.unique(classes)[1:]).astype(float)


def _read_pixels(images: Images) -> np.ndarray:
    """Give the images one size, which is no larger than models commonly see."""
    like = max(images.first(16).pixels, key=lambda image: image.shape)
    like = shrunk(like[None], _LONGEST_SIDE)[0].numpy()
    images = images.take(slice(max(_FEWEST_HELD, _MOST_BYTES // like.nbytes)))
    pixels = np.empty((len(images), *like.shape), dtype=np.float32)
    for batch in images.batches(images.how_many_fit()):
        pixels[batch.rows] = [sized_like(image, like) for image in batch.pixels]
    return pixels


@dataclass(frozen=True)
class Sample:
    """By image: its pixels, the code of its value, its class and its patient.

    ``labels`` has a column for each class but one, or for each finding.
    """

    pixels: np.ndarray
    codes: np.ndarray
    classes: np.ndarray
    labels: np.ndarray
    units: np.ndarray
    n_values: int

    @classmethod
    def read(
        cls,
        images: Images,
        codes: np.ndarray,
        classes: np.ndarray,
        labels: np.ndarray,
        units: np.ndarray | None,
        n_values: int,
    ) -> "Sample":
        """Read the images, or as many of the first as fit in memory."""
        units = np.arange(len(codes)) if units is None else units
        pixels = _read_pixels(images)
        codes, classes, labels, units = (v[: len(pixels)] for v in (codes, classes, labels, units))
        return cls(pixels, codes, classes, labels, units, n_values)

    def take(self, rows: np.ndarray | slice) -> "Sample":
        """Keep some of the images."""
        return Sample(
            self.pixels[rows],
            self.codes[rows],
            self.classes[rows],
            self.labels[rows],
            self.units[rows],
            self.n_values,
        )

    def with_pixels(self, pixels: np.ndarray) -> "Sample":
        """Return the same cases with other images."""
        return replace(self, pixels=pixels)

    @cached_property
    def design(self) -> Design:
        return Design(self.codes, self.n_values, self.labels, len(pd.unique(self.units)))

    @cached_property
    def statistics(self) -> dict[str, np.ndarray]:
        return describe(self.pixels)

    @cached_property
    def differences(self) -> dict[str, Differences]:
        return {kind: self.design.fit(values) for kind, values in self.statistics.items()}

    @cached_property
    def severity(self) -> np.ndarray:
        # A strong mark sways every statistic of the whole image, and only its own cells.
        kinds = self.differences | {"cells": self.differences["cells"].unmarked()}
        return severity_of(list(kinds.values()))

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The range that an edit keeps to."""
        is_unit = self.pixels.min() >= -1e-3 and self.pixels.max() <= 1.001
        return (0, 1) if is_unit else (-np.inf, np.inf)


class Aspect(Protocol):
    """One way in which the values' images differ. A local one changes few pixels."""

    name: str
    is_local: bool

    def apply(
        self, image: np.ndarray, source: int, target: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return an image of the value ``source`` as ``target`` would have made it."""
