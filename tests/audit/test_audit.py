import re
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from networks import state_of
from numpy.testing import assert_allclose
from scans import Reader, scans, verdicts
from scipy import stats
from sklearn.metrics import roc_auc_score
from torch import nn

from skshortcut import ShortcutAudit
from skshortcut.exceptions import Code
from skshortcut.images import Preprocess
from skshortcut.injectors import ClassPatchInjector, SquareInjector


@pytest.mark.parametrize("mark", [0.0, 0.5])
def test_used_is_told_from_encoded(mark, rng):
    X, y, attributes = scans(rng, 1200)
    anatomy = np.zeros_like(X, dtype=bool)
    anatomy[:, 3:, 3:] = True
    before = state_of(model := Reader(mark))
    audit = ShortcutAudit(model, injectors={"mark": SquareInjector(size=3)}).fit(
        X, y, attributes, masks=anatomy
    )
    found = verdicts(audit)
    used = {cue for cue in found if found[cue] == "evidence_of_use"}
    regions = {"corners (masked)", "outside the anatomy (masked)", "mark (planted)"}
    assert used - {"border (masked)"} == ({"site", *regions} if mark else set())
    assert found["site"] == ("evidence_of_use" if mark else "encoded_only")
    assert (found["age"], found["brightness"], found["size"]) == (
        "not_detected",
        "associated",
        "cannot_tell",
    )
    assert set(audit.findings_.loc[list(regions), "evidence"]) == {"intervention"}
    assert state_of(model) == before

    score, site = audit.images_["score"], attributes["site"] == "B"
    within = np.mean([roc_auc_score(site[y == label], score[y == label]) for label in (0, 1)])
    assert audit.findings_.loc["site", "effect"] == pytest.approx(within - 0.5, abs=0.05)
    assert audit.performance_.auc == pytest.approx(roc_auc_score(y, score))
    if mark:
        worst = audit.group_performance_.query("attribute == 'site' and worst").iloc[0]
        assert (worst["value"], worst["label"], worst["correct"]) == (
            "B",
            0,
            np.mean(score[site & (y == 0)] <= 0),
        )


def test_an_effect_too_small_to_count_is_still_stated(rng):
    X, y, attributes = scans(rng)
    audit = ShortcutAudit(Reader(0.1), min_shift=100, min_effect=0.5).fit(X, y, attributes)
    assert verdicts(audit)["site"] != "evidence_of_use"
    assert "does move with it" in audit.findings_.loc["site", "note"]
    assert "does move with it" not in audit.findings_.loc["age", "note"]


def test_wrong_preprocessing_is_noticed_though_the_model_still_performs(rng):
    X, y, _ = scans(rng, 120)
    pixels, normalise = torch.tensor(X[:, None]).float(), Preprocess(mean=0.4, std=0.2)
    model = nn.Sequential(nn.BatchNorm2d(1), Reader())
    model[0].weight.data, model[0].bias.data = pixels.std()[None], pixels.mean()[None]
    torch.optim.swa_utils.update_bn([normalise(pixels)] * 100, model)
    with warnings.catch_warnings(action="error"):
        ShortcutAudit(model, preprocess=normalise).fit(X, y)
    with pytest.warns(UserWarning, match="sees 0.(19|2|21) times the spread.*0 of the 60 images"):
        audit = ShortcutAudit(model).fit(X, y)
    assert audit.performance_.performs and "preprocessing" in audit.checks_.warnings[0]


def test_columns_of_one_table_in_two_orders_are_refused(rng):
    X, y, attributes = scans(rng, 120)
    table = pd.DataFrame(attributes).assign(y=y).set_axis(rng.permutation(120))
    with warnings.catch_warnings(action="error"):
        ShortcutAudit(Reader()).fit(X, table["y"], table[["site"]])
    with pytest.raises(ValueError, match="different orders"):
        ShortcutAudit(Reader()).fit(X, table["y"], table[["site"]].sort_index())


def test_a_small_group_gets_an_exact_interval_and_an_effect_its_direction(rng):
    X, y, attributes = scans(rng)
    attributes["few"] = np.arange(400) < 24
    audit = ShortcutAudit(Reader(0.5)).fit(X, y, attributes)
    for _, row in audit.group_performance_.query("images == 12").iterrows():
        exact = stats.binomtest(round(12 * row["correct"]), 12).proportion_ci()
        assert_allclose([row["correct_low"], row["correct_high"]], exact)
    assert (audit.group_performance_["images"] == 12).sum() == 2
    assert (
        "the scores for “class 1” are higher where site is “B”"
        in audit.findings_.loc["site", "note"]
    )
    with pytest.raises(ValueError, match="not column names"):
        audit.fit(X, y, ["site"])


def test_empty_cells_are_named(rng):
    X, y, _ = scans(rng)
    site = np.where((y == 1) | (rng.random(400) < 0.5), "B", "A")
    findings = ShortcutAudit(Reader()).fit(X, y, {"same": y, "site": site}).findings_
    assert findings.loc["same", "verdict"] == "cannot_tell"
    assert "“0” with class 1 and “1” with class 0" in findings.loc["same", "note"]
    assert re.search("“A” with class 1.*among class 0 images only", findings.loc["site", "note"])


def test_a_word_among_numbers_is_named(rng):
    X, y, _ = scans(rng)
    with pytest.raises(ValueError, match="'age' mixes numbers with 'about 60'"):
        ShortcutAudit(Reader()).fit(X, y, {"age": ["about 60", *map(str, range(399))]})


@pytest.mark.slow
def test_repeated_patients_do_not_make_evidence(rng):
    linear, flagged = nn.Linear(2, 1), np.zeros(2)
    linear.weight.data = torch.ones(1, 2)
    patient = np.arange(900) // 15
    for _ in range(20):
        y, site = patient % 2, rng.permutation(np.arange(60) // 2 % 2)[patient]
        X = np.c_[2 * y, rng.normal(size=60)[patient]] + rng.normal(size=(900, 2)) / 20
        audit = ShortcutAudit(linear, max_images=20)
        flagged += [
            audit.fit(X, y, {"site": site}, g).findings_.loc["site", "p_value"] < 0.05
            for g in (patient, None)
        ]
    assert flagged[0] <= 2 and flagged[1] >= 8


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Reader(0, 0), "same output"),
        (Reader(1, 0), "no better than chance"),
        (Reader(0, -1), "worse than chance"),
    ],
)
def test_a_model_that_does_not_perform_gets_no_verdict(model, message, rng, tmp_path):
    X, y, attributes = scans(rng, tie=0.5)
    with pytest.warns(UserWarning, match=message):
        audit = ShortcutAudit(model).fit(X, y, attributes)
    audit.to_html(tmp_path / "report.html")
    assert audit.findings_.empty and message in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_outputs_and_classes(rng):
    X, y, attributes = scans(rng, 200)
    findings = nn.Sequential(
        Reader(0.5), nn.Unflatten(0, (-1, 1)), nn.ConstantPad1d((9, 4), 0), nn.Sigmoid()
    )
    with pytest.raises(ValueError, match="14 outputs.*output="):
        ShortcutAudit(findings).fit(X, y)
    named = ShortcutAudit(findings, output=9, classes=["well", "ill"]).fit(
        X, np.where(y, "ill", "well"), attributes
    )
    plain = ShortcutAudit(Reader(0.5)).fit(X, y, attributes)
    assert named.findings_.loc["site", "effect"] == pytest.approx(
        plain.findings_.loc["site", "effect"]
    )
    assert (named.images_["predicted"] == "ill").tolist() == (
        plain.images_["predicted"] == 1
    ).tolist()


@pytest.mark.slow
def test_a_final_sigmoid_or_softmax_changes_no_finding(rng):
    X, y, attributes = scans(rng, 200)
    pair = nn.Sequential(Reader(2, 30), nn.Unflatten(0, (-1, 1)), nn.ConstantPad1d((1, 0), 0))
    for model, last in ((Reader(2, 30), nn.Sigmoid()), (pair, nn.Softmax(dim=1))):
        plain, squashed = (
            ShortcutAudit(m).fit(X, y, attributes).findings_.sort_index()
            for m in (model, nn.Sequential(model, last))
        )
        assert_allclose(squashed["effect"], plain["effect"], atol=0.01)
        assert squashed["verdict"].tolist() == plain["verdict"].tolist()


def test_two_small_logits_are_not_taken_for_a_probability(rng):
    y, model = np.arange(100) % 2, nn.Linear(1, 2, bias=False)
    model.weight.data = torch.tensor([[0.0], [1.0]])
    with pytest.warns(UserWarning, match="gets 0 of the 50 images of class 0"):
        audit = ShortcutAudit(model).fit(np.c_[0.2 + 0.4 * y + rng.random(100) / 5], y)
    assert (audit.images_["predicted"] == 1).all()


@pytest.mark.parametrize(("reliance", "verdict"), [(0, "not_detected"), (1, "evidence_of_use")])
def test_a_cue_for_each_of_three_classes_does_not_cancel_out(reliance, verdict, rng):
    y, X = np.arange(120) % 3, rng.random((120, 16, 16)) / 5
    patches = ClassPatchInjector().fit(X, y).inject(X[:3], cue=[0, 1, 2]).masks
    weights = reliance * patches.astype("f4")
    X[np.arange(120), 5, 5 + y] += 0.7
    weights[range(3), 5, range(5, 8)] = 1
    model = nn.Sequential(nn.Flatten(), nn.Linear(256, 3, bias=False))
    model[1].weight.data = torch.tensor(weights).flatten(1)
    audit = ShortcutAudit(model, injectors={"patch": ClassPatchInjector()}).fit(X, y)
    assert audit.findings_.loc["patch (planted)", "verdict"] == verdict


def test_numbers_and_codes_however_they_are_typed(rng):
    y, age, site = np.arange(1200) % 2, rng.integers(20, 90, 1200), rng.integers(16, size=1200)
    model = nn.Linear(3, 1)
    nn.init.ones_(model.weight), nn.init.constant_(model.bias, -4)
    X = np.c_[3 * y + rng.normal(size=1200), age / 30, site % 2]
    attributes = {
        "nullable": pd.Series([None, *age[1:]], dtype="Int64"),
        "category": pd.Series(site, dtype="category"),
        "codes": site,
    }
    found = ShortcutAudit(model, max_images=100).fit(X, y, attributes).findings_
    assert set(found["verdict"]) == {"associated"} and "up to" in found.loc["nullable", "note"]
    with pytest.raises(ValueError, match="numbers as text"):
        ShortcutAudit(model).fit(X[:200], y[:200], {"age": age[:200].astype(str)})


def test_a_property_whose_highest_value_is_the_commonest(rng):
    X, y, _ = scans(rng, 200)
    images = [x if i % 10 < 7 else x[::2, ::2] for i, x in enumerate(X)]

    def prepare(batch):
        return Preprocess(16)(batch) + 0.1 * (batch.shape[-1] == 16)

    audit = ShortcutAudit(Reader(), preprocess=prepare).fit(images, y)
    assert audit.findings_.loc["size", "verdict"] == "associated"


def test_groups_too_small_for_any_effect_cannot_tell(rng):
    X, y, _ = scans(rng, 40)
    found = ShortcutAudit(Reader()).fit(X, y, {"site": np.arange(40) // 20}).findings_.loc["site"]
    assert found["verdict"] == "cannot_tell" and "Collect about" in found["note"]


def test_what_was_in_training_is_left_out_in_grey_or_colour_with_its_patients(rng):
    X, y, attributes = scans(rng, 120)
    patients, rest = np.arange(120) // 2, np.r_[8:20, 22:120]
    training = {"X_train": np.stack([X[:7]] * 3, axis=-1), "groups_train": [10.0]}
    with pytest.warns(UserWarning, match="used in training.*10 images"):
        audit = ShortcutAudit(Reader()).fit(X, y, attributes, patients, **training)
    assert (audit.checks_.n_images_in_training, audit.checks_.n_groups_in_training) == (7, 5)
    assert audit.checks_.problems[0].code is Code.TRAINING_OVERLAP
    alone = ShortcutAudit(Reader()).fit(
        X[rest], y[rest], pd.DataFrame(attributes).iloc[rest], patients[rest]
    )
    assert audit.images_.index.tolist() == rest.tolist()
    pd.testing.assert_frame_equal(audit.findings_, alone.findings_)
    with pytest.raises(ValueError, match="Every one of these images"):
        ShortcutAudit(Reader()).fit(X, y, None, patients, groups_train=patients)
    with pytest.raises(ValueError, match="'P1', 'p1'"):
        ShortcutAudit(Reader()).fit(X, y, None, [f"P{p}" for p in patients], groups_train=["p1"])


def test_three_classes(rng):
    y, site = np.arange(900) % 3, rng.integers(2, size=900)
    X = np.c_[3 * np.eye(3)[y] + rng.normal(size=(900, 3)), site]
    model = nn.Linear(4, 3)
    for weight, verdict in ((0, "not_detected"), (3, "associated")):
        model.weight.data = torch.tensor(np.c_[np.eye(3), [weight, 0, 0]], dtype=torch.float32)
        assert verdicts(ShortcutAudit(model).fit(X, y, pd.Series(site, name="site"))) == {
            "site": verdict
        }


def test_another_class_order_blank_images_and_an_empty_mask_are_pointed_out(rng):
    y = np.arange(150) % 3
    with pytest.raises(ValueError, match="'Zebra' fits that of 'bee'"):
        ShortcutAudit.from_predictions(
            3 * np.eye(3)[y] + rng.normal(size=(150, 3)), np.array(["ant", "bee", "Zebra"])[y]
        )
    X, y, attributes = scans(rng, 120)
    masks = np.pad(np.ones((120, 10, 10)), [(0, 0), (3, 3), (3, 3)])
    X[:2], masks[5] = 0, 0
    with pytest.warns(UserWarning, match="Blank, with one value in every pixel: 2 images"):
        audit = ShortcutAudit(Reader()).fit(X, y, {"brightness": attributes["site"]}, masks=masks)
    assert audit.findings_.loc["outside the anatomy (masked)", "images_left_out"] == 1
    assert audit.findings_.loc[["brightness", "brightness (measured)"], "kind"].tolist() == [
        "attribute",
        "property",
    ]
