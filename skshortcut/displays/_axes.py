"""What the displays share: colours, creating axes, an x axis of layers, legends and titles.

Every display fits a paper's column of 3.3 inches, whether it is drawn at that size or resized
later. matplotlib is slow to import, so the displays import it only when they draw.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skshortcut._utils.shortening import text_width
from skshortcut.displays._text import add_fallback_fonts, layer_labels

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE = "#0072B2"
GRAY = "#999999"
PALETTE = (BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#000000", "#F0E442", GRAY)
HIGHLIGHT = "#D55E00"

# The slot for undefined depths takes at least this share of the width of all layers.
MIN_UNDEFINED_WIDTH_SHARE = 1 / 30

# A legend in a paper's column has room for this many characters in a row. The symbol of an entry
# takes the room of SYMBOL_WIDTH of them.
LEGEND_WIDTH = 46
SYMBOL_WIDTH = 7
LEGEND_ROW_INCHES = 0.16


def distinct_colors(n_colors: int) -> list[Any]:
    """Return colours of the palette or, if it has too few, of a colour map."""
    import matplotlib

    if n_colors <= len(PALETTE):
        return list(PALETTE[:n_colors])
    return list(matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, n_colors)))


def get_axes(ax: Any, figsize: tuple[float, float]) -> Any:
    """Return the given axes or, if it is ``None``, those of a new figure."""
    return get_axes_grid(ax, figsize, n_rows=1, n_columns=1)[0, 0]


def get_axes_grid(ax: Any, figsize: tuple[float, float], n_rows: int, n_columns: int) -> np.ndarray:
    """Return an array of axes of shape (n_rows, n_columns).

    ``ax`` is ``None`` for a new figure, or as many axes as are needed, or one to be divided up.
    """
    if ax is None:
        from matplotlib import pyplot

        _, axes = pyplot.subplots(
            n_rows, n_columns, figsize=figsize, layout="constrained", squeeze=False
        )
        return axes

    n_axes = n_rows * n_columns
    if np.size(ax) == n_axes:
        return np.array(ax, dtype=object).reshape(n_rows, n_columns)
    if np.ndim(ax) > 0:
        raise ValueError(f"ax must be one axes or {n_axes} of them; got {np.size(ax)}.")

    # The single axes is hidden, and a grid of new ones takes its place.
    ax.set_axis_off()
    cells = ax.get_subplotspec().subgridspec(n_rows, n_columns)
    return np.array([ax.figure.add_subplot(cell) for cell in cells]).reshape(n_rows, n_columns)


def prepare_for_images(axes: np.ndarray, anchor: str = "N") -> None:
    """Remove the ticks and frames from a grid of axes, and put each image at the top of its place.

    An image seldom fills its place. Only at the top does the layout see how tall its title is.
    ``anchor`` is a compass point, as for ``Axes.set_anchor``.
    """
    for ax in axes.flat:
        ax.set(xticks=[], yticks=[], frame_on=False, anchor=anchor)


def undefined_width(n_layers: int) -> float:
    """Return the width, in layers, of the slot for undefined depths.

    It is one layer, or more where there are so many layers that one would be too thin to see.
    """
    return max(1, MIN_UNDEFINED_WIDTH_SHARE * n_layers)


def undefined_position(n_layers: int) -> float:
    """Return where an undefined depth is drawn: after the last layer, and apart from it."""
    return n_layers - 1 + 2 * undefined_width(n_layers)


def label_layers(ax: Any, layer_names: Sequence[str], *, show_undefined: bool = False) -> None:
    """Name the layers along the x axis or, where the names do not fit, number some of them.

    Each name is followed by the layer's number, which is its depth. The names are the major ticks,
    and the bare numbers are minor ticks that are drawn to look the same.
    """
    from skshortcut.displays._ticks import LayerNameLocator, LayerNumberLocator

    n_layers = len(layer_names)
    labels: dict[float, str] = {}
    for position, label in enumerate(layer_labels(layer_names)):
        labels[position] = f"{label} ({position})"
    max_name_width = max(map(text_width, labels.values()))

    undefined_tick = None
    if show_undefined:
        undefined_tick = undefined_position(n_layers)
        labels[undefined_tick] = "undefined"

    ax.tick_params(axis="x", which="both", labelsize="small", length=3.5)
    ax.tick_params(axis="x", which="major", labelrotation=90)
    ax.set_xticks(list(labels), list(labels.values()))
    name_locator = LayerNameLocator(n_layers, max_name_width, undefined_tick)
    ax.xaxis.set_major_locator(name_locator)
    ax.xaxis.set_minor_locator(LayerNumberLocator(name_locator))
    ax.xaxis.set_minor_formatter("{x:.0f}")

    # This margin contains the undefined slot, and keeps the frame from hiding a thin first bar.
    margin = 0.7 * undefined_width(n_layers)
    ax.set_xlim(-margin, max(labels) + margin)
    ax.set_xlabel("Layer")


def label_positions(axis: Any, labels: Sequence[str], *, always_shown: int = 0) -> None:
    """Label as many of the positions 0, 1, 2... as fit, including the position ``always_shown``."""
    from skshortcut.displays._ticks import SpacedLocator

    axis.set_ticks(range(len(labels)), labels)
    axis.set_major_locator(SpacedLocator(len(labels), always_shown))


def add_legend(ax: Any) -> None:
    """List the labelled artists below the x axis, in as many columns as fit a paper's column."""
    from skshortcut.displays._legend import LegendBelow

    handles, labels = ax.get_legend_handles_labels()
    if not handles:
        return
    entry_width = SYMBOL_WIDTH + max(map(text_width, labels))
    n_columns = max(1, LEGEND_WIDTH // entry_width)
    ax.legend_ = LegendBelow(ax, handles, labels, n_columns)
    n_rows = math.ceil(len(labels) / n_columns)
    _make_room_below(ax, LEGEND_ROW_INCHES * n_rows)


def _make_room_below(ax: Any, inches: float) -> None:
    """Raise the bottom of the axes, for a figure whose layout is not automatic."""
    position = ax.get_position(original=True)
    figure_inches = ax.figure.bbox.height / ax.figure.dpi
    position.y0 += min(inches / figure_inches, position.height / 2)
    was_in_layout = ax.get_in_layout()
    ax.set_position(position)
    ax.set_in_layout(was_in_layout)  # set_position takes the axes out of any automatic layout


def fit_text(*axes: Any) -> None:
    """Make the titles and the axis labels fit their axes, and find fonts for all their text."""
    from skshortcut.displays._fitted_text import FittedText

    for ax in axes:
        ax.title = FittedText.copy_of(ax.title, ax)
        for axis in (ax.xaxis, ax.yaxis):
            axis.label = FittedText.copy_of(axis.label, ax)
        add_fallback_fonts(ax)
