"""Predict attributes from each layer's features by cross-fitted ridge regression.

An attribute is split into *contrasts*: among the samples of one label, those with one value of the
attribute against the others. Each contrast is a binary target, and all share one regression. A
contrast's ``rows`` are the samples of its label, and ``inside`` marks those that have its value.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.linalg

from skshortcut._stats import Contrast, Estimate, auc, find_contrasts, join_copies, standard_error
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.seeds import random_keys
from skshortcut._utils.threads import thread_map
from skshortcut.features import LayerFeatures
from skshortcut.neighbors._internal import row_blocks

N_FOLDS = 5

# The ridge penalty, as a share of a sample's mean squared norm, so that it grows with the width.
RELATIVE_PENALTY = 0.1

# Keeps constant features from causing a division by zero, or a singular matrix.
EPSILON = 1e-12


class _Fold(NamedTuple):
    """Masks of a fold's samples, and the centred targets of its training samples."""

    train: np.ndarray
    test: np.ndarray
    targets: np.ndarray


def decode(
    features: LayerFeatures, attributes: Mapping[str, np.ndarray], seed: int, verbose: Verbose
) -> dict[str, pd.DataFrame]:
    """Measure how well each layer predicts each attribute, among samples of one label.

    Parameters
    ----------
    features : LayerFeatures
        With labels. Copies of an image, and members of a group, stay in one fold.
    attributes : dict of ndarray of str, each of shape (n_samples,)
        The attributes' values, with ``""`` where one is missing.
    seed : int
        Seeds the folds.
    verbose : bool or "auto"
        Show progress.

    Returns
    -------
    dict of DataFrame
        For each attribute, the ``auroc`` and its standard ``error`` by layer. An attribute is left
        out if none of its contrasts has enough samples.
    """
    labels = np.asarray(features.labels)
    patients = join_copies(features.sample_ids, features.groups)

    contrasts: list[Contrast] = []
    columns_of: dict[str, slice] = {}  # where each attribute's contrasts lie among all
    for name, values in attributes.items():
        attribute_contrasts = find_contrasts(values, labels, patients)
        if attribute_contrasts:
            columns_of[name] = slice(len(contrasts), len(contrasts) + len(attribute_contrasts))
            contrasts.extend(attribute_contrasts)
    if not contrasts:
        return {}

    # A target is 1 for the contrast's value, 0 for other values, and NaN outside the contrast.
    targets = np.full((len(features), len(contrasts)), np.nan)
    for column, contrast in enumerate(contrasts):
        targets[contrast.rows, column] = contrast.inside
    fold_numbers = _assign_folds(features.sample_ids, patients, seed)
    folds = []
    for number in np.unique(fold_numbers):
        test = fold_numbers == number
        folds.append(_Fold(train=~test, test=test, targets=_center(targets[~test])))

    def predict_from(layer: str) -> np.ndarray:
        return _cross_val_predict(features[layer], labels, folds)

    results: dict[str, list[tuple[float, float]]] = {name: [] for name in columns_of}
    layers = features.layer_names
    with thread_map() as parallel_map:
        by_layer = parallel_map(predict_from, layers)
        for predictions in progress(by_layer, label="Decoding", verbose=verbose, total=len(layers)):
            for name, columns in columns_of.items():
                results[name].append(
                    _mean_auroc(contrasts[columns], predictions[:, columns], patients)
                )

    index = pd.Index(layers, name="layer")
    return {
        name: pd.DataFrame(rows, index=index, columns=["auroc", "error"])
        for name, rows in results.items()
    }


def _assign_folds(sample_ids: np.ndarray, patients: np.ndarray | None, seed: int) -> np.ndarray:
    """Return each sample's fold. It depends on the ids, and not on the order of the rows."""
    # Callers draw their subsample with ``seed``, and the folds must be independent of that draw.
    keys = random_keys(sample_ids, seed + 1)
    if patients is not None:
        # A patient's samples share one key, and so one fold.
        keys = pd.Series(keys).groupby(patients).transform("min").to_numpy()
    _, ranks = np.unique(keys, return_inverse=True)
    return ranks % N_FOLDS


def _mean_auroc(
    contrasts: list[Contrast], predictions: np.ndarray, patients: np.ndarray | None
) -> tuple[float, float]:
    """Return the weighted mean of the contrasts' AUROCs, and its cluster-robust standard error.

    ``predictions`` has shape (n_samples, n_contrasts). A contrast's weight is the size of its
    smaller side. The error comes from each sample's influence on the mean (see ``Estimate``).
    """
    smaller_sides = np.array(
        [min(contrast.inside.sum(), (~contrast.inside).sum()) for contrast in contrasts]
    )
    weights = smaller_sides / smaller_sides.sum()

    mean_auroc = 0.0
    influence = np.zeros(len(predictions))
    for column, contrast in enumerate(contrasts):
        estimate = auc(predictions[contrast.rows, column], contrast.inside)
        mean_auroc += weights[column] * estimate.value
        influence[contrast.rows] += weights[column] * estimate.influence

    # ``standard_error`` counts the patients itself, and does not read ``n_patients``.
    mean_estimate = Estimate(mean_auroc, influence, n_patients=smaller_sides.sum())
    error, _ = standard_error(mean_estimate, patients)
    # Each image is both scored and trained on, which at chance doubles the variance.
    return mean_auroc, np.sqrt(2) * error


def _cross_val_predict(X: np.ndarray, labels: np.ndarray, folds: list[_Fold]) -> np.ndarray:
    """Return out-of-fold ridge predictions of the targets, of shape (n_samples, n_contrasts).

    scikit-learn's ``Ridge`` would compute the Gram matrix, which takes most of the time, again for
    each fold. Here it is computed once, between features or between samples, whichever are fewer.
    """
    n_samples, n_features = X.shape
    n_training = (N_FOLDS - 1) / N_FOLDS * n_samples
    if n_features < n_training:
        return _predict_primal(X, labels, folds)
    return _predict_dual(X, labels, folds)


def _predict_primal(X: np.ndarray, labels: np.ndarray, folds: list[_Fold]) -> np.ndarray:
    """Solve for a coefficient per feature."""
    X = _standardize_within_labels(X, labels)
    gram = X.T @ X
    penalty = RELATIVE_PENALTY * gram.trace() / len(X)

    predictions = np.zeros((len(X), folds[0].targets.shape[1]))
    for train, test, targets in folds:
        # Index once: numpy halves the work of ``A.T @ A`` only if both are the same array.
        X_test = X[test]
        training_gram = gram - X_test.T @ X_test
        coef = _solve_ridge(training_gram, X[train].T @ targets, penalty)
        predictions[test] = X_test @ coef
    return predictions


def _predict_dual(X: np.ndarray, labels: np.ndarray, folds: list[_Fold]) -> np.ndarray:
    """Solve for a coefficient per training sample, as kernel ridge regression does."""
    n_samples, n_features = X.shape
    kernel = np.zeros((n_samples, n_samples), dtype=np.float32)
    # Take blocks of columns (rows of X.T), so that a wide layer is never copied whole.
    for columns in row_blocks(n_features, n_samples):
        block = _standardize_within_labels(X[:, columns], labels)
        kernel += block @ block.T
    penalty = RELATIVE_PENALTY * kernel.trace() / n_samples

    predictions = np.zeros((n_samples, folds[0].targets.shape[1]))
    for train, test, targets in folds:
        dual_coef = _solve_ridge(kernel[np.ix_(train, train)], targets, penalty)
        predictions[test] = kernel[np.ix_(test, train)] @ dual_coef
    return predictions


def _standardize_within_labels(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Subtract each label's mean from its rows, and scale the columns to unit variance."""
    centered = np.array(X, dtype=np.float64)
    for label in np.unique(labels):
        rows = labels == label
        centered[rows] -= centered[rows].mean(axis=0)
    scale = centered.std(axis=0).clip(min=EPSILON)
    return (centered / scale).astype(np.float32)


def _center(targets: np.ndarray) -> np.ndarray:
    """Subtract each column's mean. A sample outside the contrast, which is NaN, gets that mean."""
    table = pd.DataFrame(targets)
    centered = table - table.mean()
    return centered.fillna(0).to_numpy(np.float32)


def _solve_ridge(gram: np.ndarray, right_side: np.ndarray, penalty: float) -> np.ndarray:
    """Solve ``(gram + penalty * I) @ x = right_side``. This overwrites ``gram``."""
    gram[np.diag_indices_from(gram)] += max(penalty, EPSILON)
    # The transpose is the same matrix, in the memory order that LAPACK takes without a copy.
    cholesky = scipy.linalg.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(cholesky, right_side, check_finite=False)
