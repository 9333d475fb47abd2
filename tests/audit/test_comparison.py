"""Comparisons of two audits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scans import Reader, scans
from sklearn.metrics import roc_auc_score

from skshortcut import ShortcutAudit, compare_audits

audit_of = ShortcutAudit.from_predictions


def two_models(rng, n=600):
    y = np.arange(n) % 2
    site = np.where(rng.random(n) < 0.8, y, 1 - y)
    sound = 2 * y - 1 + rng.normal(size=n)
    return [sound + 3 * site - 1.5, sound], y, site


def test_a_comparison_has_the_differences_that_are_counted_directly(rng, tmp_path):
    scores, y, site = two_models(rng)
    audits = [audit_of(s, y, {"<b>": site}) for s in scores]
    found = compare_audits(*audits)
    shares = [pd.Series((s > 0) == y).groupby([site, y]).mean() for s in scores]
    assert_allclose(found.groups_["difference"], shares[1] - shares[0])
    assert_allclose(found.worst_.loc["<b>", ["before", "after"]], [s.min() for s in shares])
    assert found.overall_.loc["auc", "difference"] == pytest.approx(
        np.diff([roc_auc_score(y, s) for s in scores])[0]
    )
    assert (found.outcome_, compare_audits(*audits[::-1]).outcome_) == ("better", "worse")
    same = compare_audits(audits[0], audits[0])
    assert same.outcome_ == "unclear" and not same.harm_[["difference_low", "difference_high"]].any(
        axis=None
    )
    found.to_html(tmp_path / "c.html")
    assert (
        "The second model is better" in (page := (tmp_path / "c.html").read_text("utf-8"))
        and "<b>" not in page
    )


@pytest.mark.slow
def test_paired_intervals_are_as_wide_as_new_samples_vary(rng):
    rows = []
    for _ in range(30):
        scores, y, site = two_models(rng)
        found = compare_audits(*(audit_of(s, y, {"site": site}) for s in scores))
        rows.append(
            [found.harm_.loc["site", "auc_balanced"], found.groups_.iloc[1], found.worst_.iloc[0]]
        )
    for table in map(pd.DataFrame, zip(*rows, strict=True)):
        width = (table["difference_high"] - table["difference_low"]).mean()
        assert width == pytest.approx(3.92 * table["difference"].std(), rel=0.35)


def test_audits_of_other_images_are_refused(rng):
    (X, y, attributes), other = scans(rng, 60), scans(rng, 60)[0]
    first, second = (ShortcutAudit(Reader()).fit(images, y, attributes) for images in (X, other))
    with pytest.raises(ValueError, match="differ in the images"):
        compare_audits(first, second)


@pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ResultWarning")
@pytest.mark.parametrize("second", ["shifted", "as good", "noise"])
def test_only_a_real_gain_is_better(second, rng):
    (scores, _), y, site = two_models(rng, 1200)
    first, as_good = scores + rng.normal(0, 0.5, (2, 1200))
    other = {"shifted": first + 1, "as good": as_good, "noise": rng.normal(size=1200)}[second]
    outcome = compare_audits(*(audit_of(s, y, {"site": site}) for s in (first, other))).outcome_
    assert outcome == ("worse" if second == "noise" else "unclear")


def test_no_rescaling_or_threshold_changes_the_outcome(rng):
    scores, y, site = two_models(rng)
    before = audit_of(scores[0], y, {"site": site})
    plain = compare_audits(before, audit_of(scores[1], y, {"site": site}))
    moved = audit_of(np.exp(scores[1]) + 5, y, {"site": site}, threshold=8)
    pd.testing.assert_frame_equal(compare_audits(before, moved).ranking_, plain.ranking_)
    within = roc_auc_score(y[site == 1], scores[1][site == 1])
    assert plain.ranking_.loc[("site", "1"), "after"] == pytest.approx(within)


def test_the_page_names_both_models_and_who_gains_and_loses(rng):
    y, site = np.arange(2000) % 2, np.where(np.arange(2000) < 1000, "north", "south")
    sides = {
        name: (y - 0.5) * np.where(site == best, 3, 0.7) + rng.normal(size=2000)
        for name, best in (("old", "north"), ("new", "south"))
    }
    audits = (audit_of(pd.Series(s, name=name), y, {"site": site}) for name, s in sides.items())
    found = compare_audits(*audits).summary()
    assert (
        found["outcome"] == "mixed" and "“old”" in found["subject"] and "“new”" in found["subject"]
    )
    assert "“south”" in found["gains"][0] and "“north”" in found["losses"][0]


@pytest.mark.slow
def test_reading_a_site_backwards_is_no_gain_if_wrong_labels_could_explain_it(rng):
    site = rng.integers(2, size=4000)
    is_ill = rng.random(4000) < np.where(site, 0.8, 0.1)
    y = is_ill ^ (rng.random(4000) < 0.05)
    blind = 2.2 * (is_ill - 0.5) + rng.normal(size=4000)

    def compare(first, second, **options):
        return compare_audits(*(audit_of(s, y, {"site": site}, **options) for s in (first, second)))

    assert compare(blind, blind - 0.4 * site, label_noise=0).outcome_ == "better"
    for pair in ((blind, blind - 0.4 * site), (blind - 0.4 * site, blind)):
        found = compare(*pair)
        assert found.outcome_ == "unclear" and "wrong labels" in found.summary()["headline"]
    assert compare(blind, blind + 2 * is_ill).outcome_ == "better"


def test_the_rates_in_use_stand_beside_the_headline(rng):
    scores, y, site = two_models(rng)
    before, after = (np.mean(s[y == 1] > 0) for s in scores)
    figures = compare_audits(*(audit_of(s, y, site) for s in scores)).summary()["figures"]
    assert figures.startswith("At the default threshold")
    assert f"sensitivity went from {before:.0%} to {after:.0%}" in figures
