"""The second question: how much of the model's performance rests on a cue?"""

from collections.abc import Sequence
from functools import partial

from skshortcut.reports._cue_use import used_cues
from skshortcut.reports._english import Row, Summary, at_most, sentence
from skshortcut.reports._replies import MAX_EXAMPLES, Reply, gather_doubts
from skshortcut.reports._wording import Wording

QUESTION = "Does its performance rest on such a cue?"
# An attribute that predicts the label with this AUC leaves little for the model to add.
_MIN_AUC_THAT_GIVES_THE_LABEL = 0.9


def reply_on_performance(summary: Summary, words: Wording) -> Reply:
    """It does if the AUC rests on an attribute, or if a region carries some of the decision."""
    losses = shown_losses(summary)
    settled_cues = [row["attribute"] for row in losses]
    doubts = gather_doubts(summary, ["rests"], settled_cues, partial(_describe, summary, words))
    in_doubt = {cue for doubt in doubts for cue in doubt.cues}
    return Reply(
        QUESTION,
        whether=lambda rows: f"its AUC rests on {_cues_of(rows, words)}",
        reason=_reason(losses, words),
        shown=_shown(summary, losses, words),
        doubts=doubts,
        ruled_out=_ruled_out(summary, in_doubt, words),
    )


def shown_losses(summary: Summary) -> list[Row]:
    """List the losses that wrong labels cannot explain, the largest first.

    A pair is left out if the AUC rests on one of its attributes alone.
    """
    losses = [row for row in summary["decision"]["rests"] if not row["explained_by"]]
    cues = {row["attribute"] for row in losses}
    losses = [row for row in losses if cues.isdisjoint(summary["pairs"].get(row["attribute"], ()))]
    return sorted(losses, key=lambda row: row["auc"] - row["auc_balanced"], reverse=True)


def _cues_of(rows: Sequence[Row], words: Wording) -> str:
    return words.cues((row["cue"] for row in rows), "or") or "one"


def _if_balanced(cues: str) -> str:
    return f"if every value of {cues} had the same mix of diagnoses"


def loss_in_words(row: Row, words: Wording) -> str:
    """Give the AUC with and without an attribute's help."""
    condition = _if_balanced(words.cue(row["attribute"]))
    return f"The AUC is {row['auc']:.2f}, and would be {row['auc_balanced']:.2f} {condition}."


def _reason(losses: Sequence[Row], words: Wording) -> str:
    if not losses:
        return ""
    return f"Part of its AUC rests on {words.cues(row['attribute'] for row in losses)}."


def _shown(summary: Summary, losses: Sequence[Row], words: Wording) -> list[str]:
    sentences = []
    if len(losses) > MAX_EXAMPLES:
        sentences.append(_reason(losses, words))
    sentences += [loss_in_words(row, words) for row in losses[:MAX_EXAMPLES]]
    sentences += _gives_the_label(summary, [row["attribute"] for row in losses], words)

    if losses and not used_cues(summary):
        sentences.append(
            "That holds whether the model reads the cue, or something that goes with it."
        )

    regions = [
        row
        for row in used_cues(summary)
        if any(remark["code"] == "carries_decision" for remark in row["remarks"])
    ]
    if regions:
        sentences.append(
            f"Of the difference in score between the diagnoses, {regions[0]['effect']:.0%} comes "
            f"from {words.cue(regions[0]['cue'])}."
        )
    return sentences


def _gives_the_label(summary: Summary, cues: Sequence[str], words: Wording) -> list[str]:
    """Speak of the attribute that predicts the label best, if it all but gives it."""
    rows = [row for row in summary["harm"] if row["attribute"] in cues]
    best = max(rows, key=lambda row: row["auc_attribute_alone"] or 0, default=None)
    if best is None or (best["auc_attribute_alone"] or 0) < _MIN_AUC_THAT_GIVES_THE_LABEL:
        return []
    return [
        sentence(
            f"{words.cue(best['attribute'])} alone, with no {words.sample}, gives an AUC of "
            f"{best['auc_attribute_alone']:.2f}"
        )
    ]


def _describe(summary: Summary, words: Wording, obstacle: str, rows: Sequence[Row]) -> list[str]:
    cues = [row["cue"] for row in rows]
    measured = [row for row in rows if row["at_most"] is not None]
    if obstacle == "wrong_labels":
        sentences = [loss_in_words(row, words) for row in rows[:MAX_EXAMPLES]]
    elif len(measured) == len(rows):
        condition = _if_balanced(words.cues(cues, "or"))
        sentences = [f"Its AUC might fall by up to {largest_loss(rows)} {condition}."]
    else:
        sentences = [f"Any part of its AUC may rest on {words.cues(cues, 'or')}."]
    return sentences + _gives_the_label(summary, cues, words)


def _ruled_out(summary: Summary, in_doubt: set[str], words: Wording) -> list[str]:
    rows = [
        row
        for row in summary["auc_losses"]
        if row["outcome"] == "ruled_out" and row["attribute"] not in in_doubt
    ]
    if not rows:
        return []
    cues = words.cues((row["attribute"] for row in rows), "or")
    return [f"Its AUC would fall by at most {largest_loss(rows)} {_if_balanced(cues)}."]


def largest_loss(rows: Sequence[Row]) -> str:
    """Give the largest of some upper bounds. No loss is more than the AUC, however few patients."""
    largest = max(min(row["at_most"], row["auc"]) for row in rows)
    return at_most(max(largest, 0.01), "auc")  # never written as zero, or less
