"""Galleries of images, from which a person can name a lead: a cue that the model may use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from skshortcut.displays._axes import fit_text, get_axes_grid, prepare_for_images
from skshortcut.displays._images import draw_gray_image, draw_heat_map, draw_image, select_slice
from skshortcut.displays._pipelines import input_of_last_step, last_step
from skshortcut.displays._text import name_labels

if TYPE_CHECKING:
    from skshortcut.discovery import Gallery

IMAGE_INCHES = 1.1
# Images with the cue, their heat maps, and images without it.
ROWS_PER_GALLERY = 3
# In characters. A class's title spans several images, so it can be longer than other names.
MAX_CLASS_NAME_WIDTH = 40


class CueDisplay:
    """A gallery for each lead, which is a cue that the model may use.

    Its three rows show the images in which the lead is strongest, heat maps of where it lies in
    them, and the images in which it is weakest. The columns are grouped by label.

    Read more in the :doc:`user guide </guide/finding>`.

    Parameters
    ----------
    galleries : dict of Gallery
        By lead, from :meth:`ShortcutFinder.gallery <skshortcut.ShortcutFinder.gallery>`.
    class_names : sequence of str, default=None
        Words for the galleries' ``classes``, which are in the order of the model's outputs.

    Attributes
    ----------
    axes_, figure_ : ndarray of matplotlib Axes, and Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.ShortcutFinder : Finds the leads.

    Examples
    --------
    >>> from skshortcut.discovery import Gallery
    >>> plain, marked = np.zeros((1, 8, 8)), np.eye(8)[None]
    >>> gallery = Gallery(np.array(["ill"]), [0], [marked], [marked[0]], [plain])
    >>> CueDisplay({"cue 1": gallery}).plot().axes_.shape
    (3, 1)
    """

    def __init__(
        self, galleries: Mapping[str, Gallery], class_names: Sequence[str] | None = None
    ) -> None:
        self.galleries = galleries
        self.class_names = class_names

    @classmethod
    def from_estimator(
        cls,
        finder: Any,
        X: Any,
        y: Any = None,
        *,
        cues: Sequence[str] | None = None,
        n_images: int = 4,
        ax: Any = None,
    ) -> Self:
        """Draw a fitted finder's leads.

        Parameters
        ----------
        finder : ShortcutFinder, or a Pipeline that ends in one
            The fitted finder.
        X : images
            The images from which the examples are chosen. They are shown as a Pipeline's earlier
            steps leave them.
        y : array-like of shape (n_samples,), default=None
            Their labels. By default those that ``fit`` was given for the same images, and else the
            model's predictions.
        cues : sequence of str, default=None
            The leads to draw; by default all.
        n_images : int, default=4
            The number of images with the lead, and of those without it, for each label.
        ax : matplotlib Axes, default=None
            Where to draw.
        """
        X = input_of_last_step(finder, X)
        galleries = last_step(finder).gallery(X, y, cues=cues, n_images=n_images)
        return cls(galleries).plot(ax)

    @property
    def size(self) -> tuple[float, float]:
        """The width and height of a figure that suits it, in inches."""
        n_rows, n_columns = self._grid_shape()
        # The extra room is for the labels of the rows and the titles of the columns.
        width = 0.4 + IMAGE_INCHES * n_columns
        height = (IMAGE_INCHES + 0.1) * n_rows
        return width, height

    def plot(self, ax: Any = None) -> Self:
        """Draw three rows for each lead."""
        n_rows, n_columns = self._grid_shape()
        self.axes_ = get_axes_grid(ax, self.size, n_rows, n_columns)
        prepare_for_images(self.axes_, anchor="NW")  # titles start at the left of their images

        axes_by_gallery = np.split(self.axes_, len(self.galleries))
        names = name_labels(self.galleries)
        for axes, name, gallery in zip(
            axes_by_gallery, names, self.galleries.values(), strict=True
        ):
            _draw_gallery(axes, name, gallery)
            self._title_classes(axes[0], gallery)

        fit_text(*self.axes_.flat)
        self.figure_ = self.axes_[0, 0].figure
        return self

    def _grid_shape(self) -> tuple[int, int]:
        if not self.galleries:
            raise ValueError("There is no lead to draw.")
        n_rows = ROWS_PER_GALLERY * len(self.galleries)
        n_columns = max(len(gallery.most) for gallery in self.galleries.values())
        return n_rows, n_columns

    def _title_classes(self, top_axes: np.ndarray, gallery: Gallery) -> None:
        """Write the name of each class above its columns."""
        from skshortcut.displays._fitted_text import FittedText

        class_names = gallery.classes if self.class_names is None else self.class_names
        titles = name_labels(class_names, MAX_CLASS_NAME_WIDTH)
        first_column = 0
        for class_index, columns in groupby(gallery.codes):
            n_columns = len(list(columns))
            ax = top_axes[first_column]
            title = FittedText(ax, share=n_columns, x=0, y=1.04, text=titles[class_index])
            title.set(transform=ax.transAxes, va="bottom", fontsize="small", fontweight="bold")
            ax.add_artist(title)
            title.set_clip_on(False)
            first_column += n_columns


def _draw_gallery(axes: np.ndarray, name: str, gallery: Gallery) -> None:
    """Draw one lead on axes of shape (3, n_columns)."""
    row_labels = (f"with\n{name}", "where", "without")
    for cell, label in zip(axes[:, 0], row_labels, strict=True):
        cell.set_ylabel(label, fontsize="small")

    for column in range(len(gallery.most)):
        top, middle, bottom = axes[:, column]
        with_cue, heat_map = select_slice(gallery.most[column], gallery.maps[column])
        draw_image(top, with_cue)
        draw_gray_image(middle, with_cue)
        draw_heat_map(middle, heat_map, is_overlay=True)

        # An image without the cue has no map. An empty one selects a volume's first slice.
        empty_map = np.zeros(gallery.least[column].shape[1:])
        without_cue, _ = select_slice(gallery.least[column], empty_map)
        draw_image(bottom, without_cue)
