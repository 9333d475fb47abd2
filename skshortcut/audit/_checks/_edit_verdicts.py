"""The verdict on each planted cue."""

from skshortcut.audit._checks._remarks import remarks_on_edit
from skshortcut.audit._edit_effects import EditEffect, measure_edit
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._result import (
    Answer,
    CheckResult,
    CueKind,
    CueResult,
    Outcome,
    Question,
    Verdict,
)


def check_edits(evidence: Evidence) -> CheckResult:
    """Give each planted cue its verdict. It must be ruled out for the model to be clear."""
    settings = evidence.settings
    cue_results = []
    answers = []
    for cue, edit in evidence.examination.edits.items():
        outcome = measure_edit(evidence.observations, edit, settings.alpha, settings.min_shift)
        verdict = _verdict(outcome)
        effect = outcome.effect and settings.budget.corrected(outcome.effect, edit.level)
        remarks = remarks_on_edit(evidence.observations, edit, outcome, verdict)
        cue_results.append(CueResult(cue, CueKind.PLANTED, verdict, effect, remarks, 0))
        answer = Outcome.RULED_OUT if verdict is Verdict.NOT_DETECTED else Outcome.OPEN
        answers.append(Answer(Question.ASSOCIATION, cue, answer))
    return CheckResult(tuple(cue_results), tuple(answers))


def _verdict(outcome: EditEffect) -> Verdict:
    if outcome.is_shown:
        return Verdict.EVIDENCE_OF_USE
    if outcome.is_small:
        return Verdict.NOT_DETECTED
    return Verdict.CANNOT_TELL
