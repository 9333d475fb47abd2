"""What is wrong with a figure's layout, from the bounding boxes of the text that is drawn."""

from itertools import combinations
from unittest import mock

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.path import Path
from matplotlib.text import Text

# In pixels. A line's box includes blank space above and below its letters.
TOLERANCE = 1
# In inches: no plot or image may be squeezed to less than this.
MIN_SIDE = 0.2


def layout_faults(figure):
    """List the text that is cut off or overprinted, and any text or legend over data."""
    canvas = FigureCanvasAgg(figure)
    drawn = _drawn_text(canvas)
    renderer = canvas.get_renderer()
    plots = [ax for ax in figure.axes if ax.has_data()]

    faults = []
    for text, box, _ in drawn:
        inner = box.padded(-TOLERANCE)
        if not (figure.bbox.contains(*inner.min) and figure.bbox.contains(*inner.max)):
            faults.append(f"cut off: {text.get_text()!r}")
        is_value_in_cell = text.axes is not None and text.get_transform() == text.axes.transData
        if not is_value_in_cell and inner.count_overlaps([ax.bbox for ax in plots]):
            faults.append(f"over data: {text.get_text()!r}")
    for (first, _, first_outline), (second, _, second_outline) in combinations(drawn, 2):
        if first_outline.intersects_path(second_outline):
            faults.append(f"overprinted: {first.get_text()!r} and {second.get_text()!r}")
    for ax in plots:
        legend = ax.get_legend()
        if legend and legend.get_window_extent(renderer).count_overlaps([p.bbox for p in plots]):
            faults.append("legend over data")
        if ax.get_label() != "<colorbar>" and min(ax.bbox.size) < MIN_SIDE * figure.dpi:
            faults.append(f"squeezed to {ax.bbox.size / figure.dpi} inches")
    return faults


def drawn_labels(figure):
    """Return the words of each text that is drawn, without line breaks."""
    drawn = _drawn_text(FigureCanvasAgg(figure))
    return [text.get_text().replace("\n", " ") for text, _, _ in drawn]


def _drawn_text(canvas):
    """Draw the figure. Return each text as it was last drawn, with its box and its outline."""
    drawn = {}
    draw = Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            box = Text.get_window_extent(text, renderer)
            drawn[text] = (text, box, _outline(text, box))

    with mock.patch.object(Text, "draw", record):
        canvas.draw()
    return list(drawn.values())


def _outline(text, box):
    """Return a text's box or, if it slants upwards, the slanted rectangle inside that box."""
    x0, y0, x1, y1 = box.padded(-TOLERANCE).extents
    corners = [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
    if text.get_rotation() == 45:
        inset = text.get_fontsize() * text.figure.dpi / 72 / np.sqrt(2)
        corners = [(x0 + inset, y0), (x1, y1 - inset), (x1 - inset, y1), (x0, y0 + inset)]
    return Path([*corners, corners[0]], closed=True)
