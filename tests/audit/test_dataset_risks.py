"""Risks that an AUC over all images, or a linear probe, does not show."""

import numpy as np
import pandas as pd
import pytest
from realdata import data_file

from skshortcut import DatasetAudit
from skshortcut.datasets import load_npz


def risk_of(y, column, X=None, groups=None):
    return DatasetAudit().fit(X, y, {"cue": column}, groups).risks_.loc["cue"]


def test_a_rare_value_that_is_pure_is_a_risk():
    y, drain = np.arange(2000) % 2, np.isin(np.arange(2000), range(1, 80, 2))
    audit = DatasetAudit().fit(None, y, {"drain": drain})
    risk = audit.risks_.loc["drain"]
    assert risk["auc_alone_high"] < 0.6
    assert risk[["risk", "label", "images", "share"]].tolist() == ["high", 1, 40, 1]
    assert risk["share_elsewhere"] == pytest.approx(960 / 1960)
    headline = audit.summary(class_names=["well", "ill"])["first_page"]["headline"]
    assert "Of the 40 images with drain, 100% are ill, against 49% of the others." in headline


@pytest.mark.parametrize("value", ["clinic", None])
def test_one_site_of_many_or_a_blank_can_be_that_value(value, rng):
    y = np.arange(3000) % 2
    site = rng.choice(list("abcdefgh"), 3000).astype(object)
    site[1:80:2] = value
    assert risk_of(y, site)[["risk", "value"]].tolist() == ["high", value or "(blank)"]


def test_a_value_can_rule_one_of_several_classes_out():
    y = np.arange(3000) % 3
    risk = risk_of(y, (y < 2) & (np.arange(3000) < 150))
    assert risk[["risk", "label", "share"]].tolist() == ["high", 2, 0]


def test_a_pure_value_of_two_patients_shows_nothing():
    patient = np.arange(8000) // 20
    assert risk_of(patient % 2, np.isin(patient, [1, 3]), groups=patient)["risk"] == "low"


def test_a_rare_value_that_changes_the_odds_a_little_is_low(rng):
    cue = np.arange(20_000) < 1000
    assert risk_of(rng.random(20_000) < np.where(cue, 0.65, 0.5), cue)["risk"] == "low"


def test_a_pair_that_gives_the_label_only_together_has_a_row(rng):
    site, scanner, sex = rng.integers(2, size=(3, 2000))
    attributes = {"site": site, "scanner": scanner, "sex": sex}
    audit = DatasetAudit().fit(None, site ^ scanner, attributes)
    expected = dict.fromkeys(attributes, "low") | {"site / scanner": "high"}
    assert audit.risks_["risk"].to_dict() == expected
    assert audit.decision_ == "flagged"
    assert list(DatasetAudit().fit(None, site, attributes).risks_.index) == list(attributes)


def test_a_pair_does_not_repeat_the_doubt_about_one_of_its_attributes(rng):
    y = np.arange(1000) % 2
    attributes = {"ruler": np.where(np.arange(1000) < 595, y, 1 - y)}
    attributes |= {f"coin {i}": rng.integers(2, size=1000) for i in range(8)}
    audit = DatasetAudit().fit(None, y, attributes)
    assert list(audit.risks_.index) == list(attributes)
    assert audit.decision_ == "open"


def test_a_site_with_harmonised_means_and_variances_is_seen(rng):
    y = np.arange(600) % 2
    site = np.where(rng.random(600) < 0.8, y, 1 - y)
    X = rng.normal(size=(600, 20)) + site[:, None] * rng.normal(size=(600, 1))
    X = pd.DataFrame(X).groupby(site).transform(lambda x: (x - x.mean()) / x.std())
    assert risk_of(y, site, X.to_numpy())["risk"] == "high"


def test_what_no_probe_sees_is_not_cleared(rng):
    y = np.arange(1000) % 2
    site = np.where(rng.random(1000) < 0.7, y, 1 - y)
    X = rng.normal(size=(1000, 30))
    X[:, 29] = np.abs(X[:, 29]) * np.sign(X[:, :5].prod(axis=1)) * (2 * site - 1)  # a parity
    audit = DatasetAudit().fit(X, y, {"site": site})
    assert audit.risks_.loc["site", "auc_visible_high"] < 0.6
    assert audit.decision_ == "open"
    assert "but a network may" in audit.summary()["first_page"]["headline"]


@pytest.mark.slow
def test_the_border_leaves_the_decision_to_a_person(rng):
    y, coin = np.arange(600) % 2, rng.integers(2, size=600)
    X = rng.integers(100, size=(600, 16, 16), dtype="u1")
    X[y == 1, :, 6:10] += 150  # an object that reaches the frame
    audit = DatasetAudit(max_images=100).fit(X, y, {"coin": coin})
    assert audit.baselines_.loc["border", "gives_label"]
    assert audit.decision_ == "open"
    assert audit.set_params(require=["coin"]).fit(X, y, {"coin": coin}).decision_ == "clear"


@pytest.mark.slow
@pytest.mark.parametrize(("name", "cue"), [("isic_artefacts", "patches"), ("busi", "calipers")])
def test_real_marks_on_one_label_are_high_risks(name, cue):
    data = load_npz(data_file(f"{name}.npz"), "all")
    assert risk_of(data.y, data.frame[cue])["risk"] == "high"
