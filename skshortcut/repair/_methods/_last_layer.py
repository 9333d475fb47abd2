"""The method ``"last_layer"``."""

import numpy as np

from skshortcut.repair._linear import WeightedRegression
from skshortcut.repair._methods._base import NewHead, RepairMethod


class LastLayer(RepairMethod):
    """Fits the head again with all cells of equal weight, after Kirichenko et al. (2023)."""

    name = "last_layer"
    trains_network = False

    def obstacle(self) -> str | None:
        return self._obstacle_to_new_head() or self._obstacle_to_weighting()

    def fit(self, rows: np.ndarray, offsets: np.ndarray) -> NewHead:
        features = self.problem.case_mix.features[rows]
        labels = self.problem.cells.labels[rows]
        regression = WeightedRegression(features, labels, self._weights(rows))
        return NewHead(regression.fit_by_cross_validation(self.problem.inner_folds(rows)))
