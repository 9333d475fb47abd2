"""What the displays share: colours, creating axes, and an x axis of layers.

matplotlib is slow to import, so the displays import it only when they draw.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skshortcut.displays._text import escape_text, shorten_layer_name

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE = "#0072B2"
GRAY = "#999999"
PALETTE = (BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#000000", "#F0E442", GRAY)
HIGHLIGHT = "#D55E00"

# The names of more layers than this do not fit along an axis.
MAX_NAMED_LAYERS = 30
# Such an axis shows layer numbers instead, on at most this many ticks.
MAX_NUMBERED_LAYERS = 12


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


def undefined_width(n_layers: int) -> float:
    """Return the width, in layers, of the slot for undefined depths.

    It is one layer, or more where there are so many layers that one would be too thin to see.
    """
    return max(1, n_layers / MAX_NAMED_LAYERS)


def undefined_position(n_layers: int) -> float:
    """Return where an undefined depth is drawn: after the last layer, and apart from it."""
    return n_layers - 1 + 2 * undefined_width(n_layers)


def label_layers(ax: Any, layer_names: Sequence[str], *, show_undefined: bool = False) -> None:
    """Name the layers along the x axis or, where there are too many, number some of them."""
    n_layers = len(layer_names)
    ticks: dict[float, str] = {}
    if n_layers <= MAX_NAMED_LAYERS:
        rotation = 90
        for position, name in enumerate(layer_names):
            ticks[position] = f"{escape_text(shorten_layer_name(name))}  {position}"
    else:
        rotation = 0
        step = 5 * math.ceil(n_layers / (5 * MAX_NUMBERED_LAYERS))  # a multiple of five
        for position in range(0, n_layers, step):
            ticks[position] = str(position)

    last_position: float = n_layers - 1
    if show_undefined:
        last_position = undefined_position(n_layers)
        ticks[last_position] = "undefined"

    ax.set_xticks(list(ticks), list(ticks.values()), fontsize="small")
    ax.tick_params(axis="x", rotation=rotation)
    # This margin contains the undefined slot, and keeps the frame from hiding a thin first bar.
    margin = 0.7 * undefined_width(n_layers)
    ax.set_xlim(-margin, last_position + margin)
    ax.set_xlabel("Layer")
