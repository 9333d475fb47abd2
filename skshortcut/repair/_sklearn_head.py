"""The head of a scikit-learn model: its last step, which a logistic regression replaces."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from torch import nn

from skshortcut._runtime import copy_of
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.repair._head import FeatureCollector
from skshortcut.repair._linear import Linear

# The last step is tried on this many images.
N_TRIED_IMAGES = 16


@dataclass(frozen=True)
class SklearnHead:
    """A ``Head``, with the last step's own ``linear`` weights if it has any.

    ``cut`` is the margin of the second class from which the model predicts it.
    """

    linear: Linear | None
    cut: float = 0.0

    def read(self, reader: ModelReader, images: Images) -> tuple[np.ndarray, np.ndarray]:
        """Return the images' outputs, and what the last step is given for each."""
        model: Any = reader.module
        outputs, embeddings = _read_embeddings(reader, images)
        return outputs, model.last_step_input(embeddings)

    def linear_of(self, model: nn.Module) -> Linear | None:
        """Return the weights of the last step, if that is linear."""
        return self.linear

    def with_linear(self, model: Any, linear: Linear, features: np.ndarray) -> nn.Module:
        """Return a model of the same steps and the same threshold, with a new last step."""
        n_classes = len(linear.biases)
        regression = LogisticRegression()
        regression.coef_, regression.intercept_ = linear.to_rows(1 if n_classes == 2 else n_classes)
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(model.steps[-1], name):
                setattr(regression, name, getattr(model.steps[-1], name))
        last_step: Any = regression
        if self.cut != 0:
            last_step = FixedThresholdClassifier(regression, threshold=special.expit(self.cut))
            last_step.estimator_ = regression  # as its fit would leave it
        # A copy, or fitting either model again would change the other's earlier steps.
        return copy_of(model.with_last_step(last_step))

    def logit_for(self, margin: float) -> float:
        """Return the margin, since a logistic regression gives its logits as they are."""
        return margin


def find_sklearn_head(reader: ModelReader, images: Images) -> SklearnHead | None:
    """Return the model's head, or ``None`` if its last step cannot be replaced."""
    if not reader.description.has_layers or reader.description.output is not None:
        return None
    model: Any = reader.module
    _, embeddings = _read_embeddings(reader, images.take(slice(N_TRIED_IMAGES)))
    if not model.is_last_step_replaceable(embeddings):
        return None
    return SklearnHead(_linear_of(model.steps[-1], model.last_step_input(embeddings)))


def own_predictions(last_step: Any, features: np.ndarray) -> np.ndarray:
    """Return the labels that the model's own ``predict`` gives, by whatever rule it has."""
    return last_step.predict(_table_for(last_step, features))


def own_cut(last_step: Any, margins: np.ndarray, predicted: np.ndarray) -> float:
    """Return the margin of the second class at a threshold that the model carries, or else 0.

    The threshold must account for the classes that the model has ``predicted``.
    """
    for step in _estimators_within(last_step):
        if isinstance(step, TunedThresholdClassifierCV):
            threshold = step.best_threshold_
        elif isinstance(step, FixedThresholdClassifier) and step.threshold != "auto":
            threshold = step.threshold
        else:
            continue
        is_probability = step.response_method != "decision_function" and hasattr(
            step, "predict_proba"
        )
        cut = float(special.logit(threshold) if is_probability else threshold)
        if getattr(step, "pos_label", None) == step.classes_[0]:
            cut = -cut
        is_off_the_cut = ~np.isclose(margins[:, 1], cut)
        is_explained = (margins[:, 1] > cut) == (predicted == 1)
        if np.isfinite(cut) and is_explained[is_off_the_cut].all():
            return cut
    return 0.0


def _read_embeddings(reader: ModelReader, images: Images) -> tuple[np.ndarray, np.ndarray]:
    """Return the images' outputs, and the table that the estimator is given for them."""
    model: Any = reader.module
    collector = FeatureCollector()

    def collect(_: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        collector.add(inputs[0].cpu().double())

    with model.embedding.register_forward_pre_hook(collect):
        outputs = reader.read(images, on_batch=collector.end_batch)
    return outputs, collector.features()


def _linear_of(last_step: Any, features: np.ndarray) -> Linear | None:
    """Return ``coef_`` and ``intercept_``, if they give the step's ``decision_function``.

    They do not for an SVM of several classes, which has a row for each pair.
    """
    *_, innermost = _estimators_within(last_step)
    if not hasattr(innermost, "coef_") or not hasattr(last_step, "decision_function"):
        return None
    # The coefficients may be sparse, or a single vector.
    weights = sparse.csr_array(innermost.coef_.reshape(-1, innermost.coef_.shape[-1])).toarray()
    biases = np.broadcast_to(innermost.intercept_, len(weights)).astype(float)
    n_classes = len(last_step.classes_)
    if weights.shape != (1 if n_classes == 2 else n_classes, features.shape[1]):
        return None

    scores = last_step.decision_function(_table_for(last_step, features))
    scores = scores.reshape(len(features), -1)
    is_pairwise = n_classes > 2 and getattr(innermost, "decision_function_shape", "") == "ovo"
    if is_pairwise or not np.allclose(features @ weights.T + biases, scores, atol=1e-4):
        return None
    return Linear.from_rows(weights.astype(float), biases)


def _table_for(step: Any, features: np.ndarray) -> np.ndarray | pd.DataFrame:
    if hasattr(step, "feature_names_in_"):
        return pd.DataFrame(features, columns=step.feature_names_in_)
    return features


def _estimators_within(estimator: Any) -> Iterator[Any]:
    """Yield an estimator, the one that it wraps or ends in, and so on inwards."""
    while estimator is not None:
        yield estimator
        if isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        else:
            names = ("best_estimator_", "estimator_", "estimator")
            attributes = getattr(estimator, "__dict__", {})
            estimator = next((attributes[name] for name in names if name in attributes), None)
