"""Attributes that were made from leads, and so cannot flag a model.

A lead is a pattern in a model's own layers, which its score follows by construction. If it is the
disease, a sound model reads it, loses its AUC without it, and misses the cases that lack it. Only a
person who has seen its images can say that it is something else, and does so by naming it.
``_utils.columns.find_lead_columns`` says which attributes have no such name yet.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from skshortcut.audit._groupings import Pair
from skshortcut.audit._result import CheckResult, Outcome, Verdict
from skshortcut.exceptions import Code, Problem


def without_convictions_by_leads(
    checked: CheckResult, leads: Collection[str], pairs: Mapping[str, Pair]
) -> CheckResult:
    """Leave open whatever was shown of a lead, or of a pair that includes one. Its figures stay."""
    if not leads:
        return checked
    cues = {*leads, *(name for name, pair in pairs.items() if set(pair.names) & set(leads))}

    cue_results = []
    for result in checked.cue_results:
        if result.cue in cues:
            result = replace(result, may_be_disease=True)
            if result.verdict is Verdict.EVIDENCE_OF_USE:
                result = replace(result, verdict=Verdict.ASSOCIATED)
        cue_results.append(result)

    answers = []
    for answer in checked.answers:
        if answer.cue in cues and answer.outcome is not Outcome.RULED_OUT:
            answer = replace(answer, outcome=Outcome.OPEN, suspect_labels=())
        answers.append(answer)

    problem = Problem(Code.UNNAMED_LEADS, {"leads": list(leads)})
    return replace(
        checked,
        cue_results=tuple(cue_results),
        answers=tuple(answers),
        problems=(problem, *checked.problems),
    )
