"""The default family of classifiers of ``UsableInformation``."""

import warnings
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from skshortcut._stats import stratified_folds

# The inverse penalties to try, from the strongest penalty to the weakest.
C_GRID = 10.0 ** np.arange(-6, 4)

N_FOLDS = 4

# A feature matrix with more entries than this is validated on a single fold, to save time.
MAX_SIZE_FOR_ALL_FOLDS = 10**6

# The search stops once the validation loss has risen this far above its minimum.
LOSS_TOLERANCE = 0.01

# It also stops once the loss is this low, since a weaker penalty could gain almost nothing.
NEGLIGIBLE_LOSS = 0.002


class LinearProbe(ClassifierMixin, BaseEstimator):
    """Logistic regression on standardised features, with the penalty chosen by validation loss.

    Unlike ``LogisticRegressionCV``, the search stops when the loss starts to rise. That skips the
    weak penalties, which take longest to fit on wide features.
    """

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Choose the penalty, keeping each group in one fold, and then fit on all rows."""
        self.scaler_ = StandardScaler().set_output(transform="default")
        X = self.scaler_.fit_transform(X)
        with warnings.catch_warnings():
            # A fit that has not converged is judged by its held-out loss, like any other.
            warnings.simplefilter("ignore", ConvergenceWarning)
            C = self._choose_c(X, y, groups)
            self.model_ = LogisticRegression(C=C, max_iter=200).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the probability of each class."""
        standardized = self.scaler_.transform(X).astype(np.float64)
        return self.model_.predict_proba(standardized)

    def _choose_c(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> float:
        """Return the value of ``C_GRID`` with the lowest cross-validated log loss."""
        n_classes = len(np.unique(y))
        folds = stratified_folds(y, groups, N_FOLDS, self.random_state, strict=False)
        folds = [(train, test) for train, test in folds if len(np.unique(y[train])) == n_classes]
        if not folds:
            # A class is too rare to hold any of it out, so scale the penalty with the width.
            return 1 / X.shape[1]
        if X.size > MAX_SIZE_FOR_ALL_FOLDS:
            folds = folds[:1]

        # Each fold's model starts from its solution for the previous penalty.
        models = [LogisticRegression(max_iter=100, warm_start=True) for _ in folds]
        losses = []
        for C in C_GRID:
            total_loss = 0.0
            for model, (train, test) in zip(models, folds, strict=True):
                model.set_params(C=C).fit(X[train], y[train])
                total_loss += log_loss(y[test], model.predict_proba(X[test]), labels=model.classes_)
            loss = total_loss / len(folds)
            losses.append(loss)
            if loss > min(losses) + LOSS_TOLERANCE or loss < NEGLIGIBLE_LOSS:
                break
        return float(C_GRID[np.argmin(losses)])
