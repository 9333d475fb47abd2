"""The audit's allowance for wrong labels, and the images that would settle the doubt."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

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
    name: str, value_names: Sequence[str], classes: np.ndarray, noise: LabelNoise
) -> tuple[SuspectLabels, ...]:
    """List the cells of value and label that would hold more than their share of wrong labels.

    Those with the most come first. Values with the same entry in ``value_names`` share their cells.
    """
    wrong_shares = 1 - noise.true_if_labelled
    usual_shares = (wrong_shares * noise.counts).sum(axis=0) / noise.counts.sum(axis=0).clip(1)
    merged_codes, merged_names = pd.factorize(np.array(value_names, dtype=object))

    def merged(by_value: np.ndarray) -> np.ndarray:
        return pd.DataFrame(by_value).groupby(merged_codes).sum().to_numpy()

    n_images = merged(noise.counts)
    n_wrong = merged(wrong_shares * noise.counts)
    n_extra = merged((wrong_shares - usual_shares) * noise.counts)
    cells = [(value, label) for value, label in np.argwhere(n_extra > 0)]
    cells.sort(key=lambda cell: -n_extra[cell])
    return tuple(
        SuspectLabels(
            attribute=name,
            value=merged_names[value],
            label=classes[label].item(),
            images=int(n_images[value, label]),
            wrong_share=float(n_wrong[value, label] / n_images[value, label]),
        )
        for value, label in cells
    )
