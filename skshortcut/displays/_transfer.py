"""What carries a gap in score, with images before and after."""

import textwrap
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from skshortcut.displays._axes import COLORS, get_axes, plain, readable

_BARS_HEIGHT, _WIDTH = 1.9, 8


class TransferDisplay:
    """A bar for each aspect's share of a gap in score, above any images before and after the edit.

    Read more in the :doc:`user guide </edits>`.

    Parameters
    ----------
    shares : DataFrame
        By aspect: ``share``, ``share_low`` and ``share_high``, as an audit's ``explained_`` has.
    examples : sequence of tuple, default=()
        For each image: its value, the value whose look it got, and its channels-first pixels before
        and after.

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
        self.shares, self.examples = shares, examples

    @property
    def size(self) -> tuple[float, float]:
        """The width and height that suit it, in inches."""
        return _WIDTH, _BARS_HEIGHT + 3.6 * bool(self.examples)

    def plot(self, ax: Any = None) -> Self:
        """Draw the bars, and the images."""
        ax = get_axes(ax, self.size).item()
        if self.examples:
            ax.set_axis_off()
            top, bottom = ax.get_subplotspec().subgridspec(2, 1, height_ratios=[1, 2.6])
            self._draw_examples(bottom.subgridspec(2, len(self.examples)).subplots())
            ax = ax.figure.add_subplot(top)
        share, low, high = (100 * self.shares[f"share{end}"] for end in ("", "_low", "_high"))
        colors = [COLORS[7] if name == "all" else COLORS[0] for name in share.index]
        ax.barh(list(share.index), share, xerr=[share - low, high - share], color=colors)
        ax.axvline(100, color="black", linestyle=":", linewidth=1)
        ax.set(xlabel="Share of the gap in score (%)", ylim=(len(share) - 0.4, -0.6))
        ax.set_xlim(min(0, low.min()), max(105, high.max()))
        self.ax_, self.figure_ = ax, readable(ax.figure)
        return self

    def _draw_examples(self, axes: np.ndarray) -> None:
        pairs = axes.reshape(2, -1).T
        for pair, (source, target, *images) in zip(pairs, self.examples, strict=True):
            # Both are drawn on one scale, or a change of brightness would not show.
            low, high = min(0, np.min(images)), max(1, np.max(images))
            for ax, image, title in zip(pair, images, (source, f"as {target}"), strict=True):
                shown = np.moveaxis(image, 0, -1) if len(image) == 3 else image.mean(axis=0)
                ax.imshow((shown - low) / (high - low), cmap="gray", vmin=0, vmax=1)
                ax.set_title(plain(textwrap.fill(title, 18, max_lines=2)), fontsize="small")
                ax.set_axis_off()
