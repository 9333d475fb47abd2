"""What the audit makes of giving images another site's look."""

import json

import numpy as np
import pandas as pd
import pytest
from looks import LOOKS, pictures, reader, with_looks

from skshortcut import MultiLabelAudit, ShortcutAudit

pytestmark = pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ResultWarning")


def audit_of(rng, shown, read, severity=0.0, **options):
    X, y, site = pictures(rng, severity=severity)
    audit = ShortcutAudit(reader(*read), scale="logit", **options)
    return audit.fit(with_looks(X, site, rng, *shown), y, {"site": site})


def outcome(audit):
    return tuple(audit.findings_.loc["site", ["verdict", "evidence"]])


@pytest.mark.parametrize("look", ["gamma", "noise", "frame", "cross"])
@pytest.mark.slow
def test_a_used_look_carries_the_gap(look, rng):
    audit = audit_of(rng, [look], [look])
    shares = audit.explained_.loc["site", "share"]
    assert outcome(audit) == ("evidence_of_use", "intervention")
    assert shares.drop("all").idxmax() == LOOKS[look][0] and 0.6 < shares["all"] < 1.3


@pytest.mark.slow
def test_two_cues_and_case_mix_each_have_their_share(rng, tmp_path):
    audit = audit_of(rng, ["tint", "stamp"], ["tint", "stamp"], severity=2)
    found = audit.explained_.loc["site"]
    # Each cue moves the score by 3, and the severity by 2.
    truth = pd.Series({"colour": 3 / 8, "texture": 0, "layout": 3 / 8, "patch": 0, "all": 6 / 8})
    pd.testing.assert_series_equal(found["share"], truth, check_names=False, atol=0.08)
    assert found.loc["all", "share_high"] - found.loc["all", "share_low"] < 0.2
    page = audit.summary()["first_page"]
    assert "Edited images show that it uses site." in page["headline"]
    assert f"{found.loc['colour', 'share']:.0%} through colour" in page["answer"][0]
    pages = []
    for thumbnails in (False, True):
        audit.to_html(tmp_path / "a.html", thumbnails=thumbnails)
        pages.append((tmp_path / "a.html").read_text("utf-8"))
    assert ["images before and after" in page for page in pages] == [False, True]
    assert "What the model reads" in pages[0]


@pytest.mark.parametrize("shown", [[], ["stamp"], ["tint"], ["cross"]])
@pytest.mark.slow
def test_more_severe_cases_are_not_taken_for_use(shown, rng):
    audit = audit_of(rng, shown, [], severity=1.5)
    assert outcome(audit) == ("associated", "association") and audit.decision_ != "clear"
    assert "case mix" not in json.dumps(audit.summary())
    seen = audit.images_
    alone = ShortcutAudit.from_predictions(seen["score"], seen["label"], seen[["site"]])
    assert outcome(alone) == ("associated", "association") and alone.explained_.empty


@pytest.mark.slow
def test_a_cue_that_can_be_removed_but_not_copied_is_confirmed(rng):
    """Smoothing removes stripes, though no aspect of a look can draw them."""
    X, y, site = pictures(rng, 600, tie=0.5)
    audit = ShortcutAudit(reader("stripes"), scale="logit")
    audit.fit(with_looks(X, site, rng, "stripes"), y, {"site": site})
    assert outcome(audit) == ("evidence_of_use", "intervention")
    assert audit.explained_.loc["site", "share"].drop("all").idxmax() == "texture"


@pytest.mark.parametrize("cue", ["watermark", "on some images"])
def test_a_cue_that_no_edit_copies_is_flagged_as_from_the_scores_alone(cue, rng):
    X, y, site = pictures(rng, 600, tie=0.5)
    model = reader("stripes")
    if cue == "watermark":
        X[:, 0, 3, 3] = np.round(X[:, 0, 3, 3], 2) + 0.005 * site

        def model(x):
            return reader()(x) + 8 * (np.sin(100 * np.pi * x[:, 0, 3, 3]) ** 2 - 0.5)
    else:
        X = with_looks(X, site * (rng.random(600) < 0.6), rng, "stripes")

    audit = ShortcutAudit(model, scale="logit").fit(X, y, {"site": site})
    assert outcome(audit) == ("associated", "association") and audit.decision_ == "flagged"
    assert "does not rule it out" in audit.findings_.loc["site", "note"]
    alone = ShortcutAudit.from_predictions(audit.images_["score"], y, {"site": site})
    pd.testing.assert_frame_equal(audit.gaps_, alone.gaps_)


def test_a_bystander_that_carries_a_used_look_is_not_said_to_be_read(rng):
    X, y, site = pictures(rng, 600)
    ward = np.where(rng.random(600) < 0.85, site, 1 - site)
    audit = ShortcutAudit(reader("tint"), scale="logit")
    audit.fit(with_looks(X, site, rng, "tint"), y, {"ward": ward, "site": site})
    assert outcome(audit) == ("evidence_of_use", "intervention")
    assert audit.findings_.loc["ward", ["verdict", "explained_by"]].tolist() == [
        "associated",
        "site",
    ]


def test_an_edit_tells_use_from_wrong_labels_where_the_scores_cannot(rng):
    X, y, site = pictures(rng, 800, tie=0.94)
    audit = ShortcutAudit(reader("tint"), scale="logit")
    audit.fit(with_looks(X, site, rng, "tint"), y, {"site": site})
    alone = ShortcutAudit.from_predictions(audit.images_["score"], y, {"site": site})
    assert (alone.decision_, audit.decision_) == ("open", "flagged")
    assert (
        alone.summary()["decision"]["read_again"] and not audit.summary()["decision"]["read_again"]
    )


def test_a_model_that_any_blemish_disturbs_a_little_is_not_said_to_read_the_mark(rng):
    X, y, site = pictures(rng, 1200, tie=0.5)

    def model(x):
        return reader()(x) + 5 * np.abs(np.diff(x[..., :6, :6])).mean(axis=(1, 2, 3))

    X = with_looks(X, site, rng, "stamp")
    audit = ShortcutAudit(model, scale="logit").fit(X, y, {"site": site})
    assert outcome(audit) == ("associated", "association")


def test_a_property_that_the_site_acts_through_is_not_ruled_out(rng):
    X, y, site = pictures(rng, 1500, tie=0.5)
    X = with_looks(X, site, rng, "tint")
    strong = np.abs(X[:, 0] - X[:, 2]).mean(axis=(1, 2)) > 0.06

    def model(x):
        return reader()(x) + 3 * (np.abs(x[:, 0] - x[:, 2]).mean(axis=(1, 2)) > 0.06)

    audit = ShortcutAudit(model, scale="logit", max_images=200).fit(X, y, {"site": strong})
    assert audit.findings_.loc["colour", "verdict"] == "associated"


@pytest.mark.slow
def test_edits_cost_two_passes_at_most_and_nothing_for_an_attribute_that_is_not_followed(rng):
    X, y, site = pictures(rng)
    X, counts, score = with_looks(X, site, rng, "tint", "stamp"), [], reader("tint", "stamp")

    def model(x):
        counts[-1] += len(x)
        return score(x)

    for attributes in (None, {"sex": np.arange(320) // 2 % 2}, {"site": site}):
        counts.append(0)
        ShortcutAudit(model, scale="logit", max_images=320).fit(X, y, attributes)
    assert counts[0] == counts[1] < counts[2] <= counts[0] + 2 * 320


def test_findings_share_the_edits_and_many_sites_are_pooled(rng):
    X, y, half = pictures(rng)
    site = pd.Categorical(10 * half + rng.integers(10, size=320))

    def model(x):
        return np.c_[reader("tint")(x), reader()(x)]

    audit = MultiLabelAudit(model, scale="logit")
    audit.fit(with_looks(X, half, rng, "tint"), pd.DataFrame({"a": y, "b": y}), {"site": site})
    assert audit.explained_.loc[("a", "site", "colour"), "share"] == pytest.approx(1, abs=0.2)
    assert "b" not in audit.explained_.index


def test_values_that_share_no_label_are_compared_through_one_that_has_both(rng):
    X, y, half = pictures(rng, tie=0.5)
    site = np.where(half == 0, "both", np.where(y == 1, "ill only", "well only"))
    X = with_looks(X, half, rng, "tint")
    X[site == "well only"] = X[site == "well only", ::-1]  # the opposite tint
    audit = ShortcutAudit(reader("tint"), scale="logit").fit(X, y, {"site": site})
    assert audit.explained_.loc[("site", "colour"), "share"] == pytest.approx(1, abs=0.2)
