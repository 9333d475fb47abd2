"""A fitted scikit-learn classifier or Pipeline, as a module that gives logits."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import special
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted
from torch import nn

from skshortcut._runtime._taps import run_tapped
from skshortcut._utils.validation import CONTINUOUS, listing
from skshortcut.exceptions import InputError

_LEAST_CHANCE = 1e-12


def is_sklearn_model(model: Any) -> bool:
    """Say whether this is a fitted estimator that is no wrapper around a torch module."""
    if not isinstance(model, BaseEstimator) or hasattr(model, "_description"):
        return False
    last = model[-1] if isinstance(model, Pipeline) else model
    if not isinstance(model, Pipeline) and type(last).__module__.startswith(
        ("skorch", "skshortcut")
    ):
        return False
    if is_regressor(last):
        raise InputError(f"{type(last).__name__} is a regressor. {CONTINUOUS}", "model")
    return is_classifier(last) and not type(last).__module__.startswith(("skorch", "skshortcut"))


class SklearnModel(nn.Module):
    """Takes embeddings or, if a Pipeline starts with a ``LayerFeatureExtractor``, images.

    ``embedding`` shows what the first other step is given, and ``features`` what the last one is.
    """

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        check_is_fitted(estimator)
        self.estimator = estimator
        self.steps = [step for _, step in _flattened(estimator)]
        self.reader = getattr(self.steps[0], "_reader", None)
        self.steps = self.steps[self.reader is not None :]
        self.encoder = None if self.reader is None else self.reader.module
        self.embedding, self.features = nn.Identity(), nn.Identity()

    def table_of(self, X: Any) -> np.ndarray:
        """Return embeddings as floats, with their columns in the order of the fit."""
        names = getattr(self.steps[0], "feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and names is not None:
            if lacking := [name for name in names if name not in X]:
                raise InputError(f"X lacks the model's columns {listing(lacking)}.", "X")
            X = X[names]
        if len(getattr(X, "shape", None) or np.shape(X)) != 2:
            raise InputError(
                "This scikit-learn model takes a table of embeddings as X. For images, start its "
                "Pipeline with a LayerFeatureExtractor.",
                "X",
            )
        return np.asarray(X, dtype=np.float64)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        """Return a logit for each class or finding."""
        if self.encoder is not None and self.reader is not None:
            parts: list[torch.Tensor] = []
            layers = self.reader.layers
            run_tapped(
                self.encoder, batch, layers, lambda layer, t: parts.append(layer.features(t))
            )
            batch = torch.cat(parts, dim=1)
        table: Any = self.embedding(batch).numpy(force=True).astype(np.float64)
        if hasattr(self.steps[0], "feature_names_in_"):
            table = pd.DataFrame(table, columns=self.steps[0].feature_names_in_)
        for step in self.steps[:-1]:
            table = step.transform(table)
        self.features(torch.tensor(np.asarray(table, dtype=np.float64)))
        return torch.tensor(_logits(self.steps[-1], table))


def _flattened(estimator: Any, name: str = "classifier") -> list[tuple[str, Any]]:
    if not isinstance(estimator, Pipeline):
        return [] if estimator in (None, "passthrough") else [(name, estimator)]
    return [pair for own, step in estimator.steps for pair in _flattened(step, own)]


def with_last_step(estimator: Any, classifier: Any) -> Any:
    """Return a Pipeline of the same fitted steps with another classifier, or that alone."""
    *steps, (name, _) = _flattened(estimator)
    steps = [
        (own if dict(steps)[own] is step else f"{own}{i}", step)
        for i, (own, step) in enumerate(steps)
    ]
    return Pipeline([*steps, (name, classifier)]) if steps else classifier


def _logits(classifier: Any, table: Any) -> np.ndarray:
    if not hasattr(classifier, "predict_proba"):
        scores = classifier.decision_function(table)
        return np.c_[0 * scores, scores] if scores.ndim == 1 else scores
    chances = classifier.predict_proba(table)
    if isinstance(chances, list):  # one for each finding
        return special.logit(
            np.column_stack([own[:, 1] for own in chances]).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        )
    chances = chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return special.logit(chances) if getattr(classifier, "multilabel_", False) else np.log(chances)
