"""A grid of images under their heat maps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from skshortcut._utils.validation import check_number
from skshortcut.displays._axes import get_axes, plain, readable, short_layer_name

if TYPE_CHECKING:
    from skshortcut.explain import ProbeGradCAM


class HeatMapDisplay:
    """Images, each above its heat map. Of a volume, the slice where the map peaks is shown.

    Read more in the :doc:`user guide </heat-maps>`.

    Parameters
    ----------
    images : images
        As for any estimator.
    maps : sequence of arrays
        One for each image, from 0 to 1. One that is all zero is labelled empty.
    titles : sequence of str, default=None
        One for each image.
    n_columns : int, default=6
        Images in a row.
    show_images : bool, default=True
        Otherwise only the maps are drawn.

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
        result = cam.explain(X)
        layer = short_layer_name(cam.layer_name_)
        titles = [f"{layer}\nfor {label}" for label in result.explained_class]
        return cls(cam.extractor_.open(X), result.maps, titles, n_columns).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the grid."""
        from skshortcut.images import open_images

        check_number("n_columns", self.n_columns, 1, integer=True)
        images = open_images(self.images)
        if len(images) != len(self.maps):
            raise ValueError(f"There are {len(images)} images and {len(self.maps)} maps.")
        columns = min(self.n_columns, len(images))
        height = 2 if self.show_images else 1
        rows = height * math.ceil(len(images) / columns)
        self.axes_ = get_axes(ax, (1.6 * columns, 1.7 * rows), (rows, columns))
        for cell in self.axes_.flat:
            cell.set_axis_off()
        for i, batch in enumerate(images.batches(1)):
            picture, heat = as_picture(batch.pixels[0], np.asarray(self.maps[i]))
            cells = self.axes_[height * (i // columns) :, i % columns][:height]
            if self.show_images:
                cells[0].imshow(picture)
                cells[1].imshow(picture.mean(axis=-1), cmap="gray", vmin=0, vmax=1)
            if heat.any():
                cells[-1].imshow(
                    heat, cmap="inferno", vmin=0, vmax=1, alpha=0.7 if self.show_images else 1
                )
            if self.titles is not None:
                cells[0].set_title(plain(self.titles[i]), fontsize="small")
            if not heat.any():
                cells[-1].set_title("empty map", fontsize="small")
        self.figure_ = readable(self.axes_.flat[0].figure)
        return self


def as_picture(image: np.ndarray, heat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return RGB in 0..1 and the map that goes with it."""
    if image.ndim == 4:
        peak = np.unravel_index(heat.argmax(), heat.shape)[0]
        image, heat = image[:, peak], heat[peak]
    if image.ndim != 3 or image.shape[1:] != heat.shape:
        raise ValueError(f"Cannot lay a map of {heat.shape} over an image of {image.shape}.")
    if len(image) != 3:
        image = image.mean(axis=0, keepdims=True).repeat(3, axis=0)
    low, high = min(image.min(), 0), max(image.max(), 1)  # normalised images lie outside 0..1
    return ((image - low) / (high - low)).transpose(1, 2, 0), heat
