"""Galleries from which a person can name a lead."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from skshortcut.displays._axes import get_axes, plain, readable
from skshortcut.displays._heatmaps import as_picture

if TYPE_CHECKING:
    from skshortcut.discovery import Gallery, ShortcutFinder

_CELL = 1.1  # inches


class CueDisplay:
    """For each lead and label: the images with the most of it, where it lies, and those with least.

    Read more in the :doc:`user guide </discovery>`.

    Parameters
    ----------
    galleries : dict of Gallery
        By lead, from :meth:`ShortcutFinder.gallery <skshortcut.ShortcutFinder.gallery>`.
    class_names : sequence of str, default=None
        Words for the classes, in the order of the model's outputs.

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
        finder: ShortcutFinder,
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
        finder : ShortcutFinder
            Fitted.
        X : images
            To choose from.
        y : array-like of shape (n_samples,), default=None
            Their labels. By default those that ``fit`` was given for the same images, and else the
            model's predictions.
        cues : sequence of str, default=None
            The leads to draw; by default all.
        n_images : int, default=4
            For each label, with the lead and without it.
        ax : matplotlib Axes, default=None
            Where to draw.
        """
        return cls(finder.gallery(X, y, cues=cues, n_images=n_images)).plot(ax)

    @property
    def _grid(self) -> tuple[int, int]:
        if not self.galleries:
            raise ValueError("There is no lead to draw.")
        columns = max(len(gallery.most) for gallery in self.galleries.values())
        return 3 * len(self.galleries), columns

    @property
    def size(self) -> tuple[float, float]:
        """The width and height that suit it, in inches."""
        rows, columns = self._grid
        return 0.4 + _CELL * columns, (_CELL + 0.1) * rows

    def plot(self, ax: Any = None) -> Self:
        """Draw three rows for each lead."""
        self.axes_ = get_axes(ax, self.size, self._grid)
        for cell in self.axes_.flat:
            cell.set(xticks=[], yticks=[], frame_on=False)
        blocks = np.split(self.axes_, len(self.galleries))
        for block, (name, gallery) in zip(blocks, self.galleries.items(), strict=True):
            self._draw(block, name, gallery)
        self.figure_ = readable(self.axes_.flat[0].figure)
        return self

    def _draw(self, block: np.ndarray, name: str, gallery: Gallery) -> None:
        for cell, text in zip(block[:, 0], (f"with {name}", "where", "without"), strict=True):
            cell.set_ylabel(plain(text), fontsize="small")
        for column, (most, heat, least) in enumerate(
            zip(gallery.most, gallery.maps, gallery.least, strict=True)
        ):
            top, middle, bottom = block[:, column]
            picture, heat = as_picture(most, heat)
            top.imshow(picture)
            middle.imshow(picture.mean(axis=-1), cmap="gray", vmin=0, vmax=1)
            middle.imshow(heat, cmap="inferno", vmin=0, vmax=1, alpha=0.7)
            bottom.imshow(as_picture(least, np.zeros(least.shape[1:]))[0])
            code = gallery.codes[column]
            if column == 0 or code != gallery.codes[column - 1]:
                label = (
                    gallery.classes[code] if self.class_names is None else self.class_names[code]
                )
                top.set_title(plain(label), loc="left", fontsize="small", fontweight="bold")
