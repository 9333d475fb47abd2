"""Regions of an image where a site or a device may leave a mark, each with a control region."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

# The width of the thin border, as a share of the image's side.
THIN_BORDER_WIDTH = 0.08

# A border of this width covers half of the image.
WIDE_BORDER_WIDTH = (1 - 0.5**0.5) / 2

# An image's side is this many corners long: over four, so that a corner and its control are apart.
CORNERS_PER_SIDE = 4.2


class Region(NamedTuple):
    """Two boolean masks of about equal area: where a mark is suspected, and where it is not."""

    suspect: np.ndarray
    control: np.ndarray


@lru_cache(maxsize=8)
def borders(height: int, width: int) -> tuple[Region, Region]:
    """Return a thin and a wide border. The control of each is the next band inwards.

    A frame that is wider than the thin border fills its control too, so only the wide one finds it.
    """
    row_depth = (_distance_to_edge(height) + 0.5) / height
    column_depth = (_distance_to_edge(width) + 0.5) / width
    depth = np.minimum.outer(row_depth, column_depth)
    return _border(depth, THIN_BORDER_WIDTH), _border(depth, WIDE_BORDER_WIDTH)


def _border(depth: np.ndarray, border_width: float) -> Region:
    """Return the border of a width, given each pixel's relative distance from the nearest edge."""
    border = depth <= max(border_width, depth.min())  # never empty
    depth_inside = np.where(border, np.inf, depth)
    outermost_first = np.argsort(depth_inside, axis=None, kind="stable")
    band = np.zeros_like(border)
    band.flat[outermost_first[: border.sum()]] = True
    return Region(suspect=border, control=band & ~border)


@lru_cache(maxsize=8)
def corners(height: int, width: int) -> Region:
    """Return the four corners. Their control is the middles of the four edges."""
    end_rows, middle_rows = _ends_and_middle(height)
    end_columns, middle_columns = _ends_and_middle(width)
    top_and_bottom = np.outer(end_rows, middle_columns)
    left_and_right = np.outer(middle_rows, end_columns)
    return Region(suspect=np.outer(end_rows, end_columns), control=top_and_bottom | left_and_right)


def _ends_and_middle(length: int) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis, mask a corner's length at both ends, and the same length in the middle."""
    corner_length = max(1, round(length / CORNERS_PER_SIDE))
    ends = _distance_to_edge(length) < corner_length
    start = (length - corner_length) // 2
    middle = np.zeros(length, dtype=bool)
    middle[start : start + corner_length] = True
    return ends, middle


def _distance_to_edge(length: int) -> np.ndarray:
    """Return each pixel's distance from the nearer end of an axis."""
    positions = np.arange(length)
    return np.minimum(positions, positions[::-1])


def outside(anatomy: np.ndarray) -> Region:
    """Return what lies outside a mask of the anatomy.

    The control is a rim of the anatomy with the same area, or all of the anatomy if it is smaller.
    """
    if anatomy.all() or not anatomy.any():
        return Region(suspect=np.zeros_like(anatomy), control=np.zeros_like(anatomy))

    # Padding makes the image's edge bound the anatomy too, or the rim would reach into its middle.
    padded_depth = ndimage.distance_transform_edt(np.pad(anatomy, 1))
    without_padding = (slice(1, -1),) * anatomy.ndim
    depth = padded_depth[without_padding]

    rim_area = min((~anatomy).sum(), anatomy.sum())
    rim_depth = np.sort(depth[anatomy])[rim_area - 1]
    return Region(suspect=~anatomy, control=anatomy & (depth <= rim_depth))
