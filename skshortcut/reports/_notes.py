"""The sentences that go with a verdict, from the audit's remarks on it."""

from collections.abc import Mapping, Sequence
from typing import Any

from skshortcut.reports._english import capitalised
from skshortcut.reports._wording import Wording

Remark = Mapping[str, Any]  # a "code", the "part" of the note that it belongs to, and its details

MEANINGS = {
    "evidence_of_use": "An edit of this cue moves the score more than a control edit does.",
    "associated": (
        "Among patients with the same diagnosis, the score differs by it, and no edit has shown "
        "why. The model may read it. A difference in severity, another attribute or wrong labels "
        "would also explain it."
    ),
    "encoded_only": (
        "It can be recognised from the model's layers, but the score hardly differs by it."
    ),
    "not_detected": "The score hardly differs by it. A small effect may still exist.",
    "cannot_tell": (
        "These data neither show a shortcut nor rule one out. The effect is uncertain, or it may "
        "be due to the disease."
    ),
}
REVIEW_REASONS = {
    "conflict": "An exact copy of it has another label.",
    "label": "It is wrong, in a group where wrong labels would explain the result. Read it again.",
    "misled": "It is wrong, in the direction in which {cue} “{value}” pushes the score.",
    "helped": "It is right, but by less than the push from {cue} “{value}”.",
    "wrong": "It is wrong, and no attribute explains that. Check its label.",
    "close": "It is right, and among the closest calls.",
}
_REMARKS = {
    # What was seen.
    "constant": "It hardly varies among these {sample}s.",
    "same_as_label": (
        "No label has two values of it to compare, so it cannot be told from the label."
    ),
    "differs": (
        "Among {among}, {scores} differ by {cue}: they are highest for {highest} and lowest for "
        "{lowest}."
    ),
    "higher": "Among {among}, {scores} are higher {group}.",
    "lower": "Among {among}, {scores} are lower {group}.",
    "few_edited": "It needs {fewest} {unit}s.",
    "planting_moves": "Adding {cue} moves the score more than a control edit does.",
    # What came of swapping a region.
    "carries_decision": "{cue} carries {fraction:.0%} of its decision.",
    "carries_variation": "Of the variation in its scores, {fraction:.0%} comes from {cue}.",
    "share_interval": "The interval is {low:.0%} to {high:.0%}.",
    "region_share": "Its share of the decision is {fraction:.0%} ({low:.0%} to {high:.0%}).",
    "share_unknown": (
        "Its share could not be measured: too few patients could be swapped, or their scores "
        "hardly differ by class."
    ),
    "may_vary_with_region": "The score may still vary with it, in ways unrelated to the label.",
    "may_hold_subject": "The disease may show there. Masks of the anatomy can settle that.",
    # What else may explain it.
    "may_be_disease": "That may be the disease itself.",
    "not_in_every_label": "It is ruled out overall, but not for each diagnosis on its own.",
    "sites_alike": (
        "Its values differ too little to count, taken together. A single small one may differ more."
    ),
    "inseparable": "It cannot be told apart from {confounders} in these {sample}s.",
    "explained": "Allowing for {confounders}, that is no longer shown.",
    "wrong_labels": "Wrong labels could cause that, even if the model ignores {cue}.",
    "small": "The score does move with it, but too little to count.",
    "borderline": (
        "The score differs a little by {cue}. It takes more {unit}s to say whether that matters."
    ),
    # What came of giving images another value's appearance.
    "look_read": "The scores differ by {cue}. Of that difference, edits reproduce {shares}.",
    "look_moves": "An image's score moves when it is edited to resemble another group's images.",
    "background_moves": "Another value's background moves an image's score towards that value's.",
    "look_unconfirmed": (
        "Editing the images did not confirm that the model reads it. That does not rule it out, "
        "since edits cannot copy every cue."
    ),
    # What to collect.
    "collect": "Collect about {number:,} more {unit}s.",
    "fill_cells": (
        "Collect about {number:,} more {unit}s, until every {kind} of {cue} has {quota:,} with "
        "each diagnosis."
    ),
    # What was left out.
    "unusable_masks": "Left out, for a mask that is empty or full: {n_images}.",
    "blanks": "Left out for a blank value: {n_images}.",
    "blanks_differ": "They score differently from the rest. Fill them in.",
    "small_values": "Too small to test well, with so few {unit}s: {sizes}.",
    "empty_cells": "Empty cells: {cells}.",
    "some_labels": "It could be compared among {among} only, which leaves out {n_images}.",
}


def note(cue: str, remarks: Sequence[Remark], words: Wording, *parts: str) -> str:
    """Join the remarks on a cue: all of them, or those of some parts."""
    chosen = [remark for remark in remarks if not parts or remark["part"] in parts]
    filled = [words.fill(_REMARKS[remark["code"]], {**remark, "cue": cue}) for remark in chosen]
    return " ".join(map(capitalised, filled))
