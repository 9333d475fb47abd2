"""Audits of several findings at once, and comparisons of two audits."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scans import Reader, scans
from sklearn.metrics import roc_auc_score
from torch import nn

from skshortcut import MultiLabelAudit, ShortcutAudit, compare_audits

audit_of = ShortcutAudit.from_predictions


class Findings(nn.Module):
    def __init__(self, marks):
        super().__init__()
        self.readers, self.n_images = nn.ModuleList(map(Reader, marks)), 0

    def forward(self, x):
        self.n_images += len(x)
        return torch.stack([reader(x) for reader in self.readers], dim=1)


def test_each_finding_is_audited_on_its_own_labels_from_one_pass(rng, tmp_path):
    X, y, attributes = scans(rng, 900)
    Y = pd.DataFrame(
        {"<used>": np.where(np.arange(900) < 100, np.nan, y), "sound": y, "never": np.nan}
    )
    model = Findings([0.5, 0, 0])
    with pytest.warns(UserWarning, match="no verdict for 'never'"):
        audit = MultiLabelAudit(model).fit(X, Y, attributes)
    by_site = audit.findings_.xs("site", level="cue")["verdict"]
    assert by_site.to_dict() == {"<used>": "evidence_of_use", "sound": "encoded_only"}
    assert audit.audits_["<used>"].images_.index.tolist() == list(range(100, 900))
    alone = ShortcutAudit(single := Findings([0.5])).fit(
        X[100:], y[100:], pd.DataFrame(attributes)[100:]
    )
    assert_allclose(audit.harm_.loc["<used>"], alone.harm_, atol=1e-6)
    assert model.n_images < 1.5 * single.n_images
    audit.to_html(tmp_path / "a.html")
    assert "Do not rely on this model for &lt;used&gt;" in (tmp_path / "a.html").read_text("utf-8")


def test_findings_share_alpha(rng):
    y, site = np.arange(2000) % 2, rng.random(2000) < 0.5
    scores = 2 * y + rng.normal(size=2000) + 0.2 * site - 1
    many = MultiLabelAudit.from_predictions(np.c_[(scores,) * 3], np.c_[(y,) * 3], {"site": site})
    one = audit_of(scores, y, {"site": site}).findings_.loc["site", "p_value"]
    assert_allclose(many.findings_["p_value"], 3 * one)
    with pytest.raises(ValueError, match="holds -1"):
        MultiLabelAudit.from_predictions(np.c_[scores], np.c_[y - 1])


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
        "is better: the" in (page := (tmp_path / "c.html").read_text("utf-8")) and "<b>" not in page
    )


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
