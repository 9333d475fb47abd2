"""What the methods find on real images. Their defaults were chosen on other datasets."""

import numpy as np
import pytest
from realdata import sample
from sklearn.pipeline import make_pipeline

from skshortcut import (
    DepthMonitor,
    LayerFeatureExtractor,
    PredictionDepth,
    ProbeGradCAM,
    TorchClassifier,
)
from skshortcut.experiments import run_demo
from skshortcut.images import Preprocess
from skshortcut.injectors import ClassPatchInjector


@pytest.mark.parametrize(
    ("name", "patched"), [("kmnist", True), ("kmnist", False), ("cifar10", False)]
)
def test_the_alarm(name, patched, figures):
    X, y = sample(name, "train", 450)
    X = ClassPatchInjector().fit_transform(X, y) if patched else X
    monitor = DepthMonitor(X[:4000], y[:4000], X[4000:])
    TorchClassifier(max_epochs=5, callbacks=[monitor]).fit(X[:4000], y[:4000])
    for epoch, share in monitor.history_["early_share"].items():
        figures[f"early share, {'patched ' * patched}{name}, epoch {epoch}"] = share
    assert monitor.alarm_epoch_ in ((1, 2) if patched else (None,))


def test_a_pretrained_vit_goes_from_images_to_depths_to_maps():
    transformers = pytest.importorskip("transformers")
    model = transformers.AutoModelForImageClassification.from_pretrained(
        "google/vit-base-patch16-224"
    )
    X, y = sample("cifar10", "train", 16, [0, 1])
    extractor = LayerFeatureExtractor(model, preprocess=Preprocess(224, mean=0.5, std=0.5))
    depths = make_pipeline(extractor, PredictionDepth()).fit(X, y).score_samples(X[:4])
    assert extractor.layer_table_["grid"].tolist() == [(14, 14)] * 12 + [()]
    maps = ProbeGradCAM(extractor, min(11, int(depths.max()))).fit(X, y).transform(X[:4])
    assert maps.shape == (4, 32, 32) and (maps.max(axis=(1, 2)) == 1).all()


@pytest.mark.parametrize("seed", range(10))
def test_the_demo_tells_its_story(seed, figures):
    found = run_demo(random_state=seed, verbose=False)
    localizer, worst = found.localizer, found.comparison.worst_.iloc[0]
    depths = [np.mean(side) for side in (localizer.clean_depths_, localizer.shortcut_depths_)]
    figures[f"demo {seed}, clean accuracy"], figures[f"demo {seed}, clean depth"] = (
        found.accuracy["clean"],
        depths[0],
    )
    figures[f"demo {seed}, worst group after"] = worst["after"]
    assert found.tied_accuracy > 0.95 and found.accuracy["shortcut"] < 0.6 < found.accuracy["clean"]
    assert depths[1] + 1 < depths[0] and localizer.significant_layers_ == ["conv1"]
    assert found.lead_agreement > 0.95 and found.comparison.outcome_ == "better"
    assert found.audit.findings_.loc["square", "verdict"] == "evidence_of_use"
