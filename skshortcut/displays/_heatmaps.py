"""A grid of images and their heat maps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from skshortcut._utils.validation import check_number
from skshortcut.displays._axes import get_axes_grid
from skshortcut.displays._images import draw_gray_image, draw_heat_map, draw_image, select_slice
from skshortcut.displays._text import add_fallback_fonts, escape_text, shorten_layer_name

if TYPE_CHECKING:
    from skshortcut.explain import ProbeGradCAM


class HeatMapDisplay:
    """Images, each above its heat map. Of a volume, the slice where the map peaks is shown.

    Read more in the :doc:`user guide </heat-maps>`.

    Parameters
    ----------
    images : images
        Of any kind that :func:`~skshortcut.images.open_images` accepts.
    maps : sequence of arrays
        One for each image, from 0 to 1. One that is all zero is labelled empty.
    titles : sequence of str, default=None
        One for each image.
    n_columns : int, default=6
        Images in a row.
    show_images : bool, default=True
        If ``False``, only the maps are drawn.

    Attributes
    ----------
    axes_, figure_ : 2-D array of matplotlib Axes, and their Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.ProbeGradCAM : Computes what is drawn.

    Examples
    --------
    >>> HeatMapDisplay(np.zeros((3, 8, 8)), np.ones((3, 8, 8))).plot().axes_.shape
    (2, 3)
    """

    def __init__(
        self,
        images: Any,
        maps: Any,
        titles: Sequence[str] | None = None,
        n_columns: int = 6,
        *,
        show_images: bool = True,
    ) -> None:
        self.images = images
        self.maps = maps
        self.titles = titles
        self.n_columns = n_columns
        self.show_images = show_images

    @classmethod
    def from_estimator(
        cls, cam: ProbeGradCAM, X: Any, *, n_columns: int = 6, ax: Any = None
    ) -> Self:
        """Explain all of ``X`` with a fitted ``ProbeGradCAM``, and state each explained class."""
        explanation = cam.explain(X)
        layer_name = shorten_layer_name(cam.layer_name_)
        titles = [f"{layer_name}\nfor {label}" for label in explanation.explained_class]
        images = cam.extractor_.open(X)
        return cls(images, explanation.maps, titles, n_columns).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the grid."""
        from skshortcut.images import open_images  # which imports torch

        check_number("n_columns", self.n_columns, 1, integer=True)
        images = open_images(self.images)
        if len(images) != len(self.maps):
            raise ValueError(f"There are {len(images)} images and {len(self.maps)} maps.")

        n_columns = min(self.n_columns, len(images))
        rows_per_image = 2 if self.show_images else 1
        n_rows = rows_per_image * math.ceil(len(images) / n_columns)
        figsize = (1.6 * n_columns, 1.7 * n_rows)
        self.axes_ = get_axes_grid(ax, figsize, n_rows, n_columns)
        for cell in self.axes_.flat:
            cell.set_axis_off()

        for index, batch in enumerate(images.batches(1)):
            image, heat_map = select_slice(batch.pixels[0], np.asarray(self.maps[index]))
            top_row = rows_per_image * (index // n_columns)
            column = index % n_columns
            top_ax = self.axes_[top_row, column]
            if self.titles is not None:
                top_ax.set_title(escape_text(self.titles[index]), fontsize="small")

            if self.show_images:
                map_ax = self.axes_[top_row + 1, column]
                draw_image(top_ax, image)
                draw_gray_image(map_ax, image)
            else:
                map_ax = top_ax

            if heat_map.any():
                draw_heat_map(map_ax, heat_map, is_overlay=self.show_images)
            else:
                map_ax.set_title("empty map", fontsize="small")

        self.figure_ = self.axes_[0, 0].figure
        add_fallback_fonts(self.figure_)
        return self
