"""Recognising what kind of container ``X`` is, and wrapping it as :class:`Images`."""

import os
import warnings
from collections.abc import Mapping
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import PIL.Image
import scipy.sparse
from torch import nn
from torch.utils import data

from skshortcut._utils.seeds import private_randomness
from skshortcut.exceptions import DataWarning, InputError
from skshortcut.images._bag_formats import is_bag_file
from skshortcut.images._base import ArrayImages, Images
from skshortcut.images._files import ImageFiles
from skshortcut.images._items import ItemImages, open_loader, open_stream
from skshortcut.images._pixels import as_array

# This many images are read twice, to find out whether a dataset applies random augmentation.
N_IMAGES_READ_TWICE = 8


def open_images(
    X: Any,
    channel_axis: int | None = None,
    model: nn.Module | None = None,
    *,
    may_vary: bool = False,
) -> Images:
    """Wrap images of any accepted kind as one sequence, which is read in batches.

    Parameters
    ----------
    X : array, tensor, Dataset, DataLoader, or sequence of paths or PIL images
        The images. An array has the shape ``(N,H,W)``, ``(N,C,H,W)``, ``(N,H,W,C)``,
        ``(N,C,D,H,W)`` or ``(N,F)``. A loader is read without shuffling.
    channel_axis : {None, 1, -1}, default=None
        The axis of ``X`` that holds the channels. By default, it is inferred from the shape.
    model : torch.nn.Module, default=None
        The model that will read the images. If its first convolution is a ``Conv1d``, the shape
        ``(N,C,L)`` is read as signals, and not as grey images.
    may_vary : bool, default=False
        Whether random augmentation is expected, as in training. If not, it brings a warning.

    Returns
    -------
    Images
        The sequence. If ``X`` already is one, it is returned as it is.

    Examples
    --------
    >>> images = open_images(np.full((5, 8, 8, 3), 255, dtype=np.uint8))
    >>> batch = next(images.batches(2))
    >>> batch.pixels.shape, float(batch.pixels.max())
    ((2, 3, 8, 8), 1.0)
    """
    if channel_axis is None and model is not None and _takes_signals(model):
        channel_axis = 1
    images = X if isinstance(X, Images) else _wrap(X, channel_axis)
    if len(images) == 0:
        raise ValueError("X has 0 samples, while a minimum of 1 is required.")

    is_new_dataset = isinstance(images, ItemImages) and images is not X
    if is_new_dataset and not may_vary:
        images.is_random = _varies_with_seed(images)
        if images.is_random:
            warnings.warn(
                "The dataset gives different pixels each time it is read: random augmentation "
                "seems to be on. Results will not repeat, and an image will not be recognised "
                "when it is read again. Use the evaluation transform.",
                DataWarning,
                stacklevel=3,
            )
    return images


def _takes_signals(model: nn.Module) -> bool:
    """Return whether a model's first convolution is one-dimensional."""
    for module in model.modules():
        if isinstance(module, nn.Conv1d | nn.Conv2d | nn.Conv3d):
            return isinstance(module, nn.Conv1d)
    return False


def _wrap(X: Any, channel_axis: int | None) -> Images:
    if isinstance(X, data.DataLoader):
        return open_loader(X, channel_axis)
    if isinstance(X, data.IterableDataset):
        return open_stream(X, channel_axis)
    if scipy.sparse.issparse(X):
        raise TypeError("Sparse input is not supported. Pass X.toarray().")
    if X is None or isinstance(X, str | os.PathLike | PIL.Image.Image | Mapping):
        raise TypeError(
            "X must be an array, a tensor, a Dataset, a DataLoader or a sequence of paths or PIL "
            f"images; got a single {type(X).__name__}."
        )

    if isinstance(X, list | tuple):
        return _wrap_list(X, channel_axis)
    if isinstance(X, pd.Series) or (isinstance(X, np.ndarray) and X.ndim == 1):
        return _wrap_list(list(X), channel_axis)  # a column of paths or of images
    if hasattr(X, "__array__"):
        return _wrap_array(X, channel_axis)
    if hasattr(X, "__getitem__") and hasattr(X, "__len__"):
        return ItemImages(X, channel_axis)
    return open_stream(X, channel_axis)


def _wrap_list(items: list[Any] | tuple[Any, ...], channel_axis: int | None) -> Images:
    if items and isinstance(items[0], str | os.PathLike):
        if is_bag_file(Path(items[0])):
            raise InputError(
                f"{items[0]} is not an image file. If it holds a slide's tile embeddings, pass "
                "bags=True.",
                "bags",
            )
        return ImageFiles(items)
    if _is_nested_list_of_numbers(items):
        return _wrap_array(items, channel_axis)
    return ItemImages(items, channel_axis)


def _is_nested_list_of_numbers(items: Any) -> bool:
    """Return whether the first element, at the deepest level of nesting, is a number."""
    element = items
    while isinstance(element, list | tuple) and element:
        element = element[0]
    return isinstance(element, Number)


def _wrap_array(X: Any, channel_axis: int | None) -> Images:
    array = as_array(X)
    has_samples = array.ndim > 1 and len(array) > 0
    if has_samples and array.size == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    return ArrayImages(array, channel_axis)


def _varies_with_seed(images: Images) -> bool:
    """Return whether the first images come out differently under two seeds."""
    with private_randomness(0):
        first_ids = images.first(N_IMAGES_READ_TWICE).ids
    with private_randomness(1):
        second_ids = images.first(N_IMAGES_READ_TWICE).ids
    return not np.array_equal(first_ids, second_ids)


def check_feature_count(estimator: Any, images: Images, *, reset: bool) -> None:
    """Set an estimator's ``n_features_in_`` if ``reset``, and otherwise check the input against it.

    scikit-learn defines this attribute only for a matrix of features, so images do not get it.
    """
    if reset:
        vars(estimator).pop("n_features_in_", None)
    if not isinstance(images, ArrayImages) or images.array.ndim != 2:
        return

    n_features = images.array.shape[1]
    if reset:
        estimator.n_features_in_ = n_features
    elif hasattr(estimator, "n_features_in_") and n_features != estimator.n_features_in_:
        raise ValueError(
            f"X has {n_features} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
