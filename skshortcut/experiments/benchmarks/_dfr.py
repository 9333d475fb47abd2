"""Deep feature reweighting (Kirichenko et al., 2023), as a baseline for the repair."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

# The values of C to choose from, and the number of regressions to average.
_C_GRID = (1, 0.7, 0.3, 0.1, 0.07, 0.03, 0.01)
_N_FITS = 20


def dfr_scores(
    features: np.ndarray, y: np.ndarray, groups: np.ndarray, test_features: np.ndarray, seed: int
) -> np.ndarray:
    """Average L1 logistic regressions, each on a sample with equally many images of every group.

    Parameters
    ----------
    features : ndarray of shape (n_images, n_features)
        The last features of the images to fit on.
    y, groups : ndarray of shape (n_images,)
        Their labels, and a code for each one's pairing of label and cue.
    test_features : ndarray of shape (n_test_images, n_features)
        The last features of the images to score.
    seed : int
        Seeds the samples and the solver.

    Returns
    -------
    ndarray of shape (n_test_images,)
        The log odds of class 1.
    """
    rng = np.random.default_rng(seed)
    scaler = StandardScaler().fit(features)
    features = scaler.transform(features)
    test_features = scaler.transform(test_features)

    # Choose C on half of the images, by the worst group's accuracy on the other half.
    train_rows, validation_rows = np.array_split(rng.permutation(len(y)), 2)
    worst_accuracies = []
    for C in _C_GRID:
        rows = _balanced_sample(train_rows, groups, rng)
        model = _l1_regression(C, seed).fit(features[rows], y[rows])
        is_correct = pd.Series(model.predict(features[validation_rows]) == y[validation_rows])
        worst_accuracies.append(is_correct.groupby(groups[validation_rows]).mean().min())
    best_C = _C_GRID[np.argmax(worst_accuracies)]

    scores = []
    for _ in range(_N_FITS):
        rows = _balanced_sample(np.arange(len(y)), groups, rng)
        model = _l1_regression(best_C, seed).fit(features[rows], y[rows])
        scores.append(model.decision_function(test_features))
    return np.mean(scores, axis=0)


def _balanced_sample(rows: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw as many of these rows from each group as the smallest group has."""
    group_of_row = groups[rows]
    shuffled = [rng.permutation(rows[group_of_row == group]) for group in np.unique(group_of_row)]
    n_smallest = min(len(members) for members in shuffled)
    return np.concatenate([members[:n_smallest] for members in shuffled])


def _l1_regression(C: float, seed: int) -> LogisticRegression:
    model = LogisticRegression(C=C, solver="liblinear", random_state=seed)
    # scikit-learn 1.8 replaced penalty="l1" by l1_ratio=1.
    if model.get_params().get("penalty") == "l2":
        return model.set_params(penalty="l1")
    return model.set_params(l1_ratio=1)
