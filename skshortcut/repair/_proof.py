"""Test images for a repair by region, where no real image goes against the cue."""

from typing import Any

import numpy as np

from skshortcut.images import open_images
from skshortcut.repair._cues import is_mark, mask_editor, read_masks
from skshortcut.repair._edited_images import randomised_pairs


def swapped_images(
    X: Any, y: Any, cue: Any, fitted_ids: np.ndarray
) -> tuple[Any, np.ndarray, np.ndarray]:
    """Copy each image twice, with what the masks ``cue`` mark taken from images of two classes.

    Return the copies, the row of each one's original, and words for where its region is from. A
    mark that only some images have is present in one copy, and absent from the other. Images
    that the repair was fitted on are left out, since no audit could recognise their copies.
    """
    images = open_images(X)
    classes, labels = np.unique(y, return_inverse=True)
    masks = read_masks(cue, images)
    editor = mask_editor(images, masks, labels)
    ids, _ = images.survey()
    rows = np.flatnonzero((editor.values >= 0) & ~np.isin(ids, fitted_ids))
    pairs = randomised_pairs(images, rows, {"region": editor}, seed=0)

    names = ["absent", "present"]
    if not is_mark(masks):
        # Each value stands for one class of donors. A lone class was halved, and names both.
        donor_classes = classes[np.unique(labels[editor.values >= 0])]
        names = [
            f"from class {label}" for label in np.resize(donor_classes, editor.values.max() + 1)
        ]
    return pairs, pairs.rows, np.array(names)[pairs.values["region"]]
