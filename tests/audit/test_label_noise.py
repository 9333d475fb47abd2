"""What the audit makes of wrong labels."""

import json

import numpy as np
import pytest

from skshortcut import ShortcutAudit

audit_of = ShortcutAudit.from_predictions


def study(rng, prevalences, shift=0.0, wrong=0.05, n=2400):
    """Scores that follow the disease and so much of the site, with some wrong labels."""
    site = rng.integers(len(prevalences), size=n)
    is_ill = rng.random(n) < np.array(prevalences)[site]
    scores = 3 * (is_ill - 0.5) + rng.normal(size=n) + shift * (site % 2 - 0.5)
    return scores, (is_ill ^ (rng.random(n) < wrong)).astype(int), {"site": site}


@pytest.mark.parametrize(
    "prevalences", [(0.1, 0.8), (0.02, 0.5), (0.95, 0.3), (0.05, 0.9) * 4], ids=str
)
def test_wrong_labels_flag_a_blind_model_only_if_none_are_allowed_for(prevalences, rng):
    explanations = []
    for _ in range(3):
        case = study(rng, prevalences)
        audit = audit_of(*case)
        assert audit.decision_ == "open"
        explanations.append(audit.findings_.loc["site", "explained_by"])
        assert audit_of(*case, label_noise=0).decision_ == "flagged"
    assert explanations.count("wrong labels") >= 2
    assert audit_of(*case, fail_on=["associated"]).decision_ == "flagged"


def test_wrong_labels_among_three_classes(rng):
    site = rng.integers(2, size=6000)
    truth = np.where(rng.random(6000) < 0.9, site, rng.integers(3, size=6000))
    y = (truth + (rng.random(6000) < 0.05) * rng.integers(1, 3, 6000)) % 3
    scores = 4 * np.eye(3)[truth] + rng.normal(size=(6000, 3))
    assert audit_of(scores, y, {"site": site}).decision_ == "open"
    assert audit_of(scores, y, {"site": site}, label_noise=0).decision_ == "flagged"


@pytest.mark.parametrize("prevalences", [(0.5, 0.5), (0.25, 0.75), (0.01, 0.01)], ids=str)
def test_a_cue_beyond_what_wrong_labels_could_do_is_flagged(prevalences, rng):
    audit = audit_of(*study(rng, prevalences, shift=3, wrong=0, n=6000))
    assert audit.decision_ == "flagged" and audit.findings_["explained_by"].isna().all()
    assert not audit.summary()["decision"]["read_again"]


def test_the_allowance_does_not_keep_a_sound_model_with_right_labels_from_being_clear(rng):
    assert audit_of(*study(rng, (0.2, 0.8), wrong=0, n=6000)).decision_ == "clear"


def test_the_page_names_the_images_to_read_again(rng, tmp_path):
    scores, y, attributes = study(rng, (0.1, 0.8))
    audit = audit_of(scores, y, attributes)
    is_suspect = (attributes["site"] == 0) & (y == 1)
    summary = audit.summary(class_names=["well", "ill"])
    first = summary["decision"]["read_again"][0]
    assert (first["value"], first["label"], first["images"]) == ("0", 1, is_suspect.sum())
    assert first["wrong_share"] == pytest.approx(0.9 * 0.05 / 0.14, abs=0.06)
    assert "wrong labels could explain" in summary["first_page"]["headline"]
    assert (
        f"the {is_suspect.sum()} labelled ill where site is “0”" in summary["first_page"]["next"][0]
    )
    assert "wrong labels" in set(audit.gaps_["explained_by"])
    assert audit.review_list(10)["reason"].str.contains("Read it again").all()
    audit.to_html(tmp_path / "a.html")
    assert "Labels to check" in (tmp_path / "a.html").read_text("utf-8")


def test_the_review_list_has_the_blanks_that_are_to_be_read_again(rng):
    scores, y, attributes = study(rng, (0.03, 0.9, 0.9), wrong=0.03, n=4000)
    is_blank = attributes["site"] == 0
    audit = audit_of(scores, y, {"site": np.where(is_blank, None, attributes["site"])})
    cells = audit.summary()["decision"]["read_again"]
    assert ("(blank)", 1) in [(cell["value"], cell["label"]) for cell in cells]

    missed = np.flatnonzero(is_blank & (y == 1) & (scores < 0))
    reasons = audit.review_list(len(y)).loc[missed, "reason"]
    assert len(reasons) and reasons.str.contains("Read it again").all()


def test_rare_values_are_not_named_among_the_images_to_read_again(rng):
    scores, y, attributes = study(rng, (0.03, 0.9), n=4000)
    site = attributes["site"].astype(str).astype(object)
    site[:40] = [f"MRN{row // 2}" for row in range(40)]
    y[:40] = np.arange(40) % 2
    summary = audit_of(scores, y, {"site": site}).summary()
    assert "MRN" not in json.dumps(summary)

    rare = [cell for cell in summary["decision"]["read_again"] if cell["value"] == "(rare values)"]
    assert rare and all(cell["images"] == 20 for cell in rare)


def test_a_pair_does_not_repeat_the_doubt_about_one_of_its_attributes(rng):
    scores, y, attributes = study(rng, (0.1, 0.8), n=6000)
    attributes["sex"] = rng.integers(2, size=6000)
    decision = audit_of(scores, y, attributes).summary()["decision"]
    assert list(decision["open"]) == ["site"] and len(decision["read_again"]) == 2
    assert audit_of(scores, y, attributes, require="sex").decision_ == "clear"


@pytest.mark.parametrize("label_noise", [-0.1, 0.5, 5, "0.05"])
def test_a_share_that_cannot_be_is_refused(label_noise, rng):
    with pytest.raises(ValueError, match="label_noise"):
        audit_of(*study(rng, (0.5, 0.5), n=100), label_noise=label_noise)
