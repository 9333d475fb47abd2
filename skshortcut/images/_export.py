"""Turning a sequence of images back into one array."""

from typing import Any

import numpy as np
import torch

from skshortcut.images._base import ArrayImages, Images
from skshortcut.images._model_input import ModelInput
from skshortcut.images._opening import open_images
from skshortcut.images._pixels import from_unit_range, restore_layout
from skshortcut.images._preprocess import Preprocess
from skshortcut.images._shrinking import model_batches

# Images are converted this many at a time, so that they are never all held as floats.
BATCH_SIZE = 256


def to_bytes(X: Any, *, size: int | None = None, channels: int | None = None) -> np.ndarray:
    """Read images into one uint8 array, with channels last.

    Parameters
    ----------
    X : images
        Anything that :func:`open_images` accepts. Floats must lie in 0..1, and are clipped to it.
    size : int, default=None
        The side to resize the images to. It is required if they differ in size.
    channels : int, default=None
        The number of channels to which a grey image is repeated.

    Returns
    -------
    ndarray of shape (N, H, W, C)
        The images, with values from 0 to 255.

    Examples
    --------
    >>> to_bytes(np.ones((2, 8, 8)), size=16, channels=3).shape
    (2, 16, 16, 3)
    """
    preprocess = Preprocess(size, channels)
    to_input = ModelInput(preprocess, torch.device("cpu"), torch.float32)
    parts = []
    for batch in model_batches(open_images(X), BATCH_SIZE, preprocess):
        pixels = restore_layout(to_input(batch).numpy(), "last")
        parts.append(from_unit_range(pixels, np.dtype(np.uint8)))
    return np.concatenate(parts)


def restore_container(X: Any, opened: Images, changed: Images) -> Any:
    """Return the ``changed`` version of ``X`` in the form in which the user gave ``X``.

    ``opened`` is ``open_images(X)``. If ``X`` is an array or a tensor, the result has its type,
    layout and device. For any other ``X``, the result is ``changed`` itself, which is read lazily.
    """
    if isinstance(X, Images) or not isinstance(opened, ArrayImages):
        return changed

    parts = []
    for batch in changed.batches(BATCH_SIZE):
        pixels = restore_layout(np.asarray(batch.pixels), opened.layout)
        parts.append(from_unit_range(pixels, opened.array.dtype))
    array = np.ascontiguousarray(np.concatenate(parts))
    if isinstance(X, torch.Tensor):
        return torch.from_numpy(array).to(X.device, X.dtype)
    return array
