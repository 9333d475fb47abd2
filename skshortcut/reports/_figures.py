"""The report's figures, as text that a page can hold."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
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
from skshortcut.reports._english import Summary, counted, distinct
from skshortcut.reports._wording import Wording

if TYPE_CHECKING:
    from skshortcut.discovery import Gallery

# Whatever is flagged is drawn. Others fill the page up to these numbers.
_N_ATTRIBUTES_DRAWN = 4
_N_VALUES_DRAWN = 6
_SHARES = ["share", "share_low", "share_high"]
# In inches.
_WIDTH = 8.5
_BOXES_HEIGHT = 0.42
_LEGEND_ROW_HEIGHT = 0.18


class Exhibits(NamedTuple):
    """What the figures need, and the summary does not hold.

    Attributes
    ----------
    classes : ndarray
    codes, scores, probabilities : ndarray of shape (n_images,)
        Each image's class, its score, and that score on a scale from 0 to 1.
    threshold : float or None
        On that scale.
    values : dict of Attribute
    layers : LayerRecord or None
        It has any heat maps and galleries.
    regions, examples : dict
        A picture of each region, and each attribute's edited images.
    """

    classes: np.ndarray
    codes: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray
    threshold: float | None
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

    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    file = io.BytesIO()
    # A fixed salt and no date make the file the same on every run.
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


def _height_at_page_width(display: TransferDisplay | CueDisplay) -> float:
    width, height = display.size
    return height * _WIDTH / width


def by_group(summary: Summary, exhibits: Exhibits, words: Wording) -> list[Picture]:
    """Draw scores, ROC curves and calibration for every flagged attribute, and for a few others."""
    if len(exhibits.classes) != 2:
        return []
    decision = summary["decision"]
    harmed = [row["attribute"] for row in decision["worse"] + decision["rests"]]
    flagged = [name for name in distinct(decision["failed"] + harmed) if name in exhibits.values]
    attributes = [row["cue"] for row in summary["findings"] if row["kind"] == "attribute"]
    n_drawn = max(len(flagged), _N_ATTRIBUTES_DRAWN)
    names = distinct(flagged + attributes)[:n_drawn]
    return [
        _of_attribute(summary, exhibits, name, words)
        for name in names
        if exhibits.values[name].is_known.any()
    ]


def _values_to_show(summary: Summary, name: str, commonest_first: Sequence[str]) -> list[str]:
    """Take every value that the report flags or names, and then the commonest."""
    named = [row["value"] for row in summary["decision"]["worse"] if row["attribute"] == name]
    for row in summary["findings"]:
        if row["cue"] == name:
            for remark in row["remarks"]:
                named += [remark[key] for key in ("value", "highest", "lowest") if key in remark]
    named = [value for value in distinct(named) if value in commonest_first]
    n_drawn = max(len(named) + 1, _N_VALUES_DRAWN)  # with at least one to compare them with
    return distinct([*named, *commonest_first])[:n_drawn]


def _of_attribute(summary: Summary, exhibits: Exhibits, name: str, words: Wording) -> Picture:
    attribute = exhibits.values[name]
    values = attribute.text.astype(str)
    commonest_first = list(pd.Series(values[attribute.is_known]).value_counts().index)
    shown = _values_to_show(summary, name, commonest_first)
    shown.sort(key=attribute.values.index)
    class_names = [words.label(label) for label in exhibits.classes]

    probabilities = exhibits.probabilities
    codes = exhibits.codes
    boxes = {
        value: {
            class_name: probabilities[(values == value) & (codes == code)]
            for code, class_name in enumerate(class_names)
        }
        for value in shown
    }
    # The ROC curves are drawn in sorted order, so these get the same colours.
    curves = {
        value: (codes[values == value], probabilities[values == value]) for value in sorted(shown)
    }
    rows = np.flatnonzero(np.isin(values, shown))
    heights = [1.3 + _BOXES_HEIGHT * len(shown), 3.4 + _LEGEND_ROW_HEIGHT * len(shown)]

    def draw(figure: Any) -> None:
        top, bottom = figure.subfigures(2, height_ratios=heights)
        ScoreDisplay(boxes, exhibits.threshold).plot(top.subplots())
        left, right = bottom.subplots(1, 2)
        if len(np.unique(codes[rows])) == 2:
            scores = exhibits.scores[rows]
            SubgroupRocDisplay.from_predictions(codes[rows], scores, values[rows], ax=left)
        if summary["calibration"]:
            GroupCalibrationDisplay(curves).plot(right).ax_.set_aspect("equal", anchor="SW")
        else:
            right.remove()

    below = "the ROC curve and the calibration" if summary["calibration"] else "the ROC curve"
    caption = (
        f"By {words.cue(name)}: the spread of the score for {class_names[1]}, for each value and "
        f"diagnosis. Below is {below} within each value."
    )
    if len(shown) < len(commonest_first):
        caption += (
            f" Of {len(commonest_first)} values, those that the report names and the commonest "
            "are shown."
        )
    return picture(draw, sum(heights), caption)


def of_transfers(summary: Summary, examples: Mapping[str, Any], words: Wording) -> list[Picture]:
    """Draw each aspect's share of an attribute's gap and, if there are any, its edited images."""
    table = pd.DataFrame(summary["explained"], columns=["attribute", "aspect", *_SHARES])
    pictures = []
    for name, rows in table.groupby("attribute", sort=False):
        shares = rows.set_index("aspect")[_SHARES].astype(float)
        if shares["share"].fillna(0).any():
            display = TransferDisplay(shares, examples.get(name, ()))
            n_edited = summary["sample_sizes"]["edits"][name]
            pictures.append(_of_transfer(display, words.cue(name), n_edited))
        if name in summary["traces"]:
            pictures.append(_of_trace(summary["traces"][name], words.cue(name)))
    return pictures


def _of_trace(trace: dict[str, Any], name: str) -> Picture:
    table = pd.DataFrame(trace["layers"]).set_index("layer")
    return picture(
        lambda figure: TraceDisplay(table, trace["deciding_layer"]).plot(figure.subplots()),
        3.6,
        f"The layers at which {name} decides the answer. Each image was edited to resemble another "
        "group. The curve is the share of images for which that changes the layer's answer.",
    )


def _of_transfer(display: TransferDisplay, name: str, n_edited: int) -> Picture:
    caption = (
        f"The share of the difference in score by {name} that each kind of edit reproduces, with "
        f"its interval. It rests on {counted(n_edited, 'edited image')}."
    )
    if display.examples:
        caption += " Below are some images before and after all of the edits."
    return picture(
        lambda figure: display.plot(figure.subplots()),
        _height_at_page_width(display),
        caption,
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
        _height_at_page_width(display),
        f"For each label, the images with the most of {name}, where in them it lies, and the "
        "images with the least.",
    )


def of_layers(summary: Summary, layers: Any, words: Wording, *, thumbnails: bool) -> list[Picture]:
    """Draw decoding, depth and heat maps, as far as there are any."""
    pictures = []
    if summary["encoding"]:
        pictures.append(_of_decoding(summary, words))
    if sum(summary["depth_counts"]):
        pictures.append(_of_depths(summary, words))
    if layers is not None and layers.maps:
        pictures.append(_of_heat_maps(summary, layers, words, thumbnails=thumbnails))
    return pictures


def _of_decoding(summary: Summary, words: Wording) -> Picture:
    encoding = pd.DataFrame(summary["encoding"], summary["layers"], dtype=float)
    encoding = encoding.rename(columns=words.attributes)
    return picture(
        lambda figure: EncodingDisplay(encoding).plot(figure.subplots()),
        2.4 + 0.25 * encoding.shape[1],
        f"How well each cue can be decoded from each layer, among {words.samples_of([])}; 0.5 is "
        f"chance. It rests on {counted(summary['sample_sizes']['layers'], words.sample)}.",
    )


def _of_depths(summary: Summary, words: Wording) -> Picture:
    names = summary["layers"]
    depths = np.repeat(range(len(names)), summary["depth_counts"])
    return picture(
        lambda figure: DepthDisplay(depths, names).plot(figure.subplots()),
        4,
        f"The layer at which each of {counted(len(depths), words.sample)} is decided, by the votes "
        "of other patients. A large audit uses a random sample of each diagnosis for this. "
        f"The commonest layer is the one named “{names[np.argmax(summary['depth_counts'])]}”.",
    )


def _of_heat_maps(summary: Summary, layers: Any, words: Wording, *, thumbnails: bool) -> Picture:
    from skshortcut.images import open_images

    titles = [
        f"{label}, depth {depth:.0f}\nseen as {predicted}"
        for label, depth, predicted in layers.captions
    ]
    images = open_images(layers.pictures, 1)
    display = HeatMapDisplay(images, layers.maps, titles, show_images=thumbnails)
    n_rows = 2 if thumbnails else 1
    caption = (
        "Heat maps of the images that are decided at the earliest layers, among those "
        f"{sum(summary['depth_counts']):,}. Bright areas are the last layer's evidence for or "
        "against the class that it sees."
    )
    if not thumbnails:
        caption += " The images themselves are withheld."
    return picture(
        lambda figure: display.plot(figure.subplots(n_rows, len(layers.maps))),
        0.3 + 1.6 * n_rows,
        caption,
    )
