"""Many values as a sample of sites: ``new_site_``, and clearing them together."""

import base64
import re

import numpy as np
import pandas as pd
import pytest
from scipy import special

from skshortcut import MultiLabelAudit, ShortcutAudit

SENSITIVITY = special.ndtr(1)  # and the specificity, of a sound model


def study(rng, n_sites=40, size=120):
    """Return a sound model's scores, the labels, and the number of each image's site."""
    sites = np.repeat(np.arange(n_sites), size)
    y = np.arange(len(sites)) % 2
    return 2 * y - 1 + rng.normal(size=len(y)), y, sites


def with_hits(scores, y, sites, n_hits):
    """Set how many of each site's ill are found. The lowest scores move, so the ranks hardly do."""
    rank = pd.Series(-scores).groupby([sites, y]).rank().to_numpy()
    return np.where(y == 1, np.abs(scores) * np.where(rank <= n_hits, 1, -0.01), scores)


def audit_of(scores, y, sites, *arguments, **parameters):
    hospitals = {"hospital": pd.Series(sites).map("H{}".format)}
    return ShortcutAudit.from_predictions(scores, y, hospitals, *arguments, **parameters)


def test_small_sites_that_are_alike_are_cleared_together(rng):
    audit = audit_of(*study(rng))
    assert audit.decision_ == "clear"
    assert audit.findings_.loc["hospital", "verdict"] == "not_detected"
    assert (audit.gaps_["outcome"] == "open").any()  # the table speaks of each site alone
    page = audit.summary()["first_page"]
    assert "cleared together, so one small group could still be" in page["headline"]

    ranges = audit.new_site_.loc["hospital"]
    truth = {"auc": special.ndtr(2**0.5), "sensitivity": SENSITIVITY, "specificity": SENSITIVITY}
    assert ranges["typical"].to_dict() == pytest.approx(truth, abs=0.015)
    assert (ranges["high"] - ranges["low"] < 0.12).all()
    low, high = ranges.loc["sensitivity", ["low", "high"]]
    assert f"sensitivity at {low:.0%} to {high:.0%}" in page["new_site"][0]
    assert "optimistic if the model was trained on these sites" in page["new_site"][0]


def test_one_site_that_is_clearly_served_worse_flags(rng):
    scores, y, sites = study(rng)
    audit = audit_of(scores - 2 * y * (sites == 7), y, sites)
    assert audit.decision_ == "flagged"
    assert audit.gaps_.loc[("hospital", "H7", "sensitivity"), "outcome"] == "worse"


def test_one_small_site_that_stands_out_is_not_cleared_with_the_rest(rng):
    scores, y, sites = study(rng)
    scores = with_hits(scores, y, sites, np.where(sites == 7, 40, 51))  # of 60
    assert audit_of(scores, y, sites).summary()["decision"]["open"] == {"hospital": ["served"]}


@pytest.mark.parametrize("as_numbers", [False, True])
def test_sites_whose_rates_vary_are_not_cleared_though_none_stands_out(rng, as_numbers):
    scores, y, sites = study(rng, size=200)
    scores = with_hits(scores, y, sites, np.where(sites % 2, 76, 91))  # of 100
    hospitals = sites if as_numbers else sites.astype(str)
    audit = ShortcutAudit.from_predictions(scores, y, {"hospital": hospitals})
    assert audit.summary()["decision"]["open"] == {"hospital": ["served"]}
    assert audit.new_site_.loc[("hospital", "sensitivity"), "low"] < 0.77


def test_sites_that_each_have_one_label_are_not_cleared_together(rng):
    _, _, sites = study(rng)
    y = sites % 2
    audit = audit_of(2 * y - 1 + rng.normal(size=len(y)), y, sites)
    assert audit.findings_.loc["hospital", "verdict"] == "cannot_tell"
    assert audit.new_site_.loc["hospital", "auc"].isna().all()


def test_small_sites_are_asked_for_few_patients_each_and_copies_do_not_lower_that(rng):
    scores, y, sites = study(rng, n_sites=20, size=30)
    (step,) = audit_of(scores, y, sites).summary()["first_page"]["next"]
    (quota,) = map(int, re.findall(r"(\d+) for each of the 20 values of hospital", step))
    assert quota < 150  # half of what one site would need on its own
    assert step.startswith(f"Collect {40 * (quota - 15):,} more images")

    patients = np.repeat(np.arange(len(y)), 8)
    copied = audit_of(scores[patients], y[patients], sites[patients], patients)
    assert copied.summary()["first_page"]["next"] == [step.replace("images", "patients")]


def test_few_values_and_ages_get_no_sentence(rng):
    scores, y, sites = study(rng, n_sites=7, size=60)
    attributes = {"hospital": sites, "age": rng.integers(40, 60, len(y))}
    audit = ShortcutAudit.from_predictions(scores, y, attributes)
    assert audit.new_site_.index.unique("attribute").tolist() == ["age"]
    assert audit.summary()["first_page"]["new_site"] == []


def test_each_finding_has_ranges_and_rates_need_a_threshold(rng):
    scores, y, sites = study(rng, n_sites=8, size=40)
    scores = pd.DataFrame({"a": 50 + scores, "b": 50 + scores})
    audit = MultiLabelAudit.from_predictions(
        scores, {"a": y, "b": y}, {"site": sites}, threshold={"a": 50}
    )
    measures = audit.new_site_.reset_index().groupby("finding")["measure"].agg(list).to_dict()
    assert measures == {"a": ["auc", "sensitivity", "specificity"], "b": ["auc"]}


@pytest.mark.slow
def test_the_forest_plot_names_every_site_as_text(rng, tmp_path):
    scores, y, sites = study(rng, n_sites=12, size=40)
    names = np.array([f"<b>${number}$" for number in range(12)])
    ShortcutAudit.from_predictions(scores, y, {"site": names[sites]}).to_html(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    (encoded,) = re.findall(r'alt="Each site[^"]*" src="[^,]*,([^"]*)', page)
    figure = base64.b64decode(encoded).decode()
    assert all(f"&lt;b&gt;${number}$" in figure for number in range(12))
    assert "A new one" in figure and "<b>" not in page
