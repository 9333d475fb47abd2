"""The last step of an audit: the checks' results, laid out as the user reads them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut.audit._checks._problems import count_copies
from skshortcut.audit._decision import Status
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._groupings import for_tables
from skshortcut.audit._reasons import list_reasons
from skshortcut.audit._result import (
    CheckResult,
    CueKind,
    CueResult,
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
    reasons = list_reasons(evidence, checked, status)
    requests = {request["attribute"]: request for request in reasons["requests"]}
    cue_results = [
        _with_request(result, requests.get(result.cue)) for result in checked.cue_results
    ]
    verdicts = list(Verdict)
    cue_results.sort(key=lambda result: (result.is_incidental, verdicts.index(result.verdict)))
    return Description(
        findings=_findings_table(evidence, cue_results),
        remarks=[cue_result.remarks for cue_result in cue_results],
        images=_images_table(evidence),
        checks=_counts_and_problems(evidence, checked.problems),
        reasons=reasons,
    )


def wording_of(
    evidence: Evidence, class_names: Any = None, attribute_names: Any = None, *, bags: bool = False
) -> Wording:
    """Return the words for an audit's classes, attributes and their values."""
    cases = evidence.observations.cases
    return Wording(
        evidence.observations.task.classes.labels,
        class_names,
        attribute_names,
        pairs={name: pair.names for name, pair in evidence.pairs.items()},
        presences=presences_among(evidence.attributes),
        values=[value for grouping in evidence.groupings for value in grouping.attribute.values],
        bags=bags,
        has_patients=cases.patient_names is not None,
    )


def _with_request(cue_result: CueResult, request: dict[str, Any] | None) -> CueResult:
    """Add the patients to collect to the remarks on a cue that cannot be told."""
    if request is None or cue_result.verdict is not Verdict.CANNOT_TELL:
        return cue_result
    remark = {
        "code": "fill_cells",
        "part": "collect",
        "number": request["needed"],
        "kind": request["kind"],
        "quota": request["quota"],
    }
    return replace(cue_result, remarks=(*cue_result.remarks, remark))


def _findings_table(evidence: Evidence, cue_results: Sequence[CueResult]) -> pd.DataFrame:
    words = wording_of(evidence)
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
