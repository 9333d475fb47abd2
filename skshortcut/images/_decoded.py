"""What the readers of all file formats share: their result, the size limit and windowing."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skshortcut._utils.limits import check_limit

# The range of values that is shown from black to white; see read_image.
Window = str | tuple[float, float] | None

# The width of a window is a divisor, so it must be above zero.
MIN_WINDOW_WIDTH = 1e-9


class Decoded(NamedTuple):
    """A decoded file, and the choices that were made in decoding it.

    Attributes
    ----------
    pixels : ndarray of shape (n_channels, ...)
        The image.
    is_reoriented : bool
        Whether it was rotated or mirrored, as its EXIF or NIfTI orientation says.
    is_bit_depth_assumed : bool
        Whether all 16 of its bits were assumed to be in use, since no ``bit_depth`` was given.
    ct_window : str or None
        For a CT file without a window from the user, a description of the one that was applied.
    """

    pixels: np.ndarray
    is_reoriented: bool = False
    is_bit_depth_assumed: bool = False
    ct_window: str | None = None


def check_size(shape: Sequence[int]) -> None:
    """Refuse an image whose header declares more values than the limit."""
    n_values = math.prod(int(side) for side in shape)  # Python's integers cannot overflow
    check_limit("it", n_values, "values in an image", "Crop or resample it.")


def apply_window(values: np.ndarray, center: float, width: float) -> np.ndarray:
    """Map the values within a window linearly to 0..1, and clip those outside it."""
    low = center - width / 2
    return ((values - low) / width).clip(0, 1)
