"""Each display draws for a Pipeline what it draws for that Pipeline's last step."""

import numpy as np
import pytest
import torch
from networks import small_encoder, tiny_cnn
from numpy.testing import assert_allclose
from scans import Reader, scans
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skshortcut import (
    AttributeProbe,
    CueDetector,
    DepthMonitor,
    LayerFeatureExtractor,
    PredictionDepth,
    ProbeGradCAM,
    ShortcutFinder,
    ShortcutLocalizer,
    ShortcutTracer,
    UsableInformation,
    displays,
)
from skshortcut.injectors import SquareInjector


def nested(*steps):
    return Pipeline([("unused", "passthrough"), ("inner", make_pipeline(*steps))])


def mirror(X):
    return X[:, :, ::-1].copy()


def pictures(display):
    return np.array([ax.images[0].get_array() for ax in display.axes_[0]])


def test_entropy_by_depth_comes_from_two_pipelines(images):
    X, y = images
    extractor = LayerFeatureExtractor(tiny_cnn()).fit(X[:60], y[:60])
    train, test = extractor.transform(X[:60]), extractor.transform(X[60:])
    depth = PredictionDepth().fit(train, y[:60])
    information = UsableInformation(cv=None).fit(train, y[:60])

    display = displays.DepthEntropyDisplay.from_estimator(
        nested(extractor, depth), nested(extractor, information), X[60:], y[60:]
    )
    assert_allclose(display.entropy, information.pointwise_entropy(test, y[60:]))
    assert_allclose(display.depths, depth.score_samples(test))
    display = displays.DepthDisplay.from_estimator(nested(extractor, depth), X[60:])
    assert display.layer_names == depth.layer_names_


def test_a_pipeline_gives_the_pointwise_information(images):
    X, y = images
    pipeline = make_pipeline(LayerFeatureExtractor(tiny_cnn()), UsableInformation(cv=None))
    pipeline.fit(X[:60], y[:60])
    X, y = X[60:], y[60:]
    expected = pipeline[-1].pvi(pipeline[0].transform(X), y)

    dataset = torch.utils.data.TensorDataset(torch.from_numpy(X), torch.from_numpy(y))
    assert_allclose(pipeline.score_samples(dataset), expected, atol=1e-5)
    assert_allclose(pipeline.transform(X)[np.arange(len(y)), y], expected)
    with pytest.raises(ValueError, match="carry their labels.*transform"):
        pipeline.score_samples(X)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_images_are_shown_as_the_earlier_steps_leave_them(rng):
    X, y, attributes = scans(rng, n=200)
    answers = np.where((attributes["site"] == "B") & (np.arange(200) < 40), 1, -1)
    model = Reader(mark=3)
    for display, estimator, shown in [
        (displays.HeatMapDisplay, ProbeGradCAM(LayerFeatureExtractor(model)).fit(X, y), X[:2]),
        (displays.CueDisplay, ShortcutFinder(model).fit(X, y), X),
        (displays.QuestionDisplay, CueDetector(small_encoder()).fit(X, answers), X),
    ]:
        pipeline = nested(FunctionTransformer(mirror), estimator)
        assert_allclose(
            pictures(display.from_estimator(pipeline, mirror(shown))),
            pictures(display.from_estimator(estimator, shown)),
        )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_fitted_results_are_read_from_the_last_step(images):
    X, y = images
    model = tiny_cnn()
    extractor = LayerFeatureExtractor(model).fit(X, y)
    features = extractor.transform(~X)
    for display, estimator, result in [
        (displays.EncodingDisplay, AttributeProbe().fit(features, y), "auroc"),
        (
            displays.DivergenceDisplay,
            ShortcutLocalizer(alpha=None).fit(features, features),
            "clean_depths",
        ),
        (displays.TraceDisplay, ShortcutTracer(model).fit(X, y, SquareInjector()), "trace"),
        (displays.DepthHistoryDisplay, DepthMonitor(X, y, X).update(model, 1), "layer_names"),
    ]:
        np.testing.assert_array_equal(
            getattr(display.from_estimator(nested(extractor, estimator)), result),
            getattr(display.from_estimator(estimator), result),
        )
