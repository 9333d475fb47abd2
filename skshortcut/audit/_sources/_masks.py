"""Where each region lies in each image: from the user's masks, from an encoder, or by its place."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from skshortcut.audit._records import BACKGROUND_CUE, BORDER, CORNERS, OUTSIDE_ANATOMY
from skshortcut.audit._sources._properties import has_borders
from skshortcut.discovery import RegionSegmenter
from skshortcut.discovery._internal import (
    N_SAMPLED_IMAGES,
    RegionMasks,
    Segmentation,
    load_encoder,
    segment,
)
from skshortcut.exceptions import InputError
from skshortcut.images import Images, open_images
from skshortcut.images._internal import thumbnail_size
from skshortcut.interventions._internal import (
    Region,
    boolean_masks,
    border,
    can_be_edited,
    corners,
    covering_mask,
    resample_mask,
    swap_area,
    swap_in_place,
    swap_mark,
)

if TYPE_CHECKING:
    from skshortcut.audit._base import ModelAudit


class RegionFinder:
    """Makes the regions' masks for the images that are swapped, all at one small size.

    The constructor checks the user's masks and encoder, so that they fail before the long work.
    """

    def __init__(self, audit: "ModelAudit", images: Images, masks: Any) -> None:
        first_image = images.first().pixels[0]
        self._images = images
        self._mask_shape = thumbnail_size(first_image.shape[1:])
        self._has_borders = has_borders(first_image)
        self._anatomy_masks = None if masks is None else _open_masks(masks, images, first_image)
        self.n_unusable_masks = _count_unusable(self._anatomy_masks)
        self._segmenter = _open_segmenter(audit, first_image)

        # By row, for the images that have been asked for.
        self._anatomy: dict[int, np.ndarray] = {}
        self._segmentations: dict[int, Segmentation] = {}

    def count_tests(self, n_attributes: int) -> int:
        """Count the swaps that get a verdict: between classes, and for each attribute."""
        n_outside_subject = (self._anatomy_masks is not None) + (self._segmenter is not None)
        n_tests = n_outside_subject
        if n_outside_subject:
            n_tests += n_attributes
        if self._has_borders:
            n_tests += len([CORNERS, BORDER])
        return n_tests

    def fit(self, order: np.ndarray, strata: np.ndarray) -> None:
        """Learn the encoder's regions, unless the user has done so.

        A segmenter that is fitted on all the images draws this same sample, so its regions get the
        same numbers.
        """
        if self._segmenter is not None and not self._segmenter.__sklearn_is_fitted__():
            rows = order[:N_SAMPLED_IMAGES]
            self._segmenter.fit(self._images.take(rows), strata[rows])

    def has_usable_mask(self, rows: np.ndarray) -> np.ndarray:
        """Mark the images whose anatomy is known, which is all of them if no masks were given."""
        if self._anatomy_masks is None:
            return np.ones(len(rows), dtype=bool)
        masks = self._anatomy_of(rows).values()
        return np.array([is_usable_mask(mask) for mask in masks], dtype=bool)

    def tested(self, rows: np.ndarray) -> dict[str, Region]:
        """Return the regions that get a verdict. None of them holds any of the user's anatomy."""
        masks: dict[str, dict[int, np.ndarray]] = {}
        if self._anatomy_masks is not None:
            masks[OUTSIDE_ANATOMY] = self._outside_anatomy(rows)
        if self._segmenter is not None and self._segmenter.has_background_:
            masks[BACKGROUND_CUE] = {row: s.background for row, s in self._segmented(rows).items()}
        if self._has_borders:
            masks[CORNERS] = self._in_every_image(corners(*self._mask_shape[-2:]), rows)
            masks[BORDER] = self._in_every_image(border(*self._mask_shape[-2:]), rows)

        if self._anatomy_masks is not None:
            for row, anatomy in self._anatomy_of(rows).items():
                for by_row in masks.values():
                    by_row[row] = by_row[row] & ~anatomy
        return {cue: Region(swap_in_place, by_row) for cue, by_row in masks.items()}

    def is_outside_subject(self, cue: str | int) -> bool:
        """Say whether a region is known to hold none of the subject."""
        is_numbered = isinstance(cue, int)
        has_no_anatomy = self._anatomy_masks is not None and not is_numbered
        return has_no_anatomy or cue == BACKGROUND_CUE

    def outside_subject(self, rows: np.ndarray) -> Region | None:
        """Return what lies outside the user's anatomy or else the background, if there is one."""
        if self._anatomy_masks is not None:
            return Region(swap_in_place, self._outside_anatomy(rows))
        return self.tested(rows).get(BACKGROUND_CUE)

    def numbered(self, rows: np.ndarray) -> dict[int, Region]:
        """Return the encoder's regions."""
        if self._segmenter is None:
            return {}
        segmentations = self._segmented(rows)
        regions = {}
        for number in range(self._segmenter.n_regions):
            masks = {row: s.numbers == number for row, s in segmentations.items()}
            is_mark = number in self._segmenter.marks_
            regions[number] = Region(swap_mark if is_mark else swap_area, masks)
        return regions

    def _outside_anatomy(self, rows: np.ndarray) -> dict[int, np.ndarray]:
        return {row: ~anatomy for row, anatomy in self._anatomy_of(rows).items()}

    def _in_every_image(self, mask: np.ndarray, rows: np.ndarray) -> dict[int, np.ndarray]:
        return dict.fromkeys(rows.tolist(), np.broadcast_to(mask, self._mask_shape))

    def _anatomy_of(self, rows: np.ndarray) -> dict[int, np.ndarray]:
        new_rows = [row for row in rows.tolist() if row not in self._anatomy]
        if new_rows and self._anatomy_masks is not None:
            for row, mask in zip(
                new_rows, boolean_masks(self._anatomy_masks.take(new_rows)), strict=True
            ):
                self._anatomy[row] = covering_mask(mask, self._mask_shape)
        return {row: self._anatomy[row] for row in rows.tolist()}

    def _segmented(self, rows: np.ndarray) -> dict[int, Segmentation]:
        new_rows = [row for row in rows.tolist() if row not in self._segmentations]
        if new_rows and self._segmenter is not None:
            results = segment(self._segmenter, self._images.take(new_rows), as_thumbnails=True)
            for row, result in zip(new_rows, results, strict=True):
                resampled = [resample_mask(array, self._mask_shape) for array in result]
                self._segmentations[row] = Segmentation(*resampled)
        return {row: self._segmentations[row] for row in rows.tolist()}


def _open_masks(masks: Any, images: Images, first_image: np.ndarray) -> Images:
    are_volumes = first_image.ndim == 4 and np.ndim(next(iter(masks))) == 3
    if are_volumes:  # without a channel axis, their depth would be taken for one
        masks = [np.asarray(mask)[None] for mask in masks]
    masks = open_images(masks, channel_axis=1 if are_volumes else None)
    if len(masks) != len(images):
        raise ValueError(f"There are {len(masks)} masks for {len(images)} images.")
    if masks.first().pixels[0].ndim != first_image.ndim:
        raise ValueError("Each mask needs as many axes as its image: a volume's must be a volume.")
    if not any(is_usable_mask(mask) for mask in boolean_masks(masks)):
        raise ValueError(
            "Every mask is all inside or all outside. A mask must be non-zero on the anatomy, and "
            "zero elsewhere."
        )
    return masks


def _count_unusable(masks: Images | None) -> int:
    """Count the masks that are empty or full, unless an encoder would have to make them all."""
    if masks is None or isinstance(masks, RegionMasks):
        return 0
    return sum(not is_usable_mask(mask) for mask in boolean_masks(masks))


def is_usable_mask(mask: np.ndarray) -> bool:
    """Say whether a mask is neither empty nor full."""
    return bool(mask.any() and not mask.all())


def _open_segmenter(audit: "ModelAudit", first_image: np.ndarray) -> RegionSegmenter | None:
    """Return the user's fitted segmenter, or one that is ready to be fitted."""
    encoder = audit.encoder
    if encoder is None:
        return None
    if not can_be_edited(first_image):
        raise InputError("encoder= finds regions in 2-D images, and X holds none.", "encoder")
    if isinstance(encoder, RegionSegmenter):
        return encoder if encoder.__sklearn_is_fitted__() else clone(encoder)

    preprocess = None
    if isinstance(encoder, str):
        encoder, preprocess = load_encoder(encoder)
    return RegionSegmenter(
        encoder,
        preprocess=preprocess,
        device=audit.device,
        random_state=audit.random_state,
        verbose=audit.verbose,
    )
