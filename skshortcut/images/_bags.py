"""Bags: samples that are matrices of tiles by features, such as the embeddings of a slide's tiles.

The number of tiles may differ from bag to bag.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch.utils import data

from skshortcut.exceptions import InputError, UnreadableFilesError
from skshortcut.images._bag_formats import read_bag_file
from skshortcut.images._base import ArrayImages, Batch, Images
from skshortcut.images._decoding import errors_naming
from skshortcut.images._files import ImageFiles
from skshortcut.images._items import ItemImages
from skshortcut.images._pixels import as_array


class Bags(Images):
    """A sequence of bags. A batch of one has the shape ``(1, n_tiles, n_features)``."""

    is_raw = False  # even in files, embeddings are not pixels that await normalising

    def how_many_fit(self, batch_size: int = 64) -> int:
        """Return 1, since a bag may be any number of times larger than the first."""
        return 1

    def batches(self, batch_size: int = 1) -> Iterator[Batch]:
        """Yield all bags in order, and refuse one whose tiles are not as wide as the first's."""
        n_features = None
        for batch in super().batches(batch_size):
            for row, bag in zip(self._index[batch.rows], batch.pixels, strict=True):
                if n_features is None:
                    n_features = bag.shape[1]
                if bag.shape[1] != n_features:
                    raise InputError(
                        f"{self._name_of(row)} has {bag.shape[1]} features for each tile, and "
                        f"{self._name_of(self._index[0])} has {n_features}. All bags must come "
                        "from one encoder, with a row for each tile.",
                        "X",
                    )
            yield batch


class BagItems(Bags, ItemImages):
    """Bags in a list, an array or a ``Dataset``, whose items may also hold their labels."""

    def _load(self, index: np.ndarray) -> Any:
        bags: list[np.ndarray] = []
        labels: list[Any] = []
        for row in index:  # one at a time, so that an error can name its bag
            with errors_naming(self._name_of(row)):
                row_bags, row_labels = super()._load(row[None])
            bags += row_bags
            labels += row_labels or []
        return bags, labels or None

    def _convert_image(self, image: Any) -> np.ndarray:
        return _as_bag(image)

    def detached(self) -> Images:
        if not isinstance(self.items, list | np.ndarray):
            return self
        return BagItems([self.items[row] for row in self._index], channel_axis=None)


class BagFiles(Bags, ImageFiles):
    """A file for each bag. In :meth:`inspect`, ``channels`` is the number of features."""

    def _read(self, row: int) -> np.ndarray:
        path = self._paths[row]
        with errors_naming(path):
            return _as_bag(read_bag_file(path))

    def _count_channels(self, pixels: np.ndarray) -> int:
        return pixels.shape[1]


def open_bags(X: Any) -> Bags:
    """Wrap bags, without reading any.

    ``X`` is a sequence of arrays, of tensors or of paths; an array of shape
    ``(n_bags, n_tiles, n_features)``; or a ``Dataset``.
    """
    if isinstance(X, Bags):
        return X
    is_not_a_sequence = isinstance(X, str | os.PathLike | Mapping | pd.DataFrame)
    if is_not_a_sequence or isinstance(X, data.IterableDataset) or not hasattr(X, "__getitem__"):
        raise InputError(
            "With bags=True, X must be a list or a column of arrays or of paths, or a Dataset "
            f"that can be indexed; got {type(X).__name__}.",
            "X",
            "bags",
        )
    if len(X) == 0:
        raise ValueError("X has 0 samples, while a minimum of 1 is required.")

    if isinstance(X, ImageFiles):
        X = X.paths
    if isinstance(X, pd.Series):
        X = list(X)
    if not isinstance(X, data.Dataset) and any(isinstance(bag, str | os.PathLike) for bag in X):
        return _open_files(X)
    return BagItems(X, channel_axis=None)


def _open_files(paths: Any) -> BagFiles:
    files = BagFiles(Path(str(path)) for path in paths)  # a blank cell is then a missing file
    report = files.inspect(decode=False)
    if (report["fault"] != "").any():
        raise UnreadableFilesError(report)
    return files


def _as_bag(values: Any) -> np.ndarray:
    """Copy one bag as floats of shape ``(n_tiles, n_features)``. Errors call it "it"."""
    bag = as_array(values)
    if bag.ndim == 3 and len(bag) == 1:  # it was saved as a batch of one
        bag = bag[0]
    if bag.size == 0:
        raise ValueError("it has no tiles")
    if bag.ndim != 2:
        raise ValueError(f"it has shape {bag.shape}, but a bag must have (tiles, features)")
    if not np.isfinite(bag).all():
        raise ValueError("it contains NaN or infinity")
    return np.array(bag, dtype=np.promote_types(bag.dtype, np.float32), order="C")


def may_be_bags(images: Images) -> bool:
    """Return whether each sample was given as a matrix, which could be a bag or a grey image."""
    if isinstance(images, ArrayImages):
        return images.array.ndim == 3
    if isinstance(images, ItemImages) and not isinstance(images, Bags):
        return getattr(images.first_as_given(), "ndim", None) == 2
    return False
