"""The audits of several findings as one summary, with a grid of findings by cue."""

from typing import Any

from skshortcut.exceptions import Code
from skshortcut.reports._first_page import how_read
from skshortcut.reports._headline import Summary, reasons
from skshortcut.reports._wording import Wording, counted, joined, sentence

_MOST_NAMED = 3
_STATUSES = {
    "flagged": "flagged",
    "open": "left open",
    "no_verdict": "without a verdict",
    "clear": "cleared",
}


def narrate_findings(summary: Summary, title: str | None) -> Summary:
    """Add the grid and the first page to the narrated audits of several findings."""
    audits, names = summary["audits"], summary["finding_names"]
    largest = max(audits.values(), key=lambda own: own["checks"]["n_images"])
    rows = [row for own in audits.values() for row in own["findings"]]
    cues = [row["attribute"] for row in largest["harm"]]
    cues += [
        row["cue"] for row in rows if row["evidence"] == "intervention" or row["kind"] == "pair"
    ]
    statuses = {
        name: audits[name]["first_page"]["status"] if name in audits else "no_verdict"
        for name in names
    }
    cautions = [
        text
        for own in (largest, *audits.values())
        for text, problem in zip(own["checks"]["warnings"], own["checks"]["problems"], strict=True)
        if own is largest or problem["code"] == Code.LABEL_MISSED
    ]
    summary = summary | {
        "title": title or largest["title"],
        "attribute_names": largest["attribute_names"],
        "cues": list(dict.fromkeys(cues)),
        "statuses": dict(sorted(statuses.items(), key=lambda item: list(_STATUSES).index(item[1]))),
        "grid": {
            name: {row["cue"]: row["verdict"] for row in own["findings"]}
            for name, own in audits.items()
        },
        "warnings": [*dict.fromkeys(cautions), *filter(None, [largest["left_out"]])],
        "limits": largest["limits"],
    }
    return summary | {"first_page": _first_page(summary, largest)}


def _first_page(summary: Summary, largest: Summary) -> dict[str, Any]:
    names, by_status = summary["finding_names"], dict[str, list[str]]()
    for name, status in summary["statuses"].items():
        by_status.setdefault(status, []).append(name)
    status = summary["status"]
    concerned = (
        by_status[status]
        if status != "open"
        else [n for n in names if n not in by_status.get("clear", ())]
    )
    shown = joined(names[name] for name in concerned)
    if len(concerned) > _MOST_NAMED:
        shown = f"{len(concerned)} of its {len(names)} findings"
    gravest = max(concerned, key=lambda name: _gravity(summary["audits"].get(name)))
    own = summary["audits"].get(gravest, largest)
    words = Wording.of(own, own["class_names"], own["attribute_names"])
    which = f" For {names[gravest]}:" * (len(concerned) > 1)
    headline = {
        "flagged": f"Do not rely on this model for {shown} yet.{which} "
        + " ".join(reasons(own, words)[:1]),
        "open": f"Not cleared for {shown}. The grid and the cautions say what is left open.",
        "no_verdict": f"No verdict for {shown}, where the model is not shown to beat chance.",
        "clear": f"For every finding: {own['first_page']['headline']}",
    }[status]
    checks = largest["checks"]
    patients = f" of {counted(checks['n_groups'], 'patient')}" if checks["n_groups"] else ""
    tally = joined(f"{len(own)} {_STATUSES[status]}" for status, own in by_status.items())
    reading = how_read(largest, words, ", and a finding is positive where it is present")
    subject = (
        f"{sentence(summary['settings']['model'])}, on "
        f"{counted(checks['n_images'], 'image')}{patients}. {reading}"
    )
    figures = (
        f"Of {counted(len(names), 'finding')}: {tally}. The grid has each one's sensitivity and "
        "specificity."
    )
    return {
        "status": status,
        "headline": headline,
        "subject": subject,
        "figures": figures,
        "audited": f"{subject} {figures}",
    } | {
        part: [f"For {names[gravest]}: {text}" for text in own["first_page"][part][:1]]
        for part in ("answer", "harm", "hurt", "next")
    }


def _gravity(audit: Summary | None) -> float:
    """The most AUC that a finding owes to one attribute, or the least by which a group is worse."""
    if audit is None:
        return -1
    losses = [
        row["auc"] - row["auc_balanced"] for row in audit["harm"] if row["auc_balanced"] is not None
    ]
    return max([0, *losses, *(row["gap_low"] for row in audit["decision"]["worse"])])
