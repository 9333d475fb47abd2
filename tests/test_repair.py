import numpy as np
import pandas as pd
import pytest
import torch
from networks import export_onnx, state_of
from numpy.testing import assert_allclose
from torch import nn

from skshortcut import ShortcutAudit, ShortcutRepair, TorchClassifier, compare_audits
from skshortcut.images import Preprocess
from skshortcut.models import load_model
from skshortcut.repair import METHODS, _linear


def cases(rng, n=600, tie=0.85, n_classes=2, noise=0.25):
    """In 4-pixel images, the first channels show the class, and the last ones the site."""
    y = np.arange(n) % n_classes
    site = np.where(rng.random(n) < tie, y, rng.integers(n_classes, size=n))
    levels = np.c_[
        np.eye(n_classes)[y] + rng.normal(0, noise, (n, n_classes)), np.eye(n_classes)[site]
    ]
    return (
        (levels[..., None, None] + rng.normal(0, 0.05, (n, 2 * n_classes, 4, 4))).astype("f4"),
        y,
        site,
    )


def leaning(weight=2.0, n_classes=2):
    width = 2 * n_classes
    model = nn.Sequential(
        nn.Conv2d(width, width, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(width, n_classes),
    )
    model[0].weight.data, eye = torch.eye(width)[..., None, None], torch.eye(n_classes)
    model[3].weight.data = torch.cat([eye, weight * eye], dim=1)
    nn.init.zeros_(model[0].bias), nn.init.zeros_(model[3].bias)
    return model


def worst_group(repair, rng, n_classes=2):
    X, y, site = cases(rng, 900, 0, n_classes)
    return pd.Series(repair.predict(X) == y).groupby([y, site]).mean().min()


def repair_of(model, *method, **options):
    return ShortcutRepair(model, *method, **{"lr": 0.05, "channel_axis": 1} | options)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", METHODS)
def test_each_method_lifts_the_worst_group_and_changes_only_a_copy(method, n_classes, rng):
    X, y, site = cases(rng, 900, 0.7, n_classes)
    model = leaning(n_classes=n_classes)
    model[0].requires_grad_(False)
    before = state_of(model)
    repair = repair_of(model, method, validate=False).fit(X, y, site)
    assert state_of(model) == before and worst_group(repair, rng, n_classes) > 0.85
    assert str(repair.model_) == str(model) and not repair.model_[0].weight.requires_grad
    assert_allclose(
        repair.predict_proba(X), repair.model_(torch.tensor(X)).softmax(1).detach(), atol=1e-5
    )


def test_auto_keeps_the_best_and_its_model_stands_alone(rng, tmp_path):
    X, y, site = cases(rng)
    repair = repair_of(leaning()).fit(X, y, site)
    results = repair.results_
    assert list(results.index) == ["unchanged", *METHODS] and results["worst_group"].iloc[0] < 0.1
    assert results.loc[repair.method_, "worst_group"] == results["worst_group"].max() > 0.85
    torch.save(repair.model_.state_dict(), tmp_path / "w.pt")
    again, expected = (
        load_model("test_repair:leaning", tmp_path / "w.pt"),
        repair.model_(torch.tensor(X[:5])),
    )
    assert torch.equal(again(torch.tensor(X[:5])), expected)
    runtime = pytest.importorskip("onnxruntime")
    export_onnx(repair.model_, torch.tensor(X[:5]), tmp_path / "m.onnx")
    session = runtime.InferenceSession(tmp_path / "m.onnx")
    assert_allclose(
        session.run(None, {session.get_inputs()[0].name: X[:5]})[0], expected.detach(), atol=1e-4
    )


def test_a_refitted_layer_does_not_favour_the_common_class(rng):
    def draw(y):
        return rng.normal(size=(len(y), 150)) + 0.15 * y[:, None]

    y, new = np.arange(600) % 10 == 0, np.arange(4000) % 2
    layer = _linear.refit(
        draw(y), y * 1, np.where(y, 5, 5 / 9), np.arange(600) % 3, n_outputs=2, has_bias=True
    )
    assert _linear.logits_of(layer, draw(new)).argmax(axis=1).mean() == pytest.approx(0.5, abs=0.07)


def test_a_sound_model_is_kept(rng):
    repair = repair_of(model := leaning(0), ["erase", "last_layer"]).fit(*cases(rng, noise=0.5))
    assert repair.method_ == "unchanged" and repair.model_ is not model
    assert state_of(repair.model_)["values"] == state_of(model)["values"]


def test_it_is_judged_on_other_patients(rng):
    patient = np.arange(800) // 10
    X, y, site = (
        rng.normal(size=(80, 300))[patient] + rng.normal(size=(800, 300)) / 50,
        patient % 2,
        patient // 2 % 2,
    )
    repairs = [
        ShortcutRepair(nn.Linear(300, 2), ["last_layer"]).fit(X, y, site, g)
        for g in (patient, None)
    ]
    assert [repair.method_ for repair in repairs] == ["unchanged", "last_layer"]


def test_without_an_attribute_it_says_what_it_used(rng):
    X, y, _ = cases(rng, tie=0.7)
    with pytest.warns(UserWarning, match="finder's first lead"):
        repair = repair_of(leaning(), "last_layer").fit(X, y)
    assert repair.basis_ == "lead" and worst_group(repair, rng) > 0.85
    with pytest.warns(UserWarning, match="weighted by the model's errors"):
        assert (
            repair_of(leaning(0), ["last_layer"]).fit(*cases(rng, noise=0.5)[:2]).basis_ == "errors"
        )


def test_missing_cells_are_named(rng):
    X, y, site = cases(rng)
    with pytest.raises(ValueError, match="Collect about 30 patients each of: label 0 with '1'"):
        repair_of(leaning()).fit(X, y, y)
    with pytest.warns(UserWarning, match="label 1 with '0' .0 now."):
        repair_of(leaning(), "last_layer").fit(X, y, site | y)


def test_one_layer_is_tuned_with_the_last(rng):
    model = nn.Sequential(nn.Conv2d(4, 4, 1), *leaning())
    repair = repair_of(model, "fine_tune", layer="1", validate=False).fit(*cases(rng))
    moved = [not torch.equal(repair.model_[i].weight, model[i].weight) for i in (0, 1, 4)]
    assert moved == [False, True, True]


@pytest.mark.parametrize("method", ["last_layer", "distill"])
def test_a_transformer(method, rng):
    transformers = pytest.importorskip("transformers")
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "image_size": 4,
        "patch_size": 2,
        "num_channels": 4,
    }
    config = transformers.ViTConfig(
        num_hidden_layers=1, num_attention_heads=1, initializer_range=0.3, **sizes
    )
    repair = repair_of(
        transformers.ViTForImageClassification(config), method, lr=0.01, validate=False
    )
    assert worst_group(repair.fit(*cases(rng, tie=0.6)), rng) > 0.75


def test_an_audit_takes_the_repair_and_notices_its_own_images(rng):
    X, y, site = cases(rng)
    repair = repair_of(leaning(), "last_layer").fit(X, y, site)
    X_new, y_new, site_new = cases(rng)
    audits = [
        ShortcutAudit(m, channel_axis=1).fit(X_new, y_new, site_new) for m in (repair.model, repair)
    ]
    assert compare_audits(*audits).outcome_ == "better"
    with pytest.warns(UserWarning, match="repair was fitted on 600"):
        own = ShortcutAudit(repair).fit(X, y, site)
    with pytest.warns(UserWarning, match="not fair"):
        compare_audits(own, own)


def trainer(model=None, **options):
    settings = {"lr": 0.05, "max_epochs": 12, "schedule": "cosine", "channel_axis": 1}
    return TorchClassifier(leaning() if model is None else model, **settings | options)


@pytest.mark.parametrize("way", ["sample_weight", "groups", "group_dro"])
def test_the_trainer_evens_out_groups(way, rng):
    X, y, site = cases(rng, 1200, 0.85, noise=0.5)
    weights = 1 / np.bincount(2 * y + site)[2 * y + site]
    options = {"groups": {"balance": "groups"}, "group_dro": {"group_dro": 0.1}}.get(way, {})
    given = {"attribute": site} if options else {"sample_weight": weights}
    X_new, y_new, site_new = cases(rng, 2000, 0, noise=0.5)
    plain, even = (
        fitted.score(X_new[y_new != site_new], y_new[y_new != site_new])
        for fitted in (trainer().fit(X, y), trainer(**options).fit(X, y, **given))
    )
    assert plain < 0.75 and even > 0.85


def test_training_on_keeps_preprocess_rates_and_frozen_statistics(rng):
    X, y, _ = cases(rng, 100)
    model = nn.Sequential(nn.BatchNorm2d(4).requires_grad_(False), *leaning())
    first = trainer(model, preprocess=Preprocess(mean=3.0), max_epochs=1).fit(X, y)
    assert_allclose(
        trainer(first, lr=0, max_epochs=1).fit(X, y).predict_proba(X), first.predict_proba(X)
    )
    assert not first.model_[0].running_mean.any()

    def two_rates(parameters, **_):
        *body, bias = parameters
        return torch.optim.SGD([{"params": body, "lr": 0}, {"params": [bias]}], lr=0.1)

    tuned = trainer(optimizer=two_rates, max_epochs=2).fit(X, y).model_
    assert torch.equal(tuned[3].weight, leaning()[3].weight) and tuned[3].bias.any()
