"""The audit of a dataset in plain sentences."""

from typing import Any

from skshortcut.reports._headline import Summary
from skshortcut.reports._wording import Wording, clipped, counted, joined, sentence

Row = dict[str, Any]

_BASELINES = {
    "border": "the border of the image",
    "properties": "the size and format of the files",
}
_NOT_SEEN = {
    "table": "Only the table was audited, so copies were not looked for, and every attribute is "
    "taken to show in the images.",
    "embeddings": "Only embeddings were audited, so borders, colours and files were not examined.",
    "bags": "Only each bag's mean was audited, so borders, colours and files were not examined.",
}
_LIMITS = [
    "Only the attributes listed here were examined, alone and in pairs. A model may find other "
    "cues, or a value that too few patients have for a test.",
    "A risk is a chance to cheat. Whether a model takes it needs an audit of that model.",
    "A near-copy is not found if much was cropped from it, if it was turned by other than a right "
    "angle, or if it is small and was much changed.",
]
_MOST_NAMED = 3


def narrate_data(summary: Summary, words: Wording, title: str | None) -> Summary:
    """Add the first page, and the names that the tables use.

    ``found`` has every finding as a sentence, with no advice, so a model's report can show it too.
    """
    checks = summary["checks"]
    harms = _harms(summary, words)
    doubts = _doubts(summary, words)
    copies = _copies(summary)
    patients = f" of {counted(checks['n_groups'], 'patient')}" if checks["n_groups"] else ""
    further = harms + doubts
    if summary["status"] != "clear":
        further = further[1:]  # The headline has the first.
    page = {
        "status": summary["status"],
        "headline": _headline(summary, words, harms, doubts),
        "figures": "",
        "subject": f"{counted(checks['n_images'], _sample(summary))}{patients}, with no model.",
        "answer": further[:_MOST_NAMED] + copies + _thin_cells(summary, words),
        "harm": [],
        "hurt": [],
        "next": _steps(summary, words),
    }
    return summary | {
        "title": title or "Audit of a dataset",
        "first_page": page,
        "found": harms + doubts + copies or [_nothing_found(checks)],
        "warnings": _cautions(summary, words),
        "limits": list(_LIMITS),
        "class_names": words.by_label,
        "attribute_names": words.attributes,
    }


def _nothing_found(checks: Row) -> str:
    if "copies" in checks["not_run"]:
        return "No risk was found in the data. Copies were not looked for."
    return "No risk and no copy was found in the data."


def _sample(summary: Summary) -> str:
    return "bag" if summary["source"] == "bags" else "image"


def _label(row: Row, words: Wording) -> str:
    return words.label(row["finding"]) if "finding" in row else "the label"


def _class(row: Row, words: Wording) -> str:
    if "finding" not in row:
        return words.label(row["label"])
    finding = words.label(row["finding"])
    return finding if row["label"] else f"non-{finding}"


def _risks(summary: Summary, risk: str) -> list[Row]:
    rows = [row for row in summary["risks"] if row["risk"] == risk]
    return sorted(rows, key=lambda row: -(row["score"] or 0))


def _giving_label(summary: Summary, baseline: str) -> list[Row]:
    rows = [row for row in summary["baselines"] if row["baseline"] == baseline]
    return [row for row in rows if row["gives_label"]]


def _cautions(summary: Summary, words: Wording) -> list[str]:
    """Say what was not checked."""
    checks = summary["checks"]
    cautions = []
    if summary["source"] in _NOT_SEEN:
        cautions.append(_NOT_SEEN[summary["source"]])
    if summary["source"] != "table" and "copies" in checks["not_run"]:
        cautions.append("Copies were not looked for, since these features can be equal by chance.")
    if not checks["has_split"]:
        cautions.append("No split was given, so leaks across it were not looked for.")
    if not checks["n_groups"]:
        unseen = ", and a patient may be on both sides of the split" if checks["has_split"] else ""
        cautions.append(f"No patients were given, so intervals may be too narrow{unseen}.")
    if summary["too_rare"]:
        cautions.append(f"Too rare to audit: {joined(map(words.label, summary['too_rare']))}.")
    return cautions


def _prediction(row: Row, summary: Summary, words: Wording) -> str:
    """Say how an attribute predicts the label, with no full stop."""
    name = row["attribute"]
    if row["value"] is None:
        subject = words.cue(name) if name in words.pairs else f"{words.cue(name)} alone"
        label = _label(row, words)
        return f"{sentence(subject)} predicts {label} with an AUC of {row['auc_alone']:.2f}"
    images = counted(row["images"], _sample(summary))
    where = words.where(name, row["value"]).removeprefix("on images ")
    return (
        f"Of the {images} {where}, {row['share']:.0%} are {_class(row, words)}, against "
        f"{row['share_elsewhere']:.0%} of the others"
    )


def _baseline(row: Row, words: Wording) -> str:
    return (
        f"From {_BASELINES[row['baseline']]} alone, {_label(row, words)} is predicted with an AUC "
        f"of {row['auc']:.2f} ({row['auc_low']:.2f} to {row['auc_high']:.2f})."
    )


def _harms(summary: Summary, words: Wording) -> list[str]:
    """Describe what flags the data."""
    harms = []
    for row in _risks(summary, "high"):
        text = _prediction(row, summary, words)
        if row["auc_visible"] is not None:
            text += f", and the images show it ({row['auc_visible']:.2f})"
        harms.append(f"{text}.")
    if summary["leaks"]:
        harms.append(_leak(summary))
    return harms + [_baseline(row, words) for row in _giving_label(summary, "properties")]


def _leak(summary: Summary) -> str:
    n_patients = summary["checks"]["n_shared_patients"]
    if n_patients:
        verb = "lies" if n_patients == 1 else "lie"
        return f"{counted(n_patients, 'patient')} {verb} on both sides of the split."
    part = max(summary["split"], key=lambda part: part["copied"] / part["images"])
    return (
        f"The same {_sample(summary)}s lie on both sides of the split: {part['copied']:,} of the "
        f"{part['images']:,} in “{clipped(part['part'])}”."
    )


def _doubts(summary: Summary, words: Wording) -> list[str]:
    """Describe what keeps the data from being cleared."""
    doubts = []
    unsettled = []
    for row in _risks(summary, "cannot_tell"):
        if row["predicts_label"]:
            doubts.append(
                f"{_prediction(row, summary, words)}. A simple probe does not clearly see it in "
                "the images, but a network may."
            )
        elif row["value"] is not None:
            doubts.append(f"{_prediction(row, summary, words)}. That may be a risk.")
        else:
            unsettled.append(row["attribute"])
    for row in _giving_label(summary, "border"):
        doubts.append(f"{_baseline(row, words)} That is a risk, unless the subject reaches there.")
    if unsettled:
        names = words.cues(dict.fromkeys(unsettled), "or")
        doubts.append(f"These data neither show nor rule out a risk in {names}.")
    return doubts


def _headline(summary: Summary, words: Wording, harms: list[str], doubts: list[str]) -> str:
    if summary["status"] == "flagged":
        return f"Do not train on these data as they are. {harms[0]}"
    if summary["status"] == "clear":
        return f"No risk was found in {words.cues(summary['required'], 'or')}. There may be others."
    if doubts:
        return f"Not cleared. {doubts[0]}"
    if not summary["required"]:
        return "Not cleared. No risk was found, but no site, scanner or other attribute was named."
    return "Not cleared. Some labels conflict, or are too rare to audit."


def _copies(summary: Summary) -> list[str]:
    """Count the copies and the blanks, if there are any."""
    checks = summary["checks"]
    sentences = []
    if checks["n_copies"] or checks["n_near_copies"]:
        across = f" across the split: {checks['n_across_split']:,};" if checks["has_split"] else ""
        sentences.append(
            f"Exact copies: {checks['n_copies']:,}; near-copies: {checks['n_near_copies']:,};"
            f"{across} with different labels: {checks['n_labels_differ']:,}. The pairs are listed "
            "in copies_, which the command writes to copies.csv."
        )
    if checks["n_blank"]:
        blank = "Blank" if summary["source"] == "images" else "Empty, or shared by many patients"
        count = counted(checks["n_blank"], _sample(summary))
        sentences.append(f"{blank}, and so not counted among the copies: {count}.")
    return sentences


def _thin_cells(summary: Summary, words: Wording) -> list[str]:
    """Name the thin cells, those of a risky attribute first."""
    risky = {row["attribute"] for row in summary["risks"] if row["risk"] != "low"}
    thin = [row for row in summary["cells"] if row["needed"]]
    if not thin:
        return []
    if len(thin) > _MOST_NAMED + 1:  # too many to name, as with dozens of hospitals
        attributes = words.cues(dict.fromkeys(row["attribute"] for row in thin))
        total = sum(row["needed"] for row in thin)
        return [
            f"By {attributes}, {len(thin)} groups are empty or thin. They need about {total:,} "
            "more patients in all; the table of groups lists them."
        ]
    thin.sort(key=lambda row: (row["attribute"] not in risky, -row["needed"]))
    wanted = [
        f"{row['needed']} {_class(row, words)} patients "
        f"{words.where(row['attribute'], row['value'])}"
        for row in thin
    ]
    return [f"Empty or thin groups need about {joined(wanted, most=_MOST_NAMED + 1)}."]


def _steps(summary: Summary, words: Wording) -> list[str]:
    steps = []
    if summary["leaks"]:
        steps.append("Split by patient, and keep one of each set of copies.")
    predictive = [row["attribute"] for row in summary["risks"] if row["predicts_label"]]
    if predictive:
        steps.append(
            f"Untie {words.cues(dict.fromkeys(predictive))} from the label: collect the thin "
            "groups, or train with untying_weights or untying_subsample. Test on held-out sites, "
            "with LeaveSitesOut."
        )
    if _giving_label(summary, "properties"):
        steps.append("Find where each label's files came from, and save them all alike.")
    if _giving_label(summary, "border"):
        steps.append(
            "Look at the border of some images of each label. If it is background, find where "
            "they came from, and crop them all alike."
        )
    if summary["checks"]["n_labels_differ"]:
        steps.append("Have a person settle the labels of the copies.")
    if not summary["required"]:
        steps.append(f"Audit again with the site and the scanner of each {_sample(summary)}.")
    if summary["status"] == "open" and not steps:
        steps.append("Audit again with more patients.")
    return steps[:_MOST_NAMED] or ["Train the model, and audit it on held-out patients."]
