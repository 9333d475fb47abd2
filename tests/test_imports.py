"""What needs no model loads no torch."""

import subprocess
import sys

PROGRAM = """
import contextlib, sys
import numpy as np, pandas as pd
import skshortcut
from skshortcut.cli import main
from skshortcut.cli._main import COMMANDS

rng = np.random.default_rng(0)
y, site = rng.integers(2, size=(2, 600))
score = 2 * y + 2 * site + rng.normal(size=600) - 2
audit = skshortcut.ShortcutAudit.from_predictions(score, y, {"site": site})
audit.to_html("page.html")
pd.DataFrame({"y": y, "site": site, "a": score, "b": score - 2 * site}).to_csv("t.csv")
table = ["--table", "t.csv", "--label", "y", "--attributes", "site", "--scores", "a"]
codes = main(["audit", *table]), main(["compare", *table, "b"])
for command in ([], *([name] for name in COMMANDS)):
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
print(audit.decision_, *codes, *{"torch", "numba"} & set(sys.modules), file=open("out", "w"))
"""


def test_saved_scores_and_the_help_load_no_torch(tmp_path):
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "out").read_text().split() == ["flagged", "3", "0"]
