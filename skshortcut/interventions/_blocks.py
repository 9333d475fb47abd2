"""Swapping regions within blocks of four images: two of one class, and two of another.

Each image gets a region once from the block's other image of its own class, and once from an image
of the other class. Both edits have the same seams, so their difference is the region's content. No
image is in two blocks, so the blocks are independent.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from skshortcut._utils.progress import progress
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import Batch, model_batch_size, model_batches, stacked_if_alike
from skshortcut.interventions._swaps import Swap

BLOCK_SIZE = 4
# For each place in a block, the place of its donor.
DONOR_OF_SAME_CLASS = np.array([1, 0, 3, 2])
DONOR_OF_OTHER_CLASS = np.array([2, 3, 0, 1])


class Region(NamedTuple):
    """How a region is swapped, and its mask in each image of the blocks, by that image's row."""

    swap: Swap
    masks: Mapping[int, np.ndarray]


def make_blocks(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Group ``rows`` into blocks, the earliest first, as an array of shape ``(n_blocks, 4)``.

    ``classes`` has the class of each of ``rows``. Those that find no block are left out.
    """
    unpaired: dict[int, int] = {}
    waiting_pairs: list[list[int]] = []  # all are of the class ``waiting_class``
    waiting_class = None
    blocks = []
    for row, label in zip(rows.tolist(), classes.tolist(), strict=True):
        if label not in unpaired:
            unpaired[label] = row
            continue
        pair = [unpaired.pop(label), row]
        if waiting_pairs and label != waiting_class:
            blocks.append(waiting_pairs.pop(0) + pair)
        else:
            waiting_pairs.append(pair)
            waiting_class = label
    return np.array(blocks, dtype=np.intp).reshape(-1, BLOCK_SIZE)


def score_swaps(
    reader: ModelReader, images: Images, blocks: np.ndarray, regions: Sequence[Region]
) -> np.ndarray:
    """Return the model's outputs with each region swapped.

    The shape is ``(n_regions, n_blocks, 4, 2, n_outputs)``. Of the two edits of an image, the first
    has the donor of its own class.
    """
    shape = (len(blocks), len(regions), BLOCK_SIZE, 2, reader.n_outputs)
    n_edits = int(np.prod(shape[:-1]))
    preprocess = reader.description.preprocess
    edits = _edited_images(images, blocks, regions, preprocess)
    batch_size = model_batch_size(images, reader.batch_size, preprocess)

    outputs = [np.empty((0, reader.n_outputs))]
    bar = progress(label="Swapping", verbose=reader.verbose, total=n_edits, unit="image")
    with bar, reader.passing() as score:
        for _ in range(0, n_edits, batch_size):
            pixels = list(islice(edits, batch_size))
            outputs.append(score(Batch(slice(0, len(pixels)), stacked_if_alike(pixels), None)))
            bar.update(len(pixels))
    return np.concatenate(outputs).reshape(shape).swapaxes(0, 1)


def _edited_images(
    images: Images, blocks: np.ndarray, regions: Sequence[Region], preprocess: object
) -> Iterator[np.ndarray]:
    """Yield the edits by block, region, place and donor. Each image is read once."""
    for rows in blocks:
        batches = model_batches(images.take(rows), BLOCK_SIZE, preprocess)
        pixels = [image for batch in batches for image in batch.pixels]
        for region in regions:
            masks = [region.masks[row] for row in rows]
            for place in range(BLOCK_SIZE):
                for donor in (DONOR_OF_SAME_CLASS[place], DONOR_OF_OTHER_CLASS[place]):
                    yield region.swap(pixels[place], masks[place], pixels[donor], masks[donor])
