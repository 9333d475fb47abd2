"""The method ``"erase"``."""

from typing import cast

import numpy as np

from skshortcut.repair._linear import Linear, effects_within_labels
from skshortcut.repair._methods._base import NewHead, RepairMethod
from skshortcut.repair._operating_point import balancing_offsets

# The features' covariance is shrunk by this share of their mean variance, since there may be
# fewer images than features.
SHRINKAGE = 0.1


class Erase(RepairMethod):
    """Changes the head as little as makes its mean the same for every value, within labels.

    This is LEACE (Belrose et al., 2023), folded into the head. Taken within labels, it does not
    erase the label along with a cue that follows it.
    """

    name = "erase"
    trains_network = False

    def obstacle(self) -> str | None:
        if self.problem.cells.attribute is None:
            return "it needs an attribute"
        if self.problem.head is not None and self._original() is None:
            return "its last step is not linear"
        return self._obstacle_to_new_head() or self._obstacle_to_weighting()

    def fit(self, rows: np.ndarray, offsets: np.ndarray) -> NewHead:
        original = cast(Linear, self._original())
        features = self.problem.case_mix.features[rows].astype(np.float64)
        labels = self.problem.cells.labels[rows]
        _, values = np.unique(self.problem.cells.values[rows], return_inverse=True)
        weights = self._weights(rows)

        effects = effects_within_labels(features, labels, values, weights)
        centre = np.average(features, axis=0, weights=weights)
        covariance = np.atleast_2d(np.cov(features, rowvar=False, aweights=weights))
        removed = original.weights @ _projection(effects - effects.mean(axis=0), covariance)
        erased = Linear(original.weights - removed, original.biases + removed @ centre)
        return NewHead(erased.shifted(balancing_offsets(erased.logits(features), labels, weights)))

    def _original(self) -> Linear | None:
        head = self.problem.head
        return None if head is None else head.linear_of(self.problem.reader.module)


def _projection(effects: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the projection onto the rows of ``effects`` that is orthogonal after whitening."""
    n_features = len(covariance)
    ridge = SHRINKAGE * covariance.trace() / n_features + 1e-12
    discriminants = np.linalg.solve(covariance + ridge * np.eye(n_features), effects.T)
    return effects.T @ np.linalg.pinv(effects @ discriminants, rcond=1e-10) @ discriminants.T
