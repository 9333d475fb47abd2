"""Tick locators that keep labels apart, whatever size the figure is given later."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import Locator, MaxNLocator

# In font sizes: the height of a line of text, and the width of an average character.
LINE_HEIGHT = 1.25
CHARACTER_WIDTH = 0.55

# Layer names stand upright. If they are longer than this share of the plot's width, they would
# take most of the height of a figure of the usual shape.
MAX_NAME_LENGTH_SHARE = 1 / 3


class SpacedLocator(Locator):
    """Ticks at 0, 1, 2... or at every n-th of them, so that each has room for a line of text.

    There is always a tick at the position ``always_shown``.
    """

    def __init__(self, n_positions: int, always_shown: int = 0) -> None:
        self.n_positions = n_positions
        self.always_shown = always_shown

    def __call__(self) -> list[float]:
        step = math.ceil(LINE_HEIGHT * _font_size_in_data_units(self.axis))
        return list(range(self.always_shown % step, self.n_positions, step))


class LayerNameLocator(Locator):
    """A tick for each layer if there is room for all names, and one for any undefined depths.

    ``max_name_width`` is the width of the longest name, in characters. ``undefined_tick`` is the
    position of the slot for undefined depths, or ``None`` if there is none.
    """

    def __init__(self, n_layers: int, max_name_width: int, undefined_tick: float | None) -> None:
        self.n_layers = n_layers
        self.max_name_width = max_name_width
        self.undefined_tick = undefined_tick

    def __call__(self) -> list[float]:
        positions: list[float] = []
        if self.has_room_for_names():
            positions.extend(range(self.n_layers))
        if self.undefined_tick is not None:
            positions.append(self.undefined_tick)
        return positions

    def has_room_for_names(self) -> bool:
        """Say whether the names fit side by side, and leave enough room for the plot."""
        font_size = _font_size_in_data_units(self.axis)
        fit_side_by_side = LINE_HEIGHT * font_size <= 1
        name_length = self.max_name_width * CHARACTER_WIDTH * font_size
        return fit_side_by_side and name_length <= MAX_NAME_LENGTH_SHARE * _view_length(self.axis)


class LayerNumberLocator(MaxNLocator):
    """Ticks at round layer numbers, if ``name_locator`` has no room for the layers' names."""

    def __init__(self, name_locator: LayerNameLocator) -> None:
        super().__init__(nbins="auto", steps=[1, 2, 5, 10], integer=True)
        self.name_locator = name_locator

    def __call__(self) -> Sequence[float]:
        if self.name_locator.has_room_for_names():
            return []
        last_position: float = self.name_locator.n_layers - 1
        if self.name_locator.undefined_tick is not None:
            # This keeps a number of three digits clear of the label "undefined".
            clearance = (3 * CHARACTER_WIDTH + LINE_HEIGHT) * _font_size_in_data_units(self.axis)
            last_position = min(last_position, self.name_locator.undefined_tick - clearance / 2)
        return [position for position in super().__call__() if 0 <= position <= last_position]


def _view_length(axis: Any) -> float:
    return float(np.ptp(axis.get_view_interval()))


def _font_size_in_data_units(axis: Any) -> float:
    """Return the distance along an axis that one font size of its tick labels covers."""
    ax = axis.axes
    font_points = FontProperties(size=axis.get_tick_params().get("labelsize")).get_size_in_points()
    font_pixels = font_points * ax.figure.dpi / 72
    axis_pixels = ax.bbox.width if axis is ax.xaxis else ax.bbox.height
    return _view_length(axis) * font_pixels / axis_pixels
