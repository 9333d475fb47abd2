"""The one rule behind the headline and the exit code, on scores whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scans import two_sites, verdicts
from scipy import special
from sklearn.metrics import roc_auc_score

from skshortcut import MultiLabelAudit, ShortcutAudit
from skshortcut.experiments.benchmarks._decisions import AUDITS, simulate_outcomes

audit_of = ShortcutAudit.from_predictions
pytestmark = pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ResultWarning")
FLAGGED = ["a noisy site", "a site where it is a coin", "an interaction", "a used source"]
FLAGGED += ["twin attributes, one row apart"]


@pytest.mark.parametrize("situation", AUDITS)
def test_a_sound_model_is_not_flagged_and_an_unsound_one_is_not_clear(situation):
    tags = {"part": "decision", "situation": situation, "images": 2400, "draws": 2}
    found, truth = simulate_outcomes(tags, stream=7), AUDITS[situation][0]
    if truth == "unsound":
        assert "clear" not in found["outcome"]
        assert situation not in FLAGGED or set(found["outcome"]) == {"flagged"}
    else:
        assert not found["accused"].any()
        assert truth == "uneven" or "flagged" not in found["outcome"]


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
    assert found == {"site / sex": "evidence_of_use", "site": "not_detected", "sex": "not_detected"}
    noisy = scores + 6 * (site ^ sex) * rng.normal(size=8000)
    worse = audit_of(noisy, y, attributes).gaps_.query("outcome == 'worse'").index
    assert {key[:2] for key in worse} == {("site / sex", "0 / 1"), ("site / sex", "1 / 0")}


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
