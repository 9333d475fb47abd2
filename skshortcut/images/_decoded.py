"""What the readers of all formats share."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skshortcut._utils.limits import check_limit

Window = str | tuple[float, float] | None


class Decoded(NamedTuple):
    """Pixels with channels first, and what was decided in reading them."""

    pixels: np.ndarray
    is_turned: bool = False  # from the way in which they were stored
    is_depth_assumed: bool = False  # to be 16 bits
    ct_window: str | None = None  # in words, where a CT file chose its own


def check_size(shape: Sequence[int]) -> None:
    """Refuse a header that claims too many values."""
    check_limit("it", math.prod(map(int, shape)), "values in an image", "Crop or resample it.")


def through_window(values: np.ndarray, center: float, width: float) -> np.ndarray:
    """Map a range of values to 0..1."""
    return ((values - (center - width / 2)) / width).clip(0, 1)
