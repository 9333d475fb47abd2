"""The base class of image sequences, their batches, and images that are held in an array."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from torch.utils.data import Dataset

from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.seeds import private_randomness
from skshortcut._utils.validation import as_groups, as_labels, listing
from skshortcut.images._pixels import channels_first, hash_rows, infer_layout, to_unit_range

# Float images with channels first: one array, or a list, whose images may differ in shape.
Pixels = np.ndarray | list[np.ndarray]

# Images with their labels, or with None if the source has no labels.
PixelsAndLabels = tuple[Pixels, list[Any] | None]

# Batches of large images are made smaller, to stay within this much memory.
MAX_BATCH_BYTES = 2**27

# From this many samples on, targets that never repeat are taken for identifiers and not classes.
MIN_SAMPLES_FOR_IDENTIFIERS = 20


@dataclass
class Batch:
    """Consecutive images of a sequence.

    Attributes
    ----------
    rows : slice
        Their positions in the sequence.
    pixels : ndarray of shape (n_images, n_channels, ...), or list of ndarray
        A float copy of the images. It is a list if they differ in shape.
    labels : list or None
        The labels that the source holds, if it has any.
    names : list of str or None
        Each image's name in error messages. Edited images have none.
    """

    rows: slice
    pixels: Pixels
    labels: list[Any] | None
    names: list[str] | None = None

    def name_some(self, positions: Iterable[int]) -> str:
        """Name some of the images, for an error."""
        if self.names is None:
            return "an edited image"
        return listing([self.names[position] for position in positions])

    @cached_property
    def ids(self) -> np.ndarray:
        """A hash of each image's pixels, which does not depend on how the image was stored."""
        return hash_rows(self.pixels)

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        """Each image's shape, without the channel axis."""
        return [image.shape[1:] for image in self.pixels]


class Images(Dataset):
    """A sequence of images that are read only when they are needed.

    :func:`open_images` makes one from any kind of ``X``, and every estimator accepts it.

    An integer index gives a float tensor with channels first. If the source holds labels, it gives
    a pair of that tensor and its label. Any other index gives a subset without reading it, so
    ``train_test_split`` and ``GridSearchCV`` decode no images.

    Parameters
    ----------
    n_images : int
        The length of the sequence. Only subclasses call this constructor.
    """

    is_random = False  # whether the source is known to apply random augmentation

    def __init__(self, n_images: int) -> None:
        # Each image's row in the source. A subset shares the source, and differs only in this.
        self._index = np.arange(n_images)

    def _load(self, index: np.ndarray) -> PixelsAndLabels:
        """Read these rows of the source into new arrays, which the caller may modify."""
        raise NotImplementedError

    def _load_many(self, indices: Sequence[np.ndarray]) -> Iterable[PixelsAndLabels]:
        """Read several batches in order. A subclass can override this to read ahead."""
        return map(self._load, indices)

    def _name_of(self, row: int) -> str:
        """Return the name of a row of the source, for error messages."""
        return f"X[{row}]"

    @property
    def is_raw(self) -> bool:
        """Whether the images are files or unsigned integers, which cannot be normalised yet."""
        return False

    def __len__(self) -> int:
        return len(self._index)

    @property
    def shape(self) -> tuple[int]:
        """``(N,)``, since the shapes of the images are not known until they are read."""
        return (len(self),)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, Integral):
            return self.take(key)

        index = self._index[[int(key)]]
        if self.is_random:
            # Loading restores the global generators. Without a new seed for each item, a user's
            # training loop would get the same augmentation every time.
            with private_randomness(int(torch.randint(2**31, ()))):
                pixels, labels = self._load(index)
        else:
            pixels, labels = self._load(index)

        image = torch.from_numpy(pixels[0])
        if labels is None:
            return image
        return image, labels[0]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} images>"

    def take(self, rows: Any) -> Self:
        """Return the images at these positions, or of this mask or slice, without reading them."""
        subset = copy.copy(self)
        subset._index = self._index[rows]
        return subset

    def detached(self) -> "Images":
        """Return the same images, without the unselected rows of their source if possible.

        This makes a subset cheaper to send to another process.
        """
        return self

    def batches(self, batch_size: int = 64) -> Iterator[Batch]:
        """Yield all images in order, in batches of ``batch_size``.

        A batch has the ``pixels`` as floats with channels first, their ``rows`` in the sequence,
        and their ``labels`` if the source holds any.
        """
        starts = range(0, len(self), batch_size)
        indices = [self._index[start : start + batch_size] for start in starts]
        loaded = self._load_many(indices)
        for start, index, (pixels, labels) in zip(starts, indices, loaded, strict=True):
            if isinstance(pixels, list):
                pixels = stacked_if_alike(pixels)
            _check_finite(pixels, index)
            names = [self._name_of(row) for row in index]
            yield Batch(slice(start, start + len(pixels)), pixels, labels, names)

    def how_many_fit(self, batch_size: int = 64) -> int:
        """Return how many images like the first fit in 128 MB, from 1 up to ``batch_size``."""
        image_bytes = self.first().pixels[0].nbytes
        return max(1, min(batch_size, MAX_BATCH_BYTES // image_bytes))

    def first(self, count: int = 1) -> Batch:
        """Read the first ``count`` images, as one batch."""
        return next(self.take(slice(count)).batches(count))

    def survey(self, verbose: Verbose = False) -> tuple[np.ndarray, np.ndarray | None]:
        """Read every image once, and return their hashes and the source's class labels, if any."""
        ids = []
        targets = []
        with progress(label="Reading", verbose=verbose, total=len(self), unit="image") as bar:
            for batch in self.batches(self.how_many_fit()):
                ids.append(batch.ids)
                if batch.labels is not None:
                    targets.extend(batch.labels)
                bar.update(len(batch.ids))
        return np.concatenate(ids), as_classes(targets)

    def labels(self, y: Any = None) -> np.ndarray | None:
        """Validate ``y`` for these images or, without it, return the source's class labels."""
        if y is not None:
            return as_labels(y, len(self))
        if self.first().labels is None:
            return None
        _, labels = self.survey()
        return labels

    def groups(self, groups: Any) -> np.ndarray | None:
        """Check that ``groups`` has a patient for each image, and return them as strings."""
        return as_groups(self.matched(groups, "groups"), len(self))

    def matched(self, values: Any, name: str) -> Any:
        """Return ``values``, one for each image, if they can be matched to the images by position.

        A source whose order is not fixed raises an error that names the parameter ``name``.
        """
        return values


class ArrayImages(Images):
    """Images in one array, which is never modified."""

    def __init__(self, array: np.ndarray, channel_axis: int | None) -> None:
        self.layout = infer_layout(array.shape[1:], channel_axis)
        self.array = array
        super().__init__(len(array))

    def _load(self, index: np.ndarray) -> PixelsAndLabels:
        pixels = channels_first(self.array[index], self.layout)
        return to_unit_range(pixels), None

    @property
    def is_raw(self) -> bool:
        return self.array.dtype.kind == "u"

    def detached(self) -> Images:
        subset = copy.copy(self)
        subset.array = self.array[self._index]
        subset._index = np.arange(len(self))
        return subset


def stacked_if_alike(images: list[np.ndarray]) -> Pixels:
    """Stack images into one array if they all have the same shape, and else return the list."""
    shapes = {image.shape for image in images}
    return np.stack(images) if len(shapes) == 1 else images


def as_classes(targets: list[Any]) -> np.ndarray | None:
    """Return a dataset's targets as class labels.

    The result is ``None`` if they are something else, such as masks, measurements or row numbers.
    """
    if not targets or not all(_can_be_class(target) for target in targets):
        return None
    are_all_distinct = len(set(targets)) == len(targets)
    if are_all_distinct and len(targets) >= MIN_SAMPLES_FOR_IDENTIFIERS:
        return None
    return np.array(targets)


def _can_be_class(target: Any) -> bool:
    if isinstance(target, float | np.floating):
        return float(target).is_integer()
    return isinstance(target, int | str | np.integer | np.bool_)


def _check_finite(pixels: Pixels, index: np.ndarray) -> None:
    """Refuse a batch with NaN or infinity, naming the images by their rows in ``index``."""
    if isinstance(pixels, np.ndarray) and np.isfinite(pixels).all():
        return  # one call is much faster than one for each image
    is_finite = np.array([np.isfinite(image).all() for image in pixels])
    if not is_finite.all():
        raise ValueError(
            f"X contains NaN or infinity, in samples {listing(index[~is_finite])}. "
            "Fill those values or drop those samples."
        )
