from types import SimpleNamespace

import pandas as pd
import pytest

from skshortcut.experiments import Split
from skshortcut.experiments.benchmarks import _teaching


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        ("evidence_of_use", True),
        ("associated", True),
        ("cannot_tell", False),
        ("not_detected", False),
    ],
)
def test_an_association_with_random_examples_counts_as_an_accusation(
    verdict, expected, monkeypatch
):
    audit = SimpleNamespace(findings_=pd.DataFrame({"verdict": [verdict]}))
    monkeypatch.setattr(_teaching.ShortcutAudit, "from_predictions", lambda *arguments: audit)
    detector = SimpleNamespace(has_skill_=True, predict=lambda X: [0, 1])
    assert _teaching._is_accused([0.2, 0.8], detector, Split(None, [0, 1])) is expected
