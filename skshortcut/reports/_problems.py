"""The sentence for each problem that an audit can notice."""

from skshortcut.exceptions import Code, Problem
from skshortcut.reports._wording import Wording

_AUC = "(AUC {auc:.2f}, interval {low:.2f} to {high:.2f})"
_SENTENCES = {
    Code.CONSTANT_OUTPUT: (
        "The model gives every image the same output. Check the range of its input."
    ),
    Code.SMALL_CLASS: "It needs two classes with {fewest} or more patients or images each.",
    Code.WORSE_THAN_CHANCE: (
        f"The model is worse than chance {_AUC}. Check its preprocessing, and the order of its "
        "classes. If those are right, a shortcut may be reversed in these images."
    ),
    Code.TOO_FEW_IMAGES: f"There are too few images to tell the model from chance {_AUC}.",
    Code.NO_BETTER_THAN_CHANCE: (
        f"The model is no better than chance {_AUC}. Check its weights and preprocessing; if those "
        "are right, it may rely wholly on a cue that says nothing in these images."
    ),
    Code.NO_LABELS: "No image has a label for it.",
    Code.INPUT_SPREAD: (
        "The model's first batch norm sees {ratio:.2g} times the spread that it saw in training. "
        "Unless it was frozen, or these images are of another kind, the preprocessing is wrong."
    ),
    Code.BLANK_IMAGES: (
        "Blank, with one value in every pixel: {n_images}{where} (rows {rows}). Check how they "
        "were exported."
    ),
    Code.LABEL_MISSED: (
        "The model gets {hits} of the {n_images} of {label} right. Unless it is used with another "
        "threshold, check the preprocessing."
    ),
    Code.CLASS_ORDER: (
        "The outputs for {labels} fit other classes better. Check the order of the classes."
    ),
    Code.COPIES: "Exact copies of other images: {n_images}.",
    Code.CONFLICTING_COPIES: "Copies with different labels: {n_images}.",
    Code.TRAINING_OVERLAP: (
        "Left out, since they or their patients were used in training or in the repair: {n_images}."
    ),
    Code.FILES_SKIPPED: "Left out, since their files cannot be read: {n_images}.",
    Code.NO_GROUPS: (
        "No patients were given. If some have several images, the intervals are too narrow."
    ),
    Code.OVERLAP_UNCHECKED: "Overlap with the training data was not checked.",
    Code.UNNAMED_LEADS: (
        "A lead comes from the model's own layers and may be the disease, so it flags nothing: "
        "{named}. If its images show something else, say so with --not-disease or, in Python, "
        "rename the Series."
    ),
}


def describe_problem(problem: Problem, words: Wording) -> str:
    """Say what was noticed."""
    details = problem.details
    where = ", all with {attribute} “{value}”".format(**details) if "attribute" in details else ""
    named = words.cues(details.get("leads", ()))
    return words.fill(_SENTENCES[problem.code], details | {"where": where, "named": named})
