"""The audits of several findings as one summary: a grid, and one first page for all of them."""

from collections.abc import Sequence
from typing import Any

from skshortcut.reports._english import (
    Summary,
    attributed,
    capitalised,
    counted,
    distinct,
    first_few,
    joined,
)
from skshortcut.reports._first_page import (
    QUESTION_KEYS,
    assemble_page,
    assumptions,
    count_samples,
    name_threshold,
)
from skshortcut.reports._headline import mostly_missed
from skshortcut.reports._narration import cautions_of
from skshortcut.reports._wording import Wording

# The gravest first.
STATUS_NAMES = {
    "flagged": "flagged",
    "open": "not cleared",
    "no_verdict": "no verdict",
    "clear": "cleared",
}
_OPENINGS = {
    "flagged": "Do not rely on this model for {} yet.",
    "open": "Not cleared for {}.",
    "no_verdict": "No verdict for {}.",
    "clear": "Cleared for {}.",
}
_MAX_FINDINGS_NAMED = 6
_MAX_STEPS = 4


def narrate_findings(summary: Summary, words: Wording, title: str | None) -> Summary:
    """Add the grid and the first page to the narrated ``audits`` of several findings.

    ``words`` names the findings as its classes.
    """
    audits = summary["audits"]
    # The findings may be labelled in different numbers of images.
    largest_audit = max(audits.values(), key=lambda audit: audit["checks"]["n_images"])
    statuses = {
        name: audits[name]["decision"]["status"] if name in audits else "no_verdict"
        for name in words.by_label
    }
    order = sorted(
        statuses,
        key=lambda name: (
            list(STATUS_NAMES).index(statuses[name]),
            -_largest_harm(audits.get(name)),
        ),
    )
    cue_names = {
        row["cue"]: audit["cue_names"][row["cue"]]
        for audit in audits.values()
        for row in audit["findings"]
        if row["kind"] != "property"
    }
    cautions = {words.label(name): cautions_of(audit) for name, audit in audits.items()}
    summary = summary | {
        "title": title or largest_audit["title"],
        "finding_names": words.by_label,
        "attribute_names": largest_audit["attribute_names"],
        "cues": list(cue_names),
        "cue_names": cue_names,
        "statuses": {name: statuses[name] for name in order},
        "grid": {
            name: {row["cue"]: row["verdict"] for row in audit["findings"]}
            for name, audit in audits.items()
        },
        "warnings": attributed(cautions),
        "limits": distinct(limit for audit in audits.values() for limit in audit["limits"]),
    }
    return summary | {"first_page": _first_page(summary, largest_audit, words)}


def _largest_harm(audit: Summary | None) -> float:
    """Return a finding's largest harm: a loss of AUC, or the least by which a group is worse."""
    if audit is None:
        return -1
    losses = [row["auc"] - row["auc_balanced"] for row in audit["decision"]["rests"]]
    gaps = [row["at_least"] for row in audit["decision"]["worse"]]
    return max([0, *losses, *gaps])


def _first_page(summary: Summary, largest_audit: Summary, words: Wording) -> dict[str, Any]:
    pages = {
        name: summary["audits"][name]["first_page"]
        for name in summary["statuses"]
        if name in summary["audits"]
    }
    model = capitalised(summary["settings"]["model"])
    findings = counted(len(summary["statuses"]), "finding")
    n_labelled = min(audit["checks"]["n_images"] for audit in summary["audits"].values())
    fewest = ""
    if n_labelled < largest_audit["checks"]["n_images"]:
        fewest = f", though one finding is labelled in only {n_labelled:,}"
    return assemble_page(
        summary["status"],
        headline=_headline(summary, pages, words),
        figures=_thresholds(summary),
        subject=(
            f"{model}, for {findings}, on {count_samples(largest_audit['checks'], words)}{fewest}. "
            f"{assumptions(largest_audit, words)}"
        ),
        questions=[_question(pages, position, words) for position in range(len(QUESTION_KEYS))],
        steps=_steps(pages, words),
        cautions=summary["warnings"],
    )


def _findings(names: Sequence[str], words: Wording) -> str:
    """Name all of some findings, or else count them."""
    if len(names) > _MAX_FINDINGS_NAMED:
        return f"{len(names)} of its {len(words.by_label)} findings"
    return joined(map(words.label, names), most=_MAX_FINDINGS_NAMED)


def _headline(summary: Summary, pages: Summary, words: Wording) -> str:
    """Give every finding's decision, and the reasons for the gravest and for an open one."""
    gravest = next(iter(pages))
    sentences = []
    for status, opening in _OPENINGS.items():
        names = [name for name in summary["statuses"] if summary["statuses"][name] == status]
        if names:
            sentences.append(opening.format(_findings(names, words)))
        if gravest in names or (status == "open" and names):
            example = next(name for name in names if name in pages)
            which = f"For {words.label(example)}: " if len(names) > 1 else ""
            sentences.append(which + pages[example]["reasons"])

    mostly_wrong = [
        name
        for name, page in pages.items()
        if name != gravest and page["status"] == "clear" and mostly_missed(summary["audits"][name])
    ]
    if mostly_wrong:
        findings = _findings(mostly_wrong, words)
        sentences.append(f"Beware that sensitivity or specificity is below 50% for {findings}.")
    return " ".join(sentences)


def _thresholds(summary: Summary) -> str:
    thresholds = [audit["threshold"] for audit in summary["audits"].values()]
    names = distinct(name_threshold(row) for row in thresholds if row["rule"] != "none")
    if not names:
        return (
            "The grid has each finding's AUC. No threshold was given, so no sensitivity is claimed."
        )
    at = names[0] if len(names) == 1 else "its own threshold"
    return f"The report's grid has each finding's reasons, and its rates at {at}."


def _question(pages: Summary, position: int, words: Wording) -> dict[str, Any]:
    """Answer for every finding, and give the sentences of the gravest."""
    questions = {name: page["questions"][position] for name, page in pages.items()}
    names_by_answer = {
        answer: [name for name in questions if questions[name]["answer"] == answer]
        for answer in ("yes", "not known", "no")
    }
    names_by_answer = {answer: names for answer, names in names_by_answer.items() if names}
    gravest = next(iter(names_by_answer.values()))[0]
    tally = " ".join(
        f"{capitalised(answer)} for {_findings(names, words)}."
        for answer, names in names_by_answer.items()
    )
    example = f"For {words.label(gravest)}: {questions[gravest]['sentences'][0]}"
    return questions[gravest] | {"sentences": [tally, example]}


def _steps(pages: Summary, words: Wording) -> list[str]:
    """Give the first step for each finding that is not cleared or, if all are, for each."""
    concerned = {name: page for name, page in pages.items() if page["status"] != "clear"} or pages
    first_steps: dict[str, list[str]] = {
        words.label(name): page["next"][:1] if name in concerned else []
        for name, page in pages.items()
    }
    return first_few(attributed(first_steps), _MAX_STEPS, "in the findings' own sections")
