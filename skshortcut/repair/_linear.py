"""Repairs of the last layer alone, on arrays."""

import warnings

import numpy as np
from scipy import optimize, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from skshortcut.repair._head import Linear

_STRENGTHS = 10.0 ** np.arange(-4, 1.1, 0.5)
_SHRINKAGE = 0.1
_SCALES = (0.5, 2.0)


def logits_of(linear: Linear, features: np.ndarray) -> np.ndarray:
    """Apply a layer; one output stands for the second of two classes."""
    logits = features @ linear[0].T + linear[1]
    return np.c_[0 * logits, logits] if logits.shape[1] == 1 else logits


def logistic(
    features: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    strength: float,
    *,
    has_bias: bool = True,
) -> Linear:
    """Fit a weighted logistic regression on standardised features, and undo the standardising."""
    centre = np.average(features, axis=0, weights=weights) * has_bias
    spread = np.sqrt(np.average((features - centre) ** 2, axis=0, weights=weights))
    spread = np.maximum(
        spread, 0.1 * spread.mean() + 1e-12
    )  # or a unit that rarely fires would rule
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # held-out images are the judge
        model = LogisticRegression(C=strength, fit_intercept=has_bias, max_iter=200)
        model.fit((features - centre) / spread, codes, weights)
    weight = model.coef_.astype(np.float64) / spread
    return weight, model.intercept_ - weight @ centre


def _loss(logits: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> float:
    return float(-weights @ special.log_softmax(logits, axis=1)[np.arange(len(codes)), codes])


def _recalibration(
    logits: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the factor and the offsets that suit held-out logits best.

    A few images of great weight are learned by heart, so new ones of their class score too low.
    """
    truth = np.eye(logits.shape[1])[codes]

    def loss_and_slope(values: np.ndarray) -> tuple[float, np.ndarray]:
        scale, shift = values[0], values[1:]
        changed = scale * logits + shift
        errors = weights[:, None] * (special.softmax(changed, axis=1) - truth)
        slope = np.r_[(errors * logits).sum(), errors.sum(axis=0) + 2 * shift]
        return _loss(changed, codes, weights) + shift @ shift, slope

    start = np.r_[1.0, np.zeros(logits.shape[1])]
    bounds = [_SCALES, *[(None, None)] * logits.shape[1]]
    found = optimize.minimize(loss_and_slope, start, jac=True, bounds=bounds).x
    return found[0], found[1:]


def refit(
    features: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    fold: np.ndarray,
    *,
    n_outputs: int,
    has_bias: bool,
) -> Linear:
    """Fit a new layer, with the penalty, scale and bias that do best on held-out folds."""
    splits = [fold == i for i in np.unique(fold) if set(codes[fold != i]) == set(codes)]
    rows = np.array([row for held in splits for row in np.flatnonzero(held)], dtype=int)
    strength, scale, shift = 1 / features.shape[1], 1.0, np.zeros(codes.max() + 1)

    def held_out_logits(strength: float) -> np.ndarray:
        fits = (
            logistic(features[~held], codes[~held], weights[~held], strength, has_bias=has_bias)
            for held in splits
        )
        return np.vstack(list(map(logits_of, fits, (features[held] for held in splits))))

    if splits:
        tried = []
        for strength in _STRENGTHS:
            logits = held_out_logits(strength)
            tried.append((_loss(logits, codes[rows], weights[rows]), strength, logits))
            if tried[-1][0] > 1.05 * min(tried)[0]:
                break
        _, strength, logits = min(tried)
        if has_bias:
            scale, shift = _recalibration(logits, codes[rows], weights[rows])
    weight, bias = logistic(features, codes, weights, strength, has_bias=has_bias)
    weight, bias = scale * weight, scale * bias + (np.diff(shift) if len(bias) == 1 else shift)
    if len(weight) < n_outputs:  # two classes, each with an output of its own
        return np.r_[-weight, weight] / 2, np.r_[-bias, bias] / 2
    return weight, bias


def erase(
    linear: Linear,
    features: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    *,
    has_bias: bool,
) -> Linear:
    """Change a layer as little as makes its mean the same for every value, within labels.

    This is LEACE (Belrose et al., 2023), folded into the layer. Taken within labels, it does not
    erase the label along with a cue that follows it.
    """
    root = np.sqrt(weights / weights.sum())[:, None]
    labels, members = (np.eye(c.max() + 1)[c] * root for c in (codes, values))
    within, members = (
        part - labels @ np.linalg.lstsq(labels, part, rcond=None)[0]
        for part in (features * root, members)
    )
    axes, sizes, _ = np.linalg.svd(within.T @ members, full_matrices=False)
    effects = axes[:, sizes > 1e-6 * max(sizes[0], 1e-6)]
    centre = np.average(features, axis=0, weights=weights)
    covariance = ((features - centre) * root).T @ ((features - centre) * root)
    ridge = _SHRINKAGE * covariance.trace() / len(covariance) + 1e-12
    readers = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), effects)
    removed = linear[0] @ effects @ np.linalg.solve(readers.T @ effects, readers.T)
    return linear[0] - removed, linear[1] + removed @ centre * has_bias
