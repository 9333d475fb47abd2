import numpy as np
import pandas as pd
import pytest
import torch
from leaning import cases, leaning
from networks import export_onnx, state_of
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from torch import nn

from skshortcut import ShortcutAudit, ShortcutRepair, compare_audits
from skshortcut.models import load_model
from skshortcut.repair._linear import WeightedRegression


def worst_group(repair, rng, n_classes=2):
    X, y, site = cases(rng, 900, 0, n_classes)
    return pd.Series(repair.predict(X) == y).groupby([y, site]).mean().min()


def repair_of(model, *method, **options):
    return ShortcutRepair(model, *method, **{"lr": 0.05, "channel_axis": 1} | options)


@pytest.mark.usefixtures("few_penalties")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", ["erase", "last_layer", "fine_tune", "distill"])
def test_each_method_lifts_the_worst_group_and_changes_only_a_copy(method, n_classes, rng):
    X, y, site = cases(rng, 900, 0.7, n_classes)
    model = leaning(n_classes=n_classes)
    model[0].requires_grad_(False)
    before = state_of(model)
    repair = repair_of(model, method, validate=False, prevalence=0.5).fit(X, y, site)
    assert state_of(model) == before and worst_group(repair, rng, n_classes) > 0.85
    assert str(repair.model_) == str(model) and not repair.model_[0].weight.requires_grad
    assert_allclose(
        repair.predict_proba(X), repair.model_(torch.tensor(X)).softmax(1).detach(), atol=1e-5
    )


@pytest.mark.slow
def test_auto_keeps_the_best_and_its_model_stands_alone(rng, tmp_path):
    X, y, site = cases(rng)
    repair = repair_of(leaning(), prevalence=0.5).fit(X, y, site)
    results = repair.results_
    assert list(results.index) == ["unchanged", "erase", "last_layer", "edit"]
    assert list(repair.skipped_) == ["fine_tune", "distill"]
    assert results.loc["unchanged", "worst_group"] < 0.1
    assert repair.method_ == (results["auc_balanced"] + results["auc_edited"]).idxmax()
    assert worst_group(repair, rng) > 0.85
    torch.save(repair.model_.state_dict(), tmp_path / "w.pt")
    again, expected = (
        load_model("leaning:leaning", tmp_path / "w.pt"),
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
    regression = WeightedRegression(draw(y), y * 1, np.where(y, 5, 5 / 9))
    layer = regression.fit_by_cross_validation(np.arange(600) % 3)
    assert layer.logits(draw(new)).argmax(axis=1).mean() == pytest.approx(0.5, abs=0.07)


def test_a_sound_model_is_kept(rng):
    with pytest.warns(UserWarning, match="No repair helps.*do not show that the model relies"):
        repair = repair_of(model := leaning(0), ["erase", "last_layer"]).fit(*cases(rng, noise=0.5))
    assert repair.method_ == "unchanged" and repair.model_ is not model
    assert state_of(repair.model_)["values"] == state_of(model)["values"]


def test_a_stated_prevalence_also_holds_where_no_repair_helps(rng):
    X, y, site = cases(rng, noise=0.5)
    with pytest.warns(UserWarning, match="No repair helps"):
        low, high = (
            repair_of(leaning(0), ["erase"], prevalence=p).fit(X, y, site).model_(torch.tensor(X))
            for p in (0.2, 0.8)
        )
    assert_allclose((high - low).diff().detach(), np.log(16), rtol=1e-4)


@pytest.mark.parametrize("tail", [nn.Softsign(), nn.Tanh()])
def test_a_prevalence_that_an_unchanged_model_cannot_take_is_refused(tail, rng):
    model, data = nn.Sequential(leaning(0), tail), cases(rng, noise=0.5)
    with pytest.warns(UserWarning, match="No repair helps"):
        repair_of(model).fit(*data)
    with pytest.raises(ValueError, match="cannot be moved to a prevalence"):
        repair_of(model, prevalence=0.2).fit(*data)


def test_a_few_counterexamples_are_enough_to_keep_a_repair(rng):
    y = np.arange(160) % 2
    site = np.where(np.arange(160) // 2 % 8 == 0, 1 - y, y)
    model = nn.Linear(2, 1)
    model.weight.data, model.bias.data = torch.tensor([[1.0, 2.0]]), torch.tensor([-1.5])
    for _ in range(4):
        X = np.c_[y + rng.normal(size=160), site]
        assert ShortcutRepair(model, ["erase"], label_noise=0).fit(X, y, site).method_ == "erase"


@pytest.mark.slow
def test_it_is_judged_on_other_patients(rng):
    patient = np.arange(800) // 10
    X, y, site = (
        rng.normal(size=(80, 300))[patient] + rng.normal(size=(800, 300)) / 50,
        patient % 2,
        patient // 2 % 2,
    )
    repairs = [
        ShortcutRepair(nn.Linear(300, 2), ["last_layer"], classes=[0, 1]).fit(X, y, site, groups)
        for groups in (patient, None)
    ]
    by_patient, by_image = (repair.results_.loc["last_layer", "auc_balanced"] for repair in repairs)
    assert by_patient < 0.7 and by_image > 0.99


def test_without_an_attribute_no_lead_is_removed(rng):
    X, y, _ = cases(rng, tie=0.7)
    with pytest.warns(UserWarning, match="weighted by the model's errors"):
        repair = repair_of(leaning(), "last_layer").fit(X, y)
    assert repair.basis_ == "errors" and "label 1" in repair.results_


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


@pytest.mark.slow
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
    model, (X, y, site) = transformers.ViTForImageClassification(config).eval(), cases(rng, tie=0.6)
    if roc_auc_score(y, model(torch.tensor(X)).logits.diff().detach()) < 0.5:
        model.classifier.weight.data *= -1
    repair = repair_of(model, method, lr=0.01, validate=False, prevalence=0.5)
    assert worst_group(repair.fit(X, y, site), rng) > 0.75


@pytest.mark.slow
def test_an_audit_takes_the_repair_and_leaves_out_its_own_images(rng):
    X, y, site = cases(rng)
    repair = repair_of(leaning(), "last_layer").fit(X, y, site)
    X_new, y_new, site_new = cases(rng)
    audits = [
        ShortcutAudit(m, channel_axis=1).fit(X_new, y_new, site_new) for m in (repair.model, repair)
    ]
    assert compare_audits(*audits).outcome_ == "better"
    with pytest.raises(ValueError, match="Every one of these images"):
        ShortcutAudit(repair).fit(X, y, site)
    both = [
        np.concatenate(pair) for pair in ((X[:50], X_new), (y[:50], y_new), (site[:50], site_new))
    ]
    with pytest.warns(UserWarning, match="in the repair: 50 images"):
        mixed = [ShortcutAudit(m, channel_axis=1).fit(*both) for m in (repair.model, repair)]
    assert_allclose(compare_audits(*mixed).harm_, compare_audits(*audits).harm_, atol=1e-6)
