"""The spread of a model's scores, by group and label."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from skshortcut.displays._axes import colors, get_axes, plain, readable, short_name

_HATCHES = ("", "////", "....", "xxxx")


class ScoreDisplay:
    """Box plots of scores: one for each label within each group.

    Boxes span the quartiles, and whiskers the 5th to the 95th percentile.

    Read more in the :doc:`user guide </audit>`.

    Parameters
    ----------
    scores : dict of dict of array-like
        The probabilities of the positive class, by group and then by label.
    threshold : float, default=None
        Drawn as a line.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.ShortcutAudit : Computes what is drawn.

    Examples
    --------
    >>> display = ScoreDisplay({"site A": {"benign": [0.1, 0.3], "melanoma": [0.6, 0.9]}}).plot()
    >>> display.ax_.get_yticklabels()[0].get_text()
    'site A'
    """

    def __init__(
        self, scores: Mapping[Any, Mapping[Any, Any]], threshold: float | None = None
    ) -> None:
        self.scores = scores
        self.threshold = threshold

    def plot(self, ax: Any = None) -> Self:
        """Draw the boxes."""
        ax = get_axes(ax, (6, 1.5 + 0.6 * len(self.scores))).item()
        labels = list(dict.fromkeys(label for group in self.scores.values() for label in group))
        height = 0.8 / len(labels)
        for i, (label, color) in enumerate(zip(labels, colors(len(labels)), strict=True)):
            groups = [group.get(label, ()) for group in self.scores.values()]
            places = np.array([row for row, values in enumerate(groups) if len(values)])
            if not len(places):
                continue
            ends = np.array([np.percentile(groups[row], [5, 25, 50, 75, 95]) for row in places]).T
            at = places - 0.4 + height * (i + 0.5)
            ax.hlines(at, ends[0], ends[4], color="black", linewidth=1, zorder=1)
            style = {"color": color, "edgecolor": "black", "hatch": _HATCHES[i % len(_HATCHES)]}
            ax.barh(at, ends[3] - ends[1], 0.85 * height, ends[1], label=plain(label), **style)
            ax.plot(ends[2], at, "os^D"[i % 4], color=color, markeredgecolor="black", markersize=6)
        if self.threshold is not None:
            ax.axvline(self.threshold, color="gray", linestyle="--", label="threshold")
        ax.set_yticks(range(len(self.scores)), [plain(short_name(str(g))) for g in self.scores])
        ax.set(xlabel="Score", xlim=(-0.03, 1.03), ylim=(len(self.scores) - 0.4, -0.6))
        ax.legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, fontsize="small", frameon=False
        )
        self.ax_, self.figure_ = ax, readable(ax.figure)
        return self
