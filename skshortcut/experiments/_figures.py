"""Figures of the experiments: grids of panels, each of which one of the displays draws."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from skshortcut.displays import DepthDisplay, HeatMapDisplay
from skshortcut.experiments._trial import Run

# A function that draws on the matplotlib Axes that it is given.
Panel = Callable[[Any], Any]

_HEAT_MAPS_PER_PANEL = 3


def panel_grid(
    panels: Mapping[str, Panel], n_columns: int, panel_size: tuple[float, float] = (5, 3.6)
) -> Any:
    """Return a figure with each panel under its title. ``panel_size`` is in inches."""
    from matplotlib.figure import Figure

    n_columns = min(n_columns, len(panels))
    n_rows = math.ceil(len(panels) / n_columns)
    width, height = panel_size
    # Made without pyplot, which would keep the figure open.
    figure = Figure(figsize=(width * n_columns, height * n_rows), layout="constrained")
    subfigures = figure.subfigures(n_rows, n_columns, squeeze=False)
    for subfigure, (title, draw) in zip(subfigures.flat, panels.items(), strict=False):
        subfigure.suptitle(title, fontweight="bold", fontsize="medium")
        draw(subfigure.subplots())
    return figure


def depth_panel(run: Run, test_name: str = "test") -> Panel:
    """Return a panel with the histogram of a run's depths on one test set."""
    return DepthDisplay(run.result[f"{test_name}/depths"], run.layers).plot


def heat_map_panel(run: Run, preferred_layers: Sequence[str] = ()) -> Panel:
    """Return a panel with a few of a run's heat maps: the preferred layers', then the earliest."""
    if "maps/layers" not in run.result:
        return lambda ax: ax.set(title="No image has a defined depth.", xticks=[], yticks=[])

    layers = run.result["maps/layers"]
    classes = run.result["maps/classes"]
    is_preferred = np.isin(layers, preferred_layers)
    rows = np.argsort(~is_preferred, kind="stable")[:_HEAT_MAPS_PER_PANEL]
    titles = [f"layer {run.layers.index(layers[row])}, for class {classes[row]}" for row in rows]
    images = run.result["maps/images"][rows]
    heat_maps = run.result["maps/maps"][rows] / 255
    return HeatMapDisplay(images, heat_maps, titles).plot
