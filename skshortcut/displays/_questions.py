"""The images that a detector asks about."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skshortcut.discovery import CueDetector
from skshortcut.displays._axes import get_axes
from skshortcut.images import open_images, to_bytes

_IN_A_ROW = 5


class QuestionDisplay:
    """Images under their row numbers, for a person to say which have a cue.

    Read more in the :doc:`user guide </teaching>`.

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
        self.images, self.rows = images, rows

    @classmethod
    def from_estimator(cls, detector: CueDetector, X: Any, n: int = 10, *, ax: Any = None) -> Self:
        """Plot a fitted detector's next questions."""
        rows = detector.query(X, n)
        return cls(open_images(X, detector.channel_axis).take(rows), rows.tolist()).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw them, five in a row."""
        grid = math.ceil(len(self.rows) / _IN_A_ROW), min(len(self.rows), _IN_A_ROW)
        self.axes_ = get_axes(ax, (2.2 * grid[1], 2.4 * grid[0]), grid)
        for own in self.axes_.flat:
            own.set_axis_off()
        batches = open_images(self.images).batches(1)
        for own, batch, row in zip(self.axes_.flat, batches, self.rows, strict=False):
            own.imshow(to_bytes(open_images(np.asarray(batch.pixels), 1), channels=3)[0])
            own.set_title(f"row {row}")
        self.figure_ = self.axes_.flat[0].figure
        return self
