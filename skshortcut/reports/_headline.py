"""The decision in a sentence or two, which is what people act on."""

from collections.abc import Mapping
from typing import Any

from skshortcut.exceptions import Code
from skshortcut.reports._notes import note
from skshortcut.reports._regions import without_attributes
from skshortcut.reports._wording import Wording, joined, sentence

Summary = dict[str, Any]
_QUESTIONS = {
    "read": "whether the scores differ by it",
    "used": "whether the model reads it",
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
    if decision["status"] == "clear" and decision["cleared_together"]:
        return (
            f"No shortcut was found for {words.cues(decision['required'], 'or')}, and no such "
            f"group is shown to be served worse. The values of "
            f"{words.cues(decision['cleared_together'])} differ little, and were cleared together: "
            f"a single small one could still be {summary['settings']['max_gap']:g} worse or more. "
            "Other cues may still be in use."
        )
    if decision["status"] == "clear":
        return (
            f"No shortcut was found for {words.cues(decision['required'], 'or')}, and no such "
            f"group is served worse by more than {summary['settings']['max_gap']:g}. Other cues "
            "may still be in use."
        )
    if decision["problems"]:
        return "Not cleared. A problem undermines this run; see the cautions."
    if not decision["required"]:
        return f"Not cleared. {without_attributes(summary)}"
    if decision["unless_labels_are_wrong"]:
        harm = harm_in_words(decision["unless_labels_are_wrong"][0], words)
        return f"Not cleared. {harm} Wrong labels could explain that, so some need reading again."
    associated = associated_attributes(summary)
    leads = [cue for cue in unnamed_leads(summary) if cue in associated]
    if leads:
        return (
            f"Not cleared. Its scores follow {words.cues(leads)}, as they would in a sound model "
            "if that is the disease. A person must look at the images."
        )
    if associated:
        return (
            f"Not cleared. Its scores differ by {words.cues(associated)} among patients with the "
            "same diagnosis. No harm from that is shown, and no edit shows why."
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
    named = [row for row in used if row["kind"] != "masked"]
    if named:
        what = [note(row["cue"], row["remarks"], words, "edit") for row in named]
        shown = f"Edited images show that it reads {words.cues(row['cue'] for row in named)}."
        said.append(" ".join([shown, *filter(None, what)][:2]))
    elif used:  # the regions overlap, so the first speaks for them all
        said.append(note(used[0]["cue"], used[0]["remarks"], words, "edit"))
    for loss in decision["rests"][:1]:
        said.append(
            f"Its AUC rests on {words.cue(loss['attribute'])}. {harm_in_words(loss, words)}"
        )
    for gap in decision["worse"][:1]:
        said.append(f"It serves a group worse. {harm_in_words(gap, words)}")
    said += [
        f"{sentence(words.cue(row['cue']))} has the verdict “{row['verdict'].replace('_', ' ')}”, "
        "which was set to flag it."
        for row in failed
        if row not in used
    ]
    return said


def associated_attributes(summary: Summary) -> list[str]:
    """Name the attributes, and pairs of them, that the score follows for no shown reason."""
    return [
        row["cue"]
        for row in summary["findings"]
        if row["verdict"] == "associated" and row["kind"] in ("attribute", "pair")
    ]


def unnamed_leads(summary: Summary) -> list[str]:
    """Name the attributes that were made from leads, and that nobody has told from the disease."""
    return [
        lead
        for problem in summary["checks"]["problems"]
        if problem["code"] == Code.UNNAMED_LEADS
        for lead in problem["details"]["leads"]
    ]


def open_questions(summary: Summary, words: Wording) -> list[str]:
    """Say what is not ruled out, for the cues of which nothing was shown."""
    decision, by_questions = summary["decision"], dict[tuple[str, ...], list[str]]()
    shown = {
        *decision["failed"],
        *(row["attribute"] for row in decision["rests"] + decision["worse"]),
    }
    associated = associated_attributes(summary)
    for cue, questions in decision["open"].items():
        if cue in associated:  # the scores are known to differ
            questions = ["used" if question == "read" else question for question in questions]
        if cue not in shown:
            by_questions.setdefault(tuple(questions), []).append(cue)
    return [
        f"Left open for {words.cues(cues)}: {joined(_QUESTIONS[name] for name in questions)}."
        for questions, cues in by_questions.items()
    ]


def group_in_words(row: Mapping[str, Any], words: Wording) -> str:
    """Name the group of a row with an attribute and a value."""
    return words.where(row["attribute"], row["value"])


def harm_in_words(harm: Mapping[str, Any], words: Wording) -> str:
    """Give the figures of a group's gap, or of an AUC that falls when an attribute is balanced."""
    if "auc_balanced" not in harm:
        return gap_in_words(harm, words)
    return (
        f"The AUC is {harm['auc']:.2f} overall, and {harm['auc_balanced']:.2f} with "
        f"{words.cue(harm['attribute'])} balanced."
    )


def gap_in_words(row: Mapping[str, Any], words: Wording) -> str:
    """Give a group's figure beside the other groups'."""
    spec = ".2f" if row["measure"] == "auc" else ".0%"
    return (
        f"{sentence(group_in_words(row, words))}, {words.measure(row['measure'])} is "
        f"{row['own']:{spec}}, against {row['rest']:{spec}} elsewhere."
    )
