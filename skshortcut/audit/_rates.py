"""The four rates of a model with two classes. Each is the share that is right among some images."""

from typing import Literal, NamedTuple

import numpy as np

from skshortcut.audit._observations import Observations


class Rate(NamedTuple):
    """The recall of a class is among its images; its precision, among those predicted to be it."""

    kind: Literal["recall", "precision"]
    class_code: int

    def is_counted(self, observations: Observations, rows: np.ndarray) -> np.ndarray:
        """Mark those of some images among which the rate is taken; none, without a threshold."""
        if observations.predicted is None:
            return np.zeros(len(rows), dtype=bool)
        classes = observations.cases.codes if self.kind == "recall" else observations.predicted
        return classes[rows] == self.class_code


CLINICAL_RATES = {
    "sensitivity": Rate("recall", 1),
    "specificity": Rate("recall", 0),
    "ppv": Rate("precision", 1),
    "npv": Rate("precision", 0),
}


def rates_of(observations: Observations) -> dict[str, Rate]:
    """Name the rates as a clinician does or, without a positive class, by their classes."""
    if observations.has_positive_class:
        return CLINICAL_RATES
    classes = observations.cases.classes
    return {f"{rate.kind} ({classes[rate.class_code]})": rate for rate in CLINICAL_RATES.values()}
