"""The sentences agree with the tables, in audits and comparisons that are drawn at random."""

import re

import pytest
from studies import CLASS_NAMES, LONG_NAMES, random_audit, random_comparison

from skshortcut._utils.shortening import ELLIPSIS
from skshortcut.reports._group_gaps import gap_table
from skshortcut.reports._internal import comparison_page, page_as_text

# A few small studies are fast. The rest reach the rarer kinds of page.
STUDIES = [
    pytest.param(range(8), 1500, id="small"),
    pytest.param(range(100, 170), 6000, id="large", marks=pytest.mark.slow),
]
CODE = re.compile(
    r"[a-z]_|[a-z][A-Z]|[{}\[\]=]|\b(None|nan|masked|logits?)\b|  \w.*  |\.\.| \.|-0\b(?!\.)"
)
FIGURE = r"(\d\.\d\d|\d+%)"
MEASURES = {"the AUC": "auc", "sensitivity": "sensitivity", "specificity": "specificity"}
MEASURE = f"({'|'.join(MEASURES)})"
GROUP = r"(?:[Ww]here ([a-z ]+) is “([^”]+)”|[Oo]ver all images)"


def written(value, measure):
    return f"{value:.2f}" if measure == "auc" else f"{100 * value:.0f}%"


def read(number):
    """Read "0.12" or "12 points"."""
    return float(number.split()[0]) / 100 if "point" in number else float(number)


def is_named(value, quoted):
    pattern = ".*".join(map(re.escape, quoted.split(ELLIPSIS)))
    return re.fullmatch(pattern, value) is not None


def the_row(rows, attribute, quoted, measure):
    """Find the row that a sentence speaks of. A shortened name must fit only one."""
    attribute = attribute.replace(" combined with ", " / ") or "(all)"
    (row,) = [
        row
        for row in rows
        if (row["attribute"], row["measure"]) == (attribute, MEASURES[measure])
        and is_named(row["value"], quoted or "(all)")
    ]
    return row


def covers(text, rows):
    """Say whether a text names the group of every row, or else counts at least that many."""
    groups = {(row["attribute"], row["value"]) for row in rows if row["value"] != "(all)"}
    if any(int(count) >= len(groups) for count in re.findall(r"for (\d+) values", text)):
        return True
    quoted = re.findall("“([^”]+)”", text)
    return all(any(is_named(value, name) for name in quoted) for _, value in groups)


def check_answers(summary):
    page, status = summary["first_page"], summary["decision"]["status"]
    answers = [question["answer"] for question in page["questions"]]
    openings = {"yes": "Yes. ", "no": "No, ", "not known": "Not known, because "}
    for question in page["questions"]:
        assert question["sentences"][0].startswith(openings[question["answer"]])
    if status == "no_verdict":
        assert set(answers) == {"not known"}
        return
    assert answers[0] != "yes"  # which takes an edit
    assert (answers[1] == "yes") == any(row["outcome"] == "rests" for row in summary["auc_losses"])
    assert (answers[2] == "yes") == any(row["outcome"] == "worse" for row in summary["gaps"])
    assert ("yes" in answers) == (status == "flagged")
    if not summary["decision"]["problems"]:
        assert (set(answers) == {"no"}) == (status == "clear")
    for question in page["questions"]:
        if question["answer"] != "not known":
            assert re.search(r"\d", question["sentences"][0])  # it has a size


def check_quoted_gaps(summary):
    text = page_as_text(summary["first_page"])
    pattern = rf"{GROUP}, {MEASURE} is {FIGURE}, against {FIGURE} elsewhere(.*?)(?:\. [B-SU-Z]|\n)"
    found = re.findall(pattern, text)
    for attribute, value, measure, own, rest, remainder in found:
        row = the_row(summary["gaps"], attribute, value, measure)
        assert (own, rest) == (
            written(row["own"], row["measure"]),
            written(row["rest"], row["measure"]),
        )
        assert float(own.rstrip("%")) < float(rest.rstrip("%"))
        for kind, bound in re.findall(
            r"(at least|up to|at most) (\d+ points?|\d\.\d\d)", remainder
        ):
            assert ("point" in bound) == own.endswith("%")
            if kind == "at least":
                assert read(bound) <= row["gap"]
                assert (read(bound) >= 0.1) == (
                    row["outcome"] == "worse" or bool(row["explained_by"])
                )
            else:
                assert row["gap"] <= read(bound) and row["outcome"] != "worse"

    for row in gap_table(summary):
        if row["answer"].startswith("yes"):
            assert row["at_least"] > 0.1
        elif row["answer"] == "no":
            assert row["at_most"] < 0.1
        elif row["answer"] == "not known":
            assert not (row["at_least"] or 0) > 0.1 and not (row["at_most"] or 1) < 0.1


def check_no_group_is_dropped(summary):
    page, decision = summary["first_page"], summary["decision"]
    worse = [row for row in decision["worse"] if row["attribute"] not in summary["pairs"]]
    if worse:
        (step,) = [step for step in page["next"] if "review the model's errors" in step]
        assert covers(page["headline"], worse) and covers(page["hurt"][0], worse)
        assert covers(step, worse)


def check_what_is_open(summary):
    page, decision = summary["first_page"], summary["decision"]
    if decision["status"] != "open":
        return
    questions = {question for of_a_cue in decision["open"].values() for question in of_a_cue}
    assert ("the model uses" in page["headline"]) == ("read" in questions)
    assert ("AUC rests" in page["headline"]) == ("rests" in questions)
    assert ("No threshold" in page["headline"]) == ("threshold" in questions)
    open_groups = [row for row in decision["unsettled"] if "measure" in row]
    if "threshold" not in questions:
        assert covers(page["headline"], open_groups)
    for request in decision["requests"]:
        (step,) = [step for step in page["next"] if step.startswith("Collect")]
        assert f"{request['quota']:,} for each of the {request['n_groups']} " in step
        assert 0 < request["needed"] <= 2 * request["quota"] * request["n_groups"]
    assert not page["next"][0].startswith("Audit again when")


def check_threshold(summary):
    page, threshold = summary["first_page"], summary["settings"]["threshold"]
    if not summary["has_threshold"]:
        assert "no sensitivity is claimed" in page["figures"]
        return
    assert ("default" in page["figures"]) == (threshold is None)
    assert f"of {threshold or 0.5:.4g}" in page["figures"]
    lowest = min(summary["operating_points"][0][rate] for rate in ("sensitivity", "specificity"))
    if page["status"] == "clear":
        assert (f"is only {lowest:.0%}" in page["headline"]) == (lowest < 0.495)


@pytest.mark.parametrize(("seeds", "max_images"), STUDIES)
def test_an_audits_sentences_agree_with_its_tables(seeds, max_images):
    statuses = set()
    for seed in seeds:
        summary = random_audit(seed, max_images).summary(class_names=CLASS_NAMES)
        text = page_as_text(summary["first_page"])
        print(f"Seed {seed}:\n{text}\n")
        check_answers(summary)
        check_quoted_gaps(summary)
        check_no_group_is_dropped(summary)
        check_what_is_open(summary)
        check_threshold(summary)
        assert not CODE.search(text) and LONG_NAMES[0] not in text
        statuses.add(summary["decision"]["status"])
    assert statuses >= {"flagged", "open"}


def changes_of(summary):
    rates = {0: "specificity", 1: "sensitivity"}
    overall = [row for row in summary["overall"] if row["measure"] in rates.values()]
    return [
        *(row | {"measure": "auc"} for row in summary["ranking"]),
        *(row | {"attribute": "(all)", "value": "(all)"} for row in overall),
        *(row | {"measure": rates[row["label"]]} for row in summary["groups"]),
    ]


def check_quoted_changes(summary, text):
    pattern = rf"{GROUP}, {MEASURE} (rose|fell|may have fallen) from {FIGURE} to {FIGURE}"
    for attribute, value, measure, verb, before, after in re.findall(pattern, text):
        row = the_row(changes_of(summary), attribute, value, measure)
        assert before == written(row["before"], row["measure"])
        assert after == written(row["after"], row["measure"])
        assert (verb == "rose") == (row["after"] > row["before"])
        assert row.get("change", verb) == {"may have fallen": "unclear"}.get(verb, verb)


def check_losses(summary):
    headline, outcome = summary["headline"], summary["outcome"]
    overall, *changes = changes_of(summary)
    losses = [
        row for row in changes if row.get("change") == "fell" or (row["difference_high"] or 0) < 0
    ]
    assert headline.startswith("The second model is better.") == (
        outcome == "better" and not losses
    )
    assert covers(headline, losses)
    assert covers(
        " ".join(summary["losses"]), [row for row in losses if row.get("change") == "fell"]
    )
    if outcome == "better" and losses:
        largest = min(losses, key=lambda row: row["difference"])
        assert f"to {written(largest['after'], largest['measure'])}" in headline
        assert covers(summary["next"][0], losses)
    if outcome != "better":
        assert summary["next"][0].startswith("Keep the first model")
    is_flagged = summary["decisions"][outcome == "better"] == "flagged"
    assert ("not to rely on it" in headline) == is_flagged
    if outcome == "better" and summary["overall"][0]["difference"] < 0 < overall["difference_low"]:
        assert "Unadjusted, it" in headline or summary["may_be_wrong_labels"]
    if outcome == "unclear" and overall["change"] != "unclear":
        contrary = "may have fallen" if overall["change"] == "rose" else "may have risen"
        assert re.search(f"the AUC {contrary}|beat chance", headline)


@pytest.mark.parametrize(("seeds", "max_images"), STUDIES)
def test_a_comparisons_sentences_agree_with_its_tables(seeds, max_images):
    outcomes = set()
    for seed in seeds[: len(seeds) // 2]:
        summary = random_comparison(seed, max_images).summary(class_names=CLASS_NAMES)
        text = page_as_text(comparison_page(summary))
        print(f"Seed {seed}:\n{text}\n")
        check_quoted_changes(summary, text)
        check_losses(summary)
        for side in ("before", "after"):
            threshold = summary["settings"][f"{side}_threshold"]
            assert ("default" if threshold is None else f"of {threshold}") in summary["figures"]
        assert not CODE.search(text)
        outcomes.add(summary["outcome"])
    assert len(outcomes) > 1
