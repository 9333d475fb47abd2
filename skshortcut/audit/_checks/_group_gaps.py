"""Whether the model serves some group worse than the others, in its AUC or in one of its rates."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._runtime import MIN_CLASS_SIZE
from skshortcut._stats import Allowance, Gaps, auc_gaps, blind_auc_gap, blind_recall_gap, rate_gaps
from skshortcut._utils.attributes import Attribute
from skshortcut.audit import _budget
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._groupings import BLANK, Grouping, for_tables
from skshortcut.audit._observations import Observations
from skshortcut.audit._result import (
    WRONG_LABELS,
    Answer,
    CheckResult,
    Outcome,
    Question,
    SuspectLabels,
    without_repeated_doubts,
)
from skshortcut.audit._wrong_labels import allow_for_wrong_labels, aucs_by_class, suspect_labels

_INDEX = ["attribute", "value", "measure"]
_COLUMNS = ["patients", "own", "rest", "gap", "gap_low", "gap_high", "outcome", "explained_by"]
_OUTCOME_NAMES = {
    Outcome.HARM: "worse",
    Outcome.HARM_OR_WRONG_LABELS: "open",
    Outcome.OPEN: "open",
    Outcome.RULED_OUT: "ruled_out",
}


@dataclass(frozen=True)
class _Comparison:
    """Each group against the others, in the AUC or else in the recall of one ``label``."""

    grouping: Grouping
    groups: Attribute
    measure: str
    label: int | None
    gaps: Gaps

    @property
    def is_testable(self) -> np.ndarray:
        return self.gaps.n_patients >= MIN_CLASS_SIZE


def check_group_gaps(evidence: Evidence) -> CheckResult:
    """Answer for every group of every attribute, and for any other that clearly falls short."""
    comparisons = [c for grouping in evidence.groupings for c in _compare(evidence, grouping)]
    n_tests = sum(int(comparison.is_testable.sum()) for comparison in comparisons)
    level = evidence.settings.budget.level(_budget.GROUP_GAPS, n_tests)

    main_answers = []
    answers = []
    for comparison in comparisons:
        is_main = comparison.grouping.is_main
        for answer, is_significant in _answers(evidence, comparison, level):
            if is_main:
                main_answers.append(answer)
            # The blanks are nobody's group, so they need not be ruled out.
            must_be_ruled_out = is_main and answer.figures["value"] != BLANK
            if must_be_ruled_out or (is_significant and answer.outcome is not Outcome.RULED_OUT):
                answers.append(answer)
    answers = without_repeated_doubts(answers)

    # The table has every group of an attribute, and then any other that is among the answers.
    rows = {tuple(a.figures[key] for key in _INDEX): a.figures for a in main_answers + answers}
    if evidence.observations.predicted is None:
        answers += [
            Answer(Question.THRESHOLD, name, Outcome.OPEN, (name,)) for name in evidence.attributes
        ]
    table = pd.DataFrame(list(rows.values()), columns=_INDEX + _COLUMNS).set_index(_INDEX)
    return CheckResult(answers=tuple(answers), tables={"gaps": table})


def _compare(evidence: Evidence, grouping: Grouping) -> Iterator[_Comparison]:
    """Yield a grouping's comparison for each measure. The blanks are one more group."""
    observations = evidence.observations
    labels = observations.cases.codes
    groups = for_tables(grouping.attribute)
    if groups.n_missing:
        codes = np.where(groups.is_known, groups.codes, len(groups.values))
        groups = Attribute(codes, [*groups.values, BLANK])

    gaps = auc_gaps(observations.margins, labels, groups.codes, observations.patients)
    yield _Comparison(grouping, groups, "auc", None, gaps)
    if observations.predicted is None:
        return
    for label in np.unique(labels)[::-1]:
        is_correct = observations.is_correct
        gaps = rate_gaps(is_correct, labels == label, groups.codes, observations.patients)
        yield _Comparison(grouping, groups, _recall_name(observations, label), label, gaps)


def _recall_name(observations: Observations, label: int) -> str:
    if observations.has_positive_class:
        return "sensitivity" if label == 1 else "specificity"
    return f"recall ({observations.cases.classes[label]})"


def _answers(
    evidence: Evidence, comparison: _Comparison, level: float
) -> Iterator[tuple[Answer, bool]]:
    """Say of each group whether it is ``max_gap`` below the others, and whether at all."""
    settings = evidence.settings
    grouping = comparison.grouping
    gaps = comparison.gaps
    lower_bounds = gaps.bounds(level)[0]
    is_significant = (lower_bounds > 0) & comparison.is_testable
    if not (grouping.is_main or is_significant.any()):
        return
    # Every group must be ruled out to clear an attribute, so these bounds need no correction.
    upper_bounds = gaps.bounds(settings.alpha)[1]
    reported_low, reported_high = gaps.bounds(settings.alpha / 2)

    for code in np.flatnonzero(comparison.groups.counts).tolist():
        figures: dict[str, Any] = {
            "attribute": grouping.cue,
            "value": comparison.groups.values[code],
            "measure": comparison.measure,
            "patients": gaps.n_patients[code],
            "own": gaps.own.values[code],
            "rest": gaps.rest.values[code],
            "gap": gaps.rest.values[code] - gaps.own.values[code],
            "gap_low": reported_low[code],
            "gap_high": reported_high[code],
        }
        suspects: tuple[SuspectLabels, ...] = ()
        if is_significant[code] and lower_bounds[code] > settings.max_gap:
            allowance, suspects = _gap_from_wrong_labels(evidence, comparison, code)
            if allowance.is_exceeded_by(figures["gap"], lower_bounds[code], level):
                outcome = Outcome.HARM
                suspects = ()
            else:
                outcome = Outcome.HARM_OR_WRONG_LABELS
        elif upper_bounds[code] < settings.max_gap:
            outcome = Outcome.RULED_OUT
        else:
            outcome = Outcome.OPEN
        figures["outcome"] = _OUTCOME_NAMES[outcome]
        figures["explained_by"] = WRONG_LABELS if outcome is Outcome.HARM_OR_WRONG_LABELS else None

        # The table speaks of the gap alone. The decision also asks what it does to the PPV.
        if outcome is Outcome.RULED_OUT and _cuts_predictive_value(evidence, figures):
            outcome = Outcome.OPEN
        answer = Answer(
            Question.GROUP_GAP, grouping.cue, outcome, grouping.concerns, figures, suspects
        )
        yield answer, is_significant[code]


def _gap_from_wrong_labels(
    evidence: Evidence, comparison: _Comparison, code: int
) -> tuple[Allowance, tuple[SuspectLabels, ...]]:
    """Return the gap that a model blind to the groups could show, and the labels to blame."""
    observations = evidence.observations
    groups = comparison.groups
    noise = allow_for_wrong_labels(observations, groups, evidence.settings, len(evidence.groupings))
    classes = observations.cases.classes
    suspects = suspect_labels(comparison.grouping.cue, groups, classes, noise, [code])
    if comparison.label is None:
        aucs = aucs_by_class(observations, np.arange(observations.n_images))
        return blind_auc_gap(noise, aucs, code), suspects
    return blind_recall_gap(noise, _informedness(observations), comparison.label, code), suspects


def _informedness(observations: Observations) -> np.ndarray:
    """Return, for each class, its recall less the rate at which other classes are taken for it."""
    n_classes = len(observations.cases.classes)
    labels = observations.cases.codes
    n_labelled = np.bincount(labels, minlength=n_classes)
    n_right = np.bincount(labels, observations.is_correct, n_classes)
    n_predicted = np.bincount(np.asarray(observations.predicted), minlength=n_classes)
    false_positive_rates = (n_predicted - n_right) / (len(labels) - n_labelled).clip(1)
    return n_right / n_labelled.clip(1) - false_positive_rates


def _cuts_predictive_value(evidence: Evidence, figures: Mapping[str, Any]) -> bool:
    """Say whether a group's extra false alarms clearly cut the PPV by ``max_gap``.

    For a rare disease, a few points of specificity can halve it. The PPV is taken at the overall
    prevalence and sensitivity.
    """
    if figures["measure"] != "specificity" or not figures["gap_low"] > 0:
        return False
    observations = evidence.observations
    is_ill = observations.cases.codes == 1
    true_alarms = max(np.mean(is_ill & observations.is_correct), 1e-12)

    def predictive_value(specificity: float) -> float:
        return true_alarms / (true_alarms + np.mean(~is_ill) * (1 - specificity))

    elsewhere = predictive_value(figures["rest"])
    at_best = predictive_value(figures["rest"] - figures["gap_low"])
    return elsewhere - at_best > evidence.settings.max_gap
