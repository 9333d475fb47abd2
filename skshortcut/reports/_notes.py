"""The sentences that go with a verdict, from the audit's remarks on it."""

from collections.abc import Mapping, Sequence
from typing import Any

from skshortcut.reports._wording import Wording

Remark = Mapping[str, Any]  # a "code", the "part" of the note that it belongs to, and its details

MEANINGS = {
    "evidence_of_use": (
        "Editing this cue moves the score more than a control edit does. Or, allowing for the "
        "other attributes and the covariates, the score follows it in the same way in every label "
        "that can show it."
    ),
    "associated": (
        "The score follows it, but something else may explain that: more or less severe cases, "
        "another attribute, a covariate, or the disease itself."
    ),
    "encoded_only": (
        "The model's layers hold it, but an effect on the score of the size that counts is ruled "
        "out."
    ),
    "not_detected": "An effect of the size that counts is ruled out. A smaller one may exist.",
    "cannot_tell": "These images neither show an effect nor rule one out.",
}
REVIEW_REASONS = {
    "conflict": "An exact copy of it has another label.",
    "misled": "It is wrong, in the direction in which {cue} “{value}” pushes the score.",
    "helped": "It is right, but by less than the push from {cue} “{value}”.",
    "wrong": "It is wrong, and no attribute explains that. Check its label.",
    "close": "It is right, and among the closest calls.",
}
_REMARKS = {
    # What was seen.
    "constant": "It hardly varies among these images.",
    "same_as_label": (
        "No label has two values of it to compare, so it cannot be told from the label."
    ),
    "differs": (
        "Among {among}, {scores} differ by {cue}: they are highest for “{highest}” and lowest for "
        "“{lowest}”."
    ),
    "higher": "Among {among}, {scores} are higher {group}.",
    "lower": "Among {among}, {scores} are lower {group}.",
    "few_edited": "It needs {fewest} patients or images.",
    "masking_moves": "Covering {cue} moves the score more than a control edit does.",
    "planting_moves": "Adding {cue} moves the score more than a control edit does.",
    "control_moves_too": "Covering {cue} moves the score, but covering as much elsewhere does too.",
    "control_moves_more": "Its control region matters more.",
    # What else may explain it.
    "may_be_disease": "That may be the disease itself.",
    "one_label": "Only {among} can show this, so their case mix is not ruled out.",
    "others_differ": (
        "Other labels do not show it, so the cause may be more or less severe cases among {among}."
    ),
    "others_open": (
        "Other labels leave it open, so the cause may be more or less severe cases among {among}."
    ),
    "others_tied": (
        "The other labels' scores hardly vary, so the cause may be more or less severe cases "
        "among {among}."
    ),
    "opposite_labels": (
        "The two labels move opposite ways, so the model tells them apart better for some values "
        "than for others."
    ),
    "coarse_covariate": (
        "Much of that is explained by {rivals}, which has only a few grades. A finer record might "
        "explain the rest."
    ),
    "not_in_every_label": "It is ruled out over all images, but not in each label on its own.",
    "rivals_may_explain": "The score follows it, but {rivals} may explain that.",
    "inseparable": "It cannot be told apart from {rivals} in these images.",
    "rivals_explain": "Allowing for {rivals}, that is no longer shown.",
    "small": "The score does move with it, but by less than the size that counts.",
    "borderline": "The score does move with it, by about the size that counts.",
    "hint": "There is a hint of an effect among {among}.",
    # What came of giving images another value's look.
    "look_read": "About {share} of the gap in score by {cue} comes from {aspects}.",
    "look_moves": "Another value's look moves an image's score more than a control edit does.",
    "look_invisible": (
        "The images hardly show {cue} apart from the disease, so the gap is put down to case mix."
    ),
    "look_unmoved": (
        "Giving images another value's look fools a test for {cue} and does not reproduce the gap, "
        "so that is put down to case mix."
    ),
    "look_disturbed": (
        "Another value's look moves the score a little, and a meaningless edit of that size does "
        "much the same. So the model is disturbed by it, and is not shown to read it."
    ),
    "look_not_captured": (
        "The images show {cue} in a way that no edit could copy, so this rests on the scores alone."
    ),
    "look_open": "Editing the images did not settle the cause, so this rests on the scores alone.",
    # What to collect.
    "give_masks": "To tell the two apart, pass masks of the anatomy or an injector for the cue.",
    "collect": "Collect about {number:,} more {unit}s.",
    "collect_other_value": "Collect about {number:,} {unit}s with another {cue}.",
    "fill_blanks": "Fill in {cue} where it is blank; if a blank means “no”, write that.",
    "collect_in_a_label": (
        "Collect, within one label, about {number:,} {unit}s for each value of {cue}."
    ),
    "collect_alike": (
        "Collect, within one label, about {number:,} {unit}s for each value of {cue}, alike in "
        "{rivals}."
    ),
    "collect_evenly": (
        "Collect about {number:,} more {unit}s, with the values of {cue} equally common in each "
        "label."
    ),
    "collect_by_value": "Collect about this many more {unit}s for each {cue}: {sizes}.",
    # What was left out.
    "unusable_masks": "Left out, for a mask that is empty or full: {n_images}.",
    "all_blank": "Every value is missing.",
    "blanks": "Left out for a blank value: {n_images}.",
    "blanks_differ": "They score differently from the rest.",
    "blank_rivals": "Left out to allow for {rivals}: {n_images}.",
    "small_values": "Too small to test well, with so few {unit}s: {sizes}.",
    "empty_cells": "Empty cells: {cells}.",
    "some_labels": "It could be compared among {among} only, which leaves out {n_images}.",
    "may_be_codes": "It was read as a quantity; pass codes, such as sites, as text.",
}


def note(cue: str, remarks: Sequence[Remark], words: Wording, *parts: str) -> str:
    """Join the remarks on a cue: all of them, or those of some parts."""
    chosen = [remark for remark in remarks if not parts or remark["part"] in parts]
    return " ".join(words.fill(_REMARKS[r["code"]], {**r, "cue": cue}) for r in chosen)
