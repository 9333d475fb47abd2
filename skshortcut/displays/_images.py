"""Drawing images, and heat maps over them."""

from typing import Any

import numpy as np


def select_slice(image: np.ndarray, heat_map: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an image of shape (n_channels, height, width), and its map of shape (height, width).

    A volume is reduced to the slice in which its map peaks.
    """
    if image.ndim == 4:
        peak_slice = np.unravel_index(heat_map.argmax(), heat_map.shape)[0]
        image = image[:, peak_slice]
        heat_map = heat_map[peak_slice]
    if image.ndim != 3 or image.shape[1:] != heat_map.shape:
        raise ValueError(f"Cannot lay a map of {heat_map.shape} over an image of {image.shape}.")
    return image, heat_map


def draw_image(ax: Any, image: np.ndarray, scale: tuple[float, float] | None = None) -> None:
    """Draw a channels-first image. ``scale`` has the values of black and white."""
    ax.imshow(_to_rgb(image, scale or pixel_scale(image)))


def draw_gray_image(ax: Any, image: np.ndarray) -> None:
    """Draw a channels-first image in grey, as the background of a heat map."""
    ax.imshow(_to_rgb(image, pixel_scale(image)).mean(axis=-1), cmap="gray", vmin=0, vmax=1)


def draw_heat_map(ax: Any, heat_map: np.ndarray, *, is_overlay: bool) -> None:
    """Draw a map with values in 0..1. An overlay lets the image below it show through."""
    alpha = 0.7 if is_overlay else 1
    ax.imshow(heat_map, cmap="inferno", vmin=0, vmax=1, alpha=alpha)


def pixel_scale(pixels: np.ndarray) -> tuple[float, float]:
    """Return the values of black and white: 0 and 1, unless normalised pixels lie outside them."""
    return min(pixels.min(), 0), max(pixels.max(), 1)


def _to_rgb(image: np.ndarray, scale: tuple[float, float]) -> np.ndarray:
    """Turn (n_channels, height, width) into (height, width, 3), with values in 0..1."""
    if len(image) != 3:
        image = image.mean(axis=0, keepdims=True).repeat(3, axis=0)
    black, white = scale
    scaled = (image - black) / (white - black)
    return scaled.transpose(1, 2, 0)
