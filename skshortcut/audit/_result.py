"""What a check returns, and what an audit keeps. All of it is plain data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

import pandas as pd

from skshortcut._stats import Effect
from skshortcut.exceptions import Problem
from skshortcut.reports._internal import Remark

WRONG_LABELS = "wrong labels"  # in the column ``explained_by``


class Verdict(StrEnum):
    """The kind of evidence that there is about a cue, in the order of the report's rows."""

    EVIDENCE_OF_USE = auto()
    CANNOT_TELL = auto()
    ASSOCIATED = auto()
    ENCODED_ONLY = auto()
    NOT_DETECTED = auto()


class CueKind(StrEnum):
    """Where a cue came from."""

    ATTRIBUTE = auto()  # a column that the user gave
    PAIR = auto()  # the combination of two attributes
    PROPERTY = auto()  # measured from the pixels, such as the brightness
    MASKED = auto()  # a region of the image, which was swapped
    PLANTED = auto()  # drawn by one of the user's injectors


class Question(StrEnum):
    """What must be ruled out before a model, or a dataset, is clear."""

    # The values are those of the JSON.
    ASSOCIATION = "read"  # Does the score follow the cue?
    AUC_LOSS = "rests"  # Does the AUC rest on the attribute?
    GROUP_GAP = "served"  # Is one of the attribute's groups served worse?
    THRESHOLD = auto()  # Could the groups' rates differ? Without a threshold, nobody can say.
    PROBLEM = auto()  # Does a problem with the input undermine the audit?
    RISK = auto()  # Could a model that is trained on the dataset cheat?


class Outcome(StrEnum):
    """The answer to a question, the gravest first."""

    HARM = auto()  # shown, beyond what wrong labels could cause
    HARM_OR_WRONG_LABELS = auto()  # shown if the labels are right
    OPEN = auto()
    RULED_OUT = auto()

    @property
    def rank(self) -> int:
        """Its place in this order, from 0 for the gravest."""
        return list(Outcome).index(self)


class Obstacle(StrEnum):
    """Why a question is not settled. The report explains each, and has a step for each."""

    MAY_BE_DISEASE = auto()  # the attribute was made from a lead
    WRONG_LABELS = auto()  # they could cause what was seen
    ASSOCIATED = auto()  # the score follows the cue, and no edit has shown why
    EXPLAINED = auto()  # the same, but another attribute or a covariate accounts for it
    UNCERTAIN_SIZE = auto()  # a harm is shown, and may or may not be large enough to count
    FALSE_ALARMS = auto()  # a small gap in specificity clearly cuts the predictive value
    EXACT_VALUES = auto()  # a quantity's exact values differ, as numbered sites would
    NO_THRESHOLD = auto()
    BLANKS = auto()  # the images without a value score differently
    NOT_COMPARABLE = auto()  # the label or a confounder determines the attribute
    FEW_PATIENTS = auto()


@dataclass(frozen=True)
class CueResult:
    """A cue's verdict, with the figures and the remarks that go with it.

    ``effect`` is ``None`` if nothing could be compared. Its p-value is corrected for all cues, so
    it is to be compared with ``alpha``.
    """

    cue: str
    kind: CueKind
    verdict: Verdict
    effect: Effect | None
    remarks: tuple[Remark, ...]
    images_left_out: int
    explained_by: str | None = None
    tie_to_label: float | None = None
    best_layer: str | None = None
    best_auroc: float | None = None

    @property
    def is_incidental(self) -> bool:
        """Whether nobody asked and there is no answer, as for the size of images of one size."""
        return self.kind is CueKind.PROPERTY and self.verdict is Verdict.CANNOT_TELL


@dataclass(frozen=True)
class SuspectLabels:
    """The images of one value and label, of which up to ``wrong_share`` may be mislabelled."""

    attribute: str
    value: str
    label: Any
    images: int
    wrong_share: float


@dataclass(frozen=True)
class Answer:
    """The outcome of one question about one cue.

    Attributes
    ----------
    concerns : tuple of str
        The names that ``require`` is matched against: the cue's own, or a pair's two attributes. An
        answer with none concerns every audit.
    figures : dict
        What the report says of a harm.
    suspect_labels : tuple of SuspectLabels
        The images to read again, where wrong labels could be the explanation.
    obstacle : Obstacle
        What keeps the question open, if it is.
    """

    question: Question
    cue: str
    outcome: Outcome
    concerns: tuple[str, ...] = ()
    figures: Mapping[str, Any] = field(default_factory=dict)
    suspect_labels: tuple[SuspectLabels, ...] = ()
    obstacle: Obstacle = Obstacle.FEW_PATIENTS


@dataclass(frozen=True)
class CheckResult:
    """What one check found or, once they are merged, all of them.

    The decision rests on the ``cue_results`` and the ``answers``, and never flags a model for a cue
    that ``may_be_disease``. Each of the ``tables`` goes into the summary under its name, where a
    template can show it.
    """

    cue_results: tuple[CueResult, ...] = ()
    answers: tuple[Answer, ...] = ()
    problems: tuple[Problem, ...] = ()
    may_be_disease: tuple[str, ...] = ()
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)


def merge_results(results: Iterable[CheckResult]) -> CheckResult:
    """Join the results of several checks."""
    merged = CheckResult()
    for result in results:
        merged = CheckResult(
            cue_results=merged.cue_results + result.cue_results,
            answers=merged.answers + result.answers,
            problems=merged.problems + result.problems,
            may_be_disease=merged.may_be_disease + result.may_be_disease,
            tables={**merged.tables, **result.tables},
        )
    return merged


def without_repeated_doubts(answers: Sequence[Answer]) -> list[Answer]:
    """Drop a pair's unsettled answer where one of its attributes has as grave an answer alone.

    The pair's groups are parts of that attribute's, so they would only repeat the doubt.
    """
    gravest: dict[str, int] = {}  # each cue's lowest rank
    for answer in answers:
        gravest[answer.cue] = min(answer.outcome.rank, gravest.get(answer.cue, len(Outcome)))

    def is_repeat(answer: Answer) -> bool:
        parts = [name for name in answer.concerns if name != answer.cue and name in gravest]
        is_as_grave = any(gravest[name] <= answer.outcome.rank for name in parts)
        return is_as_grave and answer.outcome is not Outcome.HARM

    return [answer for answer in answers if not is_repeat(answer)]


def interval_columns(name: str, interval: Iterable[float]) -> dict[str, float]:
    """Name an estimate and the two ends of its interval, as the columns of a table."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))
