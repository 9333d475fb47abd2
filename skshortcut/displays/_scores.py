"""The spread of a model's scores, by group and label."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from skshortcut.displays._axes import add_legend, distinct_colors, fit_text, get_axes
from skshortcut.displays._text import name_labels

# The labels differ in hatching and marker as well as in colour, so that they print in grey.
HATCHES = ("", "////", "....", "xxxx")
MARKERS = ("o", "s", "^", "D")
# The part of a group's row that its boxes fill.
GROUP_HEIGHT = 0.8
# The part of a label's place in that row that its box fills.
BOX_HEIGHT = 0.85


class ScoreDisplay:
    """Box plots of scores: one for each label within each group.

    Boxes span the quartiles, and whiskers the 5th to the 95th percentile.

    Read more in the :doc:`user guide </guide/sites>`.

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
        n_groups = len(self.scores)
        ax = get_axes(ax, figsize=(6, 1.7 + 0.6 * n_groups))
        labels = list(dict.fromkeys(label for group in self.scores.values() for label in group))
        for index, legend_entry in enumerate(name_labels(labels)):
            self._draw_boxes(ax, labels, index, legend_entry)
        if self.threshold is not None:
            ax.axvline(self.threshold, color="gray", linestyle="--", label="threshold")

        ax.set_yticks(range(n_groups), name_labels(self.scores))
        ax.set(xlabel="Score", xlim=(-0.03, 1.03))
        ax.set_ylim(n_groups - 0.4, -0.6)  # the first group is at the top
        add_legend(ax)
        fit_text(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _draw_boxes(self, ax: Any, labels: list[Any], index: int, legend_entry: str) -> None:
        """Draw a box for ``labels[index]`` in the row of each group that has such images."""
        label = labels[index]
        rows = []
        percentiles = []
        for row, scores_by_label in enumerate(self.scores.values()):
            scores = scores_by_label.get(label, ())
            if len(scores) > 0:
                rows.append(row)
                percentiles.append(np.percentile(scores, [5, 25, 50, 75, 95]))
        if not rows:
            return
        low, lower_quartile, median, upper_quartile, high = np.transpose(percentiles)

        height_per_label = GROUP_HEIGHT / len(labels)
        y = np.array(rows) - GROUP_HEIGHT / 2 + height_per_label * (index + 0.5)
        color = distinct_colors(len(labels))[index]
        hatch = HATCHES[index % len(HATCHES)]
        marker = MARKERS[index % len(MARKERS)]

        ax.hlines(y, low, high, color="black", linewidth=1, zorder=1)
        ax.barh(
            y,
            width=upper_quartile - lower_quartile,
            height=BOX_HEIGHT * height_per_label,
            left=lower_quartile,
            label=legend_entry,
            color=color,
            edgecolor="black",
            hatch=hatch,
        )
        ax.plot(median, y, marker, color=color, markeredgecolor="black", markersize=6)
