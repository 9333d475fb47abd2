"""The layer from which a cue decides a model's predictions."""

from typing import Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut.displays._axes import BLUE, HIGHLIGHT, fit_text, get_axes, label_layers
from skshortcut.displays._pipelines import last_step
from skshortcut.displays._text import escape_text


class TraceDisplay:
    """For each layer, the share of its probe's predictions that a cue flips, with an interval.

    Read more in the :doc:`manual </reference/depth>`.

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
    def from_estimator(cls, tracer: Any, *, ax: Any = None) -> Self:
        """Plot a fitted ``ShortcutTracer``, or a Pipeline that ends in one."""
        tracer = last_step(tracer)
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
            title = "No layer is named: the cue flips too few of the model's predictions"
        else:
            title = f"The cue decides from {escape_text(self.deciding_layer)}"
            ax.axvline(layer_names.index(self.deciding_layer), color=HIGHLIGHT, linestyle="--")

        lowest = min(0, low.min())
        ax.set(ylabel="Predictions flipped (%)", ylim=(lowest - 3, 103))
        ax.set_title(title, fontsize="medium")
        label_layers(ax, layer_names)
        fit_text(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self
