"""The method ``"last_layer"``."""

import numpy as np

from skshortcut.repair._linear import WeightedRegression, cue_effects
from skshortcut.repair._methods._base import NewHead, RepairMethod


class LastLayer(RepairMethod):
    """Fits the head again with all cells of equal weight, after Kirichenko et al. (2023).

    Weights cannot even out a cell that is empty or tiny, as among many small sites. Only then is
    the attribute's mean effect on the logits penalised too. Measured on a few images, that effect
    is mostly noise, and to penalise it leaves more of the cue than the weights alone do.
    """

    name = "last_layer"
    trains_network = False

    def obstacle(self) -> str | None:
        return self._obstacle_to_new_head() or self._obstacle_to_weighting()

    def fit(self, rows: np.ndarray, offsets: np.ndarray) -> NewHead:
        features = self.problem.case_mix.features[rows]
        cells = self.problem.cells
        labels = cells.labels[rows]
        nuisance = None
        if cells.has_tiny_cells:
            nuisance = cue_effects(features, labels, cells.values[rows])
        regression = WeightedRegression(features, labels, self._weights(rows), nuisance)
        return NewHead(regression.fit_by_cross_validation(self.problem.inner_folds(rows)))
