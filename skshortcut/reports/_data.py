"""The audit of a dataset in plain sentences."""

from collections.abc import Sequence

from skshortcut.reports._english import (
    Row,
    Summary,
    capitalised,
    counted,
    first_few,
    joined,
    sentence,
)
from skshortcut.reports._first_page import count_samples
from skshortcut.reports._wording import Wording

_BASELINES = {
    "border": "the border of the image",
    "properties": "the size and format of the files",
}
_NOT_EXAMINED_BY_SOURCE = {
    "table": "Only the table was audited, so copies were not looked for, and every attribute is "
    "taken to show in the images.",
    "embeddings": "Only embeddings were audited, so borders, colours and files were not examined.",
    "bags": "Only each slide's mean was audited, so borders, colours and files were not examined.",
}
_MAX_FINDINGS = 4  # on the first page, besides the headline's
_MAX_CELLS_NAMED = 4


def narrate_data(summary: Summary, words: Wording, title: str | None) -> Summary:
    """Add the first page, and the names that the tables use.

    ``found`` has every finding as a sentence, with no advice, so a model's report can show it too.
    """
    checks = summary["checks"]
    risks = _harms(summary, words) + _doubts(summary, words)
    # The headline has the first risk, unless the data are clear in spite of it.
    further_risks = risks if summary["status"] == "clear" else risks[1:]
    cautions = _cautions(summary, words)
    page = {
        "status": summary["status"],
        "headline": _headline(summary, risks, words),
        "figures": "",
        "subject": f"{count_samples(checks, words)}, with no model.",
        "answer": [
            *first_few(further_risks, _MAX_FINDINGS, "in the report's tables"),
            *_copies(summary, words, "in the report, under “Copies and leaks”"),
            *_small_cells(summary, words),
        ],
        "questions": [],
        # As on a model's first page, where they hold the second and third questions' sentences.
        "harm": [],
        "hurt": [],
        "next": _steps(summary, words),
        "cautions": cautions,
    }
    if page["answer"]:
        page["questions"] = [{"question": "What else was found", "sentences": page["answer"]}]
    risks_and_copies = risks + _copies(summary, words, "in copies.csv")
    return summary | {
        "title": title or "Audit of a dataset",
        "first_page": page,
        "found": risks_and_copies or [_nothing_found(checks)],
        "warnings": list(cautions),
        "limits": _limits(summary),
        "class_names": words.by_label,
        "attribute_names": words.attributes,
    }


def _nothing_found(checks: Row) -> str:
    if "copies" in checks["not_run"]:
        return "No risk was found in the data. Copies were not looked for."
    return "No risk and no copy was found in the data."


def _limits(summary: Summary) -> list[str]:
    limits = [
        "Only the attributes listed here were examined, alone and in pairs. A model may find other "
        "cues, or a value that too few patients have for a test.",
        "A risk is a chance to cheat. Whether a model takes it needs an audit of that model.",
    ]
    if summary["source"] == "images":
        limits += [
            "A near-copy is not found if much was cropped from it, if it was turned by other than "
            "a right angle, or if it is small and was much changed.",
            "The search for near-copies compares the likeliest pairs first, and stops once "
            f"{summary['max_misses_in_a_row']} in a row are no copies. So there may be more.",
        ]
    return limits


def _cautions(summary: Summary, words: Wording) -> list[str]:
    """Say what was not checked."""
    checks = summary["checks"]
    cautions = []
    if summary["source"] in _NOT_EXAMINED_BY_SOURCE:
        cautions.append(_NOT_EXAMINED_BY_SOURCE[summary["source"]])
    if summary["source"] != "table" and "copies" in checks["not_run"]:
        cautions.append("Copies were not looked for, since these features can be equal by chance.")
    if not checks["has_split"]:
        cautions.append("No split was given, so leaks across it were not looked for.")
    if not checks["n_groups"]:
        unseen = ", and a patient may be on both sides of the split" if checks["has_split"] else ""
        cautions.append(f"No patients were given, so intervals may be too narrow{unseen}.")
    if summary["too_rare"]:
        findings = [words.label(name) for name in summary["too_rare"]]
        cautions.append(f"Too rare to audit: {joined(findings, most=len(findings))}.")
    return cautions


def _predicted(row: Row, words: Wording) -> str:
    """Name what a row predicts: the label, or one of several findings."""
    return words.label(row["finding"]) if "finding" in row else "the label"


def class_of(row: Row, words: Wording) -> str:
    """Name a row's class, which may be the absence of a finding."""
    if "finding" not in row:
        return words.label(row["label"])
    finding = words.label(row["finding"])
    return finding if row["label"] else f"non-{finding}"


def _risks(summary: Summary, risk: str) -> list[Row]:
    rows = [row for row in summary["risks"] if row["risk"] == risk]
    return sorted(rows, key=lambda row: -(row["score"] or 0))


def _predictive_baselines(summary: Summary, baseline: str) -> list[Row]:
    """List the rows in which a baseline, such as the border, predicts the label on its own."""
    rows = [row for row in summary["baselines"] if row["baseline"] == baseline]
    return [row for row in rows if row["gives_label"]]


def _prediction(row: Row, words: Wording) -> str:
    """Say how an attribute predicts the label, with no full stop."""
    name = row["attribute"]
    if row["value"] is None:
        subject = words.cue(name) if name in words.pairs else f"{words.cue(name)} alone"
        return (
            f"{capitalised(subject)} predicts {_predicted(row, words)} with an AUC of "
            f"{row['auc_alone']:.2f}"
        )
    return (
        f"Of the {counted(row['images'], words.sample)} {words.having(name, [row['value']])}, "
        f"{row['share']:.0%} are {class_of(row, words)}, against {row['share_elsewhere']:.0%} of "
        "the others"
    )


def _baseline(row: Row, words: Wording) -> str:
    return (
        f"From {_BASELINES[row['baseline']]} alone, {_predicted(row, words)} is predicted with an "
        f"AUC of {row['auc']:.2f} ({row['auc_low']:.2f} to {row['auc_high']:.2f})."
    )


def _harms(summary: Summary, words: Wording) -> list[str]:
    """Describe what flags the data."""
    harms = []
    for row in _risks(summary, "high"):
        text = _prediction(row, words)
        if row["auc_visible"] is not None:
            text += f", and is visible in the {words.sample}s (AUC {row['auc_visible']:.2f})"
        harms.append(f"{text}.")
    if summary["leaks"]:
        harms.append(_leak(summary, words))
    return harms + [_baseline(row, words) for row in _predictive_baselines(summary, "properties")]


def _leak(summary: Summary, words: Wording) -> str:
    n_patients = summary["checks"]["n_shared_patients"]
    if n_patients:
        verb = "lies" if n_patients == 1 else "lie"
        return f"{counted(n_patients, 'patient')} {verb} on both sides of the split."
    part = max(summary["split"], key=lambda part: part["copied"] / part["images"])
    return (
        f"The same {words.sample}s lie on both sides of the split: {part['copied']:,} of the "
        f"{part['images']:,} in {words.value(part['part'])}."
    )


def _doubts(summary: Summary, words: Wording) -> list[str]:
    """Describe what keeps the data from being cleared."""
    doubts = []
    unsettled = []
    for row in _risks(summary, "cannot_tell"):
        if row["predicts_label"]:
            doubts.append(
                f"{_prediction(row, words)}. A simple test does not clearly see it in the "
                f"{words.sample}s, but a network may."
            )
        elif row["value"] is not None:
            doubts.append(f"{_prediction(row, words)}. That may be a risk.")
        else:
            unsettled.append(row["attribute"])
    for row in _predictive_baselines(summary, "border"):
        doubts.append(
            f"{_baseline(row, words)} That is a risk if the border shows only background. "
            "It is harmless if the anatomy reaches the border."
        )
    if unsettled:
        doubts.append(
            f"These data neither show nor rule out a risk in {words.cues(unsettled, 'or')}."
        )
    return doubts


def _headline(summary: Summary, risks: list[str], words: Wording) -> str:
    if summary["status"] == "flagged":
        return f"Do not train on these data as they are. {risks[0]}"
    if summary["status"] == "clear":
        return f"No risk was found in {words.cues(summary['required'], 'or')}. There may be others."
    if risks:
        return f"Not cleared. {risks[0]}"
    if not summary["required"]:
        return "Not cleared. No risk was found, but no site, scanner or other attribute was given."
    if summary["too_rare"]:
        findings = joined(map(words.label, summary["too_rare"]))
        return f"Not cleared. There are too few patients to audit {findings}."
    pairs = counted(summary["checks"]["n_labels_differ"], "pair")
    return f"Not cleared. The labels differ within {pairs} of copies."


def _copies(summary: Summary, words: Wording, where_listed: str) -> list[str]:
    """Count the copies and the blanks, if there are any."""
    checks = summary["checks"]
    sentences = []
    if checks["n_copies"] or checks["n_near_copies"]:
        counts = [
            f"exact copies: {checks['n_copies']:,}",
            f"near-copies: {checks['n_near_copies']:,}",
        ]
        if checks["has_split"]:
            counts.append(f"across the split: {checks['n_across_split']:,}")
        counts.append(f"with different labels: {checks['n_labels_differ']:,}")
        sentences.append(f"{sentence('; '.join(counts))} The pairs are listed {where_listed}.")
    if checks["n_blank"]:
        blank = "Blank" if summary["source"] == "images" else "Empty, or shared by many patients"
        count = counted(checks["n_blank"], words.sample)
        sentences.append(f"{blank}, and so not counted among the copies: {count}.")
    return sentences


def _small_cells(summary: Summary, words: Wording) -> list[str]:
    """Name the cells that are too small to test, those of a risky attribute first."""
    too_small = [row for row in summary["cells"] if row["needed"]]
    if not too_small:
        return []
    if len(too_small) > _MAX_CELLS_NAMED:
        attributes = words.cues(row["attribute"] for row in too_small)
        total = sum(row["needed"] for row in too_small)
        return [
            f"By {attributes}, {len(too_small)} groups are too small to test at all. They need "
            f"about {total:,} more patients in all; the table of groups lists them."
        ]
    risky = {row["attribute"] for row in summary["risks"] if row["risk"] != "low"}
    too_small.sort(key=lambda row: (row["attribute"] not in risky, -row["needed"]))
    return [f"Some groups are too small to test at all. They need {_wanted(too_small, words)}."]


def _wanted(cells: Sequence[Row], words: Wording) -> str:
    return "about " + joined(
        f"{row['needed']} {class_of(row, words)} patients "
        f"{words.having(row['attribute'], [row['value']])}"
        for row in cells
    )


def _against_risks(summary: Summary, words: Wording) -> list[str]:
    """Weights can undo a correlation only if every value occurs with every label."""
    predictive = [row["attribute"] for row in summary["risks"] if row["predicts_label"]]
    empty = [
        row for row in summary["cells"] if row["attribute"] in predictive and not row["images"]
    ]
    steps = []
    if empty:
        wanted = f"the {len(empty)} empty groups that the table of groups lists"
        if len(empty) <= _MAX_CELLS_NAMED:
            wanted = _wanted(empty, words)
        steps.append(f"Collect what is missing, since no weighting can stand in for it: {wanted}.")
    if predictive:
        opening = "Then weight" if empty else "Weight"
        steps.append(
            f"{opening} or subsample the training {words.sample}s so that the label cannot be told "
            f"from {words.cues(predictive, 'or')}."
        )
    return steps


def _steps(summary: Summary, words: Wording) -> list[str]:
    steps = []
    if summary["leaks"]:
        steps.append("Split by patient, and keep one of each set of copies.")
    steps += _against_risks(summary, words)
    if _predictive_baselines(summary, "properties"):
        steps.append("Find where each label's files came from, and save them all alike.")
    if _predictive_baselines(summary, "border"):
        steps.append(
            "Look at the border of some images of each label. If it is background, find where "
            "they came from, and crop them all alike."
        )
    if summary["checks"]["n_labels_differ"]:
        steps.append("Have a person settle the labels of the copies.")
    if not summary["required"]:
        steps.append(f"Audit again with the site and the scanner of each {words.sample}.")

    unsettled = [
        row["attribute"] for row in _risks(summary, "cannot_tell") if not row["predicts_label"]
    ]
    if unsettled:
        steps.append(f"Once a model is trained, audit it for {words.cues(unsettled)}.")
    return steps or ["Train the model, and audit it on held-out patients."]
