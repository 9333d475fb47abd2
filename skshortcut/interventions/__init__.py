"""Paired edits of images, each with its control."""

from skshortcut.interventions._edits import (
    Design,
    Edit,
    mask_border,
    mask_corners,
    mask_outside,
    plant,
)
from skshortcut.interventions._regions import borders, corners
from skshortcut.interventions._scoring import choose_donors, score_edited

__all__ = [
    "Design",
    "Edit",
    "borders",
    "choose_donors",
    "corners",
    "mask_border",
    "mask_corners",
    "mask_outside",
    "plant",
    "score_edited",
]
