"""The answer in plain sentences, short enough for one sheet."""

from typing import Any

from skshortcut._stats import MIN_UNITS
from skshortcut.reports._notes import note
from skshortcut.reports._wording import Wording, counted, joined, sentence

_MOST_CUES, _MOST_STEPS = 3, 4
Summary = dict[str, Any]
Finding = dict[str, Any]
BLANK = "(blank)"


def first_page(summary: Summary, words: Wording) -> dict[str, Any]:
    """Return the ``status`` and the sentences of each part."""
    findings = summary["findings"]
    by_verdict: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding["kind"] != "property":
            by_verdict.setdefault(finding["verdict"], []).append(finding)
    used, followed, undecided = (
        by_verdict.get(verdict, []) for verdict in ("evidence_of_use", "associated", "cannot_tell")
    )
    flagged = [finding["cue"] for finding in used + followed if finding["kind"] == "attribute"]
    # A region that the anatomy fills cannot be cleared by more images, and nobody asked about it.
    asked = [finding for finding in undecided if finding["kind"] != "masked"]
    status, headline = _headline(summary, words, used, followed + asked, findings)
    answer = [
        note(f["cue"], f["remarks"], words, "seen", "doubt") for f in (used + followed)[:_MOST_CUES]
    ]
    if any(finding["kind"] == "attribute" for finding in used):
        answer.append(
            "A group that sees graver cases of every label would also get other scores. Only a "
            "record of how grave each case is, or an edit of the images, rules that out."
        )
    cleared = by_verdict.get("encoded_only", []) + by_verdict.get("not_detected", [])
    for lead, group in (("Neither shown nor ruled out", undecided), ("Ruled out", cleared)):
        if group:
            answer.append(f"{lead}: {words.cues(f['cue'] for f in group)}.")
    return {
        "status": status,
        "headline": headline,
        "audited": _audited(summary, words),
        "answer": answer,
        "harm": _harm(summary, words, flagged),
        "hurt": _hurt(summary, words, flagged),
        "next": _next_steps(summary, words, used, followed, asked)[:_MOST_STEPS],
    }


def _headline(
    summary: Summary,
    words: Wording,
    used: list[Finding],
    unsettled: list[Finding],
    findings: list[Finding],
) -> tuple[str, str]:
    if not summary["performance"]["performs"]:
        return "no_verdict", f"No verdict. {summary['performance']['message']}"
    if used:
        return "flagged", (
            f"Do not rely on this model yet. There is evidence that it uses "
            f"{words.cues(f['cue'] for f in used)}."
        )
    if unsettled:
        return "open", (
            "This model is not cleared. It may use "
            f"{words.cues((f['cue'] for f in unsettled), 'or')}; these images do not settle that."
        )
    if not any(finding["kind"] in ("attribute", "planted") for finding in findings):
        return "open", (
            "This model is not cleared. No evidence of a shortcut was found, but no site, scanner "
            "or other attribute was given to test."
        )
    return "clear", (
        "Nothing found here speaks against using this model on images like these. It may still use "
        "a cue that was not examined."
    )


def _audited(summary: Summary, words: Wording) -> str:
    checks, found = summary["checks"], summary["performance"]
    patients = f" of {counted(checks['n_groups'], 'patient')}" if checks["n_groups"] else ""
    labels = [f"{n:,} {words.by_label[label]}" for label, n in checks["n_by_label"].items()]
    text = (
        f"{sentence(summary['settings']['model'])}, on {counted(checks['n_images'], 'image')}"
        f"{patients}: {joined(labels)}. Its AUC is {found['auc']:.2f} ({found['low']:.2f} to "
        f"{found['high']:.2f}), where 0.5 is chance and 1 is perfect."
    )
    return " ".join([text, _reading(summary, words), _rates(summary, words)]).strip()


def _reading(summary: Summary, words: Wording) -> str:
    """Say what the outputs were taken to mean."""
    scale = {
        "probability": "probabilities",
        "logit": "logits",
        "score": "scores in units of their own",
    }
    text = f"Its outputs were read as {scale[summary['scale']]}"
    if summary["positive"] is not None:
        return f"{text}, with {words.label(summary['positive'])} as the positive class."
    return f"{text}{'; no positive class was named' * (len(summary['classes']) == 2)}."


def _rates(summary: Summary, words: Wording) -> str:
    if not summary["has_threshold"]:
        return "No threshold was given, so no sensitivity is claimed."
    if not summary["operating_points"]:
        return ""
    overall, threshold = summary["operating_points"][0], summary["settings"]["threshold"]
    rates = {f"its {name} is": name for name in ("sensitivity", "specificity")}
    if summary["positive"] is None:
        rates = {f"its recall of {words.label(y)} is": f"recall ({y})" for y in summary["classes"]}
    said = [
        f"{text} {overall[name]:.0%}" for text, name in rates.items() if overall[name] is not None
    ]
    return f"At a threshold of {0.5 if threshold is None else threshold:.4g}, {joined(said)}."


def _harm(summary: Summary, words: Wording, flagged: list[str]) -> list[str]:
    by_name, said = {row["attribute"]: row for row in summary["harm"]}, []
    for name in flagged[: _MOST_CUES - 1]:
        row, shown = by_name[name], words.cue(name)
        text = f"The model has an AUC of {row['auc']:.2f}."
        if row["auc_attribute_alone"] is not None:
            text = (
                f"{sentence(shown)} alone gives an AUC of {row['auc_attribute_alone']:.2f}, where "
                f"the model has {row['auc']:.2f}."
            )
        if row["auc_balanced"] is None:
            said.append(
                f"{text} No value of it has both labels, so the model's own share is unknown."
            )
            continue
        text += (
            f" Between images with the same {shown} the model has {row['auc_within']:.2f}, and "
            f"where {shown} says nothing of the label it would have {row['auc_balanced']:.2f} "
            f"({row['auc_balanced_low']:.2f} to {row['auc_balanced_high']:.2f})."
        )
        if n := row["images_unmatched"]:
            text += f" Those two leave out {counted(n, 'image')} whose {shown} has one label only."
        said.append(text)
    return said


def _hurt(summary: Summary, words: Wording, flagged: list[str]) -> list[str]:
    """Name each attribute's cell that falls furthest below the rest of its label, if clearly so."""
    found = []
    for name in {row["attribute"]: None for row in summary["groups"]}:
        cells = [
            row
            for row in summary["groups"]
            if row["attribute"] == name and row["correct"] is not None
        ]
        totals: dict[Any, list[float]] = {}
        for cell in cells:
            total = totals.setdefault(cell["label"], [0, 0])
            total[0] += cell["correct"] * cell["images"]
            total[1] += cell["images"]
        gaps = []
        for cell in cells:
            hits, size = totals[cell["label"]]
            if size - cell["images"] >= MIN_UNITS and cell["value"] != BLANK:
                rest = (hits - cell["correct"] * cell["images"]) / (size - cell["images"])
                gaps.append((rest - cell["correct_high"], rest, cell))
        gap, rest, cell = max(gaps, key=lambda item: item[0], default=(0, 0, dict[str, Any]()))
        if gap > 0 and name in flagged:
            label = words.by_label[str(cell["label"])]
            found.append(
                f"Of the {counted(cell['images'], f'{label} image')} whose {words.cue(name)} is "
                f"“{cell['value']}”, it gets {cell['correct']:.0%} right "
                f"({cell['correct_low']:.0%} to {cell['correct_high']:.0%}), against {rest:.0%} of "
                f"the other {label} images."
            )
    if flagged and not found and summary["has_threshold"]:
        return ["At this threshold, no group does clearly worse than the rest of its label."]
    return found[: _MOST_CUES - 1]


def _next_steps(
    summary: Summary,
    words: Wording,
    used: list[Finding],
    followed: list[Finding],
    undecided: list[Finding],
) -> list[str]:
    steps: list[str] = []
    if not summary["performance"]["performs"]:
        return steps
    if named := [finding["cue"] for finding in used if finding["kind"] == "attribute"]:
        steps.append(
            f"Repair the model for {words.cues(named)} (skshortcut repair), on held-out images "
            "that have every value with every label. Then compare the two models on other images."
        )
    elif used:
        steps.append("Remove the cue from the images, or train with it on every label alike.")
    if followed:
        steps.append(
            f"Record how grave each case is, and pass that as a covariate, to learn whether it "
            f"explains {words.cues(f['cue'] for f in followed)}."
        )
    steps += [
        note(finding["cue"], finding["remarks"], words, "collect") for finding in undecided[:2]
    ]
    if unnamed := [
        row["cue"] for row in summary["leads"] if row["priority"] and not row["matches"]
    ]:
        steps.append(f"Look at the images of {joined(unnamed)}, which the score also follows.")
    if not summary["harm"]:
        steps.append("Audit again with the site, the scanner and other attributes of each image.")
    return steps or ["Audit again when the sites, the scanners or the patients change."]
