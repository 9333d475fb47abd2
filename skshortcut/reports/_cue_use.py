"""The first question: does the model use a cue?"""

from collections.abc import Sequence
from functools import partial

from skshortcut.reports._english import Row, Summary, joined
from skshortcut.reports._notes import note
from skshortcut.reports._replies import MAX_EXAMPLES, Doubt, Reply, gather_doubts, has_attributes
from skshortcut.reports._wording import Wording

QUESTION = "Does the model use a shortcut: a cue other than the disease?"
_N_REGIONS_NAMED = 3
# The border and the corners may hold some of the subject. These two are known not to.
BACKGROUND = "background (masked)"
_OUTSIDE_THE_ANATOMY = "outside the anatomy (masked)"


def reply_on_use(summary: Summary, words: Wording) -> Reply:
    """Only an edit of the images can make the answer "yes"."""
    used = used_cues(summary)
    describe = partial(_describe_association, summary, words)
    doubts = gather_doubts(summary, ["read"], [], describe)
    if not any(row["kind"] == "masked" for row in used):  # the regions overlap
        doubts += _doubts_about_regions(summary, words)
    return Reply(
        QUESTION,
        whether=partial(_whether, summary, words),
        reason=_reason(used, words),
        shown=_shown(used, words),
        doubts=sorted(doubts, key=lambda doubt: not doubt.is_required),
        ruled_out=_ruled_out(summary, doubts, words),
    )


def used_cues(summary: Summary) -> list[Row]:
    """List the findings on the cues that the model is shown to use."""
    return [row for row in summary["findings"] if row["verdict"] == "evidence_of_use"]


def _whether(summary: Summary, words: Wording, rows: Sequence[Row]) -> str:
    cues = words.cues((row["cue"] for row in rows), "or")
    if used_cues(summary):
        return f"it has a further shortcut in {cues}"
    if has_attributes(summary):
        return f"the model uses {cues}"
    return f"the model uses a shortcut, such as {cues}" if cues else "the model uses a shortcut"


def _reason(used: Sequence[Row], words: Wording) -> str:
    named = [row["cue"] for row in used if row["kind"] != "masked"]
    if named:
        return f"Edited images show that it uses {words.cues(named)}."
    if used:  # the regions overlap, so the first speaks for them all
        return note(used[0]["cue"], used[0]["remarks"], words, "edit")
    return ""


def _shown(used: Sequence[Row], words: Wording) -> list[str]:
    if not used:
        return []
    sentences = [f"Edited images show that it uses {words.cues(row['cue'] for row in used)}."]
    for row in used[:MAX_EXAMPLES]:
        if row["kind"] == "planted":
            size = f"{abs(row['effect']):.1f} standard deviations"
            sentences.append(f"Adding {words.cue(row['cue'])} moves its score by {size}.")
        else:
            sentences.append(note(row["cue"], row["remarks"], words, "edit", "doubt"))
    return sentences


def _describe_association(
    summary: Summary, words: Wording, obstacle: str, rows: Sequence[Row]
) -> list[str]:
    cues = [row["cue"] for row in rows]
    associated = [
        row for row in summary["findings"] if row["cue"] in cues and row["verdict"] == "associated"
    ]
    if not associated:
        return [f"Its use of {words.cues(cues, 'or')} is neither shown nor ruled out."]

    sentences = []
    for row in associated[:MAX_EXAMPLES]:
        sentences.append(note(row["cue"], row["remarks"], words, "seen"))
        if obstacle == "explained":
            sentences.append(note(row["cue"], row["remarks"], words, "doubt"))
        elif row["effect"] is not None:
            sentences.append(
                f"Of two such {words.sample}s from different groups, one group gets the higher "
                f"score {_how_often(row['effect'])}."
            )
    if obstacle == "associated":
        sentences.append("More severe cases in one group would do the same.")
        if any(row["cue"] in summary["sample_sizes"]["edits"] for row in associated):
            sentences.append("A test with edited images did not settle it.")
        else:
            sentences.append("It takes a test with edited images to tell, and none was run.")
    return sentences


def _how_often(effect: float) -> str:
    """Give an association's effect as the AUC that it stands for."""
    return f"{0.5 + abs(effect):.0%} of the time, where 50% would be no difference"


def _doubts_about_regions(summary: Summary, words: Wording) -> list[Doubt]:
    """These never keep a model from being cleared, since no attribute is about them."""
    outside_the_subject = _OUTSIDE_THE_ANATOMY if summary["has_masks"] else BACKGROUND
    unsettled = [row for row in summary["findings"] if row["verdict"] == "cannot_tell"]
    doubts = [
        Doubt(
            "uncertain_share",
            [row],
            [note(row["cue"], row["remarks"], words, "seen")],
            is_required=False,
        )
        for row in unsettled
        if row["cue"] == outside_the_subject
    ]

    largest = _largest_regions(summary)
    may_hold_subject = [
        row
        for row in unsettled
        if any(remark["code"] == "may_hold_subject" for remark in row["remarks"])
    ]
    if largest and not summary["has_masks"]:
        shares = joined(f"region {row['region']} ({row['share']:.0%})" for row in largest)
        details = [f"The largest shares of its decision are those of {shares}."]
        doubts.append(
            Doubt("unknown_anatomy", [{"cue": _OUTSIDE_THE_ANATOMY}], details, is_required=False)
        )
    elif may_hold_subject:
        row = max(may_hold_subject, key=lambda row: row["effect"])
        details = [
            f"Of the model's decision, {row['effect']:.0%} comes from {words.cue(row['cue'])}. "
            "That is a shortcut if the disease cannot show there."
        ]
        doubts.append(Doubt("unknown_anatomy", [row], details, is_required=False))
    return doubts


def _largest_regions(summary: Summary) -> list[Row]:
    numbered = [row for row in summary["regions"] if row["region"] != "background"]
    measured = [row for row in numbered if row["area"] and row["share"] is not None]
    return sorted(measured, key=lambda row: -row["share"])[:_N_REGIONS_NAMED]


def _ruled_out(summary: Summary, doubts: Sequence[Doubt], words: Wording) -> list[str]:
    in_doubt = {cue for doubt in doubts for cue in doubt.cues}
    rows = [
        row
        for row in summary["findings"]
        if row["verdict"] in ("not_detected", "encoded_only") and row["cue"] not in in_doubt
    ]
    attributes = [row["cue"] for row in rows if row["kind"] == "attribute"]
    edited = [row["cue"] for row in rows if row["kind"] in ("masked", "planted")]
    sentences = []
    if attributes:
        cues = words.cues(attributes, "or")
        sentences.append(f"Among {words.samples_of([])}, its scores hardly differ by {cues}.")
    if attributes and not doubts:  # the answer is "no", so say how large an effect is ruled out
        sentences.append(
            f"Of two such {words.sample}s from different groups, neither group gets the higher "
            f"score as much as {_how_often(summary['settings']['min_effect'])}."
        )
    if edited:
        sentences.append(f"Edits of {words.cues(edited, 'or')} hardly move its score.")
    return sentences
