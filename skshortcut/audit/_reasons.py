"""What lies behind a decision, as the JSON's ``decision`` lists it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from skshortcut.audit._decision import Status, failed_cues, harms, is_required
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._requests import request_patients
from skshortcut.audit._result import Answer, CheckResult, Obstacle, Outcome, Question
from skshortcut.audit._sites import TOGETHER


def list_reasons(evidence: Evidence, checked: CheckResult, status: Status) -> dict[str, Any]:
    """List what flags the model, what is not settled and why, and what would settle it."""
    settings = evidence.settings
    required = list(settings.require or evidence.attributes)
    if status is Status.NO_VERDICT:
        checked = CheckResult()
        required = []

    flagging = harms(checked, settings.fail_on)
    losses = [dict(a.figures) for a in flagging if a.question is Question.AUC_LOSS]
    gaps = [dict(a.figures) for a in flagging if a.question is Question.GROUP_GAP]
    unsettled = _unsettled(checked)

    # Reading labels again would change nothing for a cue that is shown to be used or harmful.
    convicted = {result.cue for result in failed_cues(checked, fail_on=())}
    convicted |= {answer.cue for answer in harms(checked, fail_on=())}
    in_doubt = [
        answer
        for answer in unsettled
        if answer.obstacle is Obstacle.WRONG_LABELS and answer.cue not in convicted
    ]
    return {
        "status": status.value,
        "failed": [result.cue for result in failed_cues(checked, settings.fail_on)],
        "rests": losses,
        "worse": sorted(gaps, key=lambda gap: -gap["at_least"]),
        "open": _open_questions(checked.answers),
        "unsettled": [_as_row(answer, settings.require) for answer in unsettled],
        "required": required,
        "cleared_together": _cleared_together(checked.answers),
        "problems": [a.cue for a in checked.answers if a.question is Question.PROBLEM],
        "read_again": _images_to_read_again(in_doubt),
        "requests": request_patients(evidence, unsettled),
    }


def _unsettled(checked: CheckResult) -> list[Answer]:
    """List the questions about cues to which the answer is neither yes nor no."""
    used = {result.cue for result in failed_cues(checked, fail_on=())}
    unsettled = []
    for answer in checked.answers:
        if answer.outcome is Outcome.RULED_OUT or answer.question is Question.PROBLEM:
            continue
        if answer.question is Question.ASSOCIATION and answer.cue in used:
            continue
        if answer.cue in checked.may_be_disease:
            unsettled.append(replace(answer, obstacle=Obstacle.MAY_BE_DISEASE))
        elif answer.outcome is not Outcome.HARM:
            unsettled.append(answer)
    return sorted(unsettled, key=lambda answer: list(Obstacle).index(answer.obstacle))


def _as_row(answer: Answer, require: Sequence[str]) -> dict[str, Any]:
    return {
        "question": answer.question,
        "cue": answer.cue,
        "obstacle": answer.obstacle,
        "is_required": is_required(answer, require),
        **answer.figures,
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
    """Name the attributes for which the sites' spread, and not each site, rules something out."""
    return list(dict.fromkeys(answer.cue for answer in answers if answer.figures.get(TOGETHER)))


def _images_to_read_again(answers: Sequence[Answer]) -> list[dict[str, Any]]:
    """List each suspect cell once, those with the most labels in doubt first."""
    cells = {
        (cell.attribute, cell.value, cell.label): cell
        for answer in answers
        for cell in answer.suspect_labels
    }
    by_doubt = sorted(cells.values(), key=lambda cell: -cell.images * cell.wrong_share)
    return [asdict(cell) for cell in by_doubt]
