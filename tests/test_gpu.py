"""On each kind of GPU, the whole job works, and what needs no training equals the CPU's result."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from looks import pictures, with_looks
from networks import state_of, tiny_cnn
from numpy.testing import assert_allclose, assert_array_equal
from scenes import colour_encoder
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from torch import nn

from skshortcut import (
    CueDetector,
    DatasetAudit,
    LayerFeatureExtractor,
    PredictionDepth,
    ProbeGradCAM,
    ShortcutAudit,
    ShortcutFinder,
    ShortcutLocalizer,
    ShortcutRepair,
    ShortcutTracer,
    TorchClassifier,
    compare_audits,
)
from skshortcut.cli import main
from skshortcut.injectors import SquareInjector

SQUARE = SquareInjector(size=4, color=0.9)


@pytest.fixture(scope="module", params=["cuda", "mps"])
def gpu(request):
    is_available = {"cuda": torch.cuda.is_available, "mps": torch.backends.mps.is_available}
    if not is_available[request.param]():
        pytest.skip(f"there is no {request.param} device")
    return request.param


def stamped(seed, n_images, tie):
    X, y, site = pictures(rng := np.random.default_rng(seed), n_images, tie)
    return with_looks(X, site, rng, "stamp"), y, site


def small_network():
    return nn.Sequential(
        nn.Conv2d(3, 4, 3, stride=2, padding=1),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.Conv2d(4, 8, 3, stride=2, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(3),
        nn.Flatten(),
        nn.Linear(72, 2),
    )


def train(gpu, X, y):
    return TorchClassifier(small_network, lr=0.02, max_epochs=5, batch_size=32, device=gpu).fit(
        X, y
    )


@pytest.fixture(scope="module")
def model(gpu):
    """A network on the GPU, which reads a site's stamp."""
    X, y, _ = stamped(0, 300, tie=0.95)
    return train(gpu, X, y).model_


def test_extraction_search_and_maps(gpu, images):
    model = tiny_cnn().to(memory_format=torch.channels_last)
    before = state_of(model)
    on_cpu, on_gpu = (LayerFeatureExtractor(model, device=device) for device in ("cpu", gpu))
    features = on_cpu.fit_transform(*images)
    assert_allclose(on_gpu.fit_transform(*images), features, atol=1e-4)
    depths = [PredictionDepth(device=device).fit_transform(features) for device in ("cpu", gpu)]
    assert_array_equal(*depths)
    maps = [ProbeGradCAM(e, 1).fit(*images).transform(images[0][:4]) for e in (on_cpu, on_gpu)]
    assert_allclose(*maps, atol=0.01)
    assert state_of(model) == before and next(model.parameters()).is_cpu


def test_training(gpu, images):
    X, y = images
    classifier = TorchClassifier(max_epochs=9, batch_size=16, augment="rotation", device=gpu)
    assert classifier.fit(X, y).score(X, y) > 0.9
    assert next(classifier.model_.parameters()).device.type == gpu


def test_training_leaves_the_gpus_generator_alone(gpu, images):
    generator = getattr(torch, gpu)
    state = generator.get_rng_state()
    TorchClassifier(tiny_cnn, max_epochs=1, device=gpu).fit(*images)
    assert torch.equal(state, generator.get_rng_state())


def test_an_audit_with_edits_and_regions(gpu, model, tmp_path):
    X, y, site = stamped(1, 240, tie=0.7)
    assert DatasetAudit().fit(X, y, {"site": site}).decision_ == "flagged"

    options = {"encoder": colour_encoder(), "injectors": {"square": SQUARE}}
    on_gpu = ShortcutAudit(model, device=gpu, **options).fit(X, y, {"site": site})
    on_cpu = ShortcutAudit(copy.deepcopy(model).cpu(), **options).fit(X, y, {"site": site})
    assert on_gpu.findings_.loc["site", "verdict"] == "evidence_of_use"
    pd.testing.assert_series_equal(on_gpu.findings_["verdict"], on_cpu.findings_["verdict"])
    assert_allclose(on_gpu.images_["score"], on_cpu.images_["score"], atol=1e-3)
    assert on_gpu.summary()["depth_note"] == "" and on_gpu.regions_["share"].notna().any()
    on_gpu.to_html(tmp_path / "report.html", thumbnails=True)


def test_the_finder_the_tracer_and_the_localizer(gpu, model):
    X, y, site = stamped(1, 240, tie=0.5)
    found = ShortcutFinder(model).fit(X, y).predict(X)["cue 1"]
    assert abs(np.corrcoef(found, site)[0, 1]) > 0.9
    assert ShortcutTracer(model).fit(X, y, site).deciding_layer_ is not None

    references = [stamped(0, 300, tie)[:2] for tie in (0.5, 0.95)]
    networks = [train(gpu, *references[0]), model]
    features = [
        LayerFeatureExtractor(network).fit(*reference).transform(X)
        for network, reference in zip(networks, references, strict=True)
    ]
    localizers = [ShortcutLocalizer(PredictionDepth(device=device)) for device in ("cpu", gpu)]
    on_cpu, on_gpu = (localizer.fit(*features) for localizer in localizers)
    assert on_gpu.divergent_layers_ == on_cpu.divergent_layers_


@pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ShortcutWarning")
@pytest.mark.parametrize("method", ["auto", "last_layer", "erase", "fine_tune", "edit", "distill"])
def test_each_repair_and_its_comparison(gpu, model, method):
    X, y, site = stamped(2, 240, tie=0.7)
    repair = ShortcutRepair(model, method, validate=method == "auto", lr=0.01).fit(X, y, site)
    assert next(repair.model_.parameters()).device.type == gpu

    X, y, site = stamped(3, 200, tie=0.6)
    before, after = (ShortcutAudit(m, max_images=80).fit(X, y, site) for m in (model, repair))
    assert after.findings_["effect"].iloc[0] < before.findings_["effect"].iloc[0]
    assert compare_audits(before, after).outcome_


@pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ShortcutWarning")
def test_a_taught_cue_is_masked_and_removed(gpu, model):
    X, y, site = stamped(2, 240, tie=0.7)
    answers = np.where(np.arange(240) < 40, site, -1)
    detector = CueDetector(small_network()[:6].eval(), device=gpu).fit(X, answers)
    assert np.mean(detector.predict(X) == site) > 0.9
    repair = ShortcutRepair(model, "edit", validate=False).fit(X, y, cue=detector.masks(X))
    assert repair.method_ == "edit"


def test_a_scikit_learn_head_on_an_encoder(gpu, model):
    X, y, _ = stamped(2, 240, tie=0.7)
    extractor = LayerFeatureExtractor(copy.deepcopy(model).cpu(), "7", device=gpu)
    pipeline = make_pipeline(extractor, LogisticRegression()).fit(X, y)
    X, y, site = stamped(3, 200, tie=0.6)
    repair = ShortcutRepair(pipeline, "last_layer", validate=False, device=gpu).fit(X, y, site)
    X, y, _ = stamped(4, 100, tie=0.6)
    assert ShortcutAudit(repair, device=gpu).fit(X, y).performance_.performs


@pytest.mark.slow
def test_the_demo(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr("skshortcut._utils.devices._best_device", lambda dtype: gpu)
    assert main(["demo", "--epochs", "2", "--out", str(tmp_path / "demo.png")]) == 0
