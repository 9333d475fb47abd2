from ._appearance import Appearance, TransferredImages
from ._blocks import (
    BLOCK_SIZE,
    DONOR_OF_OTHER_CLASS,
    DONOR_OF_SAME_CLASS,
    Region,
    make_blocks,
    score_swaps,
)
from ._cross_fitting import CrossFitResult, cross_fit
from ._edits import Edit, Pictures, plant
from ._masks import boolean_masks
from ._pixels import fill_by_mirroring, resized_mask, sized_like
from ._regions import border, corners
from ._sample import Sample, can_be_edited, label_columns
from ._scoring import score_edited
from ._selection import LEARNERS, learn_appearance
from ._statistics import describe
from ._swaps import Swap, covering_mask, resample_mask, swap_area, swap_in_place, swap_mark
from ._terms import ASPECTS, MIN_CAPTURED_SHARE, MIN_CELL_SIZE, MIN_VISIBLE_AUC

__all__ = [
    "ASPECTS",
    "BLOCK_SIZE",
    "DONOR_OF_OTHER_CLASS",
    "DONOR_OF_SAME_CLASS",
    "LEARNERS",
    "MIN_CAPTURED_SHARE",
    "MIN_CELL_SIZE",
    "MIN_VISIBLE_AUC",
    "Appearance",
    "CrossFitResult",
    "Edit",
    "Pictures",
    "Region",
    "Sample",
    "Swap",
    "TransferredImages",
    "boolean_masks",
    "border",
    "can_be_edited",
    "corners",
    "covering_mask",
    "cross_fit",
    "describe",
    "fill_by_mirroring",
    "label_columns",
    "learn_appearance",
    "make_blocks",
    "plant",
    "resample_mask",
    "resized_mask",
    "score_edited",
    "score_swaps",
    "sized_like",
    "swap_area",
    "swap_in_place",
    "swap_mark",
]
