"""Properties of an image that a site or a device may leave on it."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=64)
def regions(height: int, width: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return regions with controls of equal area: the next band in, and the edges' middles."""
    rows, columns = (np.minimum(np.arange(n), np.arange(n)[::-1]) for n in (height, width))
    inward = np.minimum.outer((rows + 0.5) / height, (columns + 0.5) / width)
    border = inward <= max(0.08, inward.min())
    next_band = np.argsort(np.where(border, np.inf, inward), axis=None, kind="stable")
    band = np.zeros(inward.size, dtype=bool)
    band[next_band[: border.sum()]] = True
    tall, wide = max(1, round(height / 4.2)), max(1, round(width / 4.2))
    corners = np.outer(rows < tall, columns < wide)
    middle_rows, middle_columns = (
        np.isin(np.arange(n), (n - span) // 2 + np.arange(span))
        for n, span in ((height, tall), (width, wide))
    )
    edges = np.outer(rows < tall, middle_columns) | np.outer(middle_rows, columns < wide)
    return {"border": (border, band.reshape(border.shape)), "corners": (corners, edges)}


def measure(image: np.ndarray) -> dict[str, float]:
    """Measure one channels-first image or volume. Vectors and signals have no such properties."""
    if image.ndim < 3 or min(image.shape[-2:]) < 3:
        return {}
    grey = image.mean(axis=0)
    areas = regions(*grey.shape[-2:])
    edges = np.abs(np.diff(grey, 2, axis=-1)[..., 1:-1, :]) + np.abs(
        np.diff(grey, 2, axis=-2)[..., 1:-1]
    )
    in_corners = edges[..., areas["corners"][0][1:-1, 1:-1]]
    return {
        "brightness": float(grey.mean()),
        "contrast": float(grey.std()),
        "border": float(grey[..., areas["border"][0]].mean()),
        "corner marks": float(in_corners.max(initial=0)),
        "size": float(grey.size),
        "sharpness": float(edges.mean()),
        "colour": float(np.ptp(image, axis=0).mean()),
    }
