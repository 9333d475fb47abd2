"""The one rule behind the headline, the status and the exit code.

Three things are asked of each attribute, and of each pair: whether the score follows it, whether
the AUC rests on it, and whether a group is served worse.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from skshortcut.audit._associations import Association
from skshortcut.audit._effects import Rules
from skshortcut.audit._groups import BLANK
from skshortcut.audit._verdicts import Finding
from skshortcut.exceptions import Code, Problem

_UNDERMINING = (Code.INPUT_SPREAD, Code.LABEL_MISSED, Code.CLASS_ORDER)
_UNDERMINING_IF_MANY, _MANY = (Code.BLANK_IMAGES, Code.CONFLICTING_COPIES, Code.FILES_SKIPPED), 0.01


@dataclass(frozen=True)
class Decision:
    """The ``status``, with what was shown and, by cue, the questions that are left open."""

    status: str
    failed: list[str] = field(default_factory=list)  # cues with a verdict that flags
    rests: list[dict[str, Any]] = field(default_factory=list)
    worse: list[dict[str, Any]] = field(default_factory=list)
    open: dict[str, list[str]] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    problems: list[Code] = field(default_factory=list)


def decide(
    findings: list[Finding],
    losses: list[dict[str, Any]],
    gaps: pd.DataFrame,
    uneven: set[str],
    problems: list[Problem],
    n_images: int,
    rules: Rules,
) -> Decision:
    """Flag what is shown, and clear only what intervals rule out."""
    failed = [f.cue for f in findings if f.verdict in rules.fail_on and not f.is_unasked]
    rests = [loss for loss in losses if loss["outcome"] == "rests"]
    gaps = gaps.reset_index()
    worse = gaps[gaps["outcome"] == "worse"].sort_values("gap_low", ascending=False)
    unsettled = {
        "rests": {loss["attribute"] for loss in losses if loss["outcome"] != "ruled_out"},
        "served": set(
            gaps["attribute"][(gaps["outcome"] != "ruled_out") & (gaps["value"] != BLANK)]
        )
        | uneven,
    }
    left_open, has_rates = {}, set(gaps["measure"].unique()) != {"auc"}
    for finding in findings:
        questions = ["read"] * (
            finding.kind in ("attribute", "pair", "planted") and not _is_unread(finding)
        )
        if finding.kind == "attribute":
            questions += [name for name, cues in unsettled.items() if finding.cue in cues]
            questions += ["threshold"] * (not has_rates)
        if questions:
            left_open[finding.cue] = questions
    named = [finding.cue for finding in findings if finding.kind == "attribute"]
    required = list(rules.require or named)
    undermining = [
        p.code
        for p in problems
        if p.code in _UNDERMINING
        or (p.code in _UNDERMINING_IF_MANY and p.details["n_images"] > _MANY * n_images)
    ]
    blocking = [
        f.cue
        for f in findings
        if f.cue in left_open and (not rules.require or set(f.parts) & set(required))
    ]
    status = status_of(bool(failed or rests or len(worse)), bool(blocking or undermining), named)
    return Decision(
        status, failed, rests, worse.to_dict("records"), left_open, required, undermining
    )


def status_of(is_shown: bool, is_open: bool, named: Collection[str]) -> str:
    """Flag what is shown, and clear only named attributes that are ruled out."""
    return "flagged" if is_shown else "open" if is_open or not named else "clear"


def _is_unread(finding: Finding) -> bool:
    if not isinstance(finding.basis, Association):
        return finding.verdict == "not_detected"
    return finding.kind == "attribute" and finding.basis.is_ruled_out_in_every_label


def of_several(statuses: Iterable[str]) -> str:
    """Combine the decisions on a model's findings."""
    found = set(statuses)
    return "flagged" if "flagged" in found else found.pop() if len(found) == 1 else "open"
