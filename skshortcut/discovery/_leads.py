"""Finding leads on half of the patients, and evaluating them on the other half."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skshortcut._stats import MIN_PATIENTS, assign_folds, auc, bounded_interval, cramers_v
from skshortcut.discovery._search import Lead, search_leads, split_layers
from skshortcut.discovery._splits import DISTINCT_SEPARATION, LabelGroups, separation, unit_columns

# Enough for both sides of a lead, in both halves of the patients.
MIN_IMAGES = 4 * MIN_PATIENTS

# The significance level of the intervals, and of the confirmation of all leads together.
ALPHA = 0.05

# A lead has priority only if the score predicts its presence with at least this AUC...
MIN_PRIORITY_AUC = 0.7

# ...and the balanced accuracy is this much lower where it disagrees with the label.
MIN_ACCURACY_DROP = 0.15

# A lead in a late layer merely repeats the label, or the score, if it agrees with it this much.
LATE_REPEAT_AGREEMENT = 0.9

# In an early layer, it repeats the label only if it agrees with it this much, not
# counting the images near its threshold.
EARLY_REPEAT_AGREEMENT = 0.98


class _Evaluation(NamedTuple):
    """A row of ``ShortcutFinder.cues_``, whose docstring explains the fields."""

    layer: str
    statistic: str
    prevalence: float
    tie_to_label: float
    separation: float
    score_auc: float
    score_auc_low: float
    score_auc_high: float
    favours: Any
    accuracy_agreeing: float
    accuracy_disagreeing: float
    confirmed: bool
    priority: bool


CUE_COLUMNS = list(_Evaluation._fields)


@dataclass(frozen=True)
class Predictions:
    """A model's results on the searched images.

    Attributes
    ----------
    margins : ndarray of shape (n_images, n_classes)
        The model's log-odds for each class.
    labels : ndarray of shape (n_images,)
        The index of each image's true class.
    is_correct : ndarray of shape (n_images,)
        Whether each image was classified correctly.
    patients : ndarray of shape (n_images,) or None
        Each image's patient.
    classes : ndarray of shape (n_classes,)
        The names of the classes.
    """

    margins: np.ndarray
    labels: np.ndarray
    is_correct: np.ndarray
    patients: np.ndarray | None
    classes: np.ndarray

    def take(self, rows: np.ndarray) -> "Predictions":
        """Return the results of a subset of the images."""
        patients = None if self.patients is None else self.patients[rows]
        return Predictions(
            self.margins[rows], self.labels[rows], self.is_correct[rows], patients, self.classes
        )


@dataclass(frozen=True)
class Leads:
    """The result of :func:`find_leads`.

    Attributes
    ----------
    leads : dict of str to Lead
        By name, best first.
    table : DataFrame
        A row for each lead, with the columns ``CUE_COLUMNS``.
    strengths : ndarray of shape (n_images, n_leads)
        Each lead's strength in the images of both halves.
    """

    leads: dict[str, Lead]
    table: pd.DataFrame
    strengths: np.ndarray


def find_leads(
    summaries: Mapping[str, np.ndarray],
    predictions: Predictions,
    ids: np.ndarray,
    *,
    seed: int,
    n_cues: int = 5,
) -> Leads:
    """Find at most ``n_cues`` leads. Those with priority come first, and then the confirmed ones.

    ``summaries`` holds each layer's channel summaries, and ``ids`` the images' sample ids.
    """
    halves = assign_folds(ids, predictions.labels, predictions.patients, 2, seed)
    train_rows = np.flatnonzero(halves == 0)
    test_rows = np.flatnonzero(halves == 1)

    leads = []
    has_enough_images = min(len(train_rows), len(test_rows)) >= MIN_IMAGES // 2
    if summaries and has_enough_images:
        train_summaries = {layer: values[train_rows] for layer, values in summaries.items()}
        train = predictions.take(train_rows)
        by_label = LabelGroups(train.labels)
        leads = search_leads(train_summaries, train.margins, by_label, n_cues, seed)

    test = predictions.take(test_rows)
    strengths = np.zeros((len(ids), len(leads)))
    evaluations = []
    for index, lead in enumerate(leads):
        strengths[:, index] = lead.strength(summaries[lead.layer])
        evaluation = _evaluate(lead, strengths[test_rows, index], test, len(leads))
        is_late = _is_late(lead, summaries)
        if _repeats_label_or_score(lead, strengths[:, index], predictions, is_late):
            evaluation = evaluation._replace(priority=False)
        evaluations.append(evaluation)

    order = sorted(
        range(len(leads)),
        key=lambda index: (not evaluations[index].priority, not evaluations[index].confirmed),
    )
    names = [f"cue {rank + 1}" for rank in range(len(leads))]
    table = pd.DataFrame(
        [evaluations[index] for index in order],
        index=pd.Index(names, name="cue", dtype=object),
        columns=CUE_COLUMNS,
    )
    leads_by_name = {name: leads[index] for name, index in zip(names, order, strict=True)}
    return Leads(leads_by_name, table, strengths[:, order])


def _evaluate(lead: Lead, strength: np.ndarray, test: Predictions, n_leads: int) -> _Evaluation:
    """Evaluate one of ``n_leads`` leads, given its strength in the held-out images."""
    is_present = strength > 0
    lead_separation = float(separation(strength[:, None], LabelGroups(test.labels))[0])

    score = lead.sign * test.margins[:, lead.class_index]
    score_auc = auc(score, is_present, test.patients, within=test.labels)
    interval = bounded_interval(score_auc, test.patients, ALPHA)
    # A one-sided test, with Bonferroni's correction for the number of leads.
    corrected_interval = bounded_interval(score_auc, test.patients, 2 * ALPHA / n_leads)
    is_confirmed = bool(corrected_interval.low > 0.5)

    agrees = _suggests_class(lead, strength) == (test.labels == lead.class_index)
    accuracy_agreeing = _balanced_mean(test.is_correct[agrees], test.labels[agrees])
    accuracy_disagreeing = _balanced_mean(test.is_correct[~agrees], test.labels[~agrees])

    has_priority = (
        is_confirmed
        and interval.value >= MIN_PRIORITY_AUC
        and accuracy_agreeing - accuracy_disagreeing >= MIN_ACCURACY_DROP
        and lead_separation >= DISTINCT_SEPARATION
    )
    class_name = test.classes[lead.class_index]
    return _Evaluation(
        layer=lead.layer,
        statistic=lead.statistic,
        prevalence=is_present.mean(),
        tie_to_label=cramers_v(is_present, test.labels),
        separation=lead_separation,
        score_auc=interval.value,
        score_auc_low=interval.low,
        score_auc_high=interval.high,
        favours=class_name.item() if lead.sign > 0 else f"not {class_name}",
        accuracy_agreeing=accuracy_agreeing,
        accuracy_disagreeing=accuracy_disagreeing,
        confirmed=is_confirmed,
        priority=bool(has_priority),
    )


def _is_late(lead: Lead, summaries: Mapping[str, np.ndarray]) -> bool:
    """Return whether a lead lies in the later half of the layers of its network."""
    model_layers, encoder_layers = split_layers(summaries)
    layers = encoder_layers if lead.is_in_encoder else model_layers
    return layers.index(lead.layer) >= len(layers) / 2


def _repeats_label_or_score(
    lead: Lead, strength: np.ndarray, predictions: Predictions, is_late: bool
) -> bool:
    """Return whether a lead may merely repeat the label, or the model's output.

    A strong cue also agrees with the output, but it appears in early layers, before the network can
    recognise the disease.
    """
    suggests_class = _suggests_class(lead, strength)

    has_class = predictions.labels == lead.class_index
    agrees = suggests_class == has_class
    if not is_late:
        may_agree = agrees | _is_near_threshold(strength)
        return _balanced_mean(may_agree, has_class) >= EARLY_REPEAT_AGREEMENT
    if _balanced_mean(agrees, has_class) >= LATE_REPEAT_AGREEMENT:
        return True
    if lead.is_in_encoder:
        return False  # the encoder knows nothing of the model's output

    is_predicted = predictions.margins.argmax(axis=1) == lead.class_index
    prediction_agreement = _balanced_mean(suggests_class == is_predicted, is_predicted)
    strength_and_score = np.column_stack([strength, predictions.margins[:, lead.class_index]])
    centred = LabelGroups(predictions.labels).centre(strength_and_score)
    unit_strength, unit_score = unit_columns(centred).T
    score_correlation = abs(unit_strength @ unit_score)
    return max(prediction_agreement, score_correlation) >= LATE_REPEAT_AGREEMENT


def _is_near_threshold(strength: np.ndarray) -> np.ndarray:
    """Mark the images that lie less than half the median distance from a lead's threshold.

    If such an image disagrees with its label, that does not show that the lead differs from the
    label, since a faint case of the disease lies near the threshold too. An image whose cue truly
    contradicts its label lies as far from the threshold as any other.
    """
    distances = np.abs(strength)
    return distances < np.median(distances) / 2


def _suggests_class(lead: Lead, strength: np.ndarray) -> np.ndarray:
    """Mark the images in which the lead raises the score of its class, ``lead.class_index``."""
    is_present = strength > 0
    return is_present if lead.sign > 0 else ~is_present


def _balanced_mean(values: np.ndarray, classes: np.ndarray) -> float:
    """Average the mean of each class. The result is NaN if there are no values."""
    return float(pd.Series(values).groupby(classes).mean().mean())
