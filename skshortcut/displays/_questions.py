"""The images that a cue detector asks a person to label."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skshortcut.displays._axes import fit_text, get_axes_grid, prepare_for_images
from skshortcut.displays._pipelines import input_of_last_step, last_step
from skshortcut.images import open_images, to_bytes

IMAGES_PER_ROW = 5


class QuestionDisplay:
    """Images under their row numbers, for a person to say which have a cue.

    Read more in the :doc:`user guide </guide/teaching>`.

    Parameters
    ----------
    images : images
        Those to ask about.
    rows : sequence of int
        Their positions among all images.

    Attributes
    ----------
    axes_, figure_ : array of matplotlib Axes, and their Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.CueDetector : Chooses the images.

    Examples
    --------
    >>> display = QuestionDisplay(np.zeros((2, 8, 8)), [4, 17]).plot()
    """

    def __init__(self, images: Any, rows: Sequence[int]) -> None:
        self.images = images
        self.rows = rows

    @classmethod
    def from_estimator(cls, detector: Any, X: Any, n: int = 10, *, ax: Any = None) -> Self:
        """Plot the ``n`` images of ``X`` that a detector asks about next.

        ``detector`` is a fitted ``CueDetector``, or a Pipeline that ends in one. The images are
        then shown as its earlier steps leave them.
        """
        X = input_of_last_step(detector, X)
        detector = last_step(detector)
        rows = detector.query(X, n)
        images = open_images(X, detector.channel_axis).take(rows)
        return cls(images, rows.tolist()).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the images, five in a row."""
        n_images = len(self.rows)
        if n_images == 0:
            raise ValueError("There is no image to ask about.")
        n_rows = math.ceil(n_images / IMAGES_PER_ROW)
        n_columns = min(n_images, IMAGES_PER_ROW)
        figsize = (2.2 * n_columns, 2.4 * n_rows)
        self.axes_ = get_axes_grid(ax, figsize, n_rows, n_columns)
        prepare_for_images(self.axes_)

        batches = open_images(self.images).batches(1)  # one by one, as their sizes may differ
        for cell, batch, row in zip(self.axes_.flat, batches, self.rows, strict=False):
            # ``to_bytes`` takes ``Images``, so the batch of one is wrapped as such.
            image = open_images(np.asarray(batch.pixels), channel_axis=1)
            cell.imshow(to_bytes(image, channels=3)[0])
            cell.set_title(f"row {row}", fontsize="small")

        fit_text(*self.axes_.flat)
        self.figure_ = self.axes_[0, 0].figure
        return self
