"""The audit's allowance for wrong labels, and the images that would settle the doubt."""

from collections.abc import Collection

import numpy as np

from skshortcut._stats import LabelNoise, auc, fit_label_noise
from skshortcut._utils.attributes import Attribute
from skshortcut.audit import _budget
from skshortcut.audit._observations import Observations
from skshortcut.audit._result import SuspectLabels
from skshortcut.audit._settings import Settings


def allow_for_wrong_labels(
    observations: Observations, attribute: Attribute, settings: Settings, n_groupings: int
) -> LabelNoise:
    """Work out the most that wrong labels could do among the images that have a value.

    ``n_groupings`` is the number of groupings for which this may be asked.
    """
    rows = np.flatnonzero(attribute.is_known)
    cases = observations.cases
    return fit_label_noise(
        attribute.codes[rows],
        cases.codes[rows],
        observations.weights_of(rows),
        shape=(len(attribute.values), len(cases.classes)),
        max_rate=settings.label_noise,
        level=settings.budget.level(_budget.WRONG_LABEL_RATE, n_groupings),
    )


def aucs_by_class(observations: Observations, rows: np.ndarray) -> np.ndarray:
    """Return each class's AUC against the other classes, among some images."""
    labels = observations.cases.codes[rows]
    scores_by_class = observations.margins[rows].T
    return np.array(
        [auc(score, labels == code).value for code, score in enumerate(scores_by_class)]
    )


def suspect_labels(
    name: str,
    attribute: Attribute,
    classes: np.ndarray,
    noise: LabelNoise,
    values: Collection[int] | None = None,
) -> tuple[SuspectLabels, ...]:
    """List the cells of value and label that would hold more than their share of wrong labels.

    Those with the most come first. ``values`` limits the list to some values.
    """
    wrong_shares = 1 - noise.true_if_labelled
    usual_shares = (wrong_shares * noise.counts).sum(axis=0) / noise.counts.sum(axis=0).clip(1)
    n_extra = (wrong_shares - usual_shares) * noise.counts
    cells = [(v, label) for v, label in np.argwhere(n_extra > 0) if values is None or v in values]
    cells.sort(key=lambda cell: -n_extra[cell])
    return tuple(
        SuspectLabels(
            attribute=name,
            value=attribute.values[value],
            label=classes[label].item(),
            images=int(noise.counts[value, label]),
            wrong_share=float(wrong_shares[value, label]),
        )
        for value, label in cells
    )
