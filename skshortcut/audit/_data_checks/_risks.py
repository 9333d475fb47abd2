"""Whether an attribute is a risk: whether it predicts the label, and the images show it.

Only the first can rule a risk out. What a probe fails to see, a network may still find.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._stats import UNKNOWN
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit import _budget
from skshortcut.audit._data_checks._evidence import DataEvidence
from skshortcut.audit._data_checks._label_prediction import (
    AucTest,
    TellingValue,
    auc_alone,
    most_telling_value,
)
from skshortcut.audit._data_checks._visibility import auc_visible
from skshortcut.audit._groupings import BLANK, make_pairs
from skshortcut.audit._result import Answer, CheckResult, Outcome, Question, interval_columns

_RISK_NAMES = {Outcome.HARM: "high", Outcome.OPEN: "cannot_tell", Outcome.RULED_OUT: "low"}
_COLUMNS = [
    *("auc_alone", "auc_alone_low", "auc_alone_high"),
    *("auc_visible", "auc_visible_low", "auc_visible_high"),
    *("score", "risk", "predicts_label"),
    *("value", "label", "images", "share", "share_elsewhere"),
]


@dataclass(frozen=True)
class _Assessment:
    """What is known of one grouping of the images. ``visible`` is ``None`` if no probe ran."""

    grouping: Attribute
    alone: AucTest
    value: TellingValue | None
    visible: AucTest | None = None

    @property
    def predicts_label(self) -> bool:
        return self.alone.is_met or (self.value is not None and self.value.is_met)

    @property
    def outcome(self) -> Outcome:
        """What cannot be looked for in the images is taken to be visible."""
        if self.predicts_label and (self.visible is None or self.visible.is_met):
            return Outcome.HARM
        if self.alone.is_ruled_out and self.value is None:
            return Outcome.RULED_OUT
        return Outcome.OPEN


def check_risks(evidence: DataEvidence) -> CheckResult:
    """Answer for each attribute, and for each pair that gives the label only together."""
    singles = _assess_attributes(evidence)
    pairs = _assess_pairs(evidence, singles)
    assessments = {(name,): assessment for name, assessment in singles.items()} | pairs

    answers = tuple(
        Answer(Question.RISK, " / ".join(names), assessment.outcome, concerns=names)
        for names, assessment in assessments.items()
    )
    rows = [_row(evidence, assessment) for assessment in assessments.values()]
    index = pd.Index([answer.cue for answer in answers], name="attribute", dtype=object)
    table = pd.DataFrame(rows, index, _COLUMNS, dtype=object)
    numbers = table.columns.difference(["risk", "predicts_label", "value", "label"])
    table = table.astype(dict.fromkeys(numbers, float) | {"predicts_label": bool})
    return CheckResult(answers=answers, tables={"risks": table})


def _assess_attributes(evidence: DataEvidence) -> dict[str, _Assessment]:
    """Of a quantity's two groupings, the graver counts."""
    n_groupings = sum(len(groupings) for groupings in evidence.groupings.values())
    level = evidence.budget.level(_budget.DATASET_RISKS, n_groupings)
    gravest = {}
    for name, groupings in evidence.groupings.items():
        assessments = []
        for grouping in groupings:
            assessment = _assess(evidence, grouping, level)
            is_main = grouping is groupings[0]
            if is_main or assessment.outcome is not Outcome.RULED_OUT:
                visible = auc_visible(evidence, _what_must_show(assessment), level)
                assessments.append(replace(assessment, visible=visible))
        gravest[name] = min(assessments, key=lambda a: (a.outcome.rank, not a.predicts_label))
    return gravest


def _assess_pairs(
    evidence: DataEvidence, singles: dict[str, _Assessment]
) -> dict[tuple[str, ...], _Assessment]:
    """Find the pairs that predict the label, of attributes that do not alone.

    As in a model's audit, a pair counts only where that is shown, since its groups are often too
    small to rule anything out. It is as visible as the fainter of the two.
    """
    names = [name for name, assessment in singles.items() if not assessment.predicts_label]
    pairs = make_pairs({name: evidence.attributes[name] for name in names})
    level = evidence.budget.level(_budget.DATASET_PAIRS, len(pairs))
    assessments: dict[tuple[str, ...], _Assessment] = {}
    for pair in pairs.values():
        assessment = _assess(evidence, pair.combined, level)
        parts = [singles[name] for name in pair.names]
        if assessment.predicts_label and _adds_to(assessment, parts):
            probed = [part.visible for part in parts if part.visible is not None]
            fainter = min(probed, key=lambda test: (test.is_met, test.auc.value), default=None)
            assessments[pair.names] = replace(assessment, visible=fainter)
    return assessments


def _adds_to(pair: _Assessment, parts: list[_Assessment]) -> bool:
    """Say whether a pair does more than repeat the doubt about one of its attributes."""
    in_doubt = [part for part in parts if part.outcome is not Outcome.RULED_OUT]
    return all(pair.alone.auc.low > part.alone.auc.high for part in in_doubt)


def _assess(evidence: DataEvidence, grouping: Attribute, level: float) -> _Assessment:
    """Test both ways of predicting the label, which share the ``level``."""
    alone = auc_alone(evidence, grouping, level)  # one end of an interval, so half of its level
    value = most_telling_value(evidence, grouping, level / 2)
    return _Assessment(grouping, alone, value)


def _what_must_show(assessment: _Assessment) -> Attribute:
    """Where the risk rests on one value, it is that value that the images must show."""
    if assessment.value is None or assessment.alone.is_met:
        return assessment.grouping
    has_value = assessment.grouping.codes == assessment.value.code
    return Attribute(has_value.astype(np.intp), ["no", "yes"])


def _row(evidence: DataEvidence, assessment: _Assessment) -> dict[str, Any]:
    """The ``score`` is the product of both AUCs, each rescaled to run from chance to perfect."""
    alone = assessment.alone.auc
    visible = assessment.visible
    aucs = np.array([alone.value, 1 if visible is None else visible.auc.value])
    row = {
        **interval_columns("auc_alone", alone),
        **interval_columns("auc_visible", UNKNOWN if visible is None else visible.auc),
        "score": np.clip(2 * aucs - 1, 0, 1).prod(),
        "risk": _RISK_NAMES[assessment.outcome],
        "predicts_label": assessment.predicts_label,
    }
    value = assessment.value
    if value is None or assessment.alone.is_met:
        return row

    has_value = assessment.grouping.codes == value.code
    has_label = evidence.cases.codes == value.label
    return row | {
        "value": BLANK if value.code == MISSING else assessment.grouping.values[value.code],
        "label": evidence.cases.classes.tolist()[value.label],
        "images": has_value.sum(),
        "share": has_label[has_value].mean(),
        "share_elsewhere": has_label[~has_value].mean(),
    }
