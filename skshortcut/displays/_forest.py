"""A forest plot: each site's estimates with their intervals, above the range for a new site."""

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
    n_rows = n_sites + 2  # with a gap, and the row of a new site
    return MARGIN_INCHES + ROW_INCHES * n_rows


def draw_forest(figure: Any, sites: pd.DataFrame, ranges: pd.DataFrame) -> None:
    """Draw a panel for each measure, with the sites in the order in which they come.

    Parameters
    ----------
    figure : matplotlib Figure
        An empty figure to draw on.
    sites : DataFrame
        A row for each site and ``measure``. ``value`` identifies the site, and ``label`` is its
        name as shown. The other columns are ``patients``, ``estimate``, ``low`` and ``high``.
    ranges : DataFrame
        What to expect at a new site: a row for each ``measure``, with its ``title``, and
        ``typical``, ``low`` and ``high``.
    """
    labels = sites.groupby("value", sort=False)["label"].first()
    new_site_row = len(labels) + 0.7  # set apart from the other rows

    axes = figure.subplots(1, len(ranges), sharey=True, squeeze=False)[0]
    for ax, new_site in zip(axes, ranges.itertuples(), strict=True):
        shown = sites[sites["measure"] == new_site.measure]
        rows = labels.index.get_indexer(shown["value"])
        relative_sizes = shown["patients"] / shown["patients"].max()
        areas = MIN_SQUARE_AREA + (MAX_SQUARE_AREA - MIN_SQUARE_AREA) * relative_sizes
        ax.hlines(rows, shown["low"], shown["high"], color=BLUE, linewidth=0.8)
        ax.scatter(shown["estimate"], rows, s=areas, marker="s", color=BLUE)

        ax.axvspan(new_site.low, new_site.high, color=HIGHLIGHT, alpha=0.12, linewidth=0, zorder=0)
        ax.hlines(new_site_row, new_site.low, new_site.high, color=HIGHLIGHT, linewidth=3)
        ax.plot(new_site.typical, new_site_row, "D", color=HIGHLIGHT, markeredgecolor="white")
        ax.set_title(escape_text(new_site.title), fontsize="medium")
        ax.tick_params(labelsize="small")

    rows = [*range(len(labels)), new_site_row]
    axes[0].set_yticks(rows, [*map(escape_text, labels), "A new one"])
    axes[0].get_yticklabels()[-1].set(color=HIGHLIGHT, fontweight="bold")
    axes[0].set_ylim(new_site_row + 1, -1)
