"""Each region's share of a model's decision, above pictures of where that region lies."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skshortcut.displays._axes import BLUE, HIGHLIGHT

OUTLINE_COLOR = "#FFD400"  # it shows on grey images and on skin alike
_EXAMPLE_ROWS = ("Before\na swap", "Donor, of\nanother\nclass", "After\nthe swap")


class RegionPicture(NamedTuple):
    """Where a region lies on ``average``, and one swap: the ``image`` gets the ``donor``'s."""

    average: np.ndarray
    image: np.ndarray
    mask: np.ndarray
    donor: np.ndarray
    donor_mask: np.ndarray
    swapped: np.ndarray


def draw_regions(
    figure: Any,
    shares: pd.DataFrame,
    pictures: Mapping[Any, RegionPicture],
    *,
    show_images: bool,
) -> None:
    """Draw a column for each row of ``shares``: a bar, the region's place, and any images."""
    n_picture_rows = 1 + len(_EXAMPLE_ROWS) if show_images else 1
    grid = figure.add_gridspec(
        1 + n_picture_rows, len(shares), height_ratios=[2.2] + [1] * n_picture_rows
    )
    figure.get_layout_engine().set(w_pad=0.015, h_pad=0.02, wspace=0, hspace=0)
    _draw_bars(figure.add_subplot(grid[0, :]), shares)

    row_titles = ("Where it\nusually is", *_EXAMPLE_ROWS)
    for column, name in enumerate(shares.index):
        axes = [figure.add_subplot(grid[1 + row, column]) for row in range(n_picture_rows)]
        picture = pictures[name]
        axes[0].imshow(picture.average, cmap="Blues", vmin=0)
        if show_images:
            _draw_image(axes[1], picture.image, picture.mask)
            _draw_image(axes[2], picture.donor, picture.donor_mask)
            _draw_image(axes[3], picture.swapped, None)
        for ax, title in zip(axes, row_titles, strict=False):
            ax.set(xticks=[], yticks=[])
            if column == 0:
                ax.set_ylabel(title, rotation=0, ha="right", va="center", fontsize="small")


def _draw_bars(ax: Any, shares: pd.DataFrame) -> None:
    percent = 100 * shares["share"]
    low = 100 * shares["share_low"]
    high = 100 * shares["share_high"]
    is_numbered = [not isinstance(name, str) for name in shares.index]
    colors = [BLUE if numbered else HIGHLIGHT for numbered in is_numbered]
    positions = np.arange(len(shares))
    ax.bar(positions, percent, width=0.6, yerr=[percent - low, high - percent], color=colors)
    for position, value, top in zip(positions, percent.fillna(0), high, strict=True):
        text = "unknown" if np.isnan(top) else f"{round(value)}%"
        ax.annotate(text, (position, np.fmax(top, 0)), (0, 2), "data", "offset points", ha="center")

    names = [
        f"Region {name}" if numbered else name.capitalize()
        for name, numbered in zip(shares.index, is_numbered, strict=True)
    ]
    ax.set_xticks(positions, names, fontsize="small")
    ax.set(ylabel="Share of the\ndecision (%)", xlim=(-0.5, len(shares) - 0.5))
    ax.axhline(0, color="black", linewidth=0.8)
    ax.margins(y=0.18)
    ax.spines[["top", "right"]].set_visible(False)


def _draw_image(ax: Any, image: np.ndarray, outlined: np.ndarray | None) -> None:
    """Draw a channels-first image, with the outline of a mask of any resolution."""
    pixels = np.moveaxis(image, 0, -1) if len(image) == 3 else image.mean(axis=0)
    low = min(0, pixels.min())
    high = max(1, pixels.max())
    height, width = pixels.shape[:2]
    extent = (0, width, height, 0)
    ax.imshow((pixels - low) / (high - low), cmap="gray", vmin=0, vmax=1, extent=extent)
    if outlined is not None and outlined.any():
        # The padding closes an outline that reaches the image's edge.
        rows = (np.arange(-1, outlined.shape[0] + 1) + 0.5) * height / outlined.shape[0]
        columns = (np.arange(-1, outlined.shape[1] + 1) + 0.5) * width / outlined.shape[1]
        padded = np.pad(outlined, 1).astype(float)
        ax.contourf(columns, rows, padded, [0.5, 1.5], colors=OUTLINE_COLOR, alpha=0.22)
        ax.contour(columns, rows, padded, [0.5], colors=OUTLINE_COLOR, linewidths=0.8)
        ax.set(xlim=(0, width), ylim=(height, 0))
