"""What to say of each problem that an audit can notice, and what to do about it."""

from typing import NamedTuple

from skshortcut._runtime import MIN_CLASS_SIZE
from skshortcut.exceptions import Code, Problem
from skshortcut.reports._wording import Wording


class _Text(NamedTuple):
    fact: str
    advice: str = ""


_AUC = "(AUC {auc:.2f}, interval {low:.2f} to {high:.2f})"
# With 60 of each label, an AUC of 0.65 is told from chance four times in five.
_COLLECT = "Collect about 60 more {unit}s with each diagnosis, and audit again."
_TEXTS = {
    Code.CONSTANT_OUTPUT: _Text(
        "The model always gives the same output.", "Check the range of its input."
    ),
    Code.SMALL_CLASS: _Text(
        f"An audit needs two classes with {MIN_CLASS_SIZE} or more patients each.", _COLLECT
    ),
    Code.WORSE_THAN_CHANCE: _Text(
        f"The model is worse than chance {_AUC}.",
        "Check the order of its classes. Outputs without names are matched to the labels in sorted "
        "order, unless --classes gives another, and a single output is read as the score of the "
        "positive class. Then check its preprocessing. If both are right, the model may rely on a "
        "cue that points to the opposite diagnosis in these {sample}s.",
    ),
    Code.TOO_FEW_IMAGES: _Text(
        f"There are too few cases to tell the model from chance {_AUC}.", _COLLECT
    ),
    Code.NO_BETTER_THAN_CHANCE: _Text(
        f"The model is no better than chance {_AUC}.",
        "Check its weights and preprocessing. If those are right, it may rely wholly on a cue that "
        "says nothing in these {sample}s.",
    ),
    Code.NO_LABELS: _Text("No {sample} has a label for it."),
    Code.INPUT_SPREAD: _Text(
        "The model's first batch norm sees {ratio:.2g} times the spread that it saw in training.",
        "Check the preprocessing: it is wrong, unless that layer was frozen or these {sample}s are "
        "of another kind.",
    ),
    Code.BLANK_IMAGES: _Text(
        "Blank, with one value in every pixel: {n_images}{where} (rows {rows}).",
        "Check how the blank {sample}s were exported.",
    ),
    Code.LABEL_MISSED: _Text(
        "The model gets {hits} of the {n_images} of {label} right.",
        "Give the threshold that is in use or, if this is the one, check the preprocessing.",
    ),
    Code.CLASS_ORDER: _Text(
        "The outputs for {labels} fit other classes better.", "Check the order of the classes."
    ),
    Code.COPIES: _Text("Exact copies of others: {n_images}."),
    Code.CONFLICTING_COPIES: _Text(
        "Copies with different labels: {n_images}.", "Have a person settle the copies' labels."
    ),
    Code.TRAINING_OVERLAP: _Text(
        "Left out, since they or their patients were used in training or in the repair: {n_images}."
    ),
    Code.FILES_SKIPPED: _Text(
        "Left out, since their files cannot be read: {n_images}.", "Replace those files."
    ),
    Code.NO_GROUPS: _Text(
        "No patient identifiers were given. If some patients have several {sample}s, the "
        "intervals are too narrow."
    ),
    Code.OVERLAP_UNCHECKED: _Text("Overlap with the training data was not checked."),
    Code.UNNAMED_LEADS: _Text(
        "A lead comes from the model's own layers and may be the disease, so it flags nothing: "
        "{leads}.",
        "If its images show something else, give it a name of your own, or pass --not-disease.",
    ),
}


def state_problem(problem: Problem, words: Wording) -> str:
    """Say what was noticed."""
    details = problem.details
    where = ""
    if "attribute" in details:
        where = f", all {words.having(details['attribute'], [details['value']])}"
    return words.fill(_TEXTS[problem.code].fact, details | {"where": where})


def advice_for(code: Code, words: Wording) -> str:
    """Say what to do about a problem, or nothing."""
    return words.fill(_TEXTS[code].advice, {})


def describe_problem(problem: Problem, words: Wording) -> str:
    """Say what was noticed, and what to do about it."""
    return f"{state_problem(problem, words)} {advice_for(problem.code, words)}".strip()
