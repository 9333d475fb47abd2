"""Batches for a model, in which large images take little memory."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from skshortcut.images._preprocess import Preprocess, resize
from skshortcut.images._source import Batch, Images, stacked_if_alike

_LARGE = 2**17  # pixels, or about 360 a side


def shrunk_size(image: np.ndarray, preprocess: Any) -> int | tuple[int, ...] | None:
    """Return the size that ``preprocess`` would first reduce a large image to, if that is known."""
    if type(preprocess) is not Preprocess or preprocess.size is None:
        return None
    sides = np.broadcast_to(preprocess.size, image.ndim - 1)
    return preprocess.size if math.prod(image.shape[1:]) > max(_LARGE, sides.prod()) else None


def model_batches(images: Images, batch_size: int, preprocess: Any) -> Iterator[Batch]:
    """Yield all images in order, large ones already at the model's size or else a few at a time.

    A batch's ``ids`` and ``shapes`` are always those of the images as they were stored.
    """
    size = shrunk_size(images.first().pixels[0], preprocess)
    if size is None:
        yield from images.batches(images.how_many_fit(batch_size))
        return
    held: list[tuple[Any, ...]] = []
    for read in images.batches(max(1, images.how_many_fit(batch_size) // 2)):
        for i, image in enumerate(read.pixels):
            small = resize(torch.from_numpy(image)[None], size)[0].numpy()
            held.append((small, read.ids[i], read.shapes[i], read.labels and read.labels[i]))
            stop = read.rows.start + i + 1
            if len(held) == batch_size or stop == len(images):
                pixels, ids, shapes, labels = map(list, zip(*held, strict=True))
                rows = slice(stop - len(held), stop)
                batch = Batch(rows, stacked_if_alike(pixels), read.labels and labels)
                batch.ids, batch.shapes, held = np.array(ids, dtype=np.uint64), shapes, []
                yield batch
