"""Linear classifiers of a network's last features, on arrays."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import optimize, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

# The values of LogisticRegression's C to choose from, the strongest penalty first.
C_GRID = 10.0 ** np.arange(-4, 1.1, 0.5)

# The search for C ends once the held-out loss is this many times its lowest.
LOSS_RATIO_TO_STOP = 1.05

# A feature is scaled as if it varied by at least this share of what the average feature does.
# Otherwise a unit that rarely fires would dominate.
MIN_RELATIVE_SPREAD = 0.1

# Recalibration multiplies the logits by a factor within these bounds.
LOGIT_FACTOR_BOUNDS = (0.5, 2.0)

# The weight, beside the cross-entropy, of the squared change in log odds that a cue makes.
INVARIANCE_WEIGHT = 1.0


class Linear(NamedTuple):
    """``weights`` of shape ``(n_classes, n_features)``, and ``biases`` of ``(n_classes,)``."""

    weights: np.ndarray
    biases: np.ndarray

    @classmethod
    def from_rows(cls, weights: np.ndarray, biases: np.ndarray) -> "Linear":
        """Read a layer whose single row may stand for the second of two classes."""
        if len(weights) > 1:
            return cls(weights, biases)
        return cls(np.vstack([-weights, weights]) / 2, np.concatenate([-biases, biases]) / 2)

    def to_rows(self, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and the biases of a layer with one row, or one for each class."""
        if n_rows > 1:
            return self.weights, self.biases
        return np.diff(self.weights, axis=0), np.diff(self.biases)

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Turn ``(n_images, n_features)`` into ``(n_images, n_classes)``."""
        return features @ self.weights.T + self.biases

    def shifted(self, offsets: np.ndarray) -> "Linear":
        """Add to each class's logit."""
        return Linear(self.weights, self.biases + offsets - offsets.mean())


class WeightedRegression:
    """Logistic regressions of standardised features, which may be told what to ignore.

    Parameters
    ----------
    features : ndarray of shape (n_images, n_features)
    labels, weights : ndarray of shape (n_images,)
    nuisance : ndarray of shape (n_changes, n_features), default=None
        Changes of the features that should not change the logits, such as those that a cue
        makes. Their mean squared effect is penalised (Heinze-Deml and Meinshausen, 2021).
    """

    def __init__(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        nuisance: np.ndarray | None = None,
    ) -> None:
        self.features = features
        self.labels = labels
        self.weights = weights
        self._centre = np.average(features, axis=0, weights=weights)
        spread = np.sqrt(np.average((features - self._centre) ** 2, axis=0, weights=weights))
        self._spread = floored_spread(spread)
        self._standardised = ((features - self._centre) / self._spread).astype(np.float32)

        if nuisance is None:
            nuisance = np.zeros((1, features.shape[1]))
        standardised_nuisance = (nuisance / self._spread).astype(np.float32)
        _, singular_values, self._axes = np.linalg.svd(standardised_nuisance, full_matrices=False)
        self._nuisance_variances = singular_values**2 / len(nuisance)

    def fit(self, C: float, rows: np.ndarray | slice = slice(None)) -> Linear:
        """Fit on some rows, and return a classifier of the features as they were given."""
        # To penalise an axis more than the others is to shrink the features along it.
        labels = self.labels[rows]
        # These are relative to the usual penalty on the mean loss, which is 1 / (2 * C * n).
        extra_penalties = 2 * C * len(labels) * INVARIANCE_WEIGHT * self._nuisance_variances
        removed_shares = (1 - 1 / np.sqrt(1 + extra_penalties)).astype(np.float32)

        def shrink(vectors: np.ndarray) -> np.ndarray:
            return vectors - (vectors @ self._axes.T * removed_shares) @ self._axes

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # held-out images judge the fit
            regression = LogisticRegression(C=C, max_iter=200)
            regression.fit(shrink(self._standardised[rows]), labels, self.weights[rows])
        weights = shrink(regression.coef_).astype(np.float64) / self._spread
        return Linear.from_rows(weights, regression.intercept_ - weights @ self._centre)

    def fit_by_cross_validation(self, folds: np.ndarray) -> Linear:
        """Fit on all rows, with the penalty, temperature and biases that suit held-out folds."""
        usable = usable_folds(folds, self.labels)
        if not usable:  # nothing can choose C, so more features simply get a stronger penalty
            return self.fit(C=1 / self.features.shape[1])

        held_out = np.isin(folds, usable)
        labels = self.labels[held_out]
        weights = self.weights[held_out]
        best_loss = np.inf
        for C in C_GRID:
            logits = self._held_out_logits(C, folds, usable)[held_out]
            loss = _cross_entropy(logits, labels, weights)
            if loss > LOSS_RATIO_TO_STOP * best_loss:
                break
            if loss < best_loss:
                best_loss = loss
                best_C = C
                best_logits = logits

        factor, offsets = _recalibrate(best_logits, labels, weights)
        fitted = self.fit(best_C)
        return Linear(factor * fitted.weights, factor * fitted.biases).shifted(offsets)

    def _held_out_logits(self, C: float, folds: np.ndarray, usable: list[int]) -> np.ndarray:
        logits = np.zeros((len(folds), self.labels.max() + 1))
        for fold in usable:
            is_held_out = folds == fold
            logits[is_held_out] = self.fit(C, ~is_held_out).logits(self.features[is_held_out])
        return logits


def floored_spread(spread: np.ndarray) -> np.ndarray:
    """Return what to divide the features by, given their standard deviations."""
    return np.maximum(spread, MIN_RELATIVE_SPREAD * spread.mean() + 1e-12)


def usable_folds(folds: np.ndarray, labels: np.ndarray) -> list[int]:
    """List the folds that can be held out without taking all images of a class."""
    return [fold for fold in np.unique(folds) if set(labels[folds != fold]) == set(labels)]


def _cross_entropy(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    log_probabilities = special.log_softmax(logits, axis=1)
    return float(-weights @ log_probabilities[np.arange(len(labels)), labels])


def _recalibrate(
    logits: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the factor and the offsets that suit held-out logits best (Platt's scaling).

    A few images of great weight are memorised, so new ones of their class score too low.
    """
    n_classes = logits.shape[1]
    one_hot = np.eye(n_classes)[labels]

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        factor = parameters[0]
        offsets = parameters[1:]
        calibrated = factor * logits + offsets
        # The penalty on the offsets keeps them small where there are few images.
        loss = _cross_entropy(calibrated, labels, weights) + offsets @ offsets
        errors = weights[:, None] * (special.softmax(calibrated, axis=1) - one_hot)
        return loss, np.append((errors * logits).sum(), errors.sum(axis=0) + 2 * offsets)

    start = np.append(1.0, np.zeros(n_classes))
    bounds = [LOGIT_FACTOR_BOUNDS, *[(None, None)] * n_classes]
    solution = optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds).x
    return solution[0], solution[1:]


def cue_effects(features: np.ndarray, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each value's mean change of the features, as a ``WeightedRegression``'s nuisance.

    With two values, a row is the difference between them.
    """
    _, values = np.unique(values, return_inverse=True)
    effects = effects_within_labels(features, labels, values)
    return 2 * (effects - effects.mean(axis=0))


def effects_within_labels(
    measures: np.ndarray, labels: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Regress each measure on the attribute's values, adjusted for the label.

    ``measures`` has shape ``(n_images, n_measures)``. The result has shape
    ``(n_values, n_measures)``, and only the differences between its rows mean anything.
    """
    n_values = values.max() + 1
    design = np.hstack([np.eye(n_values)[values], np.eye(labels.max() + 1)[labels]])
    root_weights = np.ones((len(labels), 1)) if weights is None else np.sqrt(weights)[:, None]
    return np.linalg.lstsq(root_weights * design, root_weights * measures, rcond=None)[0][:n_values]
