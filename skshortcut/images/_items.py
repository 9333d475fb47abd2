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
from skshortcut.images._decoding import conformed, decode_file
from skshortcut.images._pixels import as_array, channels_first, layout_of, to_unit_range
from skshortcut.images._scales import ScaleChecks
from skshortcut.images._source import Images, Pixels

_FILES = (str, os.PathLike, PIL.Image.Image)
_IMAGE_KEYS = ("image", "images", "img", "pixel_values", "x", "input", "inputs")
_LABEL_KEYS = ("label", "labels", "lab", "target", "targets", "y")


class ItemImages(Images):
    """Images from anything with ``len`` and an integer index, read in index order."""

    def __init__(
        self, items: Any, channel_axis: int | None, loader: data.DataLoader | None = None
    ) -> None:
        super().__init__(len(items))
        self.items, self._checks = items, ScaleChecks()
        self.channel_axis = channel_axis
        self.workers = loader.num_workers if loader else 0
        self.worker_init = loader.worker_init_fn if loader else None
        custom = loader is not None and loader.collate_fn is not data.default_collate
        self.collate = loader.collate_fn if loader and custom else None

    @property
    def is_raw(self) -> bool:
        with private_randomness():
            image = self._pairs([self.items[int(self._index[0])]])[0][0]
        return isinstance(image, _FILES) or as_array(image).dtype.kind == "u"

    def _pairs(self, items: list[Any]) -> list[tuple[Any, Any]]:
        return unbatch(self.collate(items)) if self.collate else [_split(item) for item in items]

    def _load(self, index: np.ndarray) -> tuple[Pixels, list[Any] | None]:
        with private_randomness():
            return self._decode([self.items[row] for row in index.tolist()])

    def _load_many(self, indices: Sequence[np.ndarray]) -> Iterable[tuple[Pixels, Any]]:
        if not self.workers or len(indices) == 1:
            return super()._load_many(indices)
        with private_randomness():  # the workers' seed follows the global one, but leaves it be
            generator = torch.Generator().manual_seed(int(torch.randint(2**62, ())))
        return data.DataLoader(
            self.items,
            batch_sampler=[index.tolist() for index in indices],
            collate_fn=self._decode,
            num_workers=self.workers,
            worker_init_fn=self.worker_init,
            generator=generator,
        )

    def _decode(self, items: list[Any]) -> tuple[Pixels, list[Any] | None]:
        pairs = self._pairs(items)
        if len(pairs) != len(items):
            raise ValueError(
                f"The loader's collate_fn turned {len(items)} samples into {len(pairs)}, so rows "
                "cannot be matched to labels. Drop unwanted samples from the dataset itself."
            )
        labels = [_plain(label) for _, label in pairs]
        return [self._pixels(image) for image, _ in pairs], None if None in labels else labels

    def _pixels(self, image: Any) -> np.ndarray:
        if isinstance(image, _FILES):
            self._checks.add(image, found := decode_file(image, None, "file", orient=True))
            return conformed(found.pixels, None, None)
        array = as_array(image)
        layout = layout_of(array.shape, self.channel_axis)
        return to_unit_range(channels_first(array[None], layout)[0])


def _split(item: Any) -> tuple[Any, Any]:
    """Separate a sample, or a batch, into its image and its label."""
    if isinstance(item, Mapping):
        images, labels = (
            [key for key in item if str(key).lower() in names]
            for names in (_IMAGE_KEYS, _LABEL_KEYS)
        )
        if len(images) != 1 or len(labels) > 1:
            raise ValueError(
                f"Cannot tell the image and the label among the keys {listing(item, 20)}. "
                "Have the dataset return (image, label), or use the keys 'image' and 'label'."
            )
        return item[images[0]], item[labels[0]] if labels else None
    if isinstance(item, tuple | list):
        return item[0], item[1] if len(item) > 1 else None
    return item, None


def unbatch(batch: Any) -> list[tuple[Any, Any]]:
    """Split a collated batch into pairs of image and label."""
    images, labels = _split(batch)
    return list(zip(images, [None] * len(images) if labels is None else labels, strict=True))


def _plain(label: Any) -> Any:
    if isinstance(label, torch.Tensor | np.ndarray):
        return label.squeeze().tolist()
    return label


def loader_images(loader: data.DataLoader, channel_axis: int | None) -> Images:
    """Read the samples that a loader covers, once each and unshuffled."""
    dataset = loader.dataset
    if isinstance(dataset, data.IterableDataset) or loader.batch_sampler is None:
        return stream_images(loader, channel_axis)
    standard = type(loader.batch_sampler) is data.BatchSampler
    sampler = getattr(loader.batch_sampler, "sampler", None) if standard else loader.batch_sampler
    in_order = isinstance(sampler, data.SequentialSampler)
    images = (ItemImages if in_order else ShuffledImages)(dataset, channel_axis, loader)
    if standard and isinstance(sampler, data.SubsetRandomSampler):
        return images.take(np.asarray(sampler.indices))
    if standard and isinstance(sampler, list | tuple | range | np.ndarray | torch.Tensor):
        return images.take(np.asarray(sampler))
    if isinstance(sampler, data.SequentialSampler | data.RandomSampler):
        return images.take(slice(len(sampler.data_source)))
    if isinstance(sampler, data.WeightedRandomSampler):
        return images.take(np.flatnonzero(as_array(sampler.weights)))
    raise ValueError(
        f"Cannot tell which samples a loader with {type(sampler).__name__} covers, or in what "
        "order. Pass loader.dataset, or a Subset of it."
    )


def stream_images(stream: Iterable[Any], channel_axis: int | None) -> Images:
    """Hold in memory a stream that cannot be indexed."""
    batched = isinstance(stream, data.DataLoader) and stream.batch_sampler is not None
    with private_randomness():
        pairs = [pair for item in stream for pair in (unbatch(item) if batched else [_split(item)])]
    return StreamImages(pairs, channel_axis)


class ShuffledImages(ItemImages):
    """The dataset of a loader that shuffles: labels passed apart may be in the loader's order."""

    def labels(self, y: Any = None) -> np.ndarray | None:
        given = super().labels(y)
        held = None if y is None else super().labels()
        if held is not None and pd.Series(given).groupby(held).nunique().max() > 1:
            raise ValueError(
                "y does not agree with the labels inside X, which shuffles, so its order is in "
                "doubt. Leave y out; or pass the dataset itself, with y in the dataset's order."
            )
        return given


class StreamImages(ShuffledImages):
    """Images from a stream, whose order may change from one pass to the next."""

    def labels(self, y: Any = None) -> np.ndarray | None:
        return super().labels(self.matched(y, "y") if self.first().labels is None else y)

    def matched(self, values: Any, name: str) -> Any:
        if values is not None:
            raise ValueError(
                f"X is a stream, which may shuffle, so {name} cannot be matched to its rows. Pass "
                "a dataset that can be indexed; labels may also come inside the stream."
            )
