"""The last step of an audit: the checks' results, laid out as the user reads them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut.audit._checks._problems import count_copies
from skshortcut.audit._decision import Status, failed_cues, harms
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._groupings import for_tables
from skshortcut.audit._result import (
    Answer,
    CheckResult,
    CueKind,
    CueResult,
    Outcome,
    Question,
    Verdict,
)
from skshortcut.audit._sites import TOGETHER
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
    cue_results = sorted(
        checked.cue_results, key=lambda f: (f.is_incidental, verdicts.index(f.verdict))
    )
    return Description(
        findings=_findings_table(evidence, cue_results),
        remarks=[cue_result.remarks for cue_result in cue_results],
        images=_images_table(evidence),
        checks=_counts_and_problems(evidence, checked.problems),
        reasons=_reasons(evidence, checked, status),
    )


def _findings_table(evidence: Evidence, cue_results: Sequence[CueResult]) -> pd.DataFrame:
    words = Wording(
        evidence.observations.cases.classes,
        pairs={name: pair.names for name, pair in evidence.pairs.items()},
        presences=presences_among(evidence.attributes),
    )
    rows = []
    for cue_result in cue_results:
        is_edit = cue_result.kind in (CueKind.MASKED, CueKind.PLANTED)
        is_confirmed = cue_result.verdict is Verdict.EVIDENCE_OF_USE
        row = {
            "verdict": cue_result.verdict.value,
            "evidence": "intervention" if is_edit or is_confirmed else "association",
            "kind": cue_result.kind.value,
            "tie_to_label": cue_result.tie_to_label,
            "best_layer": cue_result.best_layer,
            "best_auroc": cue_result.best_auroc,
            "note": note(cue_result.cue, cue_result.remarks, words),
            "images_left_out": cue_result.images_left_out,
            "explained_by": cue_result.explained_by,
        }
        if cue_result.effect is not None:
            row["effect"] = cue_result.effect.value
            row["effect_low"] = cue_result.effect.low
            row["effect_high"] = cue_result.effect.high
            row["p_value"] = cue_result.effect.p_value
            row["detectable_effect"] = cue_result.effect.detectable
        rows.append({column: value for column, value in row.items() if value is not None})
    index = pd.Index([cue_result.cue for cue_result in cue_results], name="cue", dtype=object)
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
        n_groups=None if cases.patient_names is None else len(set(cases.patient_names)),
        n_copies=n_copies,
        n_conflicting_copies=n_conflicting_copies,
        **observations.overlap,
        problems=list(problems),
        warnings=[describe_problem(problem, words) for problem in problems],
    )


def _reasons(evidence: Evidence, checked: CheckResult, status: Status) -> dict[str, Any]:
    """List what is behind the decision, as the JSON's ``decision`` has it."""
    settings = evidence.settings
    required = list(settings.require or evidence.attributes)
    if status is Status.NO_VERDICT:
        checked = CheckResult()
        required = []
    answers = checked.answers

    flagging = harms(checked, settings.fail_on)
    losses = [
        {**a.figures, "outcome": "rests"} for a in flagging if a.question is Question.AUC_LOSS
    ]
    gaps = [dict(a.figures) for a in flagging if a.question is Question.GROUP_GAP]
    # Reading labels again would change nothing for a cue that is shown to be used or harmful.
    settled_cues = {cue_result.cue for cue_result in failed_cues(checked, fail_on=())}
    settled_cues |= {answer.cue for answer in harms(checked, fail_on=())} | set(
        checked.may_be_disease
    )
    unsettled = [answer for answer in answers if answer.cue not in settled_cues]
    in_doubt = [a for a in unsettled if a.outcome is Outcome.HARM_OR_WRONG_LABELS]
    return {
        "status": status.value,
        "failed": [cue_result.cue for cue_result in failed_cues(checked, settings.fail_on)],
        "rests": losses,
        "worse": sorted(gaps, key=lambda gap: -gap["gap_low"]),
        "open": _open_questions(answers),
        "required": required,
        "cleared_together": _cleared_together(answers),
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


def _cleared_together(answers: Sequence[Answer]) -> list[str]:
    """Name the attributes that are cleared by their sites' spread, and not site by site."""
    unsettled = _open_questions(answers)
    cues = [a.cue for a in answers if a.figures.get(TOGETHER) and a.cue not in unsettled]
    return list(dict.fromkeys(cues))


def _images_to_read_again(answers: Sequence[Answer]) -> list[dict[str, Any]]:
    """List each suspect cell once, those with the most labels in doubt first."""
    cells = {
        (cell.attribute, cell.value, cell.label): cell
        for answer in answers
        for cell in answer.suspect_labels
    }
    by_doubt = sorted(cells.values(), key=lambda cell: -cell.images * cell.wrong_share)
    return [asdict(cell) for cell in by_doubt]
