"""What the reader of an audit can do next, with what they hold."""

from skshortcut.exceptions import Code
from skshortcut.reports._headline import (
    Summary,
    associated_attributes,
    group_in_words,
    unnamed_leads,
)
from skshortcut.reports._notes import note
from skshortcut.reports._regions import steps_for_regions
from skshortcut.reports._sites import collect_for_sites
from skshortcut.reports._wording import Wording, joined

_MOST_STEPS = 3
_MORE_IMAGES = "Audit again with more images of each class, from other patients."
_WITHOUT_A_VERDICT = {Code.SMALL_CLASS: _MORE_IMAGES, Code.TOO_FEW_IMAGES: _MORE_IMAGES}
# By what was audited. Only a torch module can be repaired here.
_FOR_A_CUE = {
    "module": (
        "Repair the model for {cues}, on held-out images that have every value with every label. "
        "Then compare the two models on other images."
    ),
    "opaque": (
        "Ask the model's maker to train it so that {cues} says nothing of the label, and compare "
        "the new model with this one."
    ),
    "scores": (
        "Send this report to the model's maker, and ask for an audit with the model and the "
        "images, which can tell whether it reads {cues}."
    ),
}
_CHECK_BACKGROUND = (
    "Check in the figure of the regions that the background cannot show the disease."
)
_FOR_A_BACKGROUND = {
    "module": f"{_CHECK_BACKGROUND} Then run skshortcut repair with --remove background.",
    "opaque": f"{_CHECK_BACKGROUND} Then ask the model's maker to train it on mixed backgrounds.",
}
_RECORD_SEVERITY = (
    "Record how severe each case is, on a fine scale, and give that as a covariate, to learn "
    "whether it accounts for {cues}."
)
_FOR_AN_ASSOCIATION = {
    "module": _RECORD_SEVERITY,
    "opaque": _RECORD_SEVERITY,
    "scores": _FOR_A_CUE["scores"],
}
_MOST_GROUPS_TO_READ = 2


def _read_again(summary: Summary, words: Wording) -> str:
    """Name the images whose labels would settle the doubt. The report's table lists them all."""
    cells = summary["decision"]["read_again"]
    groups = [
        f"the {cell['images']:,} labelled {words.label(cell['label'])} "
        + group_in_words(cell, words)
        for cell in cells[:_MOST_GROUPS_TO_READ]
    ]
    if len(cells) > len(groups):
        groups.append("the others that the report lists")
    return (
        f"Have these images read again, without the model's scores: {joined(groups)}. Then audit "
        "again with the corrected labels, and with no allowance for wrong ones."
    )


def next_steps(summary: Summary, words: Wording) -> list[str]:
    """List the steps, the most pressing first. There is always one."""
    decision = summary["decision"]
    if decision["status"] == "no_verdict":
        usual = (
            "Check that these scores give the AUC that the model's maker reports, then audit again."
        )
        return [_WITHOUT_A_VERDICT.get(summary["performance"]["code"], usual)]
    rows = {row["cue"]: row for row in summary["findings"]}
    used = [cue for cue, row in rows.items() if row["verdict"] == "evidence_of_use"]
    named = [cue for cue in used if rows[cue]["kind"] in ("attribute", "pair")]
    named += [row["attribute"] for row in decision["rests"][:1] if row["attribute"] not in named]
    steps = ["Settle the first of the cautions, and audit again."] * bool(decision["problems"])
    if named:
        steps.append(_FOR_A_CUE[summary["source"]].format(cues=words.cues(named)))
    elif "background (masked)" in used:
        steps.append(_FOR_A_BACKGROUND[summary["source"]])
    elif used:
        steps.append(
            "Remove the cue from the images, or have the model trained with it on every label "
            "alike."
        )
    steps += [
        f"Have a person review the errors {group_in_words(row, words)}, and do not rely on the "
        "model there."
        for row in decision["worse"][:1]
    ]
    if decision["read_again"]:
        steps.append(_read_again(summary, words))
    followed = associated_attributes(summary)
    to_look_at = [cue for cue in unnamed_leads(summary) if cue in decision["open"]]
    if to_look_at:
        steps.append(
            f"Look at the images of {words.cues(to_look_at)}. If what they share is not the "
            "disease, say so, and audit again."
        )
        named += to_look_at  # they need no other step
    unexplained = [cue for cue in followed if not rows[cue]["explained_by"] and cue not in named]
    if unexplained:
        steps.append(_FOR_AN_ASSOCIATION[summary["source"]].format(cues=words.cues(unexplained)))
    steps += steps_for_regions(summary)
    if not summary["has_threshold"]:
        steps.append("Audit again with the threshold that is in use.")
    unsettled = [cue for cue in decision["open"] if cue not in (*named, *used, *followed)]
    for cue in unsettled[:2] if not decision["worse"] else ():
        usual = (
            "Collect more patients with each diagnosis for the smallest groups by "
            f"{words.cue(cue)}."
        )
        remarks = rows[cue]["remarks"] if cue in rows else []  # a pair may have no verdict
        advice = note(cue, remarks, words, "collect") or collect_for_sites(summary, cue, words)
        steps.append(advice or usual)
    if leads := [row["cue"] for row in summary["leads"] if row["priority"] and not row["matches"]]:
        steps.append(f"Look at the images of {joined(leads)}, which the score also follows.")
    if not summary["harm"]:
        steps.append("Audit again with the site, the scanner and other attributes of each image.")
    return steps[:_MOST_STEPS] or [
        "Audit again when the sites, the scanners or the patients change."
    ]
