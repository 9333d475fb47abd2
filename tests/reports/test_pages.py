import csv
import json
import re

import numpy as np
import pandas as pd
import pytest
from scans import Reader, scans

from skshortcut import ShortcutAudit


@pytest.mark.filterwarnings("ignore:Left out")
def test_the_files_keep_text_as_text_and_identifiers_out(rng, tmp_path):
    X, y, attributes = scans(rng)
    X[2] = X[1]
    site = np.where(attributes["site"] == "A", "<script>alert(1)</script>", "=1+1")
    patients = [f"PATIENT{i // 2}" for i in range(400)]
    audit = ShortcutAudit(Reader(0.5)).fit(
        X,
        np.where(y, "@b", "$a$"),
        {"<b>": site},
        patients,
        X_train=X[10:15],
        groups_train=["PATIENT3", "x"],
    )
    counts = ["n_copies", "n_conflicting_copies", "n_images_in_training", "n_groups_in_training"]
    assert [audit.checks_[name] for name in counts] == [1, 1, 5, 4]
    (
        audit.to_html(tmp_path / "a.html"),
        audit.to_json(tmp_path / "a.json"),
        audit.to_csv(tmp_path / "a.csv"),
    )
    page, data, table = (
        (tmp_path / f"a.{kind}").read_text("utf-8-sig") for kind in ("html", "json", "csv")
    )
    assert "&lt;script&gt;" in page and not re.search(r"<script|https?:|shortcut-free", page)
    assert "PATIENT" not in page + data + table and page.index("Verdicts") < page.index("Limits")
    summary = json.loads(data, parse_constant=pytest.fail)
    assert summary["format_version"] == 2 and summary["findings"][0]["cue"] == "<b>"
    rows = list(csv.DictReader(table.splitlines()))
    assert {row["<b>"] for row in rows} == {"'=1+1", "<script>alert(1)</script>"} and rows[1][
        "label"
    ] == "'@b"
    (
        audit.to_csv(tmp_path / "b.csv", identifiers=True),
        audit.to_html(tmp_path / "b.html", thumbnails=True),
    )
    assert pd.read_csv(tmp_path / "b.csv")["group"].tolist() == [
        *patients[:6],
        *patients[8:10],
        *patients[16:],
    ]
    pictures = [
        re.findall(r'base64,([^"]+)', text)
        for text in (page, (tmp_path / "b.html").read_text("utf-8"))
    ]
    shared = [picture in pictures[1] for picture in pictures[0]]
    assert shared == [True, True, True, False] and len(pictures[1]) == 4 + len(audit.leads_)


audit_of = ShortcutAudit.from_predictions


def two_sites(rng, n, shift, tie=0.5):
    y = np.arange(n) % 2
    site = np.where(rng.random(n) < tie, y, 1 - y)
    return 2 * y - 1 + rng.normal(size=n) + shift * (site - 0.5), y, site


def test_a_notebook_shows_the_answer(rng):
    scores, y, site = two_sites(rng, 400, 2, 0.8)
    page = audit_of(scores, y, {"<i>": site})._repr_html_()
    assert "There is evidence that it uses &lt;i&gt;" in page and "<html" not in page
