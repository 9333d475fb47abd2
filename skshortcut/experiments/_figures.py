"""Panels of the displays, from stored results."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from skshortcut.displays import DepthDisplay, HeatMapDisplay
from skshortcut.experiments._trial import Run

Panel = Callable[[Any], Any]


def blank(width: float, height: float) -> Any:
    """Return a figure that pyplot does not know of, so that none is left open."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def panels(
    drawings: Mapping[str, Panel], columns: int, size: tuple[float, float] = (5, 3.6)
) -> Any:
    """Lay titled panels out in a grid."""
    columns = min(columns, len(drawings))
    rows = -(-len(drawings) // columns)
    figure = blank(size[0] * columns, size[1] * rows)
    cells = figure.subfigures(rows, columns, squeeze=False)
    for cell, (title, draw) in zip(cells.flat, drawings.items(), strict=False):
        cell.suptitle(title, fontweight="bold", fontsize="medium")
        draw(cell.subplots())
    return figure


def depth_panel(run: Run, test: str = "test") -> Panel:
    """Draw a run's depth histogram."""
    return DepthDisplay(run.result[f"{test}/depths"], run.layers).plot


def maps_panel(run: Run, preferred: Sequence[str] = (), count: int = 3) -> Panel:
    """Draw a few of a run's heat maps: at the preferred layers, and else at the earliest."""
    if "maps/layers" not in run.result:
        return lambda ax: ax.set(title="No image has a defined depth.", xticks=[], yticks=[])
    images, maps, layers, classes = (
        run.result[f"maps/{key}"] for key in ("images", "maps", "layers", "classes")
    )
    rows = np.argsort(~np.isin(layers, preferred), kind="stable")[:count]
    titles = [f"layer {run.layers.index(layers[i])}, for class {classes[i]}" for i in rows]
    return HeatMapDisplay(images[rows], maps[rows] / 255, titles).plot
