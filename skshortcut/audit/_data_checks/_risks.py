"""Whether an attribute is a risk: whether it predicts the label, and the images show it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats import UNKNOWN, Interval, bounded_interval
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit import _budget
from skshortcut.audit._attribute_auc import attribute_alone_auc
from skshortcut.audit._data_checks._evidence import DataEvidence
from skshortcut.audit._groupings import BLANK, for_tables
from skshortcut.audit._result import Answer, CheckResult, Outcome, Question, interval_columns
from skshortcut.features import LayerFeatures
from skshortcut.probes._internal import decode

# Either AUC counts from here, as an association does in a model's audit by default.
MIN_AUC = 0.6
_RISK_NAMES = {Outcome.HARM: "high", Outcome.OPEN: "cannot_tell", Outcome.RULED_OUT: "low"}
_COLUMNS = [
    *("auc_alone", "auc_alone_low", "auc_alone_high"),
    *("auc_visible", "auc_visible_low", "auc_visible_high"),
    *("score", "risk"),
]


@dataclass(frozen=True)
class _Condition:
    """One of the two conditions for a risk: its AUC, and whether that clearly beats chance."""

    auc: Interval
    is_significant: bool

    @property
    def is_met(self) -> bool:
        return self.is_significant and self.auc.value >= MIN_AUC

    @property
    def is_ruled_out(self) -> bool:
        return self.auc.high < MIN_AUC


def check_risks(evidence: DataEvidence) -> CheckResult:
    """Answer for each attribute. Of a quantity's two groupings, the graver counts."""
    n_groupings = sum(len(groupings) for groupings in evidence.groupings.values())
    level = evidence.budget.level(_budget.DATASET_RISKS, n_groupings)
    gravest_first = list(_RISK_NAMES)
    rows = []
    answers = []
    for name, groupings in evidence.groupings.items():
        assessments = []
        for grouping in groupings:
            predicts_label = _predicts_label(evidence, grouping, level)
            if grouping is groupings[0] or not predicts_label.is_ruled_out:
                assessments.append((predicts_label, _shows_in_images(evidence, grouping, level)))
        predicts_label, visible = min(assessments, key=lambda a: gravest_first.index(_outcome(*a)))
        outcome = _outcome(predicts_label, visible)
        answers.append(Answer(Question.RISK, name, outcome, concerns=(name,)))
        rows.append(_row(predicts_label, visible) | {"risk": _RISK_NAMES[outcome]})

    index = pd.Index(list(evidence.groupings), name="attribute", dtype=object)
    return CheckResult(
        answers=tuple(answers), tables={"risks": pd.DataFrame(rows, index, _COLUMNS)}
    )


def _outcome(predicts_label: _Condition, visible: _Condition | None) -> Outcome:
    """What cannot be looked for in the images is taken to be visible."""
    if predicts_label.is_met and (visible is None or visible.is_met):
        return Outcome.HARM
    if predicts_label.is_ruled_out or (visible is not None and visible.is_ruled_out):
        return Outcome.RULED_OUT
    return Outcome.OPEN


def _row(predicts_label: _Condition, visible: _Condition | None) -> dict[str, float | str]:
    """The ``score`` is the product of both AUCs, each rescaled to run from chance to perfect."""
    aucs = np.array([predicts_label.auc.value, 1 if visible is None else visible.auc.value])
    return {
        **interval_columns("auc_alone", predicts_label.auc),
        **interval_columns("auc_visible", UNKNOWN if visible is None else visible.auc),
        "score": np.clip(2 * aucs - 1, 0, 1).prod(),
    }


def _predicts_label(evidence: DataEvidence, attribute: Attribute, level: float) -> _Condition:
    """Of many classes, the one that is given away most counts. A blank is a value of its own."""
    labels = evidence.cases.codes
    patients = evidence.patients
    codes = attribute.codes - MISSING
    classes = np.unique(labels)
    if len(classes) == 2:
        classes = classes[1:]
    estimates = [attribute_alone_auc(codes, labels == c, patients, evidence.seed) for c in classes]
    lower_bounds = [bounded_interval(e, patients, level / len(classes)).low for e in estimates]
    best = int(np.argmax(np.nan_to_num(lower_bounds)))
    auc = bounded_interval(estimates[best], patients, evidence.budget.alpha)
    return _Condition(auc, lower_bounds[best] > 0.5)


def _shows_in_images(
    evidence: DataEvidence, attribute: Attribute, level: float
) -> _Condition | None:
    """Decode the attribute within labels, with a linear probe; ``None`` if that cannot be done.

    The probe tries each value against the others, and also the values with more of the last class
    than usual against those with less. The second works where each value alone is too small.
    """
    if evidence.views is None:
        return None
    rows = evidence.sample
    labels = evidence.cases.codes
    is_last_class = pd.Series(labels == labels.max())
    has_more = is_last_class.groupby(attribute.codes).transform("mean") > is_last_class.mean()
    targets = {
        "values": np.where(attribute.is_known, for_tables(attribute).text.astype(str), BLANK)[rows],
        "sides": np.where(has_more, "more", "fewer")[rows],
    }
    features = LayerFeatures(
        evidence.views.visible,
        sample_ids=evidence.ids[rows],
        labels=labels[rows],
        groups=evidence.sampled_patients,
    )
    tables = decode(features, targets, evidence.seed, False)
    if not tables:
        return None

    table = pd.concat(tables)
    auc, error = table.loc[table["auroc"].idxmax(), ["auroc", "error"]]
    margin = special.ndtri(1 - evidence.budget.alpha / 2) * error
    interval = Interval(*np.clip([auc, auc - margin, auc + margin], 0, 1))
    return _Condition(interval, auc + special.ndtri(level) * error > 0.5)
