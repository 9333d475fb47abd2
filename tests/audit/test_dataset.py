"""``DatasetAudit``, and the remedies that it names."""

import io

import numpy as np
import pandas as pd
import pytest
from looks import pictures, with_looks
from PIL import Image
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from skshortcut import DatasetAudit
from skshortcut.datasets import LeaveSitesOut, untying_subsample, untying_weights


@pytest.mark.slow
def test_a_risk_needs_both_a_tie_and_a_trace_in_the_images(rng, tmp_path):
    X, y, site = pictures(rng, 1600, tie=0.8, channels=1)
    ward, scanner = np.where(rng.random(1600) < 0.7, y, 1 - y), rng.integers(2, size=1600)
    X = with_looks(with_looks(X, site, rng, "frame"), scanner, rng, "noise")
    audit = DatasetAudit().fit(X, y, {"<site>": site, "ward": ward, "scanner": scanner})
    assert audit.risks_["risk"].tolist() == ["high", "cannot_tell", "low"]
    assert audit.decision_ == "flagged"
    assert audit.risks_["auc_alone"].tolist() == pytest.approx([0.8, 0.7, 0.5], abs=0.03)
    assert audit.risks_["auc_visible"].tolist() == pytest.approx([1, 0.5, 1], abs=0.05)
    assert audit.baselines_.loc[["border", "properties"], "auc"].tolist() == pytest.approx(
        [0.8, 0.5], abs=0.03
    )
    assert audit.baselines_["gives_label"].tolist() == [True, False, False] and audit.copies_.empty
    audit.to_html(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "&lt;site&gt; alone predicts the label" in page and "<site>" not in page


def test_a_table_alone_and_its_thin_cells(rng):
    y, sex = np.arange(1200) % 2, rng.integers(2, size=1200)
    source = np.where((y == 0) & (np.arange(1200) > 200), "nih", "clinic")
    audit = DatasetAudit().fit(None, y, {"source": source, "sex": sex})
    assert audit.risks_["risk"].tolist() == ["high", "low"]
    assert audit.cells_.query("needed > 0")["needed"].to_dict() == {("source", "nih", 1): 30}
    assert "30 class 1 patients where source is “nih”" in audit.summary()["first_page"]["answer"][0]
    decisions = [
        DatasetAudit().fit(None, y[:n], a).decision_
        for n, a in ((1200, sex), (60, sex[:60]), (1200, None))
    ]
    assert decisions == ["clear", "open", "open"]
    with pytest.raises(ValueError, match="continuous target is not supported"):
        DatasetAudit().fit(None, rng.normal(size=100))


def test_a_random_column_of_repeated_patients_is_seldom_high(rng):
    patient = np.arange(600) // 10
    columns = [rng.integers(4, size=60)[patient] for _ in range(40)]
    counts = [
        sum(
            DatasetAudit().fit(None, patient % 2, c, groups).decision_ == "flagged" for c in columns
        )
        for groups in (patient, None)
    ]
    assert counts[0] <= 2 and counts[1] >= 8


@pytest.mark.slow
def test_copies_and_near_copies_are_found_across_a_split_and_with_other_labels(rng):
    X = ndimage.gaussian_filter(rng.normal(size=(400, 32, 32)), 2, axes=(1, 2))
    X, y = (128 + 200 * X).clip(0, 255).astype("u1"), np.arange(400) % 2
    Image.fromarray(X[2]).resize((48, 48)).resize((32, 32)).save(file := io.BytesIO(), "JPEG")
    X[300], X[302], X[5] = X[0], np.asarray(Image.open(file)), 0.8 * X[4] + 20
    audit = DatasetAudit(max_images=50).fit(X, y, split=np.arange(400) >= 300)
    assert audit.copies_.to_numpy().tolist() == [
        [0, 300, "copy", True, False],
        [2, 302, "near-copy", True, False],
        [4, 5, "near-copy", False, True],
    ]
    shared = DatasetAudit().fit(None, y, None, np.arange(400) % 390, split=np.arange(400) >= 300)
    assert (audit.decision_, shared.decision_, shared.n_shared_patients_) == (
        "flagged",
        "flagged",
        10,
    )


def test_the_files_compression_gives_the_label(rng, tmp_path):
    y = np.arange(80) % 2
    for i, image in enumerate(rng.integers(256, size=(80, 16, 16), dtype="u1")):
        Image.fromarray(image).save(tmp_path / f"{i:02}.jpg", quality=80 + 5 * int(y[i]))
    audit = DatasetAudit().fit(sorted(tmp_path.iterdir()), y)
    assert audit.baselines_.loc["properties", "auc"] == 1 and audit.decision_ == "flagged"


def test_encoders_are_compared_by_their_neighbours_and_findings_are_apart(rng):
    y, site = np.arange(600) % 2, rng.integers(2, size=600)
    noise = rng.normal(size=(600, 20))
    found = [
        DatasetAudit().fit(noise + np.c_[a * y, b * site, np.zeros((600, 18))], y, site).neighbours_
        for a, b in ((4, 0), (0, 0), (0, 4))
    ]
    assert [table["robustness"].item() for table in found] == pytest.approx([1, 0.5, 0], abs=0.12)
    Y = pd.DataFrame({"tied": site, "free": np.where(np.arange(600) < 50, np.nan, y), "none": 0})
    audit = DatasetAudit().fit(noise, Y, {"site": site})
    assert audit.risks_["risk"].xs("site", level=1).to_dict() == {"tied": "high", "free": "low"}
    assert "Too rare to audit: none." in audit.summary()["warnings"]


def test_the_remedies_untie_the_attribute_and_keep_sites_and_patients_apart(rng):
    y, patient = rng.random(900) < 0.3, np.arange(900) // 2
    site = np.where(rng.random(900) < 0.6, y, rng.integers(3, size=900))
    weights, rows = untying_weights(y, site), untying_subsample(y, site)
    for value in range(3):
        assert np.average(y, weights=weights * (site == value)) == pytest.approx(y.mean())
        assert y[rows][site[rows] == value].mean() == pytest.approx(y.mean(), abs=0.01)
    with pytest.raises(ValueError, match="No value has every label"):
        untying_weights(y, y)
    for train, test in LeaveSitesOut(site).split(y, y, patient):
        assert len(set(site[test])) == 1 and not set(site[train]) & set(site[test])
        assert train.tolist() == np.flatnonzero(~np.isin(patient, patient[test])).tolist()
    assert (
        len(
            cross_val_score(
                LogisticRegression(), np.c_[y * 1], y, groups=patient, cv=LeaveSitesOut(site, 2)
            )
        )
        == 2
    )
