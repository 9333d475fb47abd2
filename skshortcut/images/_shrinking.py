"""Shrinking large images as they are read, so that a full batch for a model fits in memory."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from skshortcut.images._base import Batch, Images, stacked_if_alike
from skshortcut.images._preprocess import Preprocess
from skshortcut.images._resizing import resized_array

# An image with more pixels than this (about 360 a side) is resized as soon as it is read.
LARGE_IMAGE_PIXELS = 2**17


def shrunk_size(image: np.ndarray, preprocess: Any) -> int | tuple[int, ...] | None:
    """Return the size to which a large image can be reduced without changing the model's input.

    The result is ``None`` if the image is small, or if ``preprocess`` is not known to start by
    shrinking it. That is known only of :class:`Preprocess` itself, and not of a subclass.
    """
    if type(preprocess) is not Preprocess or preprocess.size is None:
        return None
    n_pixels = math.prod(image.shape[1:])
    n_pixels_resized = np.broadcast_to(preprocess.size, image.ndim - 1).prod()
    if n_pixels > max(LARGE_IMAGE_PIXELS, n_pixels_resized):
        return preprocess.size
    return None


def model_batch_size(images: Images, batch_size: int, preprocess: Any) -> int:
    """Return the number of images in a full batch of :func:`model_batches`."""
    is_shrunk = shrunk_size(images.first().pixels[0], preprocess) is not None
    return batch_size if is_shrunk else images.how_many_fit(batch_size)


def model_batches(images: Images, batch_size: int, preprocess: Any) -> Iterator[Batch]:
    """Yield all images in order, in batches that take little memory.

    Large images are shrunk as they are read if :func:`shrunk_size` allows it, and otherwise come in
    smaller batches. A batch's ``ids`` and ``shapes`` are always those of the full-size images.
    """
    first_image = images.first().pixels[0]
    size = shrunk_size(first_image, preprocess)
    n_that_fit_memory = images.how_many_fit(batch_size)
    if size is None:
        yield from images.batches(n_that_fit_memory)
        return

    # Half as many are read at once, since the next ones are decoded while these are shrunk.
    shrunk_images = _shrink_each(images.batches(max(1, n_that_fit_memory // 2)), size)
    for start in range(0, len(images), batch_size):
        yield _join_shrunk(list(islice(shrunk_images, batch_size)), start)


class _ShrunkImage(NamedTuple):
    """A shrunk image, with the pixel hash and the shape that it had at full size."""

    pixels: np.ndarray
    label: Any
    name: str
    original_id: np.uint64
    original_shape: tuple[int, ...]


def _shrink_each(batches: Iterator[Batch], size: int | tuple[int, ...]) -> Iterator[_ShrunkImage]:
    for batch in batches:
        for i, image in enumerate(batch.pixels):
            label = None if batch.labels is None else batch.labels[i]
            name = batch.names[i] if batch.names else ""
            pixels = resized_array(image, size)
            yield _ShrunkImage(pixels, label, name, batch.ids[i], batch.shapes[i])


def _join_shrunk(images: list[_ShrunkImage], start: int) -> Batch:
    """Return these images as a batch, whose first image is at position ``start``."""
    labels = [image.label for image in images]
    batch = Batch(
        rows=slice(start, start + len(images)),
        pixels=stacked_if_alike([image.pixels for image in images]),
        labels=None if any(label is None for label in labels) else labels,
        names=[image.name for image in images],
    )
    # Left unset, these would be computed from the shrunk pixels.
    batch.ids = np.array([image.original_id for image in images], dtype=np.uint64)
    batch.shapes = [image.original_shape for image in images]
    return batch
