"""Swaps regions between images of different classes, and of an attribute's different values."""

from collections.abc import Mapping
from itertools import chain, zip_longest

import numpy as np
import pandas as pd

from skshortcut.audit._cases import UNLABELLED
from skshortcut.audit._observations import Observations
from skshortcut.audit._records import (
    BACKGROUND,
    BACKGROUND_CUE,
    RegionRecord,
    SwappedScores,
    TransferredScores,
)
from skshortcut.audit._sources._masks import RegionFinder, is_usable_mask
from skshortcut.discovery._internal import N_SAMPLED_IMAGES
from skshortcut.displays._internal import RegionPicture
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import thumbnail
from skshortcut.interventions._internal import (
    BLOCK_SIZE,
    DONOR_OF_OTHER_CLASS,
    DONOR_OF_SAME_CLASS,
    Region,
    make_blocks,
    score_swaps,
)

# The blocks hold the images that the segmenter was fitted on, so that none is encoded twice.
MAX_BLOCKS = N_SAMPLED_IMAGES // BLOCK_SIZE
# This bounds the time that an attribute adds, since the encoder must see each image of its blocks.
MAX_BLOCKS_OF_AN_ATTRIBUTE = 30


class RegionSwapper:
    """Runs the swaps for all of an audit's tasks.

    ``order`` has the audited images in a random order that is balanced over the classes.
    ``patients`` and ``outputs`` cover all images. ``level`` is the significance level of the
    test of each region or attribute.
    """

    def __init__(
        self,
        reader: ModelReader,
        images: Images,
        finder: RegionFinder,
        order: np.ndarray,
        patients: np.ndarray | None,
        outputs: np.ndarray,
        level: float,
        max_images: int,
    ) -> None:
        self._reader = reader
        self._images = images
        self._finder = finder
        self._order = order
        self._patients = np.arange(len(images)) if patients is None else patients
        self._outputs = outputs
        self._level = level
        self._max_blocks = max_images // BLOCK_SIZE

    def between_classes(
        self, strata: np.ndarray, observations: Mapping[str, Observations]
    ) -> dict[str, RegionRecord]:
        """Swap every region, once for all tasks, and return each task's record."""
        blocks, n_skipped = self._choose_blocks(strata)
        n_unusable = max(n_skipped, self._finder.n_unusable_masks)
        tested = self._finder.tested(blocks.ravel())
        numbered = self._finder.numbered(blocks.ravel())
        regions: dict[str | int, Region] = dict(chain(tested.items(), numbered.items()))
        outputs = score_swaps(self._reader, self._images, blocks, list(regions.values()))

        areas = {key: _mean_area(region) for key, region in regions.items()}
        usable_blocks: dict[str | int, np.ndarray] = {
            cue: _usable_blocks(region, blocks) for cue, region in tested.items()
        }

        # The table and the figure have the numbered regions, and then the background.
        keys_by_table_row: dict[str | int, str | int] = {number: number for number in numbered}
        if BACKGROUND_CUE in regions:
            keys_by_table_row[BACKGROUND] = BACKGROUND_CUE
        pictures = {
            name: self._picture(regions[key], blocks)
            for name, key in keys_by_table_row.items()
            if areas[key] > 0
        }

        records = {}
        for task, task_observations in observations.items():
            swaps = {}
            for key, edited in zip(regions, outputs, strict=True):
                # A numbered region may be absent from an image, so all of its blocks count.
                usable = usable_blocks.get(key, slice(None))
                swaps[key] = SwappedScores(
                    *self._differences(task_observations, blocks[usable], edited[usable]),
                    area=areas[key],
                    is_outside_subject=self._finder.is_outside_subject(key),
                    level=self._level,
                    n_unusable=n_unusable,
                )
            segmented = {name: swaps[key] for name, key in keys_by_table_row.items()}
            if numbered:
                segmented.setdefault(BACKGROUND, SwappedScores.of_no_region())
            records[task] = RegionRecord({cue: swaps[cue] for cue in tested}, segmented, pictures)
        return records

    def between_values(
        self, observations: Observations, transfers: Mapping[str, TransferredScores]
    ) -> dict[str, SwappedScores]:
        """Swap what lies outside the subject between each edited attribute's two sides.

        The result is empty if nothing is known to lie outside the subject.
        """
        swaps = {name: self._between_sides(observations, t) for name, t in transfers.items()}
        return {name: result for name, result in swaps.items() if result is not None}

    def _between_sides(
        self, observations: Observations, transfer: TransferredScores
    ) -> SwappedScores | None:
        """Make each block within one label, and take the labels in turn.

        An image's *side* is 1 if its value of the attribute scores high, and -1 if it scores low.
        """
        sides = np.zeros(len(self._images), dtype=int)
        sides[observations.rows] = transfer.sides
        labels = observations.task.cases.codes
        rows = self._one_for_each_patient(self._order[sides[self._order] != 0])
        rows_by_label = [rows[labels[rows] == label] for label in np.unique(labels[rows])]
        blocks_by_label = [make_blocks(of_label, sides[of_label]) for of_label in rows_by_label]
        in_turn = [block for block in chain(*zip_longest(*blocks_by_label)) if block is not None]
        n_blocks = min(MAX_BLOCKS_OF_AN_ATTRIBUTE, self._max_blocks)
        blocks = np.array(in_turn[:n_blocks], np.intp).reshape(-1, BLOCK_SIZE)

        region = self._finder.outside_subject(blocks.ravel())
        if region is None:
            return None
        blocks = blocks[_usable_blocks(region, blocks)]
        edited = score_swaps(self._reader, self._images, blocks, [region])[0]

        # The score that follows the attribute is the same class's for a whole block.
        _, task_rows = observations.locate(blocks.ravel())
        scored_classes = transfer.scored_classes[task_rows].reshape(blocks.shape)
        contrasts = np.eye(len(observations.cases.classes))[scored_classes]
        moves, donor_gaps = self._contrast(observations, blocks, edited, contrasts)
        return SwappedScores(
            moves,
            donor_gaps,
            directions=sides[blocks[:, DONOR_OF_OTHER_CLASS]],
            area=_mean_area(region),
            is_outside_subject=True,
            level=self._level,
        )

    def _choose_blocks(self, strata: np.ndarray) -> tuple[np.ndarray, int]:
        """Return the first blocks with usable masks, and the number of images that were skipped.

        Masks can be slow to make, so only those of the images in the blocks are read.
        """
        rows = self._one_for_each_patient(self._order)
        n_candidates = len(rows)
        while True:
            blocks = make_blocks(rows, strata[rows])[: min(MAX_BLOCKS, self._max_blocks)]
            unusable = blocks.ravel()[~self._finder.has_usable_mask(blocks.ravel())]
            if not len(unusable):
                return blocks, n_candidates - len(rows)
            rows = rows[~np.isin(rows, unusable)]

    def _one_for_each_patient(self, rows: np.ndarray) -> np.ndarray:
        """Keep each patient's first image, so that the blocks are independent."""
        return rows[~pd.Index(self._patients[rows]).duplicated()]

    def _differences(
        self, observations: Observations, blocks: np.ndarray, edited: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a task's ``moves``, ``donor_gaps`` and ``directions``."""
        labels = observations.task.cases.codes[blocks]
        first_labels = labels[:, DONOR_OF_SAME_CLASS]
        second_labels = labels[:, DONOR_OF_OTHER_CLASS]
        one_hot = np.eye(len(observations.cases.classes))
        if observations.cases.is_binary:
            # The blocks serve all findings, so two donors may agree on this one, or lack its label.
            contrasts = one_hot[np.ones_like(labels)]
            is_labelled = (first_labels != UNLABELLED) & (second_labels != UNLABELLED)
            directions = np.where(is_labelled, second_labels - first_labels, 0)
        else:
            contrasts = one_hot[second_labels] - one_hot[first_labels]
            directions = np.ones_like(labels)
        return *self._contrast(observations, blocks, edited, contrasts), directions

    def _contrast(
        self,
        observations: Observations,
        blocks: np.ndarray,
        edited: np.ndarray,
        contrasts: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compare the second donor with the first: in the image that they edit, and as they are.

        ``contrasts`` weights the classes' margins, and has the shape ``(n_blocks, 4, n_classes)``.
        """
        edited_margins = observations.margins_of(edited)
        margins = observations.margins_of(self._outputs[blocks])
        with_first_donor = edited_margins[:, :, 0]
        with_second_donor = edited_margins[:, :, 1]
        moves = with_second_donor - with_first_donor
        donor_gaps = margins[:, DONOR_OF_OTHER_CLASS] - margins[:, DONOR_OF_SAME_CLASS]
        weights = contrasts / observations.score_spread
        return (weights * moves).sum(axis=2), (weights * donor_gaps).sum(axis=2)

    def _picture(self, region: Region, blocks: np.ndarray) -> RegionPicture:
        """Show the first image that has the region, so that none is picked for its effect."""
        pairs = zip(blocks.ravel(), blocks[:, DONOR_OF_OTHER_CLASS].ravel(), strict=True)
        row, donor_row = next(pair for pair in pairs if region.masks[pair[0]].any())
        image, donor = map(thumbnail, self._images.take([row, donor_row]).first(2).pixels)
        mask = region.masks[row]
        donor_mask = region.masks[donor_row]
        average = np.mean(list(region.masks.values()), axis=0)
        swapped = region.swap(image, mask, donor, donor_mask)
        return RegionPicture(average, image, mask, donor, donor_mask, swapped)


def _usable_blocks(region: Region, blocks: np.ndarray) -> np.ndarray:
    """Mark the blocks in which every image has both the region and something else."""
    is_usable = {row: is_usable_mask(mask) for row, mask in region.masks.items()}
    return np.array([all(is_usable[row] for row in block) for block in blocks], dtype=bool)


def _mean_area(region: Region) -> float:
    areas = [mask.mean() for mask in region.masks.values()]
    return float(np.mean(areas)) if areas else np.nan
