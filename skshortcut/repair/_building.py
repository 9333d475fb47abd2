"""The model that is handed over: a method fitted on all images, and set to its operating point.

*Offsets* are added to the classes' logits, so that the model keeps its sensitivity at the threshold
in use, or assumes a stated prevalence.
"""

import warnings
from typing import cast

import numpy as np
import pandas as pd
from torch import nn

from skshortcut._runtime import SklearnModel, copy_of
from skshortcut.exceptions import InputError, ResultWarning
from skshortcut.repair._head import Head, TorchHead
from skshortcut.repair._head_search import find_torch_head
from skshortcut.repair._linear import Linear
from skshortcut.repair._methods import RepairMethod
from skshortcut.repair._methods._base import Candidate, NewHead, NewNetwork
from skshortcut.repair._operating_point import balancing_offsets
from skshortcut.repair._problem import RepairProblem
from skshortcut.repair._selection import CrossValidation, Trial

# A head without a bias is refused if it loses more than this share of a class's predictions.
MAX_SHARE_MISPREDICTED = 0.05

# A model without a head that loses more sensitivity on its own images is trained to new offsets, up
# to so many times.
MAX_SENSITIVITY_LOSS = 0.05
MAX_TRAININGS_WITHOUT_HEAD = 3

# So many images show the direction of the features that can stand in for a bias.
N_TYPICAL_IMAGES = 2000


def build_unchanged(problem: RepairProblem) -> nn.Module:
    """Return a copy of the original, with its probabilities at any stated prevalence."""
    original = problem.reader.module
    prior = problem.operating_point.prior
    if prior is None:
        return _finished(problem, copy_of(original))

    linear = None if problem.head is None else problem.head.linear_of(original)
    if linear is None:
        raise InputError(
            "No repair helps, and no linear layer gives the model's scores, so they cannot be "
            "moved to a prevalence. Leave it out, or name one method.",
            "prevalence",
        )
    logits = linear.logits(problem.real.features)
    weights = problem.cells.weights(problem.real.rows)
    offsets = balancing_offsets(logits, problem.cells.labels, weights) + np.log(prior)
    return _assemble(problem, NewHead(linear), offsets)


def build_validated(method: RepairMethod, validation: CrossValidation, trial: Trial) -> nn.Module:
    """Fit on all images, and use the offsets that the held-out folds gave."""
    problem = method.problem
    offsets = validation.offsets(trial)
    if problem.head is None:
        candidate = _train_to_offsets(method, offsets)
    else:
        candidate = method.fit(problem.real.rows, np.zeros_like(offsets))

    failure = _describe_failure(candidate, validation, trial)
    if failure is None:
        offsets = offsets - validation.centre(candidate, problem.real.rows)
        return _assemble(problem, candidate, _checked_offsets(problem, candidate, offsets))
    failure = f"Training {method.name} on all images went wrong: {failure}."
    advice = "A lower lr may train more steadily."
    if problem.head is None or trial.best_fold is None:
        raise InputError(f"{failure} {advice}", "lr")
    message = (
        f"{failure} The best fold's network is kept instead, which was trained on about two thirds "
        f"of them. {advice}"
    )
    warnings.warn(ResultWarning(message, "lr"), stacklevel=4)
    fold, candidate = trial.best_fold
    centre = validation.centre(candidate, np.flatnonzero(problem.folds != fold))
    return _assemble(problem, candidate, validation.offsets(trial, fold) - centre)


def build_unvalidated(method: RepairMethod) -> nn.Module:
    """Train a network once, and measure its offsets on the images that it was trained on."""
    problem = method.problem
    rows = problem.real.rows
    candidate = method.fit(rows, np.zeros(len(problem.cells.classes)))
    prior = problem.operating_point.prior
    if prior is not None:
        return _assemble(problem, candidate, np.log(prior))
    offsets = problem.operating_point.matching_offsets(candidate.logits(problem.real), rows)
    return _assemble(problem, candidate, offsets)


def _checked_offsets(
    problem: RepairProblem, candidate: Candidate, offsets: np.ndarray
) -> np.ndarray:
    """Replace the folds' offsets if, even on its own images, the last fit loses sensitivity."""
    operating_point = problem.operating_point
    if problem.head is None or operating_point.prior is not None:
        return offsets
    logits = candidate.logits(problem.real)
    if operating_point.sensitivity_lost(logits + offsets) <= 0:
        return offsets
    return operating_point.matching_offsets(logits, problem.real.rows)


def _train_to_offsets(method: RepairMethod, offsets: np.ndarray) -> Candidate:
    """Train a network that has no head to shift, until it keeps the sensitivity on its images."""
    problem = method.problem
    operating_point = problem.operating_point
    for _ in range(MAX_TRAININGS_WITHOUT_HEAD):
        candidate = method.fit(problem.real.rows, offsets)
        logits = candidate.logits(problem.real)
        if operating_point.sensitivity_lost(logits + offsets) <= MAX_SENSITIVITY_LOSS:
            return candidate
        offsets = operating_point.matching_offsets(logits, problem.real.rows)
    raise InputError(
        "No linear layer gives the model's scores, and training could not keep its sensitivity at "
        "the threshold. Pass prevalence=, and then choose a new threshold on other images.",
        "prevalence",
    )


def _describe_failure(
    candidate: Candidate, validation: CrossValidation, trial: Trial
) -> str | None:
    """Say if a network ranks its own images clearly worse than the folds' ranked unseen ones.

    Training can stall or diverge in one run and not in the next.
    """
    if not isinstance(candidate, NewNetwork):
        return None
    name = validation.deciding[0]
    judge = validation.judges[name]
    achieved = judge.balanced_auc(candidate.logits(judge.images))
    expected = judge.balanced_auc(trial.logits[name])
    if not judge.clearly_exceeds(expected, achieved):
        return None
    return (
        f"their balanced AUC was {achieved.value:.2f}, against {expected.value:.2f} in the "
        "held-out folds"
    )


def _assemble(problem: RepairProblem, candidate: Candidate, offsets: np.ndarray) -> nn.Module:
    """Make a model of the original's architecture whose logits are a candidate's plus offsets."""
    if isinstance(candidate, NewHead):
        linear = candidate.linear.shifted(offsets)
        model = problem.reader.module
        return _with_head(problem, model, cast(Head, problem.head), linear, problem.real.features)

    network = candidate.trainer.model_
    if problem.head is None:  # the offsets were trained into it
        return _finished(problem, network)

    # Training may have changed a temperature, so the head is found again.
    reader = problem.reader_of(network)
    head = find_torch_head(reader, problem.real.images, problem.meaning)
    if head is None:
        raise InputError(
            "After training, the last linear layer no longer gives the model's scores, so their "
            "threshold cannot be set. Something after it was trained, such as a gate, or training "
            "diverged. Name one layer to train with layer=, or lower lr.",
            "layer",
        )
    # Where the model bends its head's logits, as to an operating point, the offsets were measured
    # after the bend. Undo it at the logit that they bring to the threshold; _with_head then allows
    # for the bend at the threshold itself.
    bend = _bend(head, problem.operating_point.thresholds - offsets)
    linear = head.linear_of(network).shifted(offsets - bend)
    features = np.empty((0, linear.weights.shape[1]))
    if not head.has_bias:
        _, features = head.read(reader, problem.real.images.take(slice(N_TYPICAL_IMAGES)))
    return _with_head(problem, network, head, linear, features)


def _with_head(
    problem: RepairProblem, model: nn.Module, head: Head, linear: Linear, features: np.ndarray
) -> nn.Module:
    """Give a model a classifier, so that it decides at the threshold as the classifier does."""
    operating_point = problem.operating_point
    bend = _bend(head, operating_point.thresholds)
    model = head.with_linear(model, linear.shifted(bend), features)

    if isinstance(head, TorchHead) and not head.has_bias:
        wanted = operating_point.predict(linear.logits(features))
        achieved = operating_point.predict(head.linear_of(model).logits(features) - bend)
        mispredicted = pd.Series(achieved != wanted).groupby(wanted).mean()
        if mispredicted.max() > MAX_SHARE_MISPREDICTED:
            raise InputError(
                "The model's last layer has no bias, and its weights alone cannot keep the "
                "threshold in use. Give it a bias of zeros.",
                "model",
            )
    return _finished(problem, model)


def _bend(head: Head, thresholds: np.ndarray) -> np.ndarray:
    """Return how far a head's logits exceed the model's own, where those equal the thresholds."""
    bend = np.zeros_like(thresholds)
    margin = thresholds[1] - thresholds[0]
    bend[1] = head.logit_for(margin) - margin
    return bend


def _finished(problem: RepairProblem, model: nn.Module) -> nn.Module:
    """Put a network in evaluation mode, with its weights frozen where the original's are."""
    if isinstance(model, SklearnModel):
        return model
    originals = problem.reader.module.parameters()
    for parameter, original in zip(model.parameters(), originals, strict=True):
        parameter.requires_grad_(original.requires_grad)
    return model.eval()
