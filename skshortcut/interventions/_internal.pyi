from ._cross_fitting import Judged, cross_fit
from ._edits import Design, Edit, Pictures, mask_border, mask_corners, mask_outside, plant
from ._look import Look, MovedImages
from ._pixels import covered, resized_mask, sized_like
from ._regions import borders, corners
from ._sample import Sample, can_be_edited, label_columns
from ._scoring import choose_donors, score_edited
from ._selection import learn_look
from ._statistics import describe
from ._terms import ASPECTS, CAPTURED, FEWEST_IN_A_CELL, VISIBLE

__all__ = [
    "ASPECTS",
    "CAPTURED",
    "FEWEST_IN_A_CELL",
    "VISIBLE",
    "Design",
    "Edit",
    "Judged",
    "Look",
    "MovedImages",
    "Pictures",
    "Sample",
    "borders",
    "can_be_edited",
    "choose_donors",
    "corners",
    "covered",
    "cross_fit",
    "describe",
    "label_columns",
    "learn_look",
    "mask_border",
    "mask_corners",
    "mask_outside",
    "plant",
    "resized_mask",
    "score_edited",
    "sized_like",
]
