import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scans import Reader, scans
from torch import nn

from skshortcut import MultiLabelAudit, ShortcutAudit

audit_of = ShortcutAudit.from_predictions


class Findings(nn.Module):
    def __init__(self, marks):
        super().__init__()
        self.readers, self.n_images = nn.ModuleList(map(Reader, marks)), 0

    def forward(self, x):
        self.n_images += len(x)
        return torch.stack([reader(x) for reader in self.readers], dim=1)


@pytest.mark.slow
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
