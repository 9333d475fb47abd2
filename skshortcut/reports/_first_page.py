"""The answer in plain sentences, short enough for one sheet."""

from typing import Any

from skshortcut._stats import MIN_PATIENTS
from skshortcut.reports._headline import (
    Summary,
    associated_attributes,
    gap_in_words,
    headline,
    open_questions,
)
from skshortcut.reports._notes import note
from skshortcut.reports._regions import largest_shares
from skshortcut.reports._sites import at_a_new_site
from skshortcut.reports._steps import next_steps
from skshortcut.reports._wording import Wording, counted, joined, sentence

_MOST_CUES = 2
_GIVES_THE_LABEL = 0.9  # as an AUC
_SCALES = {
    "probability": "probabilities",
    "logit": "logits",
    "score": "scores in units of their own",
}


def first_page(summary: Summary, words: Wording) -> dict[str, Any]:
    """Return the ``status`` and the sentences of each part."""
    return {
        "status": summary["decision"]["status"],
        "headline": headline(summary, words),
        "figures": (figures := _figures(summary, words)),
        "subject": (subject := _subject(summary, words)),
        "audited": f"{subject} {figures}",
        "answer": _answer(summary, words),
        "harm": _harm(summary, words),
        "hurt": _hurt(summary, words),
        "new_site": at_a_new_site(summary, words),
        "next": next_steps(summary, words),
    }


def _subject(summary: Summary, words: Wording) -> str:
    checks, positive = summary["checks"], summary["positive"]
    patients = f" of {counted(checks['n_groups'], 'patient')}" if checks["n_groups"] else ""
    labels = [f"{n:,} {words.label(label)}" for label, n in checks["n_by_label"].items()]
    unnamed = "; no positive class was named" * (len(summary["classes"]) == 2)
    meaning = (
        unnamed if positive is None else f", with {words.label(positive)} as the positive class"
    )
    return (
        f"{sentence(summary['settings']['model'])}, on {counted(checks['n_images'], 'image')}"
        f"{patients}: {joined(labels)}. {how_read(summary, words, meaning)}"
    )


def how_read(summary: Summary, words: Wording, positive: str) -> str:
    """Say what the outputs were taken to mean, and what was allowed for."""
    covariates = words.cues(summary["covariates"])
    allowed = f"The audit allows for {covariates}." if covariates else "No covariate was given."
    label_noise = summary["settings"]["label_noise"]
    labels = "The labels are taken to be right."
    if label_noise:
        labels = f"Up to {100 * label_noise:g}% of the labels may be wrong."
    return f"The outputs were read as {_SCALES[summary['scale']]}{positive}. {allowed} {labels}"


def _figures(summary: Summary, words: Wording) -> str:
    found = summary["performance"]
    if found["auc"] is None:
        return ""
    text = (
        f"Its AUC is {found['auc']:.2f} ({found['low']:.2f} to {found['high']:.2f}), where 0.5 is "
        "chance and 1 is perfect."
    )
    if not summary["has_threshold"]:
        return f"{text} No threshold was given, so no sensitivity is claimed."
    if not summary["operating_points"]:
        return text
    row, threshold = summary["operating_points"][0], summary["settings"]["threshold"]
    names = (
        [f"recall ({y})" for y in summary["classes"]]
        if summary["positive"] is None
        else ["sensitivity", "specificity"]
    )
    rates = [
        f"{words.measure(name)} is {row[name]:.0%} ({row[f'{name}_low']:.0%} to "
        f"{row[f'{name}_high']:.0%})"
        for name in names
        if row[name] is not None
    ]
    if summary["has_own_rule"]:
        return f"{text} By the model's own predictions, {joined(rates)}."
    threshold = 0.5 if threshold is None else threshold
    return f"{text} At a threshold of {threshold:.4g}, {joined(rates)}."


def _answer(summary: Summary, words: Wording) -> list[str]:
    decision = summary["decision"]
    asked = [row for row in summary["findings"] if row["kind"] != "property"]
    moved = [row for row in asked if row["verdict"] in ("evidence_of_use", "associated")]
    said = [
        note(row["cue"], row["remarks"], words, "seen", "doubt", "edit")
        for row in moved[:_MOST_CUES]
    ]
    if any(
        row["verdict"] == "associated" and not row["explained_by"] for row in moved[:_MOST_CUES]
    ):
        said.append(
            "A difference in scores does not prove that the model reads a cue: a group with more "
            "severe cases would also get other scores."
        )
    said += largest_shares(summary, words)
    said += open_questions(summary, words)[:_MOST_CUES]
    concerned = {*decision["open"], *decision["failed"]}
    cleared = [
        r["cue"]
        for r in asked
        if r["verdict"] in ("not_detected", "encoded_only") and r["cue"] not in concerned
    ]
    return said + [f"Ruled out: {words.cues(cleared)}."] * bool(cleared)


def _harm(summary: Summary, words: Wording) -> list[str]:
    """Speak of the attributes that are flagged or associated, or that all but give the label."""
    decision, said = summary["decision"], []
    flagged = {*decision["failed"], *(row["attribute"] for row in decision["rests"])}
    flagged.update(associated_attributes(summary))
    for row in sorted(summary["harm"], key=lambda row: -(row["auc_attribute_alone"] or 0)):
        name, alone = words.cue(row["attribute"]), row["auc_attribute_alone"] or 0
        if alone < _GIVES_THE_LABEL and row["attribute"] not in flagged:
            continue
        claim = (
            "all but gives the label: alone, it has" if alone >= _GIVES_THE_LABEL else "alone gives"
        )
        text = f"{sentence(name)} {claim} an AUC of {alone:.2f}."
        if row["auc_balanced"] is None:
            said.append(
                f"{text} No value of it has both labels, so the model's own share is unknown."
            )
            continue
        said.append(
            f"{text} The model's {row['auc']:.2f} is {row['auc_within']:.2f} between images with "
            f"the same {name}, and {row['auc_balanced']:.2f} ({row['auc_balanced_low']:.2f} to "
            f"{row['auc_balanced_high']:.2f}) with {name} balanced."
        )
    return said[:_MOST_CUES]


def _hurt(summary: Summary, words: Wording) -> list[str]:
    """Name the groups that are served worse or else the one that fares worst, with its doubt."""
    rows = [
        row for row in summary["gaps"] if row["gap"] is not None and row["patients"] >= MIN_PATIENTS
    ]
    worst = summary["decision"]["worse"] or sorted(rows, key=lambda row: -row["gap_low"])[:1]
    said = []
    for row in worst[:_MOST_CUES]:
        size = counted(row["patients"], "patient" if summary["checks"]["n_groups"] else "image")
        doubt = {
            "worse": "",
            "open": " It is not shown to be more than {:g}.",
            "ruled_out": " It is less than {:g}.",
        }
        if row["gap_low"] > summary["settings"]["max_gap"]:
            doubt["open"] = " Among so many groups, chance could make it seem more than {:g}."
        if row["explained_by"]:
            doubt[row["outcome"]] = " Wrong labels could explain it."
        said.append(
            f"{gap_in_words(row, words)} That rests on {size}, and the gap is "
            f"{row['gap_low']:.2f} to "
            f"{row['gap_high']:.2f}.{doubt[row['outcome']].format(summary['settings']['max_gap'])}"
        )
    return said
