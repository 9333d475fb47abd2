"""The places in an image where a site or a device often leaves a mark."""

import numpy as np

# As shares of the image's side.
BORDER_WIDTH = 0.08
CORNER_LENGTH = 0.24


def border(height: int, width: int) -> np.ndarray:
    """Return a mask of the image's rim, which is never empty."""
    row_depth = (_distance_to_edge(height) + 0.5) / height
    column_depth = (_distance_to_edge(width) + 0.5) / width
    depth = np.minimum.outer(row_depth, column_depth)
    return depth <= max(BORDER_WIDTH, depth.min())


def corners(height: int, width: int) -> np.ndarray:
    """Return a mask of the four corners."""
    return np.outer(_ends(height), _ends(width))


def _ends(length: int) -> np.ndarray:
    """Along one axis, mask a corner's length at both ends."""
    return _distance_to_edge(length) < max(1, round(CORNER_LENGTH * length))


def _distance_to_edge(length: int) -> np.ndarray:
    """Return each pixel's distance from the nearer end of an axis."""
    positions = np.arange(length)
    return np.minimum(positions, positions[::-1])
