"""The one rule behind the headline and the exit code, on scores whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from realdata import data_file
from scans import two_sites, verdicts
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skshortcut import MultiLabelAudit, ShortcutAudit
from skshortcut.audit import _budget
from skshortcut.experiments.benchmarks._audit_rates import truth_of
from skshortcut.experiments.benchmarks._audit_trials import audit_simulated_scores
from skshortcut.experiments.benchmarks._scenarios import draw_scenario

audit_of = ShortcutAudit.from_predictions
pytestmark = pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ResultWarning")


@pytest.mark.slow
def test_on_random_scenarios_no_sound_model_is_flagged_and_no_harmful_cue_is_clear():
    trials = pd.DataFrame([audit_simulated_scores(draw_scenario(seed)) for seed in range(40)])
    harmful = trials["decision"][truth_of(trials) == "harmful cue"]
    sound = trials["decision"][(trials["reliance"] == 0) & (trials["case_mix"] == 0)]
    assert min(len(harmful), len(sound)) >= 4
    assert "clear" not in set(harmful) and "flagged" in set(harmful)
    assert "flagged" not in set(sound) and not trials["any_evidence_of_use"].any()


def test_the_ways_to_flag_a_model_share_one_alpha():
    edits = _budget.REGION_AND_CUE_EDITS + _budget.ATTRIBUTE_EDITS
    harms = _budget.AUC_LOSSES + _budget.GROUP_GAPS + _budget.WRONG_LABEL_RATE
    assert edits + harms == pytest.approx(1)


def test_an_association_without_a_harm_leaves_the_decision_open(rng):
    y, site = np.arange(4000) % 2, rng.integers(2, size=4000)
    scores = 6 * y - 3 + rng.normal(size=4000) + site - 0.5  # too few errors for a harm
    audit = audit_of(scores, y, {"site": site})
    assert (audit.decision_, verdicts(audit)["site"]) == ("open", "associated")
    assert "scores differ by site" in audit.summary()["first_page"]["headline"]
    assert audit_of(scores, y, {"site": site}, fail_on=["associated"]).decision_ == "flagged"


def test_an_auc_that_rests_on_an_attribute_flags_without_a_threshold(rng):
    scores, y, site = two_sites(rng, 1000, 5, 0.75)
    decision = audit_of(50 + scores, y, {"site": site}).summary()["decision"]
    assert decision["status"] == "flagged" and not decision["worse"]
    assert decision["rests"][0]["auc"] == pytest.approx(roc_auc_score(y, scores))


def test_a_few_more_false_alarms_for_a_rare_disease_are_not_cleared(rng):
    y, site = rng.random(20000) < 0.05, rng.integers(2, size=20000)
    scores = 6 * y - 3 + rng.normal(size=20000)
    assert audit_of(scores, y, {"site": site}).decision_ == "clear"
    is_false_alarm = (site == 1) & ~y & (rng.random(20000) < 0.04)
    audit = audit_of(scores + 6 * is_false_alarm, y, {"site": site})
    assert audit.decision_ == "open" and set(audit.gaps_["outcome"]) == {"ruled_out"}


@pytest.mark.parametrize(("cohort", "decision"), [("kidney", "flagged"), ("lung", "open")])
def test_real_slides_where_race_is_all_shortcut_and_the_lung_subtype_is_not(cohort, decision):
    slides = dict(np.load(data_file("tcga_slides.npz")))
    label = slides["race" if cohort == "kidney" else "subtype"]
    rows = (slides["cohort"] == cohort) & np.isin(label, ["B", "W", *set(slides["subtype"])])
    y, patients = label[rows] == min(label[rows]), slides["patient_id"][rows]
    head = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=1000))
    scores = cross_val_predict(
        head,
        slides["slide_mean"][rows],
        y,
        groups=patients,
        cv=GroupKFold(),
        method="predict_proba",
    )
    audit = audit_of(scores, y, {"hospital": slides["hospital"][rows]}, patients)
    assert (audit.decision_, verdicts(audit)["hospital"]) == (decision, "associated")


def test_the_gate_opens_only_for_named_attributes_with_enough_images(rng):
    scores, y, site = two_sites(rng, 4000, 0)
    both = {"site": site, "rare": np.arange(4000) < 12}
    assert audit_of(scores, y, {"site": site}).decision_ == "clear"
    assert audit_of(scores, y).decision_ == "open"
    assert audit_of(scores[:200], y[:200], {"site": site[:200]}).decision_ == "open"
    assert audit_of(scores, y, both).decision_ == "open"
    assert audit_of(scores, y, both, require=["site"]).decision_ == "clear"
    assert audit_of(scores, y, both, fail_on=["cannot_tell"]).decision_ == "flagged"
    assert audit_of(50 + scores, y, {"site": site}).decision_ == "open"  # no threshold is known
    assert audit_of(rng.normal(size=4000), y, {"site": site}).decision_ == "no_verdict"
    with pytest.raises(ValueError, match="require"):
        audit_of(scores, y, both, require=["scanner"])


def test_require_hides_nothing_that_is_shown(rng):
    scores, y, site = two_sites(rng, 4000, 1)
    attributes = {"site": site, "sex": rng.integers(2, size=4000)}
    assert audit_of(scores, y, attributes, require=["sex"]).decision_ == "flagged"


def test_gaps_are_those_counted_directly_and_max_gap_sets_the_bar(rng):
    y, site = np.arange(6000) % 2, np.arange(6000) % 6 < 2
    scores = 2 * y - 1 + (1 + 1.5 * site) * rng.normal(size=6000)
    audit = audit_of(scores, y, {"site": site})
    gaps = audit.gaps_.loc["site", "True"]
    for column, rows in (("own", site), ("rest", ~site)):
        flagged, ill = scores[rows] >= 0, y[rows] == 1
        expected = [roc_auc_score(ill, scores[rows]), flagged[ill].mean(), 1 - flagged[~ill].mean()]
        assert_allclose(gaps.loc[["auc", "sensitivity", "specificity"], column], expected)
    assert (audit.decision_, verdicts(audit)["site"]) == ("flagged", "not_detected")
    assert audit_of(scores, y, {"site": site}, max_gap=0.3).decision_ == "clear"


def test_the_intervals_of_gaps_are_as_wide_as_new_patients_vary(rng):
    patient, tables = np.arange(900) // 3, []
    y, site = patient % 2, patient % 6 < 2
    for _ in range(40):
        scores = y - 0.5 + rng.normal(size=300)[patient] + rng.normal(size=900) / 3
        tables.append(audit_of(scores, y, {"site": site}, patient).gaps_.loc["site", "True"])
    for _, own in pd.concat(tables).groupby("measure"):
        width = (own["gap_high"] - own["gap_low"]).mean()
        assert width == pytest.approx(3.92 * own["gap"].std(), rel=0.3)


def test_a_cue_or_a_harm_in_two_attributes_together_is_named(rng):
    y, (site, sex) = np.arange(8000) % 2, rng.integers(2, size=(2, 8000))
    scores, attributes = 2 * y - 1 + rng.normal(size=8000), {"site": site, "sex": sex}
    found = verdicts(audit_of(scores + (site ^ sex) - 0.5, y, attributes))
    assert found == {"site / sex": "associated", "site": "not_detected", "sex": "not_detected"}
    noisy = scores + 6 * (site ^ sex) * rng.normal(size=8000)
    worse = audit_of(noisy, y, attributes).gaps_.query("outcome == 'worse'").index
    assert {key[:2] for key in worse} == {("site / sex", "0 / 1"), ("site / sex", "1 / 0")}


def test_a_pair_is_tested_also_for_many_sites_of_one_size(rng):
    y, sex, site = np.arange(3600) % 2, np.arange(3600) // 2 % 2, np.arange(3600) // 360
    scores = 2 * y - 1 + rng.normal(size=3600) + (site % 2 ^ sex) - 0.5
    assert verdicts(audit_of(scores, y, {"site": site, "sex": sex}))["site / sex"] == "associated"


def test_calibration_shows_a_shift_that_the_auc_does_not(rng):
    logits, scanner = rng.normal(-1, 1.5, 6000), np.arange(6000) % 2
    y = rng.random(6000) < special.expit(logits)
    chances = special.expit(logits + scanner)
    table = audit_of(chances, y, {"scanner": scanner}).calibration_.loc["scanner"]
    expected = [y[scanner == s].sum() / chances[scanner == s].sum() for s in (0, 1)]
    assert_allclose(table["ratio"], expected)
    assert table.loc["1", "ratio_high"] < 0.8 and table.loc["0", "ratio_high"] > 1


def test_several_findings_are_clear_only_if_each_is(rng):
    scores, y, site = two_sites(rng, 4000, 0)
    for second, decision in ((scores, "clear"), (scores - 9, "open"), (scores + site, "flagged")):
        audit = MultiLabelAudit.from_predictions(np.c_[scores, second], np.c_[y, y], {"site": site})
        assert audit.decision_ == audit.summary()["status"] == decision
