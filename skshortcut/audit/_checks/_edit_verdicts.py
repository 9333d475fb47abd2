"""The verdict on each masked region and each planted cue."""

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
    """Give each edit its verdict. A cue that the user planted must also be ruled out."""
    settings = evidence.settings
    cue_results = []
    answers = []
    for cue, edit in evidence.examination.edits.items():
        outcome = measure_edit(evidence.observations, edit, settings.alpha, settings.min_shift)
        kind = CueKind.MASKED if edit.design == "masked" else CueKind.PLANTED
        verdict = _verdict(outcome)
        effect = outcome.effect and settings.budget.corrected(outcome.effect, edit.level)
        remarks = remarks_on_edit(evidence.observations, edit, outcome, verdict)
        cue_results.append(CueResult(cue, kind, verdict, effect, remarks, edit.n_unusable))
        if kind is CueKind.PLANTED:
            answer = Outcome.RULED_OUT if verdict is Verdict.NOT_DETECTED else Outcome.OPEN
            answers.append(Answer(Question.ASSOCIATION, cue, answer))
    return CheckResult(tuple(cue_results), tuple(answers))


def _verdict(outcome: EditEffect) -> Verdict:
    if outcome.is_shown:
        return Verdict.EVIDENCE_OF_USE
    if outcome.is_small and not outcome.control_moves_too:
        return Verdict.NOT_DETECTED
    return Verdict.CANNOT_TELL
