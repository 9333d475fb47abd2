"""The audit's statistics, on scores whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import torch
from networks import export_onnx
from numpy.testing import assert_allclose
from scans import LESION, Reader, scans, two_sites, verdicts
from scipy import special, stats
from sklearn.metrics import roc_auc_score
from torch import nn

from skshortcut import ShortcutAudit
from skshortcut.injectors import SquareInjector

audit_of = ShortcutAudit.from_predictions


def area(shift):
    """The AUC of two unit normals this far apart."""
    return stats.norm.cdf(shift / np.sqrt(2))


def explanations(audit):
    return audit.findings_["explained_by"].dropna().to_dict()


def test_scores_alone_never_give_evidence_of_use(rng):
    scores, y, site = two_sites(rng, 4000, 6, 0.8)
    audit = audit_of(scores, y, {"site": site})
    assert verdicts(audit) == {"site": "associated"} and not explanations(audit)
    assert audit.findings_.loc["site", "evidence"] == "association"
    assert audit.decision_ == "flagged" and audit.summary()["decision"]["failed"] == []


@pytest.mark.parametrize("pattern", ["one label", "opposite", "both ends", "rare", "many small"])
def test_a_difference_of_any_pattern_is_associated(pattern, rng):
    y, site, age = np.arange(1200) % 2, rng.integers(40, size=1200), rng.normal(size=1200)
    attribute, shift = {
        "one label": (site % 2, site % 2 * y),
        "opposite": (site % 2, (site % 2 - 0.5) * (2 * y - 1)),
        "both ends": (age, np.abs(age)),
        "rare": (pd.Categorical(site), 1.5 * (site == 7)),
        "many small": (pd.Categorical(site), 0.6 * (site % 2)),
    }[pattern]
    sound = 2 * y - 1 + rng.normal(size=1200)
    assert verdicts(audit_of(sound + shift, y, {"a": attribute}))["a"] == "associated"
    assert verdicts(audit_of(sound, y, {"a": attribute}))["a"] != "associated"


def test_a_bystander_is_explained_by_the_attribute_that_it_follows(rng):
    scores, y, site = two_sites(rng, 2400, 1.5)
    ward = np.where(rng.random(2400) < 0.8, site, 1 - site)
    audit = audit_of(scores, y, {"ward": ward, "site": site})
    assert verdicts(audit) == {"ward": "associated", "site": "associated"}
    assert explanations(audit) == {"ward": "site"}
    assert "Allowing for site" in audit.findings_.loc["ward", "note"]


def test_only_the_covariate_that_accounts_for_an_association_is_named(rng):
    scores, y, site = two_sites(rng, 2400, 0)
    severity = site + rng.normal(size=2400)
    covariates = {"weight": rng.normal(size=2400), "severity": severity}
    audit = audit_of(scores + severity, y, {"site": site}, covariates=covariates)
    assert explanations(audit) == {"site": "severity"} and verdicts(audit)["site"] == "associated"
    also_used = audit_of(scores + severity + 2 * site, y, {"site": site}, covariates=covariates)
    assert not explanations(also_used)


def test_a_planted_cue_that_is_left_open_is_not_waived_by_require(rng):
    X, y, attributes = scans(rng, 3000, tie=0.5)
    options = {"require": "site", "max_images": 40, "injectors": {"mark": SquareInjector(size=3)}}
    for min_shift, expected in ((0.5, ("clear", "not_detected")), (0, ("open", "cannot_tell"))):
        audit = ShortcutAudit(Reader(), min_shift=min_shift, **options).fit(X, y, attributes)
        assert (audit.decision_, verdicts(audit)["mark (planted)"]) == expected


def test_a_cue_that_a_covariate_hides_is_still_associated(rng):
    scores, y, site = two_sites(rng, 4000, 0)
    severity = rng.normal(size=4000) - site  # the site's milder cases make up for its cue
    scores += severity + site
    assert verdicts(audit_of(scores, y, {"site": site})) == {"site": "not_detected"}
    allowed_for = audit_of(scores, y, {"site": site}, covariates={"severity": severity})
    assert verdicts(allowed_for) == {"site": "associated"}


def test_two_names_for_one_cue_do_not_let_each_other_off(rng):
    scores, y, site = two_sites(rng, 600, 1.5)
    audit = audit_of(scores, y, {"site": site, "scanner": np.where(site, "x", "z")})
    assert set(verdicts(audit).values()) == {"associated"}
    assert explanations(audit) == {"scanner": "site"}


def test_the_effect_its_interval_and_its_p_value_have_their_closed_forms(rng):
    scores, y, site = two_sites(rng, 4000, 0.15)
    found = audit_of(scores, y, {"site": site}).findings_.loc["site"]
    effect = (
        np.mean([roc_auc_score(site[y == label], scores[y == label]) for label in (0, 1)]) - 0.5
    )
    error = np.sqrt(1 / 12 / 1000)  # of a difference in mean rank between two sets of 2,000
    ends = effect + np.array([0, -1.96, 1.96]) * error
    assert_allclose(found[["effect", "effect_low", "effect_high"]].astype(float), ends, atol=2e-4)
    # An effect counts from 0.1, and is found four times in five from 0.84 errors beyond.
    assert found["detectable_effect"] == pytest.approx(0.1 + 0.84 * error, abs=2e-4)
    # Attributes have half of alpha, and the pooled test has half of that.
    assert stats.norm.isf(found["p_value"] / 8) == pytest.approx(effect / error, rel=0.01)


def test_each_further_attribute_raises_the_p_value(rng):
    scores, y, site = two_sites(rng, 2000, 0.25)
    two, six = (
        audit_of(scores, y, {"site": site} | {f"same {i}": 0 * y for i in range(n)}).findings_
        for n in (1, 5)
    )
    assert six.loc["site", "p_value"] == pytest.approx(3 * two.loc["site", "p_value"])


def test_answers_of_0_and_1_do_not_rule_out_a_cue_that_they_hide(rng):
    scores, y, site = two_sites(rng, 2400, 1)
    answers = (scores + 2 * y - 1 > 0).astype(int)
    found = audit_of(answers, y, {"site": site}).findings_.loc["site"]
    assert found["effect_high"] < 0.1 and found["verdict"] == "cannot_tell"


def test_a_verdict_needs_both_significance_and_size(rng):
    scores, y, site = two_sites(rng, 20000, 0.2)
    small = audit_of(scores, y, {"site": site}).findings_.loc["site"]
    assert small["p_value"] < 1e-9 and small["verdict"] == "not_detected"
    assert verdicts(audit_of(scores, y, {"site": site}, min_effect=0.03))["site"] == "associated"
    few = (two_sites(rng, 60, 0.3) for _ in range(30))
    rows = [audit_of(*case).findings_.iloc[0] for case in few]
    unsure = [row["verdict"] for row in rows if row["effect"] > 0.1 and row["p_value"] > 0.05]
    assert set(unsure) == {"cannot_tell"}


def test_an_edit_needs_both_significance_and_size(rng):
    X, y, _ = scans(rng, 120)
    options = {"injectors": {"mark": SquareInjector(size=3)}}
    found = ShortcutAudit(Reader(0.5), **options).fit(X, y).findings_.loc["mark (planted)"]
    assert found["effect_low"] < found["effect"] < found["effect_high"] < 1.5 * found["effect"]
    strict = ShortcutAudit(Reader(0.5), min_shift=3 * found["effect"], **options).fit(X, y)
    assert (found["verdict"], verdicts(strict)["mark (planted)"]) == (
        "evidence_of_use",
        "not_detected",
    )
    X[1:, :3, :3] = 0.3  # one marked image moves the score far, which proves nothing
    X[0, :3, :3] = 1
    found = ShortcutAudit(Reader(30), scale="logit").fit(X, y).findings_.loc["corners (masked)"]
    assert found["verdict"] == "cannot_tell"


def test_harm_has_its_closed_forms(rng):
    tie, shift = 0.85, 1.5
    scores, y, site = two_sites(rng, 40000, shift, tie)
    harm = audit_of(scores, y, {"site": site}).harm_.loc["site"]

    def mixed(tie):
        same, helped, hurt = 2 * tie * (1 - tie), tie**2, (1 - tie) ** 2
        return same * area(2) + helped * area(2 + shift) + hurt * area(2 - shift)

    names = ["auc", "auc_attribute_alone", "auc_within", "auc_balanced"]
    assert_allclose(harm[names].astype(float), [mixed(tie), tie, area(2), mixed(0.5)], atol=0.007)
    assert harm["auc"] == pytest.approx(roc_auc_score(y, scores))


def test_the_intervals_of_harm_are_as_wide_as_new_samples_vary(rng):
    table = pd.concat([audit_of(*two_sites(rng, 400, 1.5, 0.8)).harm_ for _ in range(40)])
    for name in ("auc", "auc_attribute_alone", "auc_within", "auc_balanced"):
        width = (table[f"{name}_high"] - table[f"{name}_low"]).mean()
        assert width == pytest.approx(3.92 * table[name].std(), rel=0.3)


def test_an_attribute_that_names_each_patient_does_not_predict_the_label(rng):
    patient = np.arange(600) // 4
    y = patient % 2
    harm = audit_of(
        y + rng.normal(size=600), y, {"id": [f"p{number}" for number in patient]}, patient
    ).harm_
    assert harm.loc["id", "auc_attribute_alone"] == pytest.approx(0.5, abs=0.1)


def test_images_that_are_left_out_are_counted(rng):
    scores, y, site = two_sites(rng, 400, 1.5)
    attributes = {
        "drain": np.where(site, "yes", None),
        "site": np.where(np.arange(400) < 2, "tiny", np.where(np.arange(400) % 4 < 2, "a", "b")),
    }
    found = audit_of(scores, y, attributes).findings_
    assert f"blank value: {(site == 0).sum()} images" in found.loc["drain", "note"]
    assert (
        found["verdict"].tolist() == ["cannot_tell"] * 2
        and "“tiny” (2)" in found.loc["site", "note"]
    )


def test_small_classes_are_pooled_and_classes_may_be_objects(rng):
    y, site = np.arange(320) // 8, np.arange(320) % 2
    scores = 3 * np.eye(40)[y] * (1 + 0.6 * site[:, None]) + rng.normal(size=(320, 40))
    names = np.array([f"c{i}" for i in range(40)], dtype=object)
    assert verdicts(audit_of(scores, names[y], {"site": site}, classes=names)) == {
        "site": "associated"
    }
    with pytest.warns(UserWarning, match="5 or more patients"):
        audit_of([0.1, 0.9], [0, 1])


def test_a_model_that_reads_only_a_wide_frame_is_caught(rng):
    y = np.arange(120) % 2
    X = rng.normal(0.4, 0.05, (120, 1, 32, 32)).astype("f4")
    frame = np.pad(np.zeros((22, 22), "f4"), 5, constant_values=1)
    X += 0.1 * y[:, None, None, None] * frame
    audit = ShortcutAudit(lambda x: ((x - 0.45) * frame).sum(axis=(1, 2, 3)))
    assert verdicts(audit.fit(X, y))["border (masked)"] == "cannot_tell"  # it may be the subject
    assert "comes from the border" in " ".join(audit.summary()["first_page"]["answer"])
    audit.fit(X, y, masks=np.tile(1 - frame, (120, 1, 1)))
    assert verdicts(audit)["border (masked)"] == "evidence_of_use"


def test_a_cue_of_the_middle_class_is_planted_though_other_images_carry_it(rng):
    y = np.arange(150) % 3
    X = rng.normal(0.3, 0.05, (150, 16, 16))
    X[LESION] += 0.2 * y[:, None, None]
    X[y == 1, :3, :3] = 1

    def model(x):
        distance = -50 * (x[LESION].mean(axis=(1, 2, 3))[:, None] - [0.3, 0.5, 0.7]) ** 2
        return distance + 8 * x[:, 0, :3, :3].mean(axis=(1, 2))[:, None] * [0, 1, 0] - [0, 4, 0]

    audit = ShortcutAudit(model, injectors={"mark": SquareInjector(size=3)}).fit(X, y)
    assert verdicts(audit)["mark (planted)"] == "evidence_of_use"
    page = audit.summary()["first_page"]
    assert "Adding the planted mark moves its score by" in page["answer"][0]
    assert "Remove the planted mark" in " ".join(page["next"])


def test_operating_points_are_counted_at_the_threshold(rng):
    scores, y, site = two_sites(rng, 500, 1, 0.7)
    chances = special.expit(scores)
    found = audit_of(chances, y, {"site": site}, threshold=0.3).operating_points_.loc["site", "1"]
    flagged, ill = chances[site == 1] >= 0.3, y[site == 1] == 1
    expected = [
        flagged[ill].mean(),
        1 - flagged[~ill].mean(),
        ill[flagged].mean(),
        1 - ill[~flagged].mean(),
    ]
    assert_allclose(found[["sensitivity", "specificity", "ppv", "npv"]], expected)
    exact = stats.binomtest(int(flagged[ill].sum()), int(ill.sum())).proportion_ci()
    assert_allclose(found[["sensitivity_low", "sensitivity_high"]], exact)


def test_an_estimate_equals_a_resampled_truth_and_refuses_unseen_cells(rng):
    scores, y, site = two_sites(rng, 3000, 2, 0.8)
    found = audit_of(scores, y, {"site": site}).estimate({"site": {0: 0.1, 1: 0.9}}, 0.05)
    cell = 2 * site + y
    chances = (np.outer([0.1, 0.9], [0.95, 0.05]).ravel() / np.bincount(cell))[cell]
    rows = rng.choice(3000, 400_000, p=chances)
    flagged, ill = scores[rows] > 0, y[rows] == 1
    truth = [
        roc_auc_score(ill, scores[rows]),
        np.mean(flagged == ill),
        flagged[ill].mean(),
        ill[flagged].mean(),
    ]
    assert_allclose(found[["auc", "accuracy", "sensitivity", "ppv"]], truth, atol=0.004)
    with pytest.raises(ValueError, match="No audited image has label 1 with site '0'"):
        audit_of(scores, y, {"site": site | y}).estimate({"site": {0: 0.5, 1: 0.5}}, 0.2)


def test_the_review_list_starts_with_the_errors_that_the_cue_explains(rng):
    scores, y, site = two_sites(rng, 600, 3, 0.8)
    review = audit_of(scores, y, {"site": site}).review_list(15)
    rows = review.index
    assert len(rows) == 15 and (site[rows] != y[rows]).all() and ((scores > 0) != y)[rows].all()
    assert review["reason"].str.contains("in which site “[01]” pushes").all()


@pytest.fixture(scope="module")
def torch_audit():
    X, y, attributes = scans(np.random.default_rng(0), 200)
    X = X.astype("f4")
    return ShortcutAudit(Reader(0.5).eval()).fit(X, y, attributes), X, y, attributes


@pytest.mark.parametrize("kind", ["function", "scores", "onnx", "onnx, channels last"])
def test_other_kinds_of_model_get_the_torch_models_verdicts(kind, torch_audit, tmp_path):
    expected, X, y, attributes = torch_audit
    model = expected.model
    if kind == "scores":
        found = audit_of(expected.images_["score"], y, attributes)
    elif kind == "function":
        found = ShortcutAudit(lambda x: model(torch.tensor(x)).detach().numpy()).fit(
            X, y, attributes
        )
    else:
        pytest.importorskip("onnxruntime")
        example = torch.zeros(1, 1, 16, 16)  # which fixes the batch at one
        if "last" in kind:
            model, example = (
                nn.Sequential(nn.Flatten(), nn.Unflatten(1, (1, 16, 16)), model),
                example.view(1, 16, 16, 1),
            )
        export_onnx(model, example, tmp_path / "m.onnx")
        found = ShortcutAudit(tmp_path / "m.onnx").fit(X, y, attributes)
    shared = expected.findings_.loc[found.findings_.index].replace("encoded_only", "not_detected")
    if kind == "scores":  # which no edit can confirm
        shared = shared.replace("evidence_of_use", "associated")
    assert len(shared) == (2 if kind == "scores" else len(expected.findings_))
    assert found.findings_["verdict"].tolist() == shared["verdict"].tolist()
    assert_allclose(found.findings_["effect"], shared["effect"], atol=1e-3)
    assert "layers" in found.summary()["left_out"]
