"""Images that come one at a time, from a list, a ``Dataset`` or a ``DataLoader``."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import PIL.Image
import torch
from torch.utils import data

from skshortcut._utils.seeds import private_randomness
from skshortcut._utils.validation import listing
from skshortcut.images._base import Images, PixelsAndLabels
from skshortcut.images._decoding import decode_file, with_channels_and_size
from skshortcut.images._pixels import as_array, channels_first, infer_layout, to_unit_range
from skshortcut.images._scales import ScaleChecks

# An image of one of these types has to be decoded. Any other is an array or a tensor.
FILE_TYPES = (str, os.PathLike, PIL.Image.Image)

# The keys of the image and of the label, in a sample that is a dict.
IMAGE_KEYS = ("image", "images", "img", "pixel_values", "x", "input", "inputs")
LABEL_KEYS = ("label", "labels", "lab", "target", "targets", "y")


class ItemImages(Images):
    """Images from anything with a length and an integer index, in the order of that index.

    Parameters
    ----------
    items : sequence or Dataset
        Each item is an image, a tuple that starts with an image and its label, or a dict.
    channel_axis : int or None
        As for :func:`open_images`.
    loader : DataLoader, default=None
        The loader of ``items``. Its workers and its ``collate_fn`` are used, but not its sampler.
    """

    def __init__(
        self, items: Any, channel_axis: int | None, loader: data.DataLoader | None = None
    ) -> None:
        super().__init__(len(items))
        self.items = items
        self.channel_axis = channel_axis
        self._scale_checks = ScaleChecks()

        self.num_workers = 0
        self.worker_init_fn = None
        self.collate_fn = None
        if loader is not None:
            self.num_workers = loader.num_workers
            self.worker_init_fn = loader.worker_init_fn
            # The default only stacks the items. A user's function may also transform them.
            if loader.collate_fn is not data.default_collate:
                self.collate_fn = loader.collate_fn

    @property
    def is_raw(self) -> bool:
        image = self.first_as_given()
        return isinstance(image, FILE_TYPES) or as_array(image).dtype.kind == "u"

    def first_as_given(self) -> Any:
        """Return the first image as the user's items hold it."""
        with private_randomness():
            first_item = self.items[int(self._index[0])]
            image, _ = self._split_items([first_item])[0]
        return image

    def _load(self, index: np.ndarray) -> PixelsAndLabels:
        with private_randomness():
            items = [self.items[row] for row in index.tolist()]
            return self._convert_items(items)

    def _load_many(self, indices: Sequence[np.ndarray]) -> Iterable[PixelsAndLabels]:
        if self.num_workers == 0 or len(indices) == 1:
            return super()._load_many(indices)
        # The workers' seed depends on the global generator, but does not advance it.
        with private_randomness():
            seed = int(torch.randint(2**62, ()))
        return data.DataLoader(
            self.items,
            batch_sampler=[index.tolist() for index in indices],
            collate_fn=self._convert_items,
            num_workers=self.num_workers,
            worker_init_fn=self.worker_init_fn,
            generator=torch.Generator().manual_seed(seed),
        )

    def _split_items(self, items: list[Any]) -> list[tuple[Any, Any]]:
        """Return the image and the label of each item, after the user's ``collate_fn``."""
        if self.collate_fn is not None:
            return _split_batch(self.collate_fn(items))
        return [_split_sample(item) for item in items]

    def _convert_items(self, items: list[Any]) -> PixelsAndLabels:
        pairs = self._split_items(items)
        if len(pairs) != len(items):
            raise ValueError(
                f"The loader's collate_fn turned {len(items)} samples into {len(pairs)}, so rows "
                "cannot be matched to labels. Drop unwanted samples from the dataset itself."
            )
        pixels = [self._convert_image(image) for image, _ in pairs]
        labels = [_as_python_value(label) for _, label in pairs]
        if any(label is None for label in labels):
            return pixels, None
        return pixels, labels

    def _convert_image(self, image: Any) -> np.ndarray:
        """Return one image as floats, with channels first."""
        if isinstance(image, FILE_TYPES):
            decoded = decode_file(image, bit_depth=None, window="file", orient=True)
            self._scale_checks.check(image, decoded)
            return with_channels_and_size(decoded.pixels)
        array = as_array(image)
        layout = infer_layout(array.shape, self.channel_axis)
        batch_of_one = channels_first(array[None], layout)
        return to_unit_range(batch_of_one[0])


class ShuffledImages(ItemImages):
    """The dataset of a loader that shuffles.

    The dataset is read in the order of its index, but a user may have collected ``y`` from the
    loader, in another order. So ``y`` must agree with the dataset's labels, although it may rename
    or merge classes.
    """

    def labels(self, y: Any = None) -> np.ndarray | None:
        labels = super().labels(y)
        if y is None:
            return labels
        dataset_labels = super().labels()
        if dataset_labels is not None:
            n_labels_per_class = pd.Series(labels).groupby(dataset_labels).nunique()
            if n_labels_per_class.max() > 1:
                raise ValueError(
                    "y does not agree with the labels inside X, which shuffles, so its order is in "
                    "doubt. Leave y out, or pass the dataset itself, with y in the dataset's order."
                )
        return labels


class StreamImages(ShuffledImages):
    """One pass over a stream, whose order may differ from that of any pass that the user made.

    Separate values cannot be matched to its images, except for a ``y`` that can be checked against
    the stream's labels.
    """

    def labels(self, y: Any = None) -> np.ndarray | None:
        if self.first().labels is None:
            y = self.matched(y, "y")
        return super().labels(y)

    def matched(self, values: Any, name: str) -> Any:
        if values is not None:
            raise ValueError(
                f"X is a stream, which may shuffle, so {name} cannot be matched to its rows. Pass "
                "a dataset that can be indexed; labels may also come inside the stream."
            )
        return None


def open_loader(loader: data.DataLoader, channel_axis: int | None) -> Images:
    """Return the samples that a loader covers, each once and without shuffling."""
    if isinstance(loader.dataset, data.IterableDataset) or loader.batch_sampler is None:
        return open_stream(loader, channel_axis)

    # A batch sampler of any other type, even a subclass, may select samples in its own way.
    if type(loader.batch_sampler) is not data.BatchSampler:
        raise _unknown_sampler_error(loader.batch_sampler)
    sampler = loader.batch_sampler.sampler
    rows = _rows_covered_by(sampler)

    if isinstance(sampler, data.SequentialSampler):
        return ItemImages(loader.dataset, channel_axis, loader).take(rows)
    return ShuffledImages(loader.dataset, channel_axis, loader).take(rows)


def _rows_covered_by(sampler: Any) -> np.ndarray | slice:
    """Return the rows of a dataset that a sampler can yield."""
    if isinstance(sampler, data.SequentialSampler | data.RandomSampler):
        return slice(len(sampler.data_source))
    if isinstance(sampler, data.SubsetRandomSampler):
        return np.asarray(sampler.indices)
    if isinstance(sampler, data.WeightedRandomSampler):
        return np.flatnonzero(as_array(sampler.weights))
    if isinstance(sampler, list | tuple | range | np.ndarray | torch.Tensor):
        return np.asarray(sampler)
    raise _unknown_sampler_error(sampler)


def _unknown_sampler_error(sampler: Any) -> ValueError:
    return ValueError(
        f"Cannot tell which samples a loader with {type(sampler).__name__} covers, or in what "
        "order. Pass loader.dataset, or a Subset of it."
    )


def open_stream(stream: Iterable[Any], channel_axis: int | None) -> Images:
    """Read an iterable that cannot be indexed into memory."""
    yields_batches = isinstance(stream, data.DataLoader) and stream.batch_sampler is not None
    pairs = []
    with private_randomness():
        for item in stream:
            if yields_batches:
                pairs.extend(_split_batch(item))
            else:
                pairs.append(_split_sample(item))
    return StreamImages(pairs, channel_axis)


def _split_sample(sample: Any) -> tuple[Any, Any]:
    """Return a sample's image, and its label or ``None``."""
    if isinstance(sample, Mapping):
        image_keys = [key for key in sample if str(key).lower() in IMAGE_KEYS]
        label_keys = [key for key in sample if str(key).lower() in LABEL_KEYS]
        if len(image_keys) != 1 or len(label_keys) > 1:
            raise ValueError(
                f"Cannot tell the image and the label among the keys {listing(sample, 20)}. "
                "Have the dataset return (image, label), or use the keys 'image' and 'label'."
            )
        label = sample[label_keys[0]] if label_keys else None
        return sample[image_keys[0]], label
    if isinstance(sample, tuple | list):
        label = sample[1] if len(sample) > 1 else None
        return sample[0], label
    return sample, None


def _split_batch(batch: Any) -> list[tuple[Any, Any]]:
    """Return the image, and the label or ``None``, of each sample in a collated batch."""
    images, labels = _split_sample(batch)  # a batch has the same structure as its samples
    if labels is None:
        return [(image, None) for image in images]
    return list(zip(images, labels, strict=True))


def _as_python_value(label: Any) -> Any:
    if isinstance(label, torch.Tensor | np.ndarray):
        return label.squeeze().tolist()
    return label
