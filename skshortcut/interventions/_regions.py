"""Regions of an image where a site or a device may leave a mark, each with a control."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

_THIN_BORDER = 0.08
_HALF_THE_AREA = (1 - 0.5**0.5) / 2


class Region(NamedTuple):
    """Two masks of about equal area."""

    suspect: np.ndarray
    control: np.ndarray


def _edge_distances(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = (np.minimum(np.arange(n), np.arange(n)[::-1]) for n in (height, width))
    return rows, columns


@lru_cache(maxsize=8)
def borders(height: int, width: int) -> tuple[Region, Region]:
    """Return a thin border against the next band in, and the outer half against the inner.

    A frame that is wider than the thin border fills its control too, and only the second finds it.
    """
    rows, columns = _edge_distances(height, width)
    inward = np.minimum.outer((rows + 0.5) / height, (columns + 0.5) / width)
    regions = []
    for depth in (_THIN_BORDER, _HALF_THE_AREA):
        border = inward <= max(depth, inward.min())
        further_in = np.argsort(np.where(border, np.inf, inward), axis=None, kind="stable")
        band = np.zeros(inward.size, dtype=bool)
        band[further_in[: border.sum()]] = True
        regions.append(Region(border, band.reshape(border.shape) & ~border))
    return regions[0], regions[1]


@lru_cache(maxsize=8)
def corners(height: int, width: int) -> Region:
    """Return the corners against the middles of the edges."""
    rows, columns = _edge_distances(height, width)
    tall, wide = max(1, round(height / 4.2)), max(1, round(width / 4.2))
    middle_rows, middle_columns = (
        np.isin(np.arange(n), (n - span) // 2 + np.arange(span))
        for n, span in ((height, tall), (width, wide))
    )
    edges = np.outer(rows < tall, middle_columns) | np.outer(middle_rows, columns < wide)
    return Region(np.outer(rows < tall, columns < wide), edges)


def outside(anatomy: np.ndarray) -> Region:
    """Return what lies outside the anatomy, against as much of its rim, or all of it."""
    if anatomy.all() or not anatomy.any():
        return Region(np.zeros_like(anatomy), np.zeros_like(anatomy))
    # The image's edge bounds the anatomy too, or the rim would reach into its middle.
    depth = ndimage.distance_transform_edt(np.pad(anatomy, 1))[(slice(1, -1),) * anatomy.ndim]
    level = np.sort(depth[anatomy])[min((~anatomy).sum(), anatomy.sum()) - 1]
    return Region(~anatomy, anatomy & (depth <= level))
