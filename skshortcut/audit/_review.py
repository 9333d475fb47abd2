"""Which images a person should look at again, and why."""

import numpy as np
import pandas as pd

from skshortcut._utils.attributes import Attribute
from skshortcut.audit._groupings import BLANK, for_tables
from skshortcut.audit._observations import Observations
from skshortcut.audit._pipeline import AuditResult
from skshortcut.audit._result import WRONG_LABELS
from skshortcut.reports._internal import REVIEW_REASONS


def review_list(result: AuditResult, n: int) -> pd.DataFrame:
    """Rank images by their reason, in the order of ``REVIEW_REASONS``, and then by its strength."""
    observations = result.evidence.observations
    is_right = observations.is_correct
    confidence = _distance_from_decision(observations)
    push, pushing_cues = _strongest_pushes(result)

    applies = {
        "conflict": _has_conflicting_copy(observations),
        "label": ~is_right & _has_suspect_label(result),
        "misled": ~is_right & (push > 0),
        "helped": is_right & (push > confidence),
        "wrong": ~is_right,
        "close": is_right,
    }
    codes = list(REVIEW_REASONS)
    reasons = np.argmax([applies[code] for code in codes], axis=0)
    # Within a reason, the surest errors come first, and the closest calls among the right answers.
    strength = np.where(is_right, -confidence, push + confidence)
    strength += np.where(applies["helped"], push, 0)
    rows = np.lexsort((-strength, reasons))
    if observations.predicted is None:  # without a threshold, no answer is right or wrong
        rows = rows[applies["conflict"][rows]]
    rows = rows[:n]

    sentences = []
    for row in rows:
        cue = pushing_cues[row]
        value = _value_of(result.evidence.attributes[cue], row) if cue else ""
        sentences.append(REVIEW_REASONS[codes[reasons[row]]].format(cue=cue, value=value))
    images = result.description.images.iloc[rows]
    return images[["label", "predicted", "score"]].assign(reason=sentences)


def _value_of(attribute: Attribute, row: int) -> str:
    return attribute.values[attribute.codes[row]]


def _distance_from_decision(observations: Observations) -> np.ndarray:
    """Return how far each image's margin is from that at which its prediction would change."""
    if not observations.cases.is_binary:
        top_two = np.partition(observations.margins, -2, axis=1)[:, -2:]
        return top_two[:, 1] - top_two[:, 0]
    cut = observations.cut
    if cut is None:  # by the model's own rule, if any: its lowest positive
        is_positive = np.asarray(observations.predicted == 1)
        cut = observations.score.min(where=is_positive, initial=observations.score.max())
    return np.abs(observations.score - cut)


def _has_conflicting_copy(observations: Observations) -> np.ndarray:
    if observations.ids is None:
        return np.zeros(observations.n_images, dtype=bool)
    by_image = pd.Series(observations.cases.codes).groupby(observations.ids)
    return by_image.transform("nunique").to_numpy() > 1


def _has_suspect_label(result: AuditResult) -> np.ndarray:
    """Mark the images that the report asks to have read again."""
    cases = result.evidence.observations.cases
    labels = cases.labels
    values_by_grouping = [
        (g.cue, np.where(g.attribute.is_known, for_tables(g.attribute).text, BLANK))
        for g in result.evidence.groupings
    ]
    is_suspect = np.zeros(len(labels), dtype=bool)
    for cell in result.description.reasons["read_again"]:
        for cue, values in values_by_grouping:
            if cue == cell["attribute"]:
                is_suspect |= (values == cell["value"]) & (labels == cell["label"])
    return is_suspect


def _strongest_pushes(result: AuditResult) -> tuple[np.ndarray, np.ndarray]:
    """Return each image's largest push towards its predicted class, and the attribute behind it."""
    evidence = result.evidence
    strongest = np.zeros(evidence.observations.n_images)
    cues = np.full(len(strongest), "", dtype=object)
    if evidence.observations.predicted is None:
        return strongest, cues
    for name, association in evidence.associations.items():
        is_followed = association.showing_test and association.explained_by != WRONG_LABELS
        if name in evidence.attributes and is_followed:
            push = _push(evidence.observations, association.attribute)
            cues[push > strongest] = name
            strongest = np.maximum(strongest, push)
    return strongest, cues


def _push(observations: Observations, attribute: Attribute) -> np.ndarray:
    """Return how far each image's value moves the margin of its predicted class, within labels."""
    attribute = for_tables(attribute)
    is_known = attribute.is_known
    codes = attribute.codes[is_known]
    labels = observations.cases.codes[is_known]
    margins = pd.DataFrame(observations.margins[is_known])
    residuals = (margins - margins.groupby(labels).transform("mean")).to_numpy()

    # Solve the normal equations of the margins on value and label, with the labels eliminated.
    counts = np.zeros((len(attribute.values), len(observations.cases.classes)))
    np.add.at(counts, (codes, labels), 1)
    residual_sums = np.zeros(counts.shape)
    np.add.at(residual_sums, codes, residuals)
    sizes = counts.sum(axis=1)
    information = np.diag(sizes) - (counts / counts.sum(axis=0).clip(1)) @ counts.T
    shifts = np.linalg.lstsq(information, residual_sums, rcond=1e-9)[0]
    shifts -= np.average(shifts, axis=0, weights=sizes)
    return np.where(is_known, shifts[attribute.codes, observations.predicted], 0)
