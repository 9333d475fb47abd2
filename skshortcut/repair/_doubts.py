"""What stands against a repair: before it is made, and after."""

from collections.abc import Mapping

import numpy as np

from skshortcut._runtime import Classes, Meaning, better_order, wrong_order
from skshortcut._stats import auc
from skshortcut.exceptions import InputError
from skshortcut.repair._cells import MIN_CELL_SIZE, Cells
from skshortcut.repair._selection import EDITED, REAL, UNCHANGED, CrossValidation, Trial

# Of two classes of which neither is known to be positive, one may lose this much recall unremarked.
MAX_UNREMARKED_LOSS = 0.1


def check_repairable(meaning: Meaning, classes: Classes, margins: np.ndarray, cells: Cells) -> None:
    """Refuse outputs that training would give another meaning than they have."""
    if meaning.knots is not None:  # the score is in arbitrary units
        raise InputError(
            "The model's score is neither a probability nor a logit, so a repair would change its "
            "units. Repair it without its last step, or pass scale='logit' if it is one.",
            "scale",
        )
    reordering = better_order(margins, cells.labels, cells.patients)
    may_be_swapped = classes.is_assumed and len(classes.labels) == 2
    if may_be_swapped and not auc(margins[:, 1], cells.labels == 1).value > 0.5:
        reordering = {0: 1, 1: 0}
    if reordering:
        raise wrong_order(classes.labels, reordering)


def doubts(
    validation: CrossValidation, trials: Mapping[str, Trial], kept: str, skipped: Mapping[str, str]
) -> list[str]:
    """Say what the user must know before relying on the method that was kept."""
    messages = [_doubt_of_images(validation)]
    if kept == UNCHANGED:
        messages.append(_why_unchanged(validation, trials, skipped))
    else:
        messages.append(_doubt_of_method(validation, kept, trials[kept]))
        messages.append(_doubt_of_recall(validation, trials[kept]))
    return [message for message in messages if message]


def _doubt_of_images(validation: CrossValidation) -> str | None:
    problem = validation.problem
    cells = problem.cells
    if cells.attribute is None and EDITED in validation.judges:
        return (
            "Only images with the region swapped could judge the repair. Prove it on real images "
            "in which that region goes against the label."
        )
    if cells.attribute is not None and not cells.has_counterexamples:
        basis = "only edited images judged" if EDITED in validation.judges else "none can judge"
        return (
            f"No label has {MIN_CELL_SIZE} patients with each of two values, so {basis} the "
            "repair. Prove it on real images that go against the cue."
        )
    if np.array_equal(problem.operating_point.predicted, cells.labels):
        return (
            "The model gets all of these images right, so they cannot show what to repair. If it "
            "was trained on them, pass others."
        )
    return None


def _why_unchanged(
    validation: CrossValidation, trials: Mapping[str, Trial], skipped: Mapping[str, str]
) -> str:
    opening = "No repair helps, so model_ ranks images as before."
    if not validation.needs_repair:
        return f"{opening} {_no_reliance(validation)}"
    reasons = [f"{name!r} {validation.fault(trial)}." for name, trial in trials.items()]
    reasons += [f"{name!r} was not tried, since {reason}." for name, reason in skipped.items()]
    return " ".join([opening, *reasons])


def _no_reliance(validation: CrossValidation) -> str:
    """Say why the model is not held to rely on the cue: no gap, case mix, or wrong labels."""
    real = validation.judges[REAL]
    logits = real.images.logits
    has_gap = REAL in validation.deciding and real.shows_reliance(logits, label_noise=0)
    if not has_gap:
        return "These images do not show that the model relies on the cue."
    exceeds_label_noise = real.shows_reliance(logits)
    if exceeds_label_noise:
        return (
            "The score follows the cue no more than a difference in the patients' severity could "
            "explain, and no edit shows that the model reads it. To cancel such a difference would "
            "plant a shortcut. Say where the cue is with cue=, or add images that go against it."
        )
    return (
        f"The score follows the cue no more than {real.label_noise:.0%} of wrong labels would "
        "explain, and no edit shows that the model reads it. If the labels are confirmed, pass "
        "label_noise=0."
    )


def _doubt_of_method(validation: CrossValidation, name: str, trial: Trial) -> str | None:
    if not validation.needs_repair:
        return (
            f"{_no_reliance(validation)} 'auto' would leave the model alone: {name!r} may harm it."
        )
    fault = validation.fault(trial)
    if fault:
        return f"On held-out images {name!r} {fault}, so 'auto' would not keep it."
    for images in validation.deciding:
        if validation.judges[images].shows_reliance(trial.logits[images]):
            before = validation.original.judgements[images].reliance
            after = trial.judgements[images].reliance
            message = (
                f"Part of the cue may still be in use. On {images} images, {name!r} lowers the "
                f"reliance from {before:.2f} to {after:.2f}, where 0.5 is none."
            )
            if images == REAL:
                message += " The rest may also be a true difference in the patients' severity."
            return message
    return None


def _doubt_of_recall(validation: CrossValidation, trial: Trial) -> str | None:
    """Warn if a class loses recall that would have been kept, were it known to be positive."""
    operating_point = validation.problem.operating_point
    classes = validation.problem.cells.classes
    if (
        len(classes) > 2
        or operating_point.positive is not None
        or operating_point.prior is not None
    ):
        return None
    labels = operating_point.labels[validation.rows]
    predicted_before = operating_point.predicted[validation.rows]
    predicted_after = operating_point.predict(trial.logits[REAL] + validation.offsets(trial))
    for label, name in enumerate(classes.tolist()):
        before = np.mean(predicted_before[labels == label] == label)
        after = np.mean(predicted_after[labels == label] == label)
        if after < before - MAX_UNREMARKED_LOSS:
            return (
                f"The share of {name!r} that is found falls from {before:.0%} to {after:.0%}. If "
                "that is the positive class, name it with pos_label=, and its sensitivity is kept."
            )
    return None
