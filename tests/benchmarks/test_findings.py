"""What the methods find on real images. Their defaults were chosen on other datasets."""

import numpy as np
import pytest
import torch
from realdata import AT_64_PIXELS, pretrained, sample
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skshortcut import (
    DepthMonitor,
    LayerFeatureExtractor,
    PredictionDepth,
    ProbeGradCAM,
    ShortcutFinder,
    ShortcutLocalizer,
    TorchClassifier,
)
from skshortcut.experiments import run_demo
from skshortcut.explain import layer_maps
from skshortcut.images import Preprocess
from skshortcut.injectors import ClassPatchInjector, SquareInjector


@pytest.mark.filterwarnings("ignore:.* heat maps at")
@pytest.mark.parametrize("name", ["cifar10", "ham10000_melanoma"])
@pytest.mark.parametrize("model", ["small", "pretrained"])
def test_heat_maps_peak_on_a_random_square(model, name, figures):
    (X, y), (X_test, y_test) = sample(name, "train", 350, [0, 1]), sample(name, "test", 138, [0, 1])
    square = SquareInjector("random")
    trainer = TorchClassifier(lr=3e-3, schedule="cosine", max_epochs=8, batch_size=32)
    if model == "pretrained":
        torch.manual_seed(0)
        (network := pretrained()).reset_classifier(2)
        trainer.set_params(model=network, preprocess=AT_64_PIXELS, lr=1e-3, max_epochs=4)
    clean, shortcut = (
        LayerFeatureExtractor(clone(trainer).fit(images, y)).fit(images, y)
        for images in (X, square.fit_transform(X, y))
    )
    # The square decides an image when it is on one of the other class.
    planted = square.inject(X_test[y_test == 0], cue=0)
    feats = [extractor.transform(planted.images) for extractor in (clean, shortcut)]
    depths = ShortcutLocalizer().fit(*feats).shortcut_depths_[0]
    rows = {layer: np.flatnonzero(depths == i) for i, layer in enumerate(shortcut.layer_names_)}

    last = {-1: np.arange(len(depths))}

    def hits(extractor, rows=last, **options):
        found = layer_maps(extractor, planted.images, rows, **options)
        pairs = zip(found.maps, planted.masks[found.indices], strict=True)
        is_hit = np.array([heat.any() and mask.flat[heat.argmax()] for heat, mask in pairs])
        return is_hit, found.explained_class == 1

    def hit_rate(*arguments, **options):
        return hits(*arguments, **options)[0].mean()

    is_hit, is_misled = hits(shortcut, rows)
    rates = {
        "default": is_hit.mean(),
        "default, where the square wins the vote": is_hit[is_misled].mean(),
        "the share where it does": is_misled.mean(),
        "the square's class": hit_rate(shortcut, target_class=1),
        "the square's class, clean model": hit_rate(clean, target_class=1),
        "default, clean model": hit_rate(clean, rows),
        "unsigned": hit_rate(shortcut, method="unsigned"),
        "unsigned, clean model": hit_rate(clean, method="unsigned"),
        "gradcam": hit_rate(shortcut, rows, method="gradcam"),
        "soft_knn": hit_rate(shortcut, rows, head="soft_knn"),
        "output": hit_rate(shortcut, rows, head="output"),
    }
    searched = square.inject(X_test, cue=np.arange(len(X_test)) % 2 == 0).images
    heats = ShortcutFinder(shortcut.model).fit(searched, y_test).maps(planted.images)
    pairs = zip(heats, planted.masks[:], strict=True)
    rates["the finder's first lead"] = np.mean([mask.flat[heat.argmax()] for heat, mask in pairs])
    figures[f"fooled by the square, {model}, {name}"] = shortcut.model.predict(
        planted.images
    ).mean()
    figures |= {f"peak on the square, {model}, {name}, {k}": rate for k, rate in rates.items()}
    assert rates["the finder's first lead"] >= 0.9
    assert rates["default"] > rates["default, clean model"]
    assert rates["default, where the square wins the vote"] >= 0.9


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
    assert extractor.layer_table_["grid"].tolist() == [(14, 14)] * 12
    maps = ProbeGradCAM(extractor, int(depths.max())).fit(X, y).transform(X[:4])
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
