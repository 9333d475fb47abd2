"""Whether the model serves some group worse than the others, in its AUC or in one of its rates."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._stats import Allowance, LabelNoise, blind_auc_gap, blind_recall_gap
from skshortcut.audit import _budget
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._group_comparisons import GroupComparison
from skshortcut.audit._groupings import BLANK, Grouping
from skshortcut.audit._observations import Observations
from skshortcut.audit._result import (
    WRONG_LABELS,
    Answer,
    CheckResult,
    Obstacle,
    Outcome,
    Question,
    SuspectLabels,
    without_repeated_doubts,
)
from skshortcut.audit._sites import (
    TOGETHER,
    are_served_alike,
    is_sample_of_sites,
    may_be_served_differently,
)
from skshortcut.audit._wrong_labels import allow_for_wrong_labels, aucs_by_class, suspect_labels

_INDEX = ["attribute", "value", "measure"]
_COLUMNS = [
    *("patients", "own", "rest", "gap", "gap_low", "gap_high"),
    *("outcome", "explained_by", "at_least", "at_most"),
]
_OUTCOME_NAMES = {
    Outcome.HARM: "worse",
    Outcome.HARM_OR_WRONG_LABELS: "open",
    Outcome.OPEN: "open",
    Outcome.RULED_OUT: "ruled_out",
}


def check_group_gaps(evidence: Evidence) -> CheckResult:
    """Answer for every group of every attribute, and for any other that clearly falls short."""
    judges = [_Judge(evidence, *compared) for compared in evidence.group_comparisons]
    n_tests = sum(int(c.is_testable.sum()) for judge in judges for c in judge.comparisons)
    level = evidence.settings.budget.level(_budget.GROUP_GAPS, n_tests)

    main_answers = []
    answers = []
    for judge in judges:
        is_main = judge.grouping.is_main
        for answer, is_significant in judge.answers(level):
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
            Answer(Question.THRESHOLD, name, Outcome.OPEN, (name,), obstacle=Obstacle.NO_THRESHOLD)
            for name in evidence.attributes
        ]
    answers += [
        Answer(
            Question.GROUP_GAP,
            judge.grouping.cue,
            Outcome.OPEN,
            judge.grouping.concerns,
            obstacle=Obstacle.EXACT_VALUES,
        )
        for judge in judges
        if judge.has_numbered_sites_that_differ()
    ]
    table = pd.DataFrame(list(rows.values()), columns=_INDEX + _COLUMNS).set_index(_INDEX)
    return CheckResult(answers=tuple(answers), tables={"gaps": table})


class _Judge:
    """Answers for the groups of one grouping. What they share is worked out once, if needed."""

    def __init__(
        self, evidence: Evidence, grouping: Grouping, comparisons: list[GroupComparison]
    ) -> None:
        self.evidence = evidence
        self.observations = evidence.observations
        self.grouping = grouping
        self.comparisons = comparisons
        self.groups = self.comparisons[0].groups

    def answers(self, level: float) -> Iterator[tuple[Answer, bool]]:
        """Say of each group and measure whether it is ``max_gap`` worse, and whether at all."""
        for comparison in self.comparisons:
            yield from self._answers_on(comparison, level)

    def has_numbered_sites_that_differ(self) -> bool:
        """Say whether a quantity's exact values are served differently, as numbered sites may be.

        Their spread can show that even where no single value clearly falls short.
        """
        grouping = self.grouping
        is_exact_values = not grouping.is_main and grouping.cue in self.evidence.attributes
        if not is_exact_values or not is_sample_of_sites(grouping.attribute):
            return False
        settings = self.evidence.settings
        level = settings.alpha / len(self.comparisons)
        return any(may_be_served_differently(c, settings, level) for c in self.comparisons)

    def _answers_on(
        self, comparison: GroupComparison, level: float
    ) -> Iterator[tuple[Answer, bool]]:
        """Yield each group's answer on one measure, and whether its gap is significant."""
        settings = self.evidence.settings
        grouping = self.grouping
        gaps = comparison.gaps
        lower_bounds, _ = gaps.bounds(level)
        lower_bounds = np.where(comparison.is_testable, lower_bounds, np.nan)
        is_significant = lower_bounds > 0
        if not (grouping.is_main or is_significant.any()):
            return
        # Every group must be ruled out to clear an attribute, so these bounds need no correction.
        _, upper_bounds = gaps.bounds(settings.alpha)
        reported_low, reported_high = gaps.bounds(settings.alpha / 2)
        is_like_other_sites = self._is_like_other_sites(comparison) & ~is_significant

        for code in np.flatnonzero(self.groups.counts).tolist():
            figures: dict[str, Any] = {
                "attribute": grouping.cue,
                "value": self.groups.values[code],
                "measure": comparison.measure,
                "patients": gaps.n_patients[code],
                "own": gaps.own.values[code],
                "rest": gaps.rest.values[code],
                "gap": gaps.rest.values[code] - gaps.own.values[code],
                "gap_low": reported_low[code],
                "gap_high": reported_high[code],
                # The outcome rests on these two bounds, so they are the ones that the page shows.
                "at_least": lower_bounds[code],
                "at_most": upper_bounds[code],
            }
            suspects: tuple[SuspectLabels, ...] = ()
            obstacle = Obstacle.UNCERTAIN_SIZE if is_significant[code] else Obstacle.FEW_PATIENTS
            if lower_bounds[code] > settings.max_gap:
                allowance = self._gap_from_wrong_labels(comparison, code)
                if allowance.is_exceeded_by(figures["gap"], lower_bounds[code], level):
                    outcome = Outcome.HARM
                else:
                    outcome = Outcome.HARM_OR_WRONG_LABELS
                    obstacle = Obstacle.WRONG_LABELS
                    suspects = self._suspect_labels(code)
            elif upper_bounds[code] < settings.max_gap:
                outcome = Outcome.RULED_OUT
            else:
                outcome = Outcome.OPEN
            figures["outcome"] = _OUTCOME_NAMES[outcome]
            is_in_doubt = outcome is Outcome.HARM_OR_WRONG_LABELS
            figures["explained_by"] = WRONG_LABELS if is_in_doubt else None

            # The table speaks of this group's gap alone. The decision also asks how much all sites
            # differ, and what the gap does to the PPV.
            if outcome is Outcome.OPEN and is_like_other_sites[code]:
                outcome = Outcome.RULED_OUT
                figures[TOGETHER] = True
            if outcome is Outcome.RULED_OUT and _cuts_predictive_value(self.evidence, figures):
                outcome = Outcome.OPEN
                obstacle = Obstacle.FALSE_ALARMS
            answer = Answer(
                Question.GROUP_GAP,
                grouping.cue,
                outcome,
                grouping.concerns,
                figures,
                suspects,
                obstacle,
            )
            yield answer, is_significant[code]

    def _is_like_other_sites(self, comparison: GroupComparison) -> np.ndarray:
        """Where the sites differ little, mark those that do not stand out from the rest."""
        settings = self.evidence.settings
        n_groups = len(self.groups.values)
        is_sample = self.grouping.is_main and is_sample_of_sites(self.grouping.attribute)
        if not is_sample or not are_served_alike(comparison, settings):
            return np.zeros(n_groups, dtype=bool)
        # This can only keep the decision open, so it has an ``alpha`` of its own.
        level = settings.alpha / n_groups / len(self.comparisons)
        lower_bounds, _ = comparison.gaps.bounds(level)
        stands_out = lower_bounds > 0
        return ~stands_out

    def _gap_from_wrong_labels(self, comparison: GroupComparison, code: int) -> Allowance:
        """Return the gap that a model blind to the groups could show."""
        if comparison.label is None:
            return blind_auc_gap(self._noise, self._aucs, code)
        informedness = _informedness(self.observations)
        return blind_recall_gap(self._noise, informedness, comparison.label, code)

    def _suspect_labels(self, code: int) -> tuple[SuspectLabels, ...]:
        classes = self.observations.cases.classes
        cells = suspect_labels(self.grouping.cue, self.groups.values, classes, self._noise)
        return tuple(cell for cell in cells if cell.value == self.groups.values[code])

    @cached_property
    def _noise(self) -> LabelNoise:
        evidence = self.evidence
        n_groupings = len(evidence.groupings)
        return allow_for_wrong_labels(
            self.observations, self.groups, evidence.settings, n_groupings
        )

    @cached_property
    def _aucs(self) -> np.ndarray:
        return aucs_by_class(self.observations, np.arange(self.observations.n_images))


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
