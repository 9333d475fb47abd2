"""A forest plot: each site's figures with their intervals, above the range for a new site."""

from typing import Any

import pandas as pd

from skshortcut.displays._axes import BLUE, HIGHLIGHT
from skshortcut.displays._text import escape_text

# The figure's height is that of its rows, and of its titles and ticks.
ROW_INCHES = 0.16
MARGIN_INCHES = 1.0

# The area of a site's square in square points, from no patients to the most.
MIN_SQUARE_AREA = 5
MAX_SQUARE_AREA = 45


def forest_height(n_sites: int) -> float:
    """Return the height in inches of a figure that suits so many sites."""
    return MARGIN_INCHES + ROW_INCHES * (n_sites + 2)


def draw_forest(figure: Any, sites: pd.DataFrame, ranges: pd.DataFrame) -> None:
    """Draw a panel for each measure, with the sites in the order in which they come.

    Parameters
    ----------
    figure : matplotlib Figure
    sites : DataFrame
        A row for each ``value`` and ``measure``, with the site's ``label``, and ``patients``,
        ``estimate``, ``low`` and ``high``.
    ranges : DataFrame
        A row for each ``measure``, with its ``title``, and ``typical``, ``low`` and ``high``.
    """
    labels = sites.groupby("value", sort=False)["label"].first()
    new_site_row = len(labels) + 0.7

    axes = figure.subplots(1, len(ranges), sharey=True, squeeze=False)[0]
    for ax, expected in zip(axes, ranges.itertuples(), strict=True):
        shown = sites[sites["measure"] == expected.measure]
        rows = labels.index.get_indexer(shown["value"])
        relative_sizes = shown["patients"] / shown["patients"].max()
        areas = MIN_SQUARE_AREA + (MAX_SQUARE_AREA - MIN_SQUARE_AREA) * relative_sizes
        ax.hlines(rows, shown["low"], shown["high"], color=BLUE, linewidth=0.8)
        ax.scatter(shown["estimate"], rows, s=areas, marker="s", color=BLUE)

        ax.axvspan(expected.low, expected.high, color=HIGHLIGHT, alpha=0.12, linewidth=0, zorder=0)
        ax.hlines(new_site_row, expected.low, expected.high, color=HIGHLIGHT, linewidth=3)
        ax.plot(expected.typical, new_site_row, "D", color=HIGHLIGHT, markeredgecolor="white")
        ax.set_title(escape_text(expected.title), fontsize="medium")
        ax.tick_params(labelsize="small")

    rows = [*range(len(labels)), new_site_row]
    axes[0].set_yticks(rows, [*map(escape_text, labels), "A new one"])
    axes[0].get_yticklabels()[-1].set(color=HIGHLIGHT, fontweight="bold")
    axes[0].set_ylim(new_site_row + 1, -1)
