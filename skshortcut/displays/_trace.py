"""Where a cue takes over."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skshortcut.displays._axes import ALERT, COLORS, get_axes, label_layers, plain, readable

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
        self.trace, self.deciding_layer = trace, deciding_layer

    @classmethod
    def from_estimator(cls, tracer: ShortcutTracer, *, ax: Any = None) -> Self:
        """Plot a fitted tracer."""
        check_is_fitted(tracer)
        return cls(tracer.trace_, tracer.deciding_layer_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curve."""
        ax, names = get_axes(ax, (8, 4)).item(), list(self.trace.index)
        share, low, high = (100 * self.trace[f"flipped{end}"] for end in ("", "_low", "_high"))
        ax.fill_between(range(len(names)), low, high, color=COLORS[0], alpha=0.2, linewidth=0)
        ax.plot(range(len(names)), share, "o-", color=COLORS[0], markersize=4)
        title = "No layer is named: the cue decides too few of the model's answers"
        if self.deciding_layer is not None:
            ax.axvline(names.index(self.deciding_layer), color=ALERT, linestyle="--")
            title = f"The cue decides from {plain(self.deciding_layer)}"
        ax.set(ylabel="Answers flipped (%)", ylim=(min(0, low.min()) - 3, 103), title=title)
        label_layers(ax, names)
        self.ax_, self.figure_ = ax, readable(ax.figure)
        return self
