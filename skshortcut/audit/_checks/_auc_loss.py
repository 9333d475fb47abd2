"""Whether the AUC rests on an attribute: whether it falls once the attribute is balanced.

To balance an attribute is to weight the positives and the negatives to the same mix of its values.
The report uses the mix of all images. That can hang on a few patients, such as the five who are ill
at a large, healthy site. So the test uses overlap weights (Li, Morgan and Zaslavsky, 2018), by
which each value counts as far as it has both labels, and the AUC must fall with either mix.
"""

import numpy as np
import pandas as pd

from skshortcut._stats import (
    Allowance,
    Estimate,
    balanced_auc,
    blind_auc_loss,
    interval,
    mean_over_classes,
    weighted_auc,
)
from skshortcut.audit import _budget
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._groupings import Grouping, names_in_tables
from skshortcut.audit._result import (
    WRONG_LABELS,
    Answer,
    CheckResult,
    Obstacle,
    Outcome,
    Question,
    SuspectLabels,
    without_repeated_doubts,
)
from skshortcut.audit._wrong_labels import allow_for_wrong_labels, aucs_by_class, suspect_labels

# The loss of AUC that counts, as a share of ``max_gap``. A cue that puts ``max_gap`` between two
# equal groups costs the whole half as much.
MIN_LOSS_PER_MAX_GAP = 0.5

_OUTCOME_NAMES = {
    Outcome.HARM: "rests",
    Outcome.HARM_OR_WRONG_LABELS: "open",
    Outcome.OPEN: "open",
    Outcome.RULED_OUT: "ruled_out",
}


def check_auc_loss(evidence: Evidence) -> CheckResult:
    """Answer for every attribute, and for any other grouping whose loss is significant."""
    level = evidence.settings.budget.level(_budget.AUC_LOSSES, len(evidence.groupings))
    observations = evidence.observations
    auc_of_all = observations.auc_of(np.arange(observations.n_images))
    answers = []
    for grouping in evidence.groupings:
        answer, is_significant = _answer(evidence, grouping, auc_of_all, level)
        if grouping.is_main or is_significant:
            answers.append(answer)
    answers = without_repeated_doubts(answers)
    table = pd.DataFrame([answer.figures for answer in answers])
    return CheckResult(answers=tuple(answers), tables={"auc_losses": table})


def _answer(
    evidence: Evidence, grouping: Grouping, auc_of_all: Estimate, level: float
) -> tuple[Answer, bool]:
    """Say whether balancing costs enough to count, and whether it clearly costs anything."""
    observations = evidence.observations
    settings = evidence.settings
    min_loss = MIN_LOSS_PER_MAX_GAP * settings.max_gap
    rows = np.flatnonzero(grouping.attribute.is_known)
    codes = grouping.attribute.codes[rows]
    patients = observations.patients_of(rows)
    margins = observations.margins[rows]
    labels = observations.cases.codes[rows]

    observed = observations.auc_of(rows) if grouping.attribute.n_missing else auc_of_all
    balanced = mean_over_classes(
        lambda score, is_positive: balanced_auc(score, is_positive, patients, codes),
        margins,
        labels,
    )
    with_overlap_weights = mean_over_classes(
        lambda score, is_positive: _overlap_auc(score, is_positive, codes), margins, labels
    )
    loss = observed - with_overlap_weights
    smaller_loss = min(loss.value, observed.value - balanced.value)
    # Each bound is one side of an interval, so that interval takes twice the probability.
    lower_bound = interval(loss, patients, 2 * level).low
    upper_bound = interval(loss, patients, 2 * settings.alpha).high

    suspects: tuple[SuspectLabels, ...] = ()
    obstacle = Obstacle.UNCERTAIN_SIZE if lower_bound > 0 else Obstacle.FEW_PATIENTS
    # Where the images that have a value do not stand for all, no loss can be ruled out.
    association = evidence.associations.get(grouping.cue)
    if association is not None and association.blanks_differ:
        obstacle = Obstacle.BLANKS
        upper_bound = np.nan
    elif np.isnan(loss.value) or len(grouping.attribute.values) < 2:
        obstacle = Obstacle.NOT_COMPARABLE
        upper_bound = np.nan
    # A loss must be certain, and large by its estimate. That it is large need not be certain too:
    # a sound model loses nothing, whereas its groups do differ a little.
    if smaller_loss >= min_loss and lower_bound > 0:
        allowance, suspects = _loss_from_wrong_labels(evidence, grouping)
        if allowance.is_exceeded_by(loss.value, lower_bound, level):
            outcome = Outcome.HARM
            suspects = ()
        else:
            outcome = Outcome.HARM_OR_WRONG_LABELS
            obstacle = Obstacle.WRONG_LABELS
    elif upper_bound < min_loss:
        outcome = Outcome.RULED_OUT
    else:
        outcome = Outcome.OPEN

    figures = {
        "attribute": grouping.cue,
        "auc": observed.value,
        "auc_balanced": balanced.value,
        "at_most": upper_bound,
        "outcome": _OUTCOME_NAMES[outcome],
        "explained_by": WRONG_LABELS if outcome is Outcome.HARM_OR_WRONG_LABELS else None,
    }
    answer = Answer(
        Question.AUC_LOSS, grouping.cue, outcome, grouping.concerns, figures, suspects, obstacle
    )
    return answer, lower_bound > 0


def _overlap_mix(n_positive: np.ndarray, n_negative: np.ndarray) -> np.ndarray:
    return n_positive * n_negative / (n_positive + n_negative).clip(1)


def _overlap_auc(score: np.ndarray, is_positive: np.ndarray, codes: np.ndarray) -> Estimate:
    """Estimate the AUC with both labels weighted to the overlap mix of the values."""
    n_positive = np.bincount(codes, is_positive)
    n_negative = np.bincount(codes, ~is_positive)
    cell_sizes = np.where(is_positive, n_positive[codes], n_negative[codes])
    weights = _overlap_mix(n_positive, n_negative)[codes] / cell_sizes
    cells = np.unique(2 * codes + is_positive, return_inverse=True)[1]  # by value and label
    return weighted_auc(score, is_positive, cells, weights)


def _loss_from_wrong_labels(
    evidence: Evidence, grouping: Grouping
) -> tuple[Allowance, tuple[SuspectLabels, ...]]:
    """Return the loss that a model blind to the attribute could show, and the labels to blame."""
    observations = evidence.observations
    attribute = grouping.attribute
    noise = allow_for_wrong_labels(
        observations, attribute, evidence.settings, len(evidence.groupings)
    )
    aucs = aucs_by_class(observations, np.flatnonzero(attribute.is_known))
    mixes = _overlap_mix(noise.counts, noise.other_counts)
    classes = observations.cases.classes
    suspects = suspect_labels(grouping.cue, names_in_tables(attribute), classes, noise)
    return blind_auc_loss(noise, aucs, mixes), suspects
