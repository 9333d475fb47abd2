"""What the displays share."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#000000", "#F0E442", "#999999")
ALERT = "#D55E00"
_MOST_TICKS = 30
_LONGEST_NAME = 22


def plain(text: Any) -> str:
    """Keep a user's text from being read as mathematics, or hidden from a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def colors(count: int) -> list[Any]:
    """Return distinct colours."""
    import matplotlib

    if count <= len(COLORS):
        return list(COLORS[:count])
    return list(matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def get_axes(ax: Any, size: tuple[float, float], grid: tuple[int, int] = (1, 1)) -> np.ndarray:
    """Return a 2-D array of axes: new ones, those given, or one given axes divided up."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(*grid, figsize=size, layout="constrained", squeeze=False)[1]
    if np.size(ax) == math.prod(grid):
        return np.array(ax, dtype=object).reshape(grid)
    if np.ndim(ax):
        raise ValueError(f"ax must be one axes or {math.prod(grid)} of them; got {np.size(ax)}.")
    ax.set_axis_off()
    cells = ax.get_subplotspec().subgridspec(*grid)
    return np.array([ax.figure.add_subplot(cell) for cell in cells]).reshape(grid)


def short_name(name: str) -> str:
    """Shorten a name from the front, since its end tells it from its neighbours."""
    return name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}"


def short_layer_name(name: str) -> str:
    """Cut the parents in a long path to an initial and a number, so that the block still shows."""
    *parents, own = name.split(".")
    for i, parent in enumerate(parents):
        if len(".".join([*parents, own])) > _LONGEST_NAME:
            parents[i] = parent[:1] + re.sub(r"^\D+", "", parent[1:])
    return short_name(".".join([*parents, own]))


def label_layers(ax: Any, names: Sequence[str], extra: dict[float, str] | None = None) -> None:
    """Name the layers along the x axis or, where there are too many, number some."""
    if len(names) <= _MOST_TICKS:
        ticks: dict[float, str] = {
            i: f"{plain(short_layer_name(name))}  {i}" for i, name in enumerate(names)
        }
    else:
        ticks = {i: str(i) for i in range(0, len(names), 5 * math.ceil(len(names) / 60))}
    ticks |= extra or {}
    ax.set_xticks(list(ticks), list(ticks.values()), fontsize="small")
    ax.tick_params(axis="x", rotation=90 * (len(names) <= _MOST_TICKS))
    margin = 0.7 * max(1, len(names) / _MOST_TICKS)  # or a thin first bar hides in the frame
    ax.set_xlim(-margin, max(len(names) - 1, *ticks) + margin)
    ax.set_xlabel("Layer")


def readable(figure: Any) -> Any:
    """Add installed fonts to each text whose own font lacks some of its characters."""
    from matplotlib import font_manager, text

    for label in figure.findobj(text.Text):
        if not label.get_text().isascii():
            own = font_manager.get_font(font_manager.findfont(label.get_fontproperties()))
            lacking = set(label.get_text()) - {"\n", *map(chr, own.get_charmap())}
            more = sorted({family for family in map(_family_with, lacking) if family})
            label.set_fontfamily([*label.get_fontfamily(), *more])
    return figure


@cache
def _family_with(character: str) -> str:
    from matplotlib import font_manager

    for font in sorted(
        font_manager.fontManager.ttflist, key=lambda f: ("Sans" not in f.name, f.name)
    ):
        with suppress(OSError, RuntimeError):  # matplotlib's list outlives removed fonts
            is_real = "Last Resort" not in font.name  # that one has a box for everything
            if is_real and font_manager.get_font(font.fname).get_char_index(ord(character)):
                return font.name
    return ""
