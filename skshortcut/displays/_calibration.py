"""Observed against predicted risk, by group."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any, Self

import numpy as np
from sklearn.calibration import calibration_curve

from skshortcut.displays._axes import (
    LEGEND_ROW_INCHES,
    add_legend,
    distinct_colors,
    fit_text,
    get_axes,
)
from skshortcut.displays._text import name_labels

# A group gets one bin for this many images, so that each point of its curve is fairly precise.
IMAGES_PER_BIN = 40
# A curve needs two points, and more than eight would clutter the plot.
MIN_BINS = 2
MAX_BINS = 8
MARKERS = ("o", "s", "^", "D", "v", "P")


class GroupCalibrationDisplay:
    """One calibration curve for each group, in bins of equally many images.

    Read more in the :doc:`manual </reference/audit>`.

    Parameters
    ----------
    groups : dict
        For each group, whether each image is positive, and its predicted probability.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Set by :meth:`plot`.

    See Also
    --------
    skshortcut.ShortcutAudit : Its ``calibration_`` has the observed and the expected counts.

    Examples
    --------
    >>> display = GroupCalibrationDisplay({"old": ([0, 0, 1, 1], [0.1, 0.3, 0.5, 0.7])}).plot()
    >>> display.ax_.lines[1].get_xydata().round(1).tolist()
    [[0.2, 0.0], [0.6, 1.0]]
    """

    def __init__(self, groups: Mapping[Any, tuple[Any, Any]]) -> None:
        self.groups = groups

    def plot(self, ax: Any = None) -> Self:
        """Draw the curves, and the diagonal of a calibrated model."""
        ax = get_axes(ax, figsize=(4.5, 4.5 + LEGEND_ROW_INCHES * len(self.groups)))
        ax.plot([0, 1], [0, 1], color="gray", linestyle=":")

        colors = distinct_colors(len(self.groups))
        labels = name_labels(self.groups)
        for name, label, color, marker in zip(self.groups, labels, colors, cycle(MARKERS)):
            y, probabilities = self.groups[name]
            n_bins = int(np.clip(len(y) // IMAGES_PER_BIN, MIN_BINS, MAX_BINS))
            observed, predicted = calibration_curve(
                y, probabilities, pos_label=1, n_bins=n_bins, strategy="quantile"
            )
            ax.plot(predicted, observed, marker=marker, markersize=4, color=color, label=label)

        ax.set(xlabel="Predicted probability", xlim=(-0.03, 1.03))
        ax.set(ylabel="Observed share", ylim=(-0.03, 1.03))
        add_legend(ax)
        fit_text(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self
