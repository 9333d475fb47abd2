"""The one place that decides what kind of thing ``X`` is."""

import os
import warnings
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import PIL.Image
import scipy.sparse
import torch
from torch import nn
from torch.utils import data

from skshortcut._utils.seeds import private_randomness
from skshortcut.exceptions import DataWarning
from skshortcut.images._files import ImageFiles
from skshortcut.images._items import ItemImages, loader_images, stream_images
from skshortcut.images._pixels import as_array, from_unit_range
from skshortcut.images._source import ArrayImages, Images


def open_images(
    X: Any,
    channel_axis: int | None = None,
    model: nn.Module | None = None,
    *,
    may_vary: bool = False,
) -> Images:
    """Wrap images of any accepted kind.

    Parameters
    ----------
    X : array, tensor, Dataset, DataLoader, or sequence of paths or PIL images
        Arrays have shape ``(N,H,W)``, ``(N,C,H,W)``, ``(N,H,W,C)``, ``(N,C,D,H,W)`` or
        ``(N,F)``. A loader is read in its dataset's order, whatever its sampler.
    channel_axis : {None, 1, -1}, default=None
        The axis of a batch that holds the channels, where the shape leaves doubt.
    model : torch.nn.Module, default=None
        The model that will read them. If it starts with a ``Conv1d``, ``(N,C,L)`` is a batch of
        signals and not of grey images.
    may_vary : bool, default=False
        Do not warn of random augmentation, as when training.

    Returns
    -------
    Images

    Examples
    --------
    >>> images = open_images(np.full((5, 8, 8, 3), 255, dtype=np.uint8))
    >>> batch = next(images.batches(2))
    >>> batch.pixels.shape, float(batch.pixels.max())
    ((2, 3, 8, 8), 1.0)
    """
    if channel_axis is None and model is not None:
        kinds = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
        first = next((part for part in model.modules() if isinstance(part, kinds)), None)
        channel_axis = 1 if isinstance(first, nn.Conv1d) else None
    images = _wrap(X, channel_axis)
    if not len(images):
        raise ValueError("X has 0 samples, while a minimum of 1 is required.")
    if isinstance(images, ItemImages) and images is not X and not may_vary:
        _warn_if_random(images)
    return images


def _wrap(X: Any, channel_axis: int | None) -> Images:
    if isinstance(X, Images):
        return X
    if isinstance(X, data.DataLoader):
        return loader_images(X, channel_axis)
    if isinstance(X, data.IterableDataset):
        return stream_images(X, channel_axis)
    if scipy.sparse.issparse(X):
        raise TypeError("Sparse input is not supported. Pass X.toarray().")
    if X is None or isinstance(X, str | os.PathLike | PIL.Image.Image | Mapping):
        raise TypeError(
            "X must be an array, a tensor, a Dataset, a DataLoader or a sequence of paths or PIL "
            f"images; got a single {type(X).__name__}."
        )
    if isinstance(X, pd.Series) or (isinstance(X, np.ndarray) and X.ndim == 1):
        X = list(X)
    if isinstance(X, list | tuple):
        if X and isinstance(X[0], str | os.PathLike):
            return ImageFiles(X)
        if not X or not _is_numbers(X[0]):
            return ItemImages(X, channel_axis)
    elif not isinstance(X, torch.Tensor) and not hasattr(X, "__array__"):
        indexable = hasattr(X, "__getitem__") and hasattr(X, "__len__")
        return ItemImages(X, channel_axis) if indexable else stream_images(X, channel_axis)
    array = as_array(X)
    if array.ndim > 1 and len(array) and not array.size:
        raise ValueError(
            f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    return ArrayImages(array, channel_axis)


def _is_numbers(item: Any) -> bool:
    while isinstance(item, list | tuple) and item:
        item = item[0]
    return isinstance(item, Number)


def _warn_if_random(images: Images) -> None:
    ids = []
    for seed in range(2):
        with private_randomness(seed):
            ids.append(images.first(8).ids)
    images.is_random = not np.array_equal(ids[0], ids[1])
    if images.is_random:
        warnings.warn(
            "The dataset gives different pixels each time it is read: random augmentation seems "
            "to be on. Results will not repeat, and an image will not be recognised as its own "
            "neighbour. Use the evaluation transform.",
            DataWarning,
            stacklevel=4,
        )


def given_like(X: Any, opened: Images, changed: Images) -> Any:
    """Give changed images back as an array or a tensor, if ``X`` was one, and else lazily."""
    if not isinstance(opened, ArrayImages) or X is opened:
        return changed
    array = np.concatenate(
        [
            from_unit_range(opened.like_input(np.asarray(batch.pixels)), opened.array.dtype)
            for batch in changed.batches(256)
        ]
    )
    array = np.ascontiguousarray(array)
    return torch.from_numpy(array).to(X.device, X.dtype) if isinstance(X, torch.Tensor) else array


def check_feature_count(estimator: Any, images: Images, *, reset: bool) -> None:
    """Keep scikit-learn's ``n_features_in_``, which has a meaning for vectors only."""
    count = None
    if isinstance(images, ArrayImages) and images.array.ndim == 2:
        count = images.array.shape[1]
    if reset:
        vars(estimator).pop("n_features_in_", None)
        if count is not None:
            estimator.n_features_in_ = count
    elif count is not None and count != getattr(estimator, "n_features_in_", count):
        raise ValueError(
            f"X has {count} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
