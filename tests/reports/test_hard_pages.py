"""Results on which a sentence once denied its table, or left the reader without a next step."""

import html
import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scans import Reader, scans, two_sites
from scipy import special
from studies import CLASS_NAMES, LONG_NAMES, audit_quietly

from skshortcut import DatasetAudit, MultiLabelAudit, ShortcutAudit, compare_audits
from skshortcut.cli import main
from skshortcut.experiments.benchmarks._request_trials import collect_and_audit_again
from skshortcut.reports._internal import Wording, note

PYTHON_NAME = re.compile(r"\b[a-z]+_\w*|\b[A-Z][a-z]+[A-Z]\w+|\w\(\)|Series|masked")


def first_page(audit):
    return audit.summary(class_names=CLASS_NAMES)["first_page"]


def visible_text(result, path, **names):
    """Write a page, and return what it says, up to the table of settings."""
    result.to_html(path, **names)
    body = path.read_text("utf-8").partition("<main>")[2].partition("Settings and versions")[0]
    return html.unescape(re.sub(r"\s+", " ", re.sub(r"<[^>]*>", " ", body)))


def sites_of(n_sites, size):
    sites = np.repeat(np.arange(n_sites), size)
    return np.arange(len(sites)) % 2, sites, {"site": np.char.add("S", sites.astype(str))}


def compare(first, second, y, attributes):
    audits = [audit_quietly(scores, y, attributes) for scores in (first, second)]
    return compare_audits(*audits).summary(class_names=CLASS_NAMES)


def test_all_seven_sites_that_lose_are_named_and_none_is_moved_to_the_second_model(rng):
    y, sites, attributes = sites_of(14, 200)
    noise = rng.normal(size=len(y))
    first = 2 * (y - 0.5) + noise
    second = np.where(sites < 7, 0.8, 3.5) * (y - 0.5) + noise
    summary = compare(first, second, y, attributes)
    assert summary["outcome"] == "mixed" and "for 7 values of site" in summary["headline"]
    assert set(re.findall(r"“S(\d+)”", summary["losses"][0])) == set("0123456")
    assert summary["next"][:2] == [
        "Keep the first model for now.",
        "Have a clinician review the second model's errors for 7 values of site.",
    ]


def test_a_better_model_that_misses_more_at_one_site_says_so(rng):
    y, sites, attributes = sites_of(8, 300)
    noise = rng.normal(size=len(y))
    first = 1.6 * (y - 0.5) + noise
    second = 2.8 * (y - 0.5) + noise - 1.7 * (sites == 3)
    summary = compare(first, second, y, attributes)
    before, after = (np.mean(s[(sites == 3) & (y == 1)] >= 0) for s in (first, second))
    assert summary["outcome"] == "better" and "but at a cost" in summary["headline"]
    assert f"“S3”, sensitivity fell from {before:.0%} to {after:.0%}" in summary["headline"]
    assert "“S3”" in summary["next"][0]


@pytest.mark.parametrize(("step", "doubt"), [(1, "may have fallen"), (-1, "may have risen")])
def test_the_site_that_keeps_a_model_from_being_better_is_named(step, doubt):
    y, sites, attributes = sites_of(20, 100)
    noise = np.random.default_rng(0).normal(size=len(y))
    first = 1.5 * (y - 0.5) + noise
    second = 2.2 * (y - 0.5) + noise
    second[sites == 3] = first[sites == 3]
    second[np.flatnonzero((sites == 3) & (y == 1))[:7]] = -4
    summary = compare(*[first, second][::step], y, attributes)
    assert summary["outcome"] == "unclear" and summary["ranking"][0]["change"] != "unclear"
    assert f"“S3”, the AUC {doubt}" in summary["headline"]


def test_not_cleared_names_only_what_is_open(rng):
    y = np.r_[np.arange(6000) % 2, np.arange(3000) < 60]
    site = np.repeat(["large", "small"], [6000, 3000])
    scores = 2 * y - 1 + rng.normal(size=len(y))
    scores[6000:6060] = np.quantile(scores[:6000][1::2], (np.arange(60) + 0.5) / 60)
    scores[6000:6060] -= 0.4 * (scores[6000:6060] < 0.2)
    page = first_page(audit_quietly(scores, y, {"site": site}, label_noise=0))
    assert page["headline"] == (
        "Not cleared. It is not known whether sensitivity is lower where site is “small”. There "
        "are too few images."
    )
    assert re.match(r"Collect (\d+) more images: \1 ill where site is “small”", page["next"][0])

    page = first_page(
        audit_quietly(50 + scores[:6000], y[:6000], {"sex": np.arange(6000) // 2 % 2})
    )
    assert [question["answer"] for question in page["questions"]] == ["no", "no", "not known"]
    assert page["headline"].endswith("is served worse. No threshold was given.")
    assert page["next"] == ["Audit again with the threshold that is in use."]


def test_a_model_that_finds_one_in_nine_is_not_cleared_without_a_word(rng):
    scores, y, site = two_sites(rng, 4000, 0)
    scores -= np.quantile(scores[y == 1], 0.89)
    page = first_page(audit_quietly(scores, y, {"site": site}))
    assert page["headline"].startswith("Cleared as regards site, but often wrong.")
    assert "sensitivity is only 11%" in page["headline"]
    assert "default threshold" in page["figures"] and "Choose a threshold" in page["next"][0]


def test_long_names_that_differ_only_in_the_middle_stay_distinct(rng):
    y, sites, _ = sites_of(8, 300)
    scores = 2 * y - 1 + rng.normal(size=len(y)) - 2 * y * (sites < 2)
    page = first_page(audit_quietly(scores, y, {"site": np.array(LONG_NAMES)[sites]}))
    first, second = sorted(re.findall("“([^”]+)”", page["next"][-1]))
    assert "00" in first and "01" in second and len(first) <= 60


def test_a_share_is_quoted_as_it_is_drawn_and_a_layout_is_not_called_a_mark():
    remark = {"code": "look_read", "part": "edit", "shares": {"layout": 1.27}}
    said = note("site", [remark], Wording(np.arange(2)))
    assert "127% through the layout" in said and "tilt" in said


def test_a_harm_that_only_fail_on_flags_is_not_called_shown(rng):
    scores, y, site = two_sites(rng, 600, 3, 0.95)
    page = first_page(audit_quietly(scores, y, {"site": site}, fail_on=["associated"]))
    assert page["status"] == "flagged" and "was set to flag" in page["headline"]
    assert {question["answer"] for question in page["questions"]} == {"not known"}


def test_what_is_not_required_is_not_called_cleared(rng):
    scores, y, site = two_sites(rng, 4000, 0)
    attributes = {"site": site, "ward": np.where(np.arange(4000) < 12, "rare", "usual")}
    page = first_page(audit_quietly(scores, y, attributes, require="site"))
    assert re.match("Cleared as regards site. .* not known.* ward", page["headline"])


@pytest.mark.parametrize(
    ("column", "step"),
    [
        (lambda y: np.full(len(y), "A"), r"ill where site is “\(another value\)”"),
        (lambda y: np.where(y, "A", "B"), r"well where site is “A”.* ill where site is “B”"),
        (lambda y: [f"MRN{row // 2}" for row in range(len(y))], r"where site is “\(rare values\)”"),
    ],
    ids=["one value", "the label itself", "an identifier"],
)
def test_a_request_has_a_number_even_where_nothing_can_be_compared(column, step, rng):
    scores, y, _ = two_sites(rng, 300, 0)
    summary = audit_quietly(scores, y, {"site": column(y)}).summary(class_names=CLASS_NAMES)
    assert re.search(rf"Collect [\d,]+ more.*{step}", summary["first_page"]["next"][-1])
    assert "MRN" not in json.dumps(summary["decision"]["requests"])


@pytest.mark.parametrize("column", [lambda site: np.where(site, "yes", None), np.ones_like])
def test_an_attribute_with_one_value_is_never_said_to_cost_nothing(column, rng):
    scores, y, site = two_sites(rng, 600, 2, 0.8)
    page = first_page(audit_quietly(scores, y, {"drain": column(site)}))
    assert page["questions"][1]["answer"] == "not known"


def test_no_patients_are_asked_for_where_none_would_do(rng):
    scores, y, site = two_sites(rng, 300, 0)
    page = first_page(audit_quietly(scores, y, {"site": site}, max_gap=0))
    assert "No number of images would do" in page["next"][-1]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::skshortcut.exceptions.ResultWarning")
def test_collecting_what_is_asked_for_clears_most_sound_models():
    trials = pd.DataFrame([collect_and_audit_again(seed) for seed in range(30)])
    asked = trials[trials["is_asked"]]
    assert len(asked) >= 20 and (asked["after"] == "clear").mean() >= 0.7
    assert asked["n_added"].median() < 2500


@pytest.fixture
def findings(rng):
    scores, y, site = two_sites(rng, 3000, 0)
    table = pd.DataFrame({"Edema": scores, "Mass": scores - 9, "Effusion": scores + 1.5 * site})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        audit = MultiLabelAudit.from_predictions(table, dict.fromkeys(table, y), {"site": site})
    return audit, str(caught[0].message)


def test_each_warning_names_its_finding_and_the_grid_says_why(findings, tmp_path):
    audit, warning = findings
    page = audit.summary()["first_page"]
    assert warning.startswith("For 'Mass': The model gets 0 of")
    assert page["cautions"][0].startswith("For Mass: The model gets 0 of")
    assert re.fullmatch(
        "Do not rely on this model for Effusion yet. .* "
        "Not cleared for Mass. .* Cleared for Edema.",
        page["headline"],
    )
    assert [step.partition(":")[0] for step in page["next"]] == ["For Effusion", "For Mass"]
    grid = visible_text(audit, tmp_path / "a.html").partition("The grid of findings")[2]
    assert re.search(r"Effusion flagged .*?\(default\).*?serves patients worse.*? Mass not", grid)


def test_a_comparisons_warning_names_its_model(rng):
    scores, y, _ = two_sites(rng, 200, 0)
    first, *_ = compare(scores, special.expit(scores - 9), y, None)["warnings"]
    assert first.startswith("For the second model: The model gets 0 of")


@pytest.mark.slow
def test_measured_properties_leave_the_main_table_and_no_page_names_python(rng, tmp_path):
    X, y, attributes = scans(rng, 200)
    X[2] = X[0]
    audits = [ShortcutAudit(Reader(mark)).fit(X, y, attributes) for mark in (0.5, 0)]
    text = visible_text(audits[0], tmp_path / "a.html")
    main_table = text.partition("Verdicts")[2].partition("What the verdicts mean")[0]
    assert "the border of the image" in main_table and "sharpness" not in main_table
    assert "sharpness" in text.partition("measured from the pixels")[2]
    for part in ("swapped between", "It rests on", "each of"):
        assert re.search(rf"{part} \d+ (edited )?images", text)

    data_text = visible_text(DatasetAudit().fit(X, y, attributes), tmp_path / "d.html")
    assert "stops once 300 in a row are no copies" in data_text
    comparison_text = visible_text(compare_audits(*audits), tmp_path / "c.html")
    assert not PYTHON_NAME.findall(text + data_text + comparison_text)


def test_the_data_page_lists_the_copies(rng, tmp_path):
    X = rng.normal(size=(200, 20))
    X[150] = X[17]
    audit = DatasetAudit().fit(X, np.arange(200) % 2, split=np.arange(200) < 100)
    assert "17 150 copy yes yes" in visible_text(audit, tmp_path / "d.html")
    assert audit.summary()["found"][-1].endswith("The pairs are listed in copies.csv.")


def test_an_empty_group_is_to_be_collected_and_not_weighted():
    y = np.arange(300) % 2
    audit = DatasetAudit().fit(None, y, {"calipers": (y == 1) & (np.arange(300) < 200)})
    assert first_page(audit)["next"][0].endswith("for it: about 30 well patients with calipers.")


def test_the_terminal_has_the_pages_sentences(rng, tmp_path, capsys):
    scores, y, site = two_sites(rng, 300, 2, 0.8)
    pd.DataFrame({"score": scores, "y": y, "site": site}).to_csv(tmp_path / "t.csv", index=False)
    flags = ["--scores", "score", "--label", "y", "--attributes", "site"]
    main(["audit", "--table", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out"), *flags])
    printed = capsys.readouterr().out
    page = json.loads((tmp_path / "out/report.json").read_text("utf-8"))["first_page"]
    assert printed.startswith(page["headline"])
    for part in ("answer", "harm", "hurt", "next", "cautions"):
        assert all(text in printed for text in page[part])


@pytest.mark.slow
def test_a_report_on_bags_speaks_of_slides(rng, tmp_path):
    scores, y, site = two_sites(rng, 200, 0)
    audit = audit_quietly(scores, y, {"site": site}, bags=True)
    text = visible_text(audit, tmp_path / "a.html")
    assert "on 200 slides" in text and not re.findall(r"\w+ images?\b", text)
