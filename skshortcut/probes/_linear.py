"""The default family of ``UsableInformation``."""

import warnings
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from skshortcut._stats import stratified_folds

_STRENGTHS = 10.0 ** np.arange(-6, 4)
_MANY_VALUES = 10**6  # past this, one validation split is enough


class LinearProbe(ClassifierMixin, BaseEstimator):
    """Logistic regression on standardised features, penalised as held-out log loss asks.

    Unlike ``LogisticRegressionCV`` it stops where the loss turns, and so skips the weak penalties
    that take longest on wide features.
    """

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Choose the penalty, and fit on all rows."""
        self.scaler_ = StandardScaler().set_output(transform="default")
        values = self.scaler_.fit_transform(X)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # held-out loss is the judge
            self.model_ = LogisticRegression(C=self._best_strength(values, y, groups), max_iter=200)
            self.classes_ = self.model_.fit(values, y).classes_
        return self

    def _best_strength(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> float:
        folds = stratified_folds(y, groups, 4, self.random_state, strict=False)
        folds = [(fit, held) for fit, held in folds if len(set(y[fit])) == len(set(y))]
        folds = folds[:1] if X.size > _MANY_VALUES else folds
        if not folds:
            return 1 / X.shape[1]
        models = [LogisticRegression(max_iter=100, warm_start=True) for _ in folds]
        losses: list[float] = []
        for strength in _STRENGTHS:
            loss = 0.0
            for model, (fit, held) in zip(models, folds, strict=True):
                model.set_params(C=strength).fit(X[fit], y[fit])
                loss += log_loss(y[held], model.predict_proba(X[held]), labels=model.classes_)
            losses.append(loss / len(folds))
            if losses[-1] > min(losses) + 0.01 or losses[-1] < 0.002:
                break
        return float(_STRENGTHS[np.argmin(losses)])

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the probability of each class."""
        return self.model_.predict_proba(self.scaler_.transform(X).astype(np.float64))
