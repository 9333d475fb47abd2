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
        measured = measure_edit(evidence.observations, edit, settings.alpha, settings.min_shift)
        verdict = _verdict(measured)
        effect = measured.effect
        if effect is not None:
            effect = settings.budget.corrected(effect, edit.level)
        remarks = remarks_on_edit(evidence.observations, edit, measured, verdict)
        result = CueResult(cue, CueKind.PLANTED, verdict, effect, remarks, images_left_out=0)
        cue_results.append(result)
        outcome = Outcome.RULED_OUT if verdict is Verdict.NOT_DETECTED else Outcome.OPEN
        answers.append(Answer(Question.ASSOCIATION, cue, outcome))
    return CheckResult(tuple(cue_results), tuple(answers))


def _verdict(measured: EditEffect) -> Verdict:
    if measured.is_shown:
        return Verdict.EVIDENCE_OF_USE
    if measured.is_small:
        return Verdict.NOT_DETECTED
    return Verdict.CANNOT_TELL
