"""The report's figures, as text that a page can hold."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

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
from skshortcut.reports._wording import Wording

_MOST_ATTRIBUTES, _MOST_VALUES = 4, 6
_WIDTH = 8.5


class Exhibits(NamedTuple):
    """By image: the code of its class, its score, that in 0..1 and each attribute's value.

    ``layers`` has any heat maps and galleries.
    """

    classes: np.ndarray
    codes: np.ndarray
    scores: np.ndarray
    chances: np.ndarray
    cut: float
    values: dict[str, np.ndarray]
    layers: Any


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


def by_group(summary: dict[str, Any], exhibits: Exhibits, words: Wording) -> list[Picture]:
    """Draw ROC curves and scores for the attributes with the gravest verdicts."""
    names = [row["cue"] for row in summary["findings"] if row["kind"] == "attribute"]
    names = [name for name in names if len(exhibits.classes) == 2 and any(exhibits.values[name])]
    return [_of_attribute(exhibits, name, words) for name in names[:_MOST_ATTRIBUTES]]


def _of_attribute(exhibits: Exhibits, name: str, words: Wording) -> Picture:
    values, classes = exhibits.values[name], list(map(words.label, exhibits.classes))
    counts = pd.Series(values[values != ""]).value_counts()
    shown = sorted(counts.index[:_MOST_VALUES])
    rows = np.flatnonzero(np.isin(values, shown))
    y, text, chances = exhibits.codes[rows], values[rows], exhibits.chances[rows]
    cells = {
        v: {classes[code]: chances[(text == v) & (y == code)] for code in (0, 1)} for v in shown
    }

    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2, width_ratios=[1, 1.25])
        if 0 < y.sum() < len(y):
            SubgroupRocDisplay.from_predictions(y, exhibits.scores[rows], text, ax=left)
        ScoreDisplay(cells, exhibits.cut).plot(right)

    some = f" The {len(shown)} commonest values are shown." * (len(shown) < len(counts))
    return picture(
        draw,
        3.9,
        f"By {words.cue(name)}: the ROC curve within each value, and the spread of the "
        f"{classes[1]} score for each value and label. The table above has their figures.{some}",
    )


def of_leads(galleries: Mapping[str, Gallery], words: Wording) -> dict[str, Picture]:
    """Draw each lead's gallery."""
    return {
        name: _of_lead(name, CueDisplay({name: gallery}, list(map(words.label, gallery.classes))))
        for name, gallery in galleries.items()
    }


def _of_lead(name: str, display: CueDisplay) -> Picture:
    return picture(
        lambda figure: display.plot(figure.subplots()),
        display.size[1] * _WIDTH / display.size[0],
        f"For each label, the images with the most of {name}, where in them it lies, and the "
        "images with the least.",
    )


def of_layers(summary: dict[str, Any], shown: Any, *, thumbnails: bool) -> list[Picture]:
    """Draw decoding, depth and heat maps, as far as there are any."""
    pictures, layers = [], summary["layers"]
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
    if shown is not None and shown.maps:
        images, grid = open_images(shown.pictures, 1), (1 + thumbnails, len(shown.maps))
        titles = [f"{y}, depth {depth:.0f}\nseen as {seen}" for y, depth, seen in shown.captions]
        maps = HeatMapDisplay(images, shown.maps, titles, show_images=thumbnails)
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
