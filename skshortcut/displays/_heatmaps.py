"""A grid of images and their heat maps."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skshortcut._utils.validation import check_number
from skshortcut.displays._axes import fit_text, get_axes_grid, prepare_for_images
from skshortcut.displays._images import draw_gray_image, draw_heat_map, draw_image, select_slice
from skshortcut.displays._pipelines import input_of_last_step, last_step
from skshortcut.displays._text import abbreviate_parents, name_labels

# In characters. A longer line of a title is shortened, or the titles would crowd out the images.
MAX_TITLE_LINE_WIDTH = 30


class HeatMapDisplay:
    """Images, each above its heat map. Of a volume, the slice where the map peaks is shown.

    Read more in the :doc:`manual </reference/heat-maps>`.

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
    def from_estimator(cls, cam: Any, X: Any, *, n_columns: int = 6, ax: Any = None) -> Self:
        """Draw the heat maps of all images in ``X``, each titled with the class that it explains.

        ``cam`` is a fitted ``ProbeGradCAM``, or a Pipeline that ends in one. The images are then
        shown as its earlier steps leave them.
        """
        X = input_of_last_step(cam, X)
        cam = last_step(cam)
        explanation = cam.explain(X)
        layer_name = abbreviate_parents(cam.layer_name_)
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
        prepare_for_images(self.axes_)

        titles = self._short_titles()
        for index, batch in enumerate(images.batches(1)):
            image, heat_map = select_slice(batch.pixels[0], np.asarray(self.maps[index]))
            top_row = rows_per_image * (index // n_columns)
            column = index % n_columns
            top_ax = self.axes_[top_row, column]
            top_ax.set_title(titles[index], fontsize="small")

            if self.show_images:
                map_ax = self.axes_[top_row + 1, column]
                draw_image(top_ax, image)
                draw_gray_image(map_ax, image)
            else:
                map_ax = top_ax

            if heat_map.any():
                draw_heat_map(map_ax, heat_map, is_overlay=self.show_images)
            else:
                map_ax.set_title(f"{map_ax.get_title()}\nempty map".strip(), fontsize="small")

        fit_text(*self.axes_.flat)
        self.figure_ = self.axes_[0, 0].figure
        return self

    def _short_titles(self) -> list[str]:
        """Return each image's title, with its long lines shortened so that they stay distinct."""
        if self.titles is None:
            return [""] * len(self.maps)
        lines_by_title = [str(title).splitlines() for title in self.titles]
        all_lines = [line for lines in lines_by_title for line in lines]
        labels = name_labels(all_lines, MAX_TITLE_LINE_WIDTH)
        label_by_line = dict(zip(all_lines, labels, strict=True))
        return ["\n".join(label_by_line[line] for line in lines) for lines in lines_by_title]
