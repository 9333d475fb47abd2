"""The decision in a sentence or two, which is what people act on."""

from collections.abc import Mapping
from typing import Any

from skshortcut.reports._notes import note
from skshortcut.reports._wording import Wording, joined, sentence

Summary = dict[str, Any]
_QUESTIONS = {
    "read": "whether the scores differ by it",
    "rests": "whether the AUC rests on it",
    "served": "whether a group is served worse",
    "threshold": "sensitivity and specificity, for want of a threshold",
}


def headline(summary: Summary, words: Wording) -> str:
    """Say what the decision is, and its first reason."""
    decision = summary["decision"]
    if decision["status"] == "no_verdict":
        return f"No verdict. {summary['performance']['message']}"
    if decision["status"] == "flagged":
        return " ".join(["Do not rely on this model yet.", *reasons(summary, words)[:2]])
    if decision["status"] == "clear":
        return (
            f"No shortcut was found for {words.cues(decision['required'], 'or')}, and no such "
            f"group is served worse by more than {summary['settings']['max_gap']:g}. Other cues "
            "may still be in use."
        )
    if decision["problems"]:
        return "Not cleared. A problem undermines this run; see the cautions."
    if not decision["required"]:
        return (
            "Not cleared. No shortcut was found, but no site, scanner or other attribute was named."
        )
    unsettled = [cue for cue in decision["open"] if cue in decision["required"]] or decision["open"]
    return (
        "Not cleared. These images neither show nor rule out a shortcut or a harm by "
        f"{words.cues(unsettled, 'or')}."
    )


def reasons(summary: Summary, words: Wording) -> list[str]:
    """List why the model is flagged. Only an edit shows that a cue is read."""
    decision = summary["decision"]
    failed = [row for row in summary["findings"] if row["cue"] in decision["failed"]]
    used = [row for row in failed if row["verdict"] == "evidence_of_use"]
    said = []
    if read := [row for row in used if row["evidence"] == "intervention"]:
        what = [note(row["cue"], row["remarks"], words, "edit") for row in read]
        shown = f"Edited images show that it reads {words.cues(row['cue'] for row in read)}."
        said.append(" ".join([shown, *filter(None, what)][:2]))
    if followed := [row["cue"] for row in used if row["evidence"] == "association"]:
        said.append(
            f"Its scores differ by {words.cues(followed)} among patients with the same diagnosis."
        )
    said += [
        f"Its AUC rests on {words.cue(row['attribute'])}: with that balanced, it falls from "
        f"{row['auc']:.2f} to {row['auc_balanced']:.2f}."
        for row in decision["rests"][:1]
    ]
    said += [
        f"It serves a group worse. {gap_in_words(row, words)}" for row in decision["worse"][:1]
    ]
    said += [
        f"{sentence(words.cue(row['cue']))} has the verdict “{row['verdict'].replace('_', ' ')}”, "
        "which was set to flag it."
        for row in failed
        if row not in used
    ]
    return said


def open_questions(summary: Summary, words: Wording) -> list[str]:
    """Say what is not ruled out, for the cues of which nothing was shown."""
    decision, by_questions = summary["decision"], dict[tuple[str, ...], list[str]]()
    shown = {
        *decision["failed"],
        *(row["attribute"] for row in decision["rests"] + decision["worse"]),
    }
    for cue, questions in decision["open"].items():
        if cue not in shown:
            by_questions.setdefault(tuple(questions), []).append(cue)
    return [
        f"Left open for {words.cues(cues)}: {joined(_QUESTIONS[name] for name in questions)}."
        for questions, cues in by_questions.items()
    ]


def group_in_words(row: Mapping[str, Any], words: Wording) -> str:
    """Name the group of a row with an attribute and a value."""
    return words.where(row["attribute"], row["value"])


def gap_in_words(row: Mapping[str, Any], words: Wording) -> str:
    """Give a group's figure beside the other groups'."""
    spec = ".2f" if row["measure"] == "auc" else ".0%"
    return (
        f"{sentence(group_in_words(row, words))}, {words.measure(row['measure'])} is "
        f"{row['own']:{spec}}, against {row['rest']:{spec}} elsewhere."
    )
