"""Any images as one uint8 array."""

from typing import Any

import numpy as np
import torch

from skshortcut.images._opening import open_images
from skshortcut.images._pixels import from_unit_range
from skshortcut.images._preprocess import ModelInput, Preprocess
from skshortcut.images._shrinking import model_batches


def to_bytes(X: Any, *, size: int | None = None, channels: int | None = None) -> np.ndarray:
    """Read images in 0..1 into an ``(N, H, W, C)`` uint8 array; see :class:`Preprocess`.

    Examples
    --------
    >>> to_bytes(np.ones((2, 8, 8)), size=16, channels=3).shape
    (2, 16, 16, 3)
    """
    prepare = ModelInput(Preprocess(size, channels), torch.device("cpu"), torch.float32)
    read = model_batches(open_images(X), 256, prepare.preprocess)
    batches = (prepare(batch).movedim(1, -1).numpy() for batch in read)
    return np.concatenate([from_unit_range(batch, np.dtype(np.uint8)) for batch in batches])
