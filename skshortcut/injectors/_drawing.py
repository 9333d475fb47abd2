"""Sizes, placement and painting, shared by the injectors that draw an object."""

from collections.abc import Sequence

import numpy as np

from skshortcut._utils.validation import check_number

# One value for all channels, or one for each, on the 0..1 scale.
Color = float | Sequence[float]

LOCATIONS = ("constant", "random")


def check_size(name: str, size: float) -> None:
    """Require a whole number of pixels, or a share of the image."""
    if isinstance(size, int | np.integer):
        check_number(name, size, 1)
    else:
        check_number(f"{name}, unless it is a whole number of pixels,", size, 1e-6, 1)


def in_pixels(size: float, shape: tuple[int, ...]) -> int:
    """Convert a size to pixels. A float is a share of the shorter side of an ``(H, W)`` image."""
    if isinstance(size, int | np.integer):
        return int(size)
    return max(1, round(size * min(shape)))


def place(
    stamp: np.ndarray, shape: tuple[int, ...], location: str, rng: np.random.Generator
) -> np.ndarray:
    """Return an array of zeros of shape ``(H, W)``, with the smaller array ``stamp`` copied in.

    The stamp goes near the top left corner or, if ``location="random"``, anywhere that it fits.
    """
    max_offsets = np.subtract(shape, stamp.shape)
    if max_offsets.min() < 0:
        raise ValueError(f"A cue of {stamp.shape} pixels does not fit {shape}. Lower size.")

    if location == "random":
        top, left = rng.integers(max_offsets + 1)
    else:
        top, left = max_offsets // 16  # a small margin from the corner

    height, width = stamp.shape
    canvas = np.zeros(shape)
    canvas[top : top + height, left : left + width] = stamp
    return canvas


def blend(image: np.ndarray, alpha: np.ndarray, color: Color) -> tuple[np.ndarray, np.ndarray]:
    """Paint a colour over a ``(C, H, W)`` image, with the ``(H, W)`` opacities ``alpha``.

    Return the painted image, and a mask of the pixels that got any paint.
    """
    paint = np.asarray(color, dtype=image.dtype).reshape(-1, 1, 1)
    n_channels = len(image)
    if len(paint) not in (1, n_channels):
        raise ValueError(
            f"color has {len(paint)} values, but the image has {n_channels} channel(s)."
        )
    painted = image * (1 - alpha) + paint * alpha
    return painted, alpha > 0
