"""The one rule behind the headline, the status and the exit code, for a model and for a dataset."""

from collections.abc import Collection, Iterable
from enum import StrEnum, auto

from skshortcut.audit._result import Answer, CheckResult, CueResult, Outcome, Verdict


class Status(StrEnum):
    """The values of ``decision_``."""

    FLAGGED = auto()
    OPEN = auto()
    CLEAR = auto()
    NO_VERDICT = auto()  # the model is not shown to beat chance, so nothing else is decided


def decide(
    checked: CheckResult,
    attribute_names: Collection[str],
    require: Collection[str],
    fail_on: Collection[str] = (),
) -> Status:
    """Flag what is shown, and clear only what is ruled out."""
    if failed_cues(checked, fail_on):
        return Status.FLAGGED
    if harms(checked, fail_on):
        return Status.FLAGGED

    if not attribute_names:  # no cue was named, so none was ruled out
        return Status.OPEN
    for answer in checked.answers:
        if answer.outcome is not Outcome.RULED_OUT and is_required(answer, require):
            return Status.OPEN
    return Status.CLEAR


def failed_cues(checked: CheckResult, fail_on: Collection[str]) -> list[CueResult]:
    """List the cues whose verdict flags the model."""
    flagging = {Verdict.EVIDENCE_OF_USE, *fail_on}
    return [
        result
        for result in checked.cue_results
        if result.verdict in flagging
        and not result.is_incidental
        and result.cue not in checked.may_be_disease
    ]


def harms(checked: CheckResult, fail_on: Collection[str]) -> list[Answer]:
    """List the harms that flag the model."""
    flagging = {Outcome.HARM}
    # Whoever fails an association, which wrong labels may explain, fails such a harm too.
    if Verdict.ASSOCIATED in fail_on:
        flagging.add(Outcome.HARM_OR_WRONG_LABELS)
    return [
        answer
        for answer in checked.answers
        if answer.outcome in flagging and answer.cue not in checked.may_be_disease
    ]


def is_required(answer: Answer, require: Collection[str]) -> bool:
    """Say whether a question must be ruled out. All must, unless ``require`` names some."""
    if not require or not answer.concerns:
        return True
    return any(name in require for name in answer.concerns)


def combine_statuses(statuses: Iterable[Status]) -> Status:
    """Decide on a model with several findings, from the decision on each."""
    distinct = set(statuses)
    if Status.FLAGGED in distinct:
        return Status.FLAGGED
    if len(distinct) == 1:
        return distinct.pop()
    return Status.OPEN
