"""The last step of an audit: the checks' results, laid out as the user reads them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut.audit._checks._problems import count_copies
from skshortcut.audit._decision import Status, failed_findings, harms
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._groupings import for_tables
from skshortcut.audit._result import (
    Answer,
    CheckResult,
    CueKind,
    Finding,
    Outcome,
    Question,
    Verdict,
)
from skshortcut.exceptions import Problem
from skshortcut.reports._internal import Remark, Wording, describe_problem, note, presences_among

_FINDING_COLUMNS = [
    *("verdict", "evidence", "kind", "effect", "effect_low", "effect_high", "p_value"),
    *("tie_to_label", "best_layer", "best_auroc", "note", "detectable_effect", "images_left_out"),
    "explained_by",
]


@dataclass(frozen=True)
class Description:
    """``findings_`` with each row's ``remarks``, ``images_``, ``checks_``, and the ``reasons``."""

    findings: pd.DataFrame
    remarks: list[tuple[Remark, ...]]
    images: pd.DataFrame
    checks: Bunch
    reasons: dict[str, Any]


def describe(evidence: Evidence, checked: CheckResult, status: Status) -> Description:
    """Lay out what was found."""
    verdicts = list(Verdict)
    findings = sorted(checked.findings, key=lambda f: (f.is_incidental, verdicts.index(f.verdict)))
    return Description(
        findings=_findings_table(evidence, findings),
        remarks=[finding.remarks for finding in findings],
        images=_images_table(evidence),
        checks=_counts_and_problems(evidence, checked.problems),
        reasons=_reasons(evidence, findings, checked.answers, status),
    )


def _findings_table(evidence: Evidence, findings: Sequence[Finding]) -> pd.DataFrame:
    words = Wording(
        evidence.observations.cases.classes,
        pairs={name: pair.names for name, pair in evidence.pairs.items()},
        presences=presences_among(evidence.attributes),
    )
    rows = []
    for finding in findings:
        is_edit = finding.kind in (CueKind.MASKED, CueKind.PLANTED)
        is_confirmed = finding.verdict is Verdict.EVIDENCE_OF_USE
        row = {
            "verdict": finding.verdict.value,
            "evidence": "intervention" if is_edit or is_confirmed else "association",
            "kind": finding.kind.value,
            "tie_to_label": finding.tie_to_label,
            "best_layer": finding.best_layer,
            "best_auroc": finding.best_auroc,
            "note": note(finding.cue, finding.remarks, words),
            "images_left_out": finding.images_left_out,
            "explained_by": finding.explained_by,
        }
        if finding.effect is not None:
            row["effect"] = finding.effect.value
            row["effect_low"] = finding.effect.low
            row["effect_high"] = finding.effect.high
            row["p_value"] = finding.effect.p_value
            row["detectable_effect"] = finding.effect.detectable
        rows.append({column: value for column, value in row.items() if value is not None})
    index = pd.Index([finding.cue for finding in findings], name="cue", dtype=object)
    return pd.DataFrame(rows, index, _FINDING_COLUMNS)


def _images_table(evidence: Evidence) -> pd.DataFrame:
    observations = evidence.observations
    layers = evidence.examination.layers
    depths = np.full(observations.n_images, np.nan)
    if layers is not None:
        depths[layers.rows] = layers.depths
    predicted = None
    if observations.predicted is not None:
        predicted = observations.cases.classes[observations.predicted]

    columns = {
        "label": observations.cases.labels,
        "predicted": predicted,
        "score": observations.reported_score,
        "depth": depths,
    }
    reserved_names = set(columns)
    for name, attribute in evidence.attributes.items():
        heading = f"{name} (attribute)" if name in reserved_names else name
        columns[heading] = for_tables(attribute).text
    table = pd.DataFrame(columns).join(observations.properties)
    return table.set_axis(pd.Index(observations.rows, name="row"))


def _counts_and_problems(evidence: Evidence, problems: Sequence[Problem]) -> Bunch:
    """Count images, patients, copies and overlap with training; ``None`` is not checked."""
    observations = evidence.observations
    cases = observations.cases
    labels, counts = np.unique(cases.labels, return_counts=True)
    n_copies, n_conflicting_copies = count_copies(observations)
    words = Wording(cases.classes)
    return Bunch(
        n_images=observations.n_images,
        n_by_label={str(label): int(count) for label, count in zip(labels, counts, strict=True)},
        n_groups=None if cases.groups is None else len(set(cases.groups)),
        n_copies=n_copies,
        n_conflicting_copies=n_conflicting_copies,
        **observations.overlap,
        problems=list(problems),
        warnings=[describe_problem(problem, words) for problem in problems],
    )


def _reasons(
    evidence: Evidence, findings: Sequence[Finding], answers: Sequence[Answer], status: Status
) -> dict[str, Any]:
    """List what is behind the decision, as the JSON's ``decision`` has it."""
    settings = evidence.settings
    required = list(settings.require or evidence.attributes)
    if status is Status.NO_VERDICT:
        answers = ()
        required = []

    flagging = harms(answers, settings.fail_on)
    losses = [{**a.figures, "outcome": "rests"} for a in flagging if a.question is Question.RESTS]
    gaps = [dict(a.figures) for a in flagging if a.question is Question.SERVED]
    # Reading labels again would change nothing for a cue that is shown to be used or harmful.
    settled_cues = {finding.cue for finding in failed_findings(findings, fail_on=())}
    settled_cues |= {answer.cue for answer in harms(answers, fail_on=())}
    unsettled = [answer for answer in answers if answer.cue not in settled_cues]
    in_doubt = [a for a in unsettled if a.outcome is Outcome.HARM_OR_WRONG_LABELS]
    return {
        "status": status.value,
        "failed": [finding.cue for finding in failed_findings(findings, settings.fail_on)],
        "rests": losses,
        "worse": sorted(gaps, key=lambda gap: -gap["gap_low"]),
        "open": _open_questions(answers),
        "required": required,
        "problems": [a.cue for a in answers if a.question is Question.PROBLEM],
        "unless_labels_are_wrong": [{"question": a.question, **a.figures} for a in in_doubt],
        "read_again": _images_to_read_again(unsettled),
    }


def _open_questions(answers: Sequence[Answer]) -> dict[str, list[str]]:
    """List, by cue, the questions that are not ruled out."""
    questions: dict[str, list[str]] = {}
    for answer in answers:
        if answer.outcome is Outcome.RULED_OUT or answer.question is Question.PROBLEM:
            continue
        of_this_cue = questions.setdefault(answer.cue, [])
        if answer.question.value not in of_this_cue:
            of_this_cue.append(answer.question.value)
    return questions


def _images_to_read_again(answers: Sequence[Answer]) -> list[dict[str, Any]]:
    """List each suspect cell once, those with the most labels in doubt first."""
    cells = {
        (cell.attribute, cell.value, cell.label): cell
        for answer in answers
        for cell in answer.suspect_labels
    }
    by_doubt = sorted(cells.values(), key=lambda cell: -cell.images * cell.wrong_share)
    return [asdict(cell) for cell in by_doubt]
