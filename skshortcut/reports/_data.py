"""The audit of a dataset in plain sentences."""

from typing import Any

from skshortcut.reports._headline import Summary
from skshortcut.reports._wording import Wording, counted, joined, sentence

_BASELINES = {
    "border": "the border of the image",
    "colour": "the colours",
    "properties": "the size and format of the files",
}
_NOT_SEEN = {
    "table": "Only the table was audited, so every attribute is taken to show in the images.",
    "embeddings": "Only embeddings were audited, so borders, colours and files were not examined.",
}
_LIMITS = [
    "Only the attributes listed here were examined. A model may find other cues.",
    "A risk is a chance to cheat. Whether a model takes it needs an audit of that model.",
    "What the images show was asked of a linear probe, which sees less than a network does.",
    "A near-copy that was cropped, turned or mirrored is not found.",
]
_MOST_NAMED = 3
Row = dict[str, Any]


def narrate_data(summary: Summary, words: Wording, title: str | None) -> Summary:
    """Add the first page, and the names that the tables use."""
    checks = summary["checks"]
    cautions = [text for source, text in _NOT_SEEN.items() if source == summary["source"]]
    cautions += ["No split was given, so leaks across it were not looked for."] * (
        not checks["has_split"]
    )
    cautions += ["No patients were given, so intervals may be too narrow."] * (
        not checks["n_groups"]
    )
    if rare := summary["too_rare"]:
        cautions.append(f"Too rare to audit: {joined(map(words.label, rare))}.")
    patients = f" of {counted(checks['n_groups'], 'patient')}" if checks["n_groups"] else ""
    reasons = _reasons(summary, words)
    page = {
        "status": summary["status"],
        "headline": _headline(summary, words, reasons),
        "figures": "",
        "subject": f"{counted(checks['n_images'], 'image')}{patients}, with no model.",
        "answer": reasons[1 : 1 + _MOST_NAMED] + _copies(checks) + _thin_cells(summary, words)[:1],
        "harm": [],
        "hurt": [],
        "next": _steps(summary, words),
    }
    return summary | {
        "title": title or "Audit of a dataset",
        "first_page": page,
        "warnings": cautions,
        "limits": list(_LIMITS),
        "class_names": words.by_label,
        "attribute_names": words.attributes,
    }


def _label(row: Row, words: Wording) -> str:
    return words.label(row["finding"]) if "finding" in row else "the label"


def _reasons(summary: Summary, words: Wording) -> list[str]:
    said = []
    for row in sorted(summary["risks"], key=lambda row: -(row["score"] or 0)):
        shown = (
            ""
            if row["auc_visible"] is None
            else f", and the images show it ({row['auc_visible']:.2f})"
        )
        said += [
            f"{sentence(words.cue(row['attribute']))} alone predicts {_label(row, words)} with an "
            f"AUC of {row['auc_alone'] or 0:.2f}{shown}."
        ] * (row["risk"] == "high")
    said += ["The same patients or images lie on both sides of the split."] * summary["leaks"]
    return said + [
        f"From {_BASELINES[row['baseline']]} alone, {_label(row, words)} is predicted with an AUC "
        f"of {row['auc']:.2f} ({row['auc_low']:.2f} to {row['auc_high']:.2f})."
        for row in summary["baselines"]
        if row["gives_label"]
    ]


def _headline(summary: Summary, words: Wording, reasons: list[str]) -> str:
    if summary["status"] == "flagged":
        return f"Do not train on these data as they are. {reasons[0]}"
    if summary["status"] == "clear":
        return f"No risk was found in {words.cues(summary['required'], 'or')}. There may be others."
    if not summary["required"]:
        return "Not cleared. No risk was found, but no site, scanner or other attribute was named."
    if unsettled := [row["attribute"] for row in summary["risks"] if row["risk"] == "cannot_tell"]:
        names = words.cues(dict.fromkeys(unsettled), "or")
        return f"Not cleared. These data neither show nor rule out a risk in {names}."
    return "Not cleared. Some labels conflict, or are too rare to audit."


def _copies(checks: Row) -> list[str]:
    if not checks["n_copies"] + checks["n_near_copies"] + checks["n_shared_patients"]:
        return []
    return [
        f"Exact copies: {checks['n_copies']:,}; near-copies: {checks['n_near_copies']:,}. Of "
        f"those, {checks['n_across_split']:,} cross the split, and {checks['n_labels_differ']:,} "
        f"have different labels. Patients on both sides: {checks['n_shared_patients']:,}."
    ]


def _thin_cells(summary: Summary, words: Wording) -> list[str]:
    """Name the thin cells, those of a risky attribute first."""
    risky = {row["attribute"] for row in summary["risks"] if row["risk"] != "low"}
    thin = [row for row in summary["cells"] if row["needed"]]
    thin.sort(key=lambda row: (row["attribute"] not in risky, -row["needed"]))

    def kind(row: Row) -> str:
        if "finding" not in row:
            return words.label(row["label"])
        return f"{'' if row['label'] else 'non-'}{words.label(row['finding'])}"

    wanted = [
        f"{row['needed']} {kind(row)} patients {words.where(row['attribute'], row['value'])}"
        for row in thin
    ]
    return [f"Empty or thin groups need about {joined(wanted, most=_MOST_NAMED + 1)}."] * bool(thin)


def _steps(summary: Summary, words: Wording) -> list[str]:
    steps = ["Split by patient, and keep one of each set of copies."] * summary["leaks"]
    if high := list(dict.fromkeys(r["attribute"] for r in summary["risks"] if r["risk"] == "high")):
        steps.append(
            f"Untie {words.cues(high)} from the label: collect the thin groups, or train with "
            "untying_weights or untying_subsample. Test on held-out sites, with LeaveSitesOut."
        )
    if any(row["gives_label"] for row in summary["baselines"]):
        steps.append("Find where each label's files came from, and crop and save them all alike.")
    steps += ["Have a person settle the labels of the copies."] * bool(
        summary["checks"]["n_labels_differ"]
    )
    steps += ["Audit again with the site and the scanner of each image."] * (
        not summary["required"]
    )
    steps += ["Audit again with more patients."] * (summary["status"] == "open" and not steps)
    return steps[:_MOST_NAMED] or ["Train the model, and audit it on held-out patients."]
