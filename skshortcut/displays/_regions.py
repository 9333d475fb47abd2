"""Each region's share of a model's decision, above pictures of where that region lies."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skshortcut.displays._axes import BLUE, HIGHLIGHT
from skshortcut.displays._images import draw_image

OUTLINE_COLOR = "#FFD400"  # it shows on grey images and on skin alike
EXAMPLE_ROWS = ("Before\na swap", "Donor, of\nanother\nclass", "After\nthe swap")


class RegionPicture(NamedTuple):
    """Where a region usually lies, and an example of swapping it.

    ``average`` is the region's mean mask. ``swapped`` is ``image`` with the region of ``donor``.
    """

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
    """Draw a column for each row of ``shares``: a bar, the region's place, and any images.

    ``shares`` has the columns ``share``, ``share_low`` and ``share_high``. Its index has a number
    for each region that the segmenter found, and a word for any other, such as the background.
    """
    n_picture_rows = 1 + len(EXAMPLE_ROWS) if show_images else 1
    grid = figure.add_gridspec(
        1 + n_picture_rows, len(shares), height_ratios=[2.2] + [1] * n_picture_rows
    )
    figure.get_layout_engine().set(w_pad=0.015, h_pad=0.02, wspace=0, hspace=0)
    _draw_bars(figure.add_subplot(grid[0, :]), shares)

    row_titles = ("Where it\nusually is", *EXAMPLE_ROWS)
    for column, name in enumerate(shares.index):
        axes = [figure.add_subplot(grid[1 + row, column]) for row in range(n_picture_rows)]
        picture = pictures[name]
        axes[0].imshow(picture.average, cmap="Blues", vmin=0)
        if show_images:
            _draw_outlined(axes[1], picture.image, picture.mask)
            _draw_outlined(axes[2], picture.donor, picture.donor_mask)
            draw_image(axes[3], picture.swapped)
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
        above_whisker = (position, np.fmax(top, 0))  # at zero if the top is negative or NaN
        ax.annotate(text, above_whisker, xytext=(0, 2), textcoords="offset points", ha="center")

    names = [
        f"Region {name}" if numbered else name.capitalize()
        for name, numbered in zip(shares.index, is_numbered, strict=True)
    ]
    ax.set_xticks(positions, names, fontsize="small")
    ax.set(ylabel="Share of the\ndecision (%)", xlim=(-0.5, len(shares) - 0.5))
    ax.axhline(0, color="black", linewidth=0.8)
    ax.margins(y=0.18)
    ax.spines[["top", "right"]].set_visible(False)


def _draw_outlined(ax: Any, image: np.ndarray, mask: np.ndarray) -> None:
    """Draw a channels-first image, with the outline of a mask of any resolution."""
    draw_image(ax, image)
    if not mask.any():
        return
    # The padding closes an outline that reaches the image's edge.
    padded = np.pad(mask, 1).astype(float)
    _, height, width = image.shape
    rows = _cell_centers(mask.shape[0], height)
    columns = _cell_centers(mask.shape[1], width)
    ax.set_autoscale_on(False)  # the padding lies outside the image
    # The mask is 0 or 1, so its edge lies at 0.5. Tint what is inside, and then draw the edge.
    ax.contourf(columns, rows, padded, levels=[0.5, 1.5], colors=OUTLINE_COLOR, alpha=0.22)
    ax.contour(columns, rows, padded, levels=[0.5], colors=OUTLINE_COLOR, linewidths=0.8)


def _cell_centers(n_cells: int, n_pixels: int) -> np.ndarray:
    """Return where the cells of a padded mask lie along one side of an image, in pixels."""
    cell_size = n_pixels / n_cells
    image_edge = -0.5  # imshow centres the first pixel on 0
    return image_edge + cell_size * (np.arange(-1, n_cells + 1) + 0.5)
