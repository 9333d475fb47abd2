"""Every display in a paper's column, judged by the boxes of its text as it is drawn."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from figures import drawn_labels, layout_faults
from matplotlib import pyplot
from sklearn.utils import Bunch

from skshortcut import displays
from skshortcut.discovery import Gallery

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing from")

COLUMN_INCHES = 3.3
RESNET = ["conv1", *(f"layer{1 + i // 4}.{i // 2 % 2}.conv{1 + i % 2}" for i in range(16))]
DENSENET = [f"features.denseblock{1 + i // 30}.denselayer{i % 30}.conv2" for i in range(120)]
HOSPITAL = "The University Teaching Hospital, {} Campus, Department of Diagnostic Radiology"
JAPANESE = "独立行政法人国立病院機構{}医療センター放射線診断科"
CASES = {
    "plain": Bunch(names=["benign", "melanoma"], layers=RESNET),
    "long": Bunch(names=[HOSPITAL.format(side) for side in ("North", "South")], layers=DENSENET),
    "Japanese": Bunch(
        names=[JAPANESE.format(city) for city in ("東京", "大阪")], layers=RESNET[:4]
    ),
}
VERDICT = "The models differ by more than retraining explains (permutation test)."


def random_depths(case, rng):
    depths = rng.integers(len(case.layers), size=2000).astype(float)
    depths[:100] = np.nan
    return depths


def depth(case, rng):
    return displays.DepthDisplay(
        {name: random_depths(case, rng) for name in case.names}, case.layers
    )


def history(case, rng):
    depths = {epoch: random_depths(case, rng) for epoch in range(1, 41)}
    return displays.DepthHistoryDisplay(depths, case.layers, alarm_epoch=2)


def entropy(case, rng):
    depths = random_depths(case, rng)
    return displays.DepthEntropyDisplay(depths, rng.random(len(depths)), len(case.layers))


def divergence(case, rng):
    bits = pd.Series(rng.random(len(case.layers)), case.layers)
    return displays.DivergenceDisplay(
        random_depths(case, rng),
        random_depths(case, rng),
        bits,
        case.layers[-2:],
        interval=pd.DataFrame({"low": bits - 0.2, "high": bits + 0.5}),
        noise_level=Bunch(bits=0.1, source="image sampling"),
        verdict=VERDICT,
    )


def trace(case, rng):
    flipped = pd.Series(np.linspace(0, 0.9, len(case.layers)), case.layers)
    table = {"flipped": flipped, "flipped_low": flipped - 0.1, "flipped_high": flipped + 0.1}
    deciding_layer = None if case.layers is RESNET else case.layers[-1]
    return displays.TraceDisplay(pd.DataFrame(table), deciding_layer)


def encoding(case, rng):
    auroc = rng.uniform(0.5, 1, (len(case.layers), 2))
    return displays.EncodingDisplay(pd.DataFrame(auroc, case.layers, case.names))


def correlation(case, rng):
    runs = pd.DataFrame(rng.normal(size=(5, 5)), columns=[*case.names, "AUC", "depth", "bits"])
    return displays.CorrelationDisplay(runs.corr())


def roc(case, rng):
    rates = np.linspace(0, 1, 9)
    first, second = case.names
    curves = {first: (rates, rates**0.3), second: (rates, rates**3), "other": None}
    return displays.SubgroupRocDisplay(curves)


def calibration(case, rng):
    groups = {name: (rng.random(400) < 0.5, rng.random(400)) for name in case.names}
    return displays.GroupCalibrationDisplay(groups)


def scores(case, rng):
    by_group = {group: {label: rng.random(50) for label in case.names} for group in case.names}
    return displays.ScoreDisplay(by_group, threshold=0.5)


def cues(case, rng):
    images = list(rng.random((8, 1, 8, 8)))
    maps = list(rng.random((8, 8, 8)))
    gallery = Gallery(np.array(case.names), [0] * 4 + [1] * 4, images, maps, images)
    return displays.CueDisplay({"cue 1": gallery})


def heat_maps(case, rng):
    titles = [f"layer4.1.conv2\nfor {name}" for name in case.names] * 3
    return displays.HeatMapDisplay(rng.random((6, 8, 8)), rng.random((6, 8, 8)), titles)


def questions(case, rng):
    return displays.QuestionDisplay(rng.random((10, 8, 8)), range(12340, 12350))


def transfer(case, rng):
    share = pd.Series([0.2, 0.5, -0.1, 1.3], ["colour", "texture", "layout", "all"])
    shares = pd.DataFrame({"share": share, "share_low": share - 0.1, "share_high": share + 0.1})
    pairs = [case.names, case.names[::-1]] * 3
    return displays.TransferDisplay(shares, [(*pair, *rng.random((2, 3, 8, 8))) for pair in pairs])


# Each display, with a height in inches that an author might give it in a column.
HEIGHTS = {
    depth: 2.5,
    history: 2.5,
    entropy: 2.5,
    divergence: 4,
    trace: 2.5,
    encoding: 2,
    correlation: 3.3,
    roc: 3.3,
    calibration: 3.3,
    scores: 2.5,
    cues: 1.7,
    heat_maps: 2,
    questions: 2,
    transfer: 3.8,
}
WITH_NAMES = [depth, encoding, correlation, roc, calibration, scores, cues, heat_maps, transfer]


def in_a_column(make, case, rng):
    _, ax = pyplot.subplots(figsize=(COLUMN_INCHES, HEIGHTS[make]), layout="constrained")
    return make(CASES[case], rng).plot(ax).figure_


def test_every_display_is_listed(rng):
    assert {type(make(CASES["plain"], rng)).__name__ for make in HEIGHTS} == set(displays.__all__)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["plain", "Japanese"])
@pytest.mark.parametrize("make", HEIGHTS)
def test_a_display_fits_axes_of_a_columns_width(make, case, rng):
    assert layout_faults(in_a_column(make, case, rng)) == []


@pytest.mark.slow
@pytest.mark.parametrize("make", HEIGHTS)
def test_long_names_fit_and_stay_distinct_before_and_after_resizing(make, rng):
    figure = make(CASES["long"], rng).plot().figure_
    assert layout_faults(figure) == []
    figure.set_size_inches(COLUMN_INCHES, HEIGHTS[make])
    assert layout_faults(figure) == []
    if make in WITH_NAMES:
        words = " ".join(drawn_labels(figure))
        assert "North" in words and "South" in words


@pytest.mark.slow
@pytest.mark.parametrize("make", [cues, heat_maps, transfer])
def test_japanese_names_fit_a_gallery_of_a_reports_width(make, rng):
    figure, ax = pyplot.subplots(figsize=(8.5, 2 * HEIGHTS[make]), layout="constrained")
    make(CASES["Japanese"], rng).plot(ax)
    assert layout_faults(figure) == []
    words = " ".join(drawn_labels(figure))
    assert "東京" in words and "大阪" in words


def test_the_check_finds_each_kind_of_fault():
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(COLUMN_INCHES, 2))
    for ax in (left, right):
        ax.plot([0, 1], label="line")
        ax.set(title="A title that is much too long", xticks=[], yticks=[])
    left.legend()
    kinds = {fault.split(":")[0] for fault in layout_faults(figure)}
    assert kinds == {"cut off", "overprinted", "over data", "legend over data"}


def test_layers_are_named_where_there_is_room_and_else_numbered(rng):
    figure = depth(CASES["plain"], rng).plot().figure_
    assert "layer4.1.conv2 (16)" in drawn_labels(figure)
    figure.set_size_inches(COLUMN_INCHES, 2.5)
    labels = drawn_labels(figure)
    assert {"0", "5", "10", "undefined"} <= set(labels) and "conv1 (0)" not in labels


def test_a_legend_fits_a_figure_without_an_automatic_layout(rng):
    figure, ax = pyplot.subplots()
    roc(CASES["long"], rng).plot(ax)
    assert layout_faults(figure) == []


@pytest.mark.slow
def test_a_figure_can_be_restyled_pickled_and_saved_as_vectors(rng):
    display = divergence(CASES["plain"], rng).plot()
    top, bottom = display.axes_
    top.get_legend().remove()
    bottom.set_title(r"$\sum_i P_i \log P_i / Q_i$", fontsize=9)
    figure = pickle.loads(pickle.dumps(display.figure_))
    figure.set_size_inches(COLUMN_INCHES, 3)
    for file_format in ("pdf", "svg"):
        figure.savefig(io.BytesIO(), format=file_format, bbox_inches="tight")
    assert layout_faults(figure) == []
    assert figure.axes[0].get_legend() is None and figure.axes[1].title.get_fontsize() == 9
