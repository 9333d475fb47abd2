"""The report's figures, as text that a page can hold."""

from __future__ import annotations

import base64
import io
import textwrap
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from skshortcut._utils.attributes import Attribute
from skshortcut.displays import (
    CueDisplay,
    DepthDisplay,
    EncodingDisplay,
    GroupCalibrationDisplay,
    HeatMapDisplay,
    ScoreDisplay,
    SubgroupRocDisplay,
    TraceDisplay,
    TransferDisplay,
)
from skshortcut.displays._internal import escape_text
from skshortcut.reports._wording import Wording, clipped

if TYPE_CHECKING:
    from skshortcut.discovery import Gallery

_MOST_ATTRIBUTES, _MOST_VALUES = 4, 6
_SHARES = ["share", "share_low", "share_high"]
_WIDTH, _LONGEST_IN_A_LEGEND = 8.5, 14


class Exhibits(NamedTuple):
    """By image: the code of its class, its score, that in 0..1 and each attribute's value.

    ``layers`` has any heat maps and galleries, ``regions`` a picture of each region, and
    ``examples`` each attribute's edited images.
    """

    classes: np.ndarray
    codes: np.ndarray
    scores: np.ndarray
    chances: np.ndarray
    cut: float
    values: dict[str, Attribute]
    layers: Any
    regions: Mapping[Any, Any]
    examples: dict[str, Any]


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
    """Draw ROC curves, scores and calibration for the attributes, the flagged ones first."""
    decision = summary["decision"]
    names = [row["attribute"] for row in decision["worse"] + decision["rests"]]
    flagged = [
        name for name in dict.fromkeys(decision["failed"] + names) if name in exhibits.values
    ]
    others = [
        row["cue"]
        for row in summary["findings"]
        if row["kind"] == "attribute" and row["cue"] not in flagged
    ]
    names = flagged + others[: max(0, _MOST_ATTRIBUTES - len(flagged))]
    names = [
        name for name in names if len(exhibits.classes) == 2 and any(exhibits.values[name].text)
    ]
    return [_of_attribute(summary, exhibits, name, words) for name in names]


def _values_to_show(summary: dict[str, Any], name: str, counts: pd.Series) -> list[str]:
    """Take every value that the report flags or names, and then the commonest."""
    remarks = [r for row in summary["findings"] if row["cue"] == name for r in row["remarks"]]
    named = [row["value"] for row in summary["decision"]["worse"] if row["attribute"] == name]
    named += [r[key] for r in remarks for key in ("value", "highest", "lowest") if key in r]
    named = [value for value in dict.fromkeys(named) if value in counts.index]
    others = [value for value in counts.index if value not in named]
    return named + others[: max(1, _MOST_VALUES - len(named))]


def _of_attribute(
    summary: dict[str, Any], exhibits: Exhibits, name: str, words: Wording
) -> Picture:
    attribute, values = exhibits.values[name], exhibits.values[name].text.astype(str)
    classes = [clipped(words.label(y), 24) for y in exhibits.classes]
    counts = pd.Series(values[values != ""]).value_counts()
    shown = _values_to_show(summary, name, counts)
    if attribute.numbers is not None:
        shown.sort(key=attribute.values.index)
    # Legends are sorted, and have room for a number only; the boxes above them have the names.
    is_numbered = attribute.numbers is not None or max(map(len, shown)) > _LONGEST_IN_A_LEGEND
    keys = {
        value: f"{i:0{len(str(len(shown)))}d}" if is_numbered else value
        for i, value in enumerate(shown, 1)
    }
    rows = np.flatnonzero(np.isin(values, shown))
    y, chances, key = (
        exhibits.codes[rows],
        exhibits.chances[rows],
        pd.Series(values[rows]).map(keys).to_numpy(str),
    )
    boxes, curves = {}, {}
    for value, own in sorted(keys.items(), key=lambda item: item[1]):
        label = textwrap.fill(f"{own}. {clipped(value, 75)}", 40) if is_numbered else value
        boxes[label] = {classes[code]: chances[(key == own) & (y == code)] for code in (0, 1)}
        curves[own] = y[key == own], chances[key == own]
    heights = [max(1.6, 0.9 + 0.42 * len(shown)), max(3.4, 0.22 * len(shown))]

    def draw(figure: Any) -> None:
        top, bottom = figure.subfigures(2, height_ratios=heights)
        ScoreDisplay(boxes, None if np.isnan(exhibits.cut) else exhibits.cut).plot(
            ax := top.subplots()
        )
        ax.set_yticks(range(len(boxes)), map(escape_text, boxes))
        left, right = bottom.subplots(1, 2)
        if 0 < y.sum() < len(y):
            SubgroupRocDisplay.from_predictions(y, exhibits.scores[rows], key, ax=left)
        if summary["calibration"]:
            GroupCalibrationDisplay(curves).plot(right).ax_.set_aspect("equal")
        else:
            right.remove()

    some = f" Of {len(counts)} values, those that the report names and the commonest are shown."
    return picture(
        draw,
        sum(heights),
        f"By {words.cue(name)}: the spread of the {classes[1]} score for each value and label, and "
        f"below, the ROC curve{' and the calibration' * bool(summary['calibration'])} within each "
        "value." + some * (len(shown) < len(counts)),
    )


def of_transfers(
    summary: dict[str, Any], examples: Mapping[str, Any], words: Wording
) -> list[Picture]:
    """Draw each aspect's share of an attribute's gap and, if there are any, its edited images."""
    table = pd.DataFrame(summary["explained"], columns=["attribute", "aspect", *_SHARES])
    pictures = []
    for name, own in table.groupby("attribute", sort=False):
        shares = own.set_index("aspect")[_SHARES].astype(float)
        if shares["share"].fillna(0).any():
            display = TransferDisplay(shares, examples.get(name, ()))
            pictures.append(_of_transfer(display, words.cue(name)))
        if name in summary["traces"]:
            pictures.append(_of_trace(summary["traces"][name], words.cue(name)))
    return pictures


def _of_trace(trace: dict[str, Any], name: str) -> Picture:
    table = pd.DataFrame(trace["layers"]).set_index("layer")
    return picture(
        lambda figure: TraceDisplay(table, trace["deciding_layer"]).plot(figure.subplots()),
        3.6,
        f"Where {name} takes over: at each layer, the share of images whose nearest neighbours "
        "change their answer when only the look is changed.",
    )


def _of_transfer(display: TransferDisplay, name: str) -> Picture:
    shown = " Below, images as they are and with all of the other value's look."
    return picture(
        lambda figure: display.plot(figure.subplots()),
        display.size[1] * _WIDTH / display.size[0],
        f"The share of the gap in score by {name} that each kind of edit reproduces, with its "
        f"interval.{shown * bool(display.examples)}",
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
        from skshortcut.images import open_images

        images, grid = open_images(shown.pictures, 1), (1 + thumbnails, len(shown.maps))
        titles = [f"{y}, depth {depth:.0f}\nseen as {seen}" for y, depth, seen in shown.captions]
        maps = HeatMapDisplay(images, shown.maps, titles, show_images=thumbnails)
        pictures.append(
            picture(
                lambda figure: maps.plot(figure.subplots(*grid)),
                0.3 + 1.6 * grid[0],
                "Heat maps of the shallowest images of each label: the last layer's evidence for "
                "and against the class that it sees."
                f"{' The images themselves are withheld.' * (not thumbnails)}",
            )
        )
    return pictures
