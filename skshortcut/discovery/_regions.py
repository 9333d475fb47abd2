"""The regions that the images have in common, and their masks on one image.

There are two kinds. An *area*, such as the lungs, is in nearly every image, and the areas cover
the image between them. A *mark* is small, and lies on top of them in some images.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage

from skshortcut.discovery._background import background_score, learn_background
from skshortcut.discovery._marks import Marks, learn_marks
from skshortcut.discovery._patches import (
    GRID_SIDE,
    blurred,
    closeness,
    cluster_centres,
    relative_to_image,
    unit_length,
)
from skshortcut.images._internal import resize


class Segmentation(NamedTuple):
    """One image's region ``numbers``, and its ``background``. Both have a value for each pixel."""

    numbers: np.ndarray
    background: np.ndarray


@dataclass(frozen=True)
class Regions:
    """The learned clusters: of the areas, of the marks, and of any background and its subject."""

    area_centres: np.ndarray
    marks: Marks
    background_centres: np.ndarray | None

    @classmethod
    def learn(
        cls,
        features: np.ndarray,
        rolled_features: np.ndarray,
        labels: np.ndarray,
        n_regions: int,
        seed: int,
    ) -> "Regions":
        """Learn ``n_regions`` in all, of which up to a third are marks."""
        marks = learn_marks(features, labels, n_regions // 3, seed)
        background_centres = learn_background(features, rolled_features, seed)

        area_features = _area_features(features)
        n_areas = n_regions - len(marks.clusters)
        centres = cluster_centres(area_features, n_areas, seed, n_starts=3)
        nearest = closeness(area_features, centres).argmax(axis=-1)
        largest_first = np.argsort(-np.bincount(nearest.ravel(), minlength=n_areas), kind="stable")
        return cls(centres[largest_first], marks, background_centres)

    @property
    def n_areas(self) -> int:
        return len(self.area_centres)

    def maps(self, features: np.ndarray) -> np.ndarray:
        """Score each position for each region. The last channel is for the background.

        The result has the shape ``(n_images, n_regions + 1, 2 * GRID_SIDE, 2 * GRID_SIDE)``, and
        :meth:`segment` reads it at any size.
        """
        areas = closeness(_area_features(features), self.area_centres)
        # A mark or the background is present where its score is positive.
        marks = self.marks.locate(features) - 0.5
        background = np.full(features.shape[:3], -1.0)
        if self.background_centres is not None:
            background = background_score(features, self.background_centres)

        # An outline is uncertain by half a patch. Marks are dilated by that much, so that they are
        # covered completely. The background is eroded by as much, to keep the subject out of it.
        half_a_patch_around = (1, 1, 3, 3)
        maps = [
            _in_half_patches(areas),
            ndimage.maximum_filter(_in_half_patches(marks), half_a_patch_around),
            ndimage.minimum_filter(_in_half_patches(background[..., None]), half_a_patch_around),
        ]
        return np.concatenate(maps, axis=1)

    def segment(self, maps: np.ndarray) -> Segmentation:
        """Turn one image's :meth:`maps`, at any size, into its regions at that size."""
        numbers = maps[: self.n_areas].argmax(axis=0).astype(np.uint8)
        mark_numbers = range(self.n_areas, len(maps) - 1)
        for number in reversed(mark_numbers):  # so that the best mark is on top
            numbers[maps[number] > 0] = number
        return Segmentation(numbers, background=maps[-1] > 0)


def _area_features(features: np.ndarray) -> np.ndarray:
    return unit_length(blurred(relative_to_image(features)))


def _in_half_patches(grids: np.ndarray) -> np.ndarray:
    """Move the last axis to the channels' place, and double the resolution."""
    n_images, _, _, n_channels = grids.shape
    side = 2 * GRID_SIDE
    if n_channels == 0:
        return np.empty((n_images, 0, side, side), dtype=np.float32)
    channels_first = torch.from_numpy(grids).float().permute(0, 3, 1, 2)
    return resize(channels_first, side).numpy()
