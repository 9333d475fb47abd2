import json

import numpy as np
import pandas as pd
import pytest
from scans import two_sites

from skshortcut.cli import main

LINE = ["compare", "--table", "t.csv", "--label", "y", "--scores", "old", "new"]


@pytest.fixture
def table(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores, y, _ = two_sites(rng, 300, 0)
    table = pd.DataFrame({"y": y, "old": 1 / (1 + np.exp(-scores)), "new": 50 + 5 * scores})
    table.to_csv("t.csv", index=False)
    return table


def test_each_model_has_its_own_threshold(table, tmp_path):
    assert main([*LINE, "--threshold", "0.3", "--other-threshold", "52"]) == 0
    summary = json.loads((tmp_path / "compare/comparison.json").read_text("utf-8"))
    (row,) = [row for row in summary["overall"] if row["measure"] == "sensitivity"]
    ill = table[table["y"] == 1]
    assert row["before"] == pytest.approx(np.mean(ill["old"] >= 0.3))
    assert row["after"] == pytest.approx(np.mean(ill["new"] >= 52))
    assert main(["compare", "--config", "compare/config.toml", "--out", "again"]) == 0
    again = json.loads((tmp_path / "again/comparison.json").read_text("utf-8"))
    assert again["overall"] == summary["overall"]
