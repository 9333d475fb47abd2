"""The decision and its reasons, which is what people act on. It is made of the three replies."""

from collections.abc import Sequence

from skshortcut.exceptions import Problem
from skshortcut.reports._auc_loss import loss_in_words
from skshortcut.reports._english import Row, Summary
from skshortcut.reports._group_gaps import cleared_only_together, gap_in_words
from skshortcut.reports._problems import state_problem
from skshortcut.reports._replies import Doubt, Reply, either, reasons_for
from skshortcut.reports._wording import Wording

_DECISIONS = {
    "flagged": "Do not rely on this model yet.",
    "open": "Not cleared.",
    "no_verdict": "No verdict.",
    "clear": "Cleared as regards {cues}.",
}


def decision_in_words(summary: Summary, words: Wording) -> str:
    """Give the headline's first sentence, which is all that some readers take in."""
    decision = summary["decision"]
    text = words.fill(_DECISIONS[decision["status"]], {"cues": decision["required"]})
    if decision["status"] == "clear" and mostly_missed(summary):
        return f"{text.removesuffix('.')}, but often wrong."
    return text


def headline_reasons(summary: Summary, replies: Sequence[Reply], words: Wording) -> str:
    """Give the sentences that follow the decision."""
    status = summary["decision"]["status"]
    if status == "no_verdict":
        performance = summary["performance"]
        return state_problem(Problem(performance["code"], performance), words)
    if status == "flagged":
        sentences = [reply.reason for reply in replies if reply.reason]
        return " ".join(sentences or _why_set_to_flag(summary, words))

    sentences = [state_problem(problem, words) for problem in undermining_problems(summary)]
    if status == "clear":
        cues = words.cues(summary["decision"]["required"], "or")
        sentences.append(
            f"No shortcut was found, and no group by {cues} is shown to be served worse."
        )
        together = cleared_only_together(summary)
        if together:
            sentences.append(
                f"The groups by {words.cues(together)} were cleared together, so one small group "
                "could still be served worse."
            )
    sentences += _what_is_open(summary, replies, words, is_required=status == "open")
    if status == "open":
        sentences += _at_face_value(summary, words)
    if "label_missed" not in summary["decision"]["problems"]:
        sentences += _mostly_wrong(summary, words)
    if status == "clear":
        sentences.append(
            "Other cues may be in use, and a cleared model may still be too inaccurate."
        )
    return " ".join(sentences)


def undermining_problems(summary: Summary) -> list[Problem]:
    """List the problems that keep the decision open."""
    problems = [Problem(**problem) for problem in summary["checks"]["problems"]]
    return [problem for problem in problems if problem.code in summary["decision"]["problems"]]


def mostly_missed(summary: Summary) -> list[Row]:
    """List the classes of which the model gets less than half right, in whole percent."""
    return [row for row in summary["recalls"] if round(100 * row["recall"]) < 50]


def deciding_doubts(reply: Reply, *, is_required: bool) -> list[Doubt]:
    """Take the doubts that keep the decision open, or else the others.

    Without attributes nothing can be cleared, so every doubt is then of the first kind.
    """
    has_no_attributes = any(doubt.obstacle == "no_attributes" for doubt in reply.doubts)
    return [d for d in reply.doubts if (d.is_required or has_no_attributes) == is_required]


def _what_is_open(
    summary: Summary, replies: Sequence[Reply], words: Wording, *, is_required: bool
) -> list[str]:
    clauses = []
    doubts: list[Doubt] = []
    for reply in replies:
        of_this_reply = deciding_doubts(reply, is_required=is_required)
        # A doubt about no cue in particular is the same for all questions: ask only the first.
        is_repeat = doubts and not any(doubt.rows for doubt in of_this_reply)
        if of_this_reply and not is_repeat:
            clauses.append(reply.not_known(of_this_reply))
            doubts += of_this_reply
    if not clauses:
        return []
    if not summary["decision"]["requests"]:  # then more patients are not what is needed
        doubts = [doubt for doubt in doubts if doubt.obstacle != "few_patients"] or doubts
    return [f"It is not known {either(clauses)}.", reasons_for(doubts, words)]


def _at_face_value(summary: Summary, words: Wording) -> list[str]:
    """Give the largest harm that only the allowance for wrong labels keeps from flagging."""
    rows = [row for row in summary["decision"]["unsettled"] if row["obstacle"] == "wrong_labels"]
    gaps = [row for row in rows if row["question"] == "served"]
    losses = [row for row in rows if row["question"] == "rests"]
    if gaps:
        harm = f"{gap_in_words(max(gaps, key=lambda row: row['at_least']), words)}."
    elif losses:
        harm = loss_in_words(losses[0], words)
    else:
        return []
    return [harm, "If the labels are right, that flags the model."]


def _why_set_to_flag(summary: Summary, words: Wording) -> list[str]:
    """Explain a flag that is due to ``fail_on`` alone."""
    decision = summary["decision"]
    failed = [row for row in summary["findings"] if row["cue"] in decision["failed"]]
    cues_by_verdict: dict[str, list[str]] = {}
    for row in failed:
        cues_by_verdict.setdefault(row["verdict"].replace("_", " "), []).append(row["cue"])
    sentences = [
        f"This audit was set to flag the verdict “{verdict}”, and gave it to {words.cues(cues)}."
        for verdict, cues in cues_by_verdict.items()
    ]
    harmed = [row["attribute"] for row in decision["rests"] + decision["worse"]]
    if harmed:
        sentences.append(
            "It was set to flag a harm even if wrong labels could explain it, and found one by "
            f"{words.cues(harmed)}."
        )
    return sentences


def _mostly_wrong(summary: Summary, words: Wording) -> list[str]:
    missed = mostly_missed(summary)
    if not missed:
        return []
    samples = words.samples_of([row["label"] for row in missed])
    lowest = min(missed, key=lambda row: row["recall"])
    return [
        f"Beware that it gets most {samples} wrong: {words.measure(lowest['measure'])} is only "
        f"{lowest['recall']:.0%}."
    ]
