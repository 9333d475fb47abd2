"""How much of a gap in score each aspect of the images explains, with examples of the edits."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from skshortcut.displays._axes import BLUE, GRAY, fit_text, get_axes, prepare_for_images
from skshortcut.displays._images import draw_image, pixel_scale
from skshortcut.displays._text import name_labels

WIDTH_INCHES = 8
BARS_HEIGHT_INCHES = 1.9
EXAMPLES_HEIGHT_INCHES = 3.6


class TransferDisplay:
    """A bar for each aspect's share of a gap in score, above any images before and after the edit.

    An aspect is a part of the images' appearance, such as their colour or their texture.

    Read more in the :doc:`manual </reference/edits>`.

    Parameters
    ----------
    shares : DataFrame
        By aspect: ``share``, ``share_low`` and ``share_high``, as an audit's ``explained_`` has.
        The row ``"all"``, for all aspects together, is drawn in grey.
    examples : sequence of tuple, default=()
        For each image: its value of the attribute, the value whose appearance it was given, and its
        channels-first pixels before and after the edit.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        The bars' axes, and their figure. Set by :meth:`plot`.

    See Also
    --------
    skshortcut.CueTransfer : Makes the edits.

    Examples
    --------
    >>> shares = {"share": [0.7], "share_low": [0.6], "share_high": [0.8]}
    >>> display = TransferDisplay(pd.DataFrame(shares, ["colour"])).plot()
    """

    def __init__(self, shares: pd.DataFrame, examples: Sequence[Any] = ()) -> None:
        self.shares = shares
        self.examples = examples

    @property
    def size(self) -> tuple[float, float]:
        """The width and height of a figure that suits it, in inches."""
        if self.examples:
            return WIDTH_INCHES, BARS_HEIGHT_INCHES + EXAMPLES_HEIGHT_INCHES
        return WIDTH_INCHES, BARS_HEIGHT_INCHES

    def plot(self, ax: Any = None) -> Self:
        """Draw the bars, and the images."""
        ax = get_axes(ax, self.size)
        if self.examples:
            ax.set_axis_off()
            top, bottom = ax.get_subplotspec().subgridspec(2, 1, height_ratios=[1, 2.6])
            example_axes = bottom.subgridspec(2, len(self.examples)).subplots(squeeze=False)
            self._draw_examples(example_axes)
            ax = ax.figure.add_subplot(top)
        self._draw_bars(ax)
        fit_text(ax)

        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _draw_bars(self, ax: Any) -> None:
        aspects = list(self.shares.index)
        percent = 100 * self.shares["share"]
        low = 100 * self.shares["share_low"]
        high = 100 * self.shares["share_high"]
        colors = [GRAY if aspect == "all" else BLUE for aspect in aspects]
        ax.barh(aspects, percent, xerr=[percent - low, high - percent], color=colors)
        ax.axvline(100, color="black", linestyle=":", linewidth=1)
        ax.set(xlabel="Share of the gap in score (%)", ylim=(len(aspects) - 0.4, -0.6))

    def _draw_examples(self, axes: np.ndarray) -> None:
        """Draw each image above its edit, on axes of shape (2, n_examples)."""
        values = []
        for old_value, new_value, _, _ in self.examples:
            values.extend([old_value, new_value])
        label_by_value = dict(zip(values, name_labels(values), strict=True))

        for column, (old_value, new_value, before, after) in enumerate(self.examples):
            top, bottom = axes[:, column]
            # Both are drawn on one scale, or a change of brightness would not show.
            scale = pixel_scale(np.stack([before, after]))
            draw_image(top, before, scale)
            draw_image(bottom, after, scale)
            top.set_title(label_by_value[old_value], fontsize="small")
            bottom.set_title(f"as {label_by_value[new_value]}", fontsize="small")

        prepare_for_images(axes)
        fit_text(*axes.flat)
