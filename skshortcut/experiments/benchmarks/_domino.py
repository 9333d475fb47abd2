"""The error-aware mixture of Eyuboglu et al. (2022), as a baseline for the finder."""

import numpy as np
from scipy import special
from sklearn.decomposition import PCA

_WEIGHT, _COMPONENTS, _STEPS = 10, 128, 20


class Domino:
    """Gaussian clusters of the last features, each with its own rates of label and prediction."""

    def __init__(self, n_slices: int, seed: int) -> None:
        self.n_slices, self.seed = n_slices, seed

    def fit(self, features: np.ndarray, y: np.ndarray, chances: np.ndarray) -> "Domino":
        """Start from the cells of the confusion matrix, and run expectation-maximisation."""
        self.pca = PCA(min(_COMPONENTS, *features.shape), random_state=self.seed).fit(features)
        points = self.pca.transform(features)
        outcomes = np.c_[1 - y, y, 1 - chances, chances]
        cell = 2 * y + (chances > 0.5)
        noise = np.random.default_rng(self.seed).random((len(y), self.n_slices))
        shares = (cell[:, None] == np.arange(self.n_slices) % 4) + 0.001 * noise
        for _ in range(_STEPS):
            weights = shares / shares.sum(axis=1, keepdims=True) + 1e-12
            self.sizes = weights.sum(axis=0)
            weights /= self.sizes
            self.means = weights.T @ points
            self.variances = (weights.T @ points**2 - self.means**2).clip(0) + 1e-6
            rates = (weights.T @ outcomes).clip(1e-6)
            shares = special.softmax(
                self._log_density(points) + _WEIGHT * outcomes @ np.log(rates).T, 1
            )
        return self

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Return each slice's log odds from the features alone, as the finder needs no labels."""
        density = self._log_density(self.pca.transform(features))
        others = [special.logsumexp(np.delete(density, i, 1), 1) for i in range(self.n_slices)]
        return density - np.transpose(others)

    def _log_density(self, points: np.ndarray) -> np.ndarray:
        squares = (points[:, None] - self.means) ** 2 / self.variances
        return np.log(self.sizes) - (squares + np.log(self.variances)).sum(axis=2) / 2
