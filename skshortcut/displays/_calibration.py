"""Observed against predicted risk, by group."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.calibration import calibration_curve

from skshortcut.displays._axes import colors, get_axes, plain, readable

_IMAGES_IN_A_BIN, _MOST_BINS = 40, 8


class GroupCalibrationDisplay:
    """One calibration curve for each group, in bins of equally many images.

    Read more in the :doc:`user guide </reports>`.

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
        ax = get_axes(ax, (4.5, 4.5)).item()
        ax.plot([0, 1], [0, 1], color="gray", linestyle=":")
        for i, (name, (y, chances)) in enumerate(self.groups.items()):
            n_bins = int(np.clip(len(y) // _IMAGES_IN_A_BIN, 2, _MOST_BINS))
            observed, predicted = calibration_curve(
                y, chances, pos_label=1, n_bins=n_bins, strategy="quantile"
            )
            color = colors(len(self.groups))[i]
            ax.plot(
                predicted,
                observed,
                marker="os^DvP"[i % 6],
                markersize=4,
                color=color,
                label=plain(name),
            )
        ax.set(
            xlabel="Predicted probability",
            ylabel="Observed share",
            xlim=(-0.03, 1.03),
            ylim=(-0.03, 1.03),
        )
        ax.legend(fontsize="small")
        self.ax_, self.figure_ = ax, readable(ax.figure)
        return self
