"""The report's figures, as text that a page can hold."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._utils.attributes import MISSING
from skshortcut.audit._summary import Record
from skshortcut.discovery._maps import Gallery
from skshortcut.displays import (
    CueDisplay,
    DepthDisplay,
    EncodingDisplay,
    HeatMapDisplay,
    ScoreDisplay,
    SubgroupRocDisplay,
)
from skshortcut.images import open_images

_MOST_ATTRIBUTES, _MOST_VALUES = 4, 6
_WIDTH = 8.5


class Picture(NamedTuple):
    """An SVG file in base64, and what it shows in words."""

    data: str
    text: str


def picture(draw: Callable[[Any], Any], height: float, text: str) -> Picture:
    """Draw on a new figure. Its text stays text, so the reader's fonts show any script."""
    import matplotlib
    from matplotlib.figure import Figure

    figure, file = Figure(figsize=(_WIDTH, height), layout="constrained"), io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from|Matplotlib currently does not support"
        )
        draw(figure)
        figure.savefig(file, format="svg", metadata={"Date": None}, dpi=110)
    return Picture(base64.b64encode(file.getvalue()).decode(), text)


def by_group(summary: dict[str, Any], record: Record) -> list[Picture]:
    """Draw ROC curves and scores for the attributes with the gravest verdicts."""
    if not record.seen.cases.is_binary:
        return []
    names = [finding.cue for finding in record.findings if finding.kind == "attribute"]
    names = [name for name in names if (record.grouped[name].codes != MISSING).any()]
    return [_of_attribute(summary, record, name) for name in names[:_MOST_ATTRIBUTES]]


def _of_attribute(summary: dict[str, Any], record: Record, name: str) -> Picture:
    seen, values = record.seen, record.grouped[name]
    counts = np.bincount(values.codes[values.codes != MISSING])
    shown = np.sort(np.argsort(-counts, kind="stable")[: min(_MOST_VALUES, (counts > 0).sum())])
    rows = np.flatnonzero(np.isin(values.codes, shown))
    y, text = seen.cases.codes[rows], values.text[rows].astype(str)
    chances, classes = special.expit(seen.score[rows]), summary["class_names"]
    cells = {
        values.values[code]: {
            classes[label]: chances[(values.codes[rows] == code) & (y == label)] for label in (0, 1)
        }
        for code in shown
    }

    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2, width_ratios=[1, 1.25])
        if 0 < y.sum() < len(y):
            SubgroupRocDisplay.from_predictions(y, seen.score[rows], text, ax=left)
        ScoreDisplay(cells, seen.threshold or 0.5).plot(right)

    title = summary["attribute_names"].get(name, name)
    some = f" The {len(shown)} commonest values are shown." * bool(len(shown) < (counts > 0).sum())
    return picture(
        draw,
        3.9,
        f"By {title}: the ROC curve within each value, and the spread of the {classes[1]} score "
        f"for each value and label. The table above has their figures.{some}",
    )


def of_leads(galleries: Mapping[str, Gallery], class_names: list[str]) -> dict[str, Picture]:
    """Draw each lead's gallery."""
    return {
        name: _of_lead(name, CueDisplay({name: gallery}, class_names))
        for name, gallery in galleries.items()
    }


def _of_lead(name: str, display: CueDisplay) -> Picture:
    return picture(
        lambda figure: display.plot(figure.subplots()),
        display.size[1] * _WIDTH / display.size[0],
        f"For each label, the images with the most of {name}, where in them it lies, and the "
        "images with the least.",
    )


def of_layers(summary: dict[str, Any], record: Record, *, thumbnails: bool) -> list[Picture]:
    """Draw decoding, depth and heat maps, as far as there are any."""
    pictures, layers, inside = [], summary["layers"], record.seen.inside
    if summary["encoding"]:
        encoding = pd.DataFrame(summary["encoding"], layers, dtype=float)
        encoding = encoding.rename(columns=summary["attribute_names"])
        pictures.append(
            picture(
                lambda figure: EncodingDisplay(encoding).plot(figure.subplots()),
                2.4 + 0.25 * encoding.shape[1],
                "How well each cue can be decoded from each layer, among images of one label. "
                "0.5 is chance.",
            )
        )
    if sum(summary["depth_counts"]):
        depths = np.repeat(range(len(layers)), summary["depth_counts"])
        pictures.append(
            picture(
                lambda figure: DepthDisplay(depths, layers).plot(figure.subplots()),
                4,
                "The layer at which each image is decided, by the votes of the other patients' "
                f"images. The commonest is {layers[np.argmax(summary['depth_counts'])]}.",
            )
        )
    if inside is not None and inside.maps:
        images, grid = open_images(inside.pictures, 1), (1 + thumbnails, len(inside.maps))
        maps = HeatMapDisplay(images, inside.maps, inside.titles, show_images=thumbnails)
        pictures.append(
            picture(
                lambda figure: maps.plot(figure.subplots(*grid)),
                0.3 + 1.6 * grid[0],
                "Heat maps of the shallowest images of each label: the last layer's evidence for "
                "the class that it sees."
                f"{' The images themselves are withheld.' * (not thumbnails)}",
            )
        )
    return pictures
