"""Images in a fixed order, read in batches."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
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
from skshortcut.images._pixels import channels_first, hash_rows, layout_of, to_unit_range

Pixels = np.ndarray | list[np.ndarray]
_BATCH_BYTES = 2**27
_MANY = 20  # so many targets without a repeat are indices or names


@dataclass
class Batch:
    """Consecutive images: their positions, their own floats with channels first, their labels.

    ``pixels`` is one array, or a list where the images differ in size.
    """

    rows: slice
    pixels: Pixels
    labels: list[Any] | None

    @cached_property
    def ids(self) -> np.ndarray:
        """A hash of each image, the same however it was stored."""
        return hash_rows(self.pixels)

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        """Each image's size as it was stored, without its channels."""
        return [image.shape[1:] for image in self.pixels]


def stacked_if_alike(images: list[np.ndarray]) -> Pixels:
    """Join images into one array, unless they differ in size."""
    return np.stack(images) if len({image.shape for image in images}) == 1 else images


class Images(Dataset):
    """A sequence of images that are read when asked for.

    An integer index gives a float tensor with channels first, paired with its label if the
    source holds labels. Any other index gives a lazy subset, so ``train_test_split`` and
    ``GridSearchCV`` decode nothing. A subclass implements ``_load``.
    """

    is_random = False  # whether the source is known to augment

    def __init__(self, n_images: int) -> None:
        self._index = np.arange(n_images)

    def _load(self, index: np.ndarray) -> tuple[Pixels, list[Any] | None]:
        """Return new float arrays, channels first, and their labels, for rows of the whole."""
        raise NotImplementedError

    def _load_many(self, indices: Sequence[np.ndarray]) -> Iterable[tuple[Pixels, Any]]:
        return map(self._load, indices)

    @property
    def is_raw(self) -> bool:
        """Whether the pixels come from files or bytes, and so cannot have been normalised."""
        return False

    def __len__(self) -> int:
        return len(self._index)

    @property
    def shape(self) -> tuple[int]:
        """``(N,)``: the images' own sizes are not known until they are read."""
        return (len(self),)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, Integral):
            return self.take(key)
        # In a user's own training loop, augmentation must draw anew for each item.
        fresh = (
            private_randomness(int(torch.randint(2**31, ()))) if self.is_random else nullcontext()
        )
        with fresh:
            pixels, labels = self._load(self._index[[int(key)]])
        image = torch.from_numpy(pixels[0])
        return image if labels is None else (image, labels[0])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} images>"

    def take(self, rows: Any) -> Self:
        """Select images without reading them."""
        subset = copy.copy(self)
        subset._index = self._index[rows]
        return subset

    def detached(self) -> "Images":
        """Return these images without the rest of their source, where that saves sending it."""
        return self

    def batches(self, batch_size: int = 64) -> Iterator[Batch]:
        """Yield all images in order."""
        starts = range(0, len(self), batch_size)
        loaded = self._load_many([self._index[start : start + batch_size] for start in starts])
        for start, (pixels, labels) in zip(starts, loaded, strict=True):
            pixels = stacked_if_alike(pixels) if isinstance(pixels, list) else pixels
            parts = pixels if isinstance(pixels, list) else [pixels]
            if not all(np.isfinite(part).all() for part in parts):
                bad = [start + i for i, image in enumerate(pixels) if not np.isfinite(image).all()]
                raise ValueError(
                    f"X contains NaN or infinity, in samples {listing(self._index[bad])}. "
                    "Fill those values or drop those samples."
                )
            yield Batch(slice(start, start + len(pixels)), pixels, labels)

    def how_many_fit(self, batch_size: int = 64) -> int:
        """Lower a batch size until a batch of images like the first takes at most 128 MB."""
        return max(1, min(batch_size, _BATCH_BYTES // self.first().pixels[0].nbytes))

    def first(self, count: int = 1) -> Batch:
        """Read the first few images."""
        return next(self.take(slice(count)).batches(count))

    def survey(self, verbose: Verbose = False) -> tuple[np.ndarray, np.ndarray | None]:
        """Read every image once; return their ids and any labels held with them."""
        ids: list[np.ndarray] = []
        labels: list[Any] = []
        with progress(label="Reading", verbose=verbose, total=len(self), unit="image") as bar:
            for batch in self.batches(self.how_many_fit()):
                ids.append(batch.ids)
                labels.extend(batch.labels or [])
                bar.update(len(batch.ids))
        return np.concatenate(ids), as_classes(labels)

    def labels(self, y: Any = None) -> np.ndarray | None:
        """Return ``y`` checked against these images, or else any classes held with them."""
        if y is None:
            return None if self.first().labels is None else self.survey()[1]
        return as_labels(y, len(self))

    def groups(self, groups: Any) -> np.ndarray | None:
        """Return ``groups`` checked against these images."""
        return as_groups(self.matched(groups, "groups"), len(self))

    def matched(self, values: Any, name: str) -> Any:
        """Return values that were passed apart, unless they cannot be matched to these rows."""
        return values


def as_classes(targets: list[Any]) -> np.ndarray | None:
    """Return a dataset's targets if they are classes, and not masks, measurements or indices."""

    def is_class(target: Any) -> bool:
        is_whole = isinstance(target, float | np.floating) and float(target).is_integer()
        return is_whole or isinstance(target, int | str | np.integer | np.bool_)

    if not targets or not all(map(is_class, targets)):
        return None
    return None if len(set(targets)) == len(targets) >= _MANY else np.array(targets)


class ArrayImages(Images):
    """Images that lie in one array, which is never written to."""

    def __init__(self, array: np.ndarray, channel_axis: int | None) -> None:
        self.layout = layout_of(array.shape[1:], channel_axis)
        self.array = array
        super().__init__(len(array))

    def _load(self, index: np.ndarray) -> tuple[Pixels, None]:
        return to_unit_range(channels_first(self.array[index], self.layout)), None

    @property
    def is_raw(self) -> bool:
        return self.array.dtype.kind == "u"

    def detached(self) -> Images:
        own = copy.copy(self)
        own.array, own._index = self.array[self._index], np.arange(len(self))
        return own

    def like_input(self, pixels: np.ndarray) -> np.ndarray:
        """Give a channels-first batch the layout of the array."""
        if self.layout == "none":
            return pixels[:, 0]
        return np.moveaxis(pixels, 1, -1) if self.layout == "last" else pixels
