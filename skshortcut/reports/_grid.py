"""The audits of several findings as one summary, with a grid of findings by cue."""

from typing import Any

import numpy as np

from skshortcut.reports._wording import Wording, counted, joined

_MOST_NAMED = 3


def narrate_findings(summary: dict[str, Any], title: str | None) -> dict[str, Any]:
    """Add the grid and the first page to the narrated audits of several findings."""
    audits = summary["audits"]
    largest = max(audits.values(), key=lambda summary: summary["checks"]["n_images"])
    verdicts = {name: {row["cue"]: row for row in own["findings"]} for name, own in audits.items()}
    rows = [row for own in verdicts.values() for row in own.values()]
    attributes = [row["attribute"] for row in largest["harm"]]
    cues = list(
        dict.fromkeys(attributes + [r["cue"] for r in rows if r["evidence"] == "intervention"])
    )
    summary = summary | {
        "title": title or largest["title"],
        "attribute_names": largest["attribute_names"],
        "cues": cues,
        "grid": {
            name: {cue: row["verdict"] for cue, row in own.items()}
            for name, own in verdicts.items()
        },
        "warnings": [*largest["checks"]["warnings"], *filter(None, [largest["left_out"]])],
        "limits": largest["limits"],
    }
    return summary | {"first_page": _first_page(summary, largest["checks"])}


def _first_page(summary: dict[str, Any], checks: dict[str, Any]) -> dict[str, Any]:
    names, by_status = summary["finding_names"], dict[str, list[str]]()
    for name in names:
        own = summary["audits"].get(name)
        by_status.setdefault(own["first_page"]["status"] if own else "no_verdict", []).append(name)
    status = next(s for s in ("flagged", "open", "no_verdict", "clear") if s in by_status)
    concerned = joined(names[name] for name in by_status[status])
    if len(by_status[status]) > _MOST_NAMED:
        concerned = f"{len(by_status[status])} of its {len(names)} findings"
    used = [
        c
        for c in summary["cues"]
        if any(v.get(c) == "evidence_of_use" for v in summary["grid"].values())
    ]
    cues = Wording(np.arange(2), None, summary["attribute_names"]).cues(used)
    headline = {
        "flagged": (
            f"Do not rely on this model for {concerned} yet. There is evidence that it uses {cues}."
        ),
        "open": f"This model is not cleared. These images leave a shortcut open for {concerned}.",
        "no_verdict": f"No verdict for {concerned}, where the model is not shown to beat chance.",
        "clear": "Nothing found here speaks against using this model on images like these.",
    }[status]
    patients = f" of {counted(checks['n_groups'], 'patient')}" if checks["n_groups"] else ""
    images = counted(checks["n_images"], "image")
    words = {
        "flagged": "flagged",
        "open": "left open",
        "no_verdict": "without a verdict",
        "clear": "with nothing found",
    }
    tally = joined(f"{len(by_status[s])} {text}" for s, text in words.items() if s in by_status)
    audits = {names[n]: summary["audits"][n] for n in by_status[status] if n in summary["audits"]}
    gravest = max(audits, key=lambda name: _largest_loss(audits[name]), default="")
    page = audits[gravest]["first_page"] if gravest else {}
    return {
        "status": status,
        "headline": headline,
        "audited": f"{counted(len(names), 'finding')}, on {images}{patients}: {tally}.",
        "answer": [],
    } | {
        part: [f"For {gravest}: {text}" for text in page.get(part, [])[:1]]
        for part in ("harm", "hurt", "next")
    }


def _largest_loss(audit: dict[str, Any]) -> float:
    """The most AUC that a finding owes to one attribute."""
    rows = [row for row in audit["harm"] if row["auc_balanced"] is not None]
    return max((row["auc"] - row["auc_balanced"] for row in rows), default=0)
