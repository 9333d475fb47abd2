"""Domino (Eyuboglu et al., 2022), as a baseline for the finder."""

import numpy as np
from scipy import special
from sklearn.decomposition import PCA

# How much the labels and predictions count in the likelihood, against the features.
_OUTCOME_WEIGHT = 10
_MAX_PCA_COMPONENTS = 128
_N_ITERATIONS = 20
# Noise on the first assignment, so that slices that start in the same cell can move apart.
_INITIAL_NOISE = 0.001


class Domino:
    """An error-aware mixture model.

    Each component, or slice, is a Gaussian with diagonal covariance over the model's features, and
    has separate rates of each label and of each prediction.
    """

    def __init__(self, n_slices: int, seed: int) -> None:
        self.n_slices = n_slices
        self.seed = seed

    def fit(self, features: np.ndarray, y: np.ndarray, probabilities: np.ndarray) -> "Domino":
        """Fit the mixture by expectation-maximisation.

        ``features`` has the shape (n_images, n_features). The labels ``y``, 0 or 1, and the
        model's ``probabilities`` of class 1 have the shape (n_images,).
        """
        n_components = min(_MAX_PCA_COMPONENTS, *features.shape)
        self.pca_ = PCA(n_components, random_state=self.seed).fit(features)
        points = self.pca_.transform(features)
        outcomes = np.column_stack([1 - y, y, 1 - probabilities, probabilities])

        responsibilities = self._initial_responsibilities(y, probabilities)
        for _ in range(_N_ITERATIONS):
            self._update_parameters(points, outcomes, responsibilities)
            outcome_term = _OUTCOME_WEIGHT * outcomes @ np.log(self.outcome_rates_).T
            responsibilities = special.softmax(self._log_density(points) + outcome_term, axis=1)
        return self

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Return the log odds of each slice, of shape (n_images, n_slices).

        They come from the features alone, since the finder is given no labels here either.
        """
        log_density = self._log_density(self.pca_.transform(features))
        log_odds = np.empty_like(log_density)
        for index in range(self.n_slices):
            other_slices = np.delete(log_density, index, axis=1)
            log_odds[:, index] = log_density[:, index] - special.logsumexp(other_slices, axis=1)
        return log_odds

    def _initial_responsibilities(self, y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Start each slice as one of the four cells of the confusion matrix."""
        cell_of_image = 2 * y + (probabilities > 0.5)
        cell_of_slice = np.arange(self.n_slices) % 4
        is_member = cell_of_image[:, np.newaxis] == cell_of_slice
        noise = np.random.default_rng(self.seed).random(is_member.shape)
        return is_member + _INITIAL_NOISE * noise

    def _update_parameters(
        self, points: np.ndarray, outcomes: np.ndarray, responsibilities: np.ndarray
    ) -> None:
        """Run the maximisation step. The small constants keep an empty slice's logs finite."""
        memberships = responsibilities / responsibilities.sum(axis=1, keepdims=True) + 1e-12
        self.sizes_ = memberships.sum(axis=0)
        weights = (memberships / self.sizes_).T
        self.means_ = weights @ points
        self.variances_ = (weights @ points**2 - self.means_**2).clip(min=0) + 1e-6
        self.outcome_rates_ = (weights @ outcomes).clip(min=1e-6)

    def _log_density(self, points: np.ndarray) -> np.ndarray:
        """Return the joint log density of each point and slice, up to a constant."""
        squared_distances = (points[:, np.newaxis] - self.means_) ** 2 / self.variances_
        log_gaussian = -(squared_distances + np.log(self.variances_)).sum(axis=2) / 2
        return np.log(self.sizes_) + log_gaussian
