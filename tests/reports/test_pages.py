import csv
import json
import re

import numpy as np
import pandas as pd
import pytest
from scans import Reader, scans, two_sites

from skshortcut import ShortcutAudit


@pytest.mark.slow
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
    # Only the edited examples and the heat maps differ, by the images that they then show.
    assert shared == [False, *[True] * 4, False] and len(pictures[1]) == 6 + len(audit.leads_)


def test_a_notebook_shows_the_answer(rng):
    scores, y, site = two_sites(rng, 400, 2, 0.8)
    page = ShortcutAudit.from_predictions(scores, y, {"<i>": site})._repr_html_()
    assert "Do not rely on this model" in page and "&lt;i&gt;" in page and "<i>" not in page
    assert "associated" in page and "<html" not in page


def first_page(*arguments, **options):
    return ShortcutAudit.from_predictions(*arguments, **options).summary()["first_page"]


def test_scores_alone_do_not_show_use_and_cannot_be_repaired(rng):
    scores, y, site = two_sites(rng, 600, 3, 0.95)
    page = first_page(pd.Series(scores, name="risk"), y, {"site": site}, covariates={"age": y})
    said = json.dumps(page).lower()
    assert "if every value of site had the same mix" in page["harm"][0] and not re.search(
        "show that it|repair", said
    )
    assert re.search("“risk”.*positive class is class 1.*follow age", page["subject"])
    assert (
        "Site alone, with no image, gives an AUC of 0.9" in page["harm"][0]
        and "read again" in page["next"][0]
    )


def test_a_clear_headline_speaks_of_shortcuts_beside_the_rates(rng):
    scores, y, site = two_sites(rng, 4000, 0)
    page = first_page(scores, y, {"site": site})
    assert page["status"] == "clear" and page["headline"].startswith(
        "Cleared as regards site. No shortcut"
    )
    assert re.search(rf"sensitivity is {np.mean(scores[y == 1] >= 0):.0%} \(", page["figures"])
    assert page["next"] and page["hurt"][0].startswith(
        "No, as far as was examined. No group by site"
    )


def test_few_images_of_a_sound_model_are_not_blamed_on_its_weights(rng):
    y = np.arange(16) % 2
    with pytest.warns(UserWarning, match="no verdict"):
        page = first_page(0.5 * y + np.sin(np.arange(16)), y)
    assert "weights" not in json.dumps(page) and "more images" in page["next"][0]


def test_a_thing_is_present_or_absent_and_a_code_is_quoted(rng):
    scores, y, cue = two_sites(rng, 600, 3)
    for name, words in (("hair", "on images with hair"), ("site", "where site is “1”")):
        page = first_page(scores, y, {name: cue})
        assert f"are higher {words}." in page["answer"][0]
    assert first_page(scores, y, {"hair": cue > 0})["hurt"][0].startswith("Yes. On images with")
