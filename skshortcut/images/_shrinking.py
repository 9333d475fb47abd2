"""Batches for a model, in which large images take little memory."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from skshortcut.images._preprocess import Preprocess, resized_array
from skshortcut.images._source import Batch, Images, stacked_if_alike

_LARGE = 2**17  # pixels, or about 360 a side
_THUMBNAIL = 160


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
            small = resized_array(image, size)
            held.append((small, read.ids[i], read.shapes[i], read.labels and read.labels[i]))
            stop = read.rows.start + i + 1
            if len(held) == batch_size or stop == len(images):
                pixels, ids, shapes, labels = map(list, zip(*held, strict=True))
                rows = slice(stop - len(held), stop)
                batch = Batch(rows, stacked_if_alike(pixels), read.labels and labels)
                batch.ids, batch.shapes, held = np.array(ids, dtype=np.uint64), shapes, []
                yield batch


def thumbnail_size(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return a size of the same proportions that is small enough to keep and to show."""
    shrink = min(1, _THUMBNAIL / max(shape, default=1))
    return tuple(max(1, round(side * shrink)) for side in shape)


def thumbnail(image: np.ndarray) -> np.ndarray:
    """Give a channels-first image that size."""
    return resized_array(image, thumbnail_size(image.shape[1:]))
