"""The layer from which a cue decides a model's answers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut.displays._axes import BLUE, HIGHLIGHT, get_axes, label_layers
from skshortcut.displays._text import add_fallback_fonts, escape_text

if TYPE_CHECKING:
    from skshortcut.depth import ShortcutTracer


class TraceDisplay:
    """The share of probe answers that a cue flips at each layer, with its interval.

    Read more in the :doc:`user guide </depth>`.

    Parameters
    ----------
    trace : DataFrame
        By layer: ``flipped``, ``flipped_low`` and ``flipped_high``.
    deciding_layer : str, default=None
        The layer to mark.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.ShortcutTracer : Computes what is drawn.

    Examples
    --------
    >>> trace = {"flipped": [0.1, 0.6], "flipped_low": [0, 0.5], "flipped_high": [0.2, 0.7]}
    >>> display = TraceDisplay(pd.DataFrame(trace, ["a", "b"]), "b").plot()
    """

    def __init__(self, trace: pd.DataFrame, deciding_layer: str | None = None) -> None:
        self.trace = trace
        self.deciding_layer = deciding_layer

    @classmethod
    def from_estimator(cls, tracer: ShortcutTracer, *, ax: Any = None) -> Self:
        """Plot a fitted tracer."""
        check_is_fitted(tracer)
        return cls(tracer.trace_, tracer.deciding_layer_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curve."""
        ax = get_axes(ax, figsize=(8, 4))
        layer_names = list(self.trace.index)
        positions = range(len(layer_names))
        percent = 100 * self.trace["flipped"]
        low = 100 * self.trace["flipped_low"]
        high = 100 * self.trace["flipped_high"]
        ax.fill_between(positions, low, high, color=BLUE, alpha=0.2, linewidth=0)
        ax.plot(positions, percent, "o-", color=BLUE, markersize=4)

        if self.deciding_layer is None:
            title = "No layer is named: the cue decides too few of the model's answers"
        else:
            title = f"The cue decides from {escape_text(self.deciding_layer)}"
            ax.axvline(layer_names.index(self.deciding_layer), color=HIGHLIGHT, linestyle="--")

        lowest = min(0, low.min())
        ax.set(ylabel="Answers flipped (%)", ylim=(lowest - 3, 103), title=title)
        label_layers(ax, layer_names)
        self.ax_ = ax
        self.figure_ = ax.figure
        add_fallback_fonts(self.figure_)
        return self
