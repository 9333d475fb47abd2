import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.patches import Rectangle
from networks import tiny_cnn
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from skshortcut import (
    DepthMonitor,
    LayerFeatureExtractor,
    PredictionDepth,
    ProbeGradCAM,
    ShortcutLocalizer,
    UsableInformation,
    displays,
)
from skshortcut.displays import ScoreDisplay


def heights(ax):
    return [bar.get_height() for bar in ax.patches if isinstance(bar, Rectangle)]


def test_depth_by_class_has_shares_means_and_undefined_bars(images, rng):
    X, y = images[0], rng.permutation(images[1])
    depth = make_pipeline(LayerFeatureExtractor(tiny_cnn()), PredictionDepth(delta=0.03)).fit(X, y)
    ax = displays.DepthDisplay.from_estimator(depth, X, by=y).ax_
    parts = [depth.score_samples(X)[y == label] for label in (0, 1)]
    expected = [[*(np.mean(p == i) for i in range(4)), np.isnan(p).mean()] for p in parts]
    assert_allclose(heights(ax), np.ravel(expected))
    assert_allclose([line.get_xdata()[0] for line in ax.lines], list(map(np.nanmean, parts)))


def test_divergence_fits_inside_one_axes(images):
    X, y = images
    feats = [LayerFeatureExtractor(tiny_cnn()).fit(X, y).transform(~X) for _ in range(2)]
    localizer = ShortcutLocalizer(alpha=None).fit(*feats)
    display = displays.DivergenceDisplay.from_estimator(localizer, ax=pyplot.subplots()[1])
    assert_allclose(heights(display.axes_[1])[:4], localizer.divergence_)
    assert len(pyplot.get_fignums()) == 1


def test_a_bin_of_no_layers_is_refused():
    with pytest.raises(ValueError, match="bin_size"):
        displays.DepthEntropyDisplay([0, 1], [0.5, 1.0], n_layers=2, bin_size=0).plot()


def test_history_entropy_and_heat_maps(images):
    X, y = images
    monitor = DepthMonitor(X, y, X).update(tiny_cnn(), 1).update(tiny_cnn(), 5)
    ax = displays.DepthHistoryDisplay.from_estimator(monitor).ax_
    assert_allclose(ax.collections[0].get_array(), monitor.depth_counts_ / 80)

    feats = (extractor := LayerFeatureExtractor(tiny_cnn())).fit_transform(X, y)
    depth, information = PredictionDepth().fit(feats), UsableInformation(cv=None).fit(feats)
    ax = displays.DepthEntropyDisplay.from_estimator(depth, information, feats).ax_
    assert_allclose(heights(ax), [information.conditional_entropy(feats)])

    cam = ProbeGradCAM(extractor).fit(X, y)
    axes = displays.HeatMapDisplay.from_estimator(cam, X[:3], n_columns=2).axes_
    assert_allclose(axes[2, 0].images[0].get_array(), X[2] / 255, atol=1e-6)
    assert_allclose(axes[3, 0].images[1].get_array(), cam.transform(X[2:3])[0], atol=1e-4)


def test_a_bin_of_one_depth_is_named_by_that_depth():
    ax = displays.DepthEntropyDisplay([0, 5, 8, 8], [0.1, 0.2, 0.3, 0.4], n_layers=9).plot().ax_
    names = [label.get_text() for label in ax.get_xticklabels()]
    assert names == ["0-3\nn = 1", "4-7\nn = 1", "8\nn = 2"]


def test_long_layer_names_keep_the_numbers_of_their_blocks():
    shown = {
        "layer1.0.conv1": "layer1.0.conv1",
        "features.denseblock3.denselayer12.conv2": "f.d3.d12.conv2",
        "features.denseblock4.denselayer12.conv2": "f.d4.d12.conv2",
        "vit.encoder.layer.11.output": "v.e.layer.11.output",
        "a_single_name_that_is_far_too_long": "a_single_n…_too_long",
    }
    ax = displays.DepthDisplay({"model": [0, 1]}, list(shown)).plot().ax_
    names = [label.get_text().split()[0] for label in ax.get_xticklabels()]
    assert names[: len(shown)] == list(shown.values())


def test_subgroup_auc_and_a_subgroup_with_one_class(rng):
    X, y, site = rng.normal(size=(90, 2)), np.arange(90) % 2, np.array(["a", "b", "c"]).repeat(30)
    y[60:] = 0
    model = LogisticRegression().fit(X, y)
    aucs = displays.SubgroupRocDisplay.from_estimator(model, X, y, site).auc_
    assert aucs["b"] == pytest.approx(roc_auc_score(y[30:60], model.decision_function(X[30:60])))
    assert np.isnan(aucs["c"])


def test_the_legend_names_the_most_divergent_layer():
    divergence = pd.Series([0.5, 1.0, 2.0], ["a", "b", "c"])
    display = displays.DivergenceDisplay([0], [1], divergence, ["c", "b"]).plot()
    assert display.axes_[1].get_legend().texts[0].get_text() == "c (2), and 1 more"


def test_layers_whose_abbreviations_coincide_stay_distinct():
    layers = [f"{part}.attention.output.dense" for part in ("encoder", "embedding")]
    ax = displays.DepthDisplay([0, 1], layers).plot().ax_
    assert [label.get_text()[:7] for label in ax.get_xticklabels()] == ["encoder", "embeddi"]


def test_names_stay_text():
    name = r"_$\broken{$"
    drawn = [
        displays.DepthDisplay({name: [0, 1]}, [name, "b"]).plot(),
        displays.CorrelationDisplay.from_results(pd.DataFrame({name: [1, 2], "b": [1, 1]})),
        displays.HeatMapDisplay(np.zeros((1, 4, 5)), np.zeros((1, 4, 5)), [name]).plot(),
    ]
    for display in drawn:
        display.figure_.canvas.draw()  # this is where bad mathematics would raise
    assert "broken" in drawn[0].ax_.get_legend().texts[0].get_text()
    assert drawn[2].axes_[1, 0].get_title() == "empty map"


def test_a_figure_borrows_a_font_that_has_the_characters():
    name = (
        "\u2136\u1d6b\u210a\U0001d49c"  # the last is in matplotlib's STIX fonts, not in DejaVu Sans
    )
    with warnings.catch_warnings(action="error"):
        ScoreDisplay({name: {"a": np.linspace(0, 1, 9)}}, 0.5).plot().figure_.canvas.draw()
