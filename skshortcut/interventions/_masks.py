"""Reading the masks that a user gives, of the anatomy or of a cue."""

from collections.abc import Iterator

import numpy as np

from skshortcut.images import Images

# A few at a time, since a mask may be large or slow to make, and the caller may need only one.
BATCH_SIZE = 8


def boolean_masks(masks: Images) -> Iterator[np.ndarray]:
    """Yield where each image is above zero in any channel."""
    for batch in masks.batches(masks.how_many_fit(BATCH_SIZE)):
        for mask in batch.pixels:
            yield mask.max(axis=0) > 0
