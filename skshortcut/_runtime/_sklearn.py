"""A fitted scikit-learn classifier, Pipeline or search, behind the interface of a torch module."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted
from torch import nn

from skshortcut._runtime._taps import run_tapped
from skshortcut._utils.validation import CONTINUOUS_TARGET_MESSAGE, listing, tensors_to_numpy
from skshortcut.exceptions import InputError
from skshortcut.images import Images, open_images
from skshortcut.images._internal import restore_container


def is_sklearn_model(model: Any) -> bool:
    """Say whether a model is to be scored through scikit-learn's interface.

    Estimators that only wrap a torch module are not: their module is run, so that its layers can
    be read.
    """
    if isinstance(model, nn.Module | type):
        return False
    last_step = named_steps(model)[-1][1]
    wraps_network = type(last_step).__module__.startswith(("skorch", "skshortcut"))
    if wraps_network or has_own_description(model):
        return False

    if isinstance(last_step, BaseEstimator):
        if is_regressor(last_step):
            raise InputError(
                f"{type(last_step).__name__} is a regressor. {CONTINUOUS_TARGET_MESSAGE}", "model"
            )
        if is_classifier(last_step):
            return True

    if isinstance(wrapped_network(last_step), nn.Module):
        return False
    return hasattr(model, "predict_proba") or hasattr(model, "decision_function")


def has_own_description(model: Any) -> bool:
    """Say whether a model is one of this library's fitted classifiers, such as a repair.

    Those keep the ``Description`` that they were fitted with.
    """
    return hasattr(model, "_description")


def wrapped_network(estimator: Any) -> Any:
    """Return ``model_`` of this library's classifiers, ``module_`` of skorch's, or ``None``."""
    if hasattr(estimator, "model_"):
        return estimator.model_
    return getattr(estimator, "module_", None)


class SklearnModel(nn.Module):
    """Scores a batch with an estimator's own ``predict_proba`` or ``decision_function``.

    The batch is a table of embeddings or, if the estimator starts with a
    ``LayerFeatureExtractor``, the input of that extractor's network. The network is then the
    submodule ``encoder``, so that its layers can be read. In both cases the table passes through
    the submodule ``embedding``, which changes nothing, but lets a hook read it as a layer.

    Parameters
    ----------
    estimator : fitted classifier
        The classifier, Pipeline or search.
    response_method : {"predict_proba", "decision_function"}, default=None
        By default the first of these that the estimator has.

    Attributes
    ----------
    extractor : LayerFeatureExtractor or None
        The extractor that the estimator starts with, if any.
    steps : list of estimators
        The steps of a Pipeline that follow the extractor. Any other estimator is a single step.
    left_out : str
        A sentence for the report, that says why no layers can be read. It is empty if they can.
    """

    left_out = ""

    def __init__(self, estimator: Any, response_method: str | None = None) -> None:
        super().__init__()
        if isinstance(estimator, BaseEstimator) and is_classifier(estimator):
            check_is_fitted(estimator)
        self.estimator = estimator
        self.response_method = response_method or _response_method(estimator)

        self.extractor: Any = _leading_extractor(estimator)
        self.encoder = None if self.extractor is None else self.extractor.model_
        self.embedding = nn.Identity()
        self.steps = [step for _, step in named_steps(estimator) if step is not self.extractor]

    @property
    def scale(self) -> str:
        """The scale of the outputs."""
        return "probability" if self.response_method == "predict_proba" else "logit"

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        """Return float64 scores of shape ``(n_samples, n_classes or n_findings)``."""
        scores = _scores(self._predictor, self.response_method, self._estimator_input(batch))
        return torch.tensor(scores)

    def predict(self, batch: torch.Tensor) -> np.ndarray:
        """Return what the estimator's own ``predict`` gives."""
        return _dense(self._predictor.predict(self._estimator_input(batch)))

    def check_table(self, X: Any) -> Any:
        """Return embeddings in float64, with their columns in the order of the fit."""
        is_opened_table = isinstance(X, Images) and X.first().pixels[0].ndim == 1
        if is_opened_table:
            return X
        if _n_axes(X) != 2:
            raise InputError(
                "This scikit-learn model takes a table of embeddings as X. For images, start its "
                "Pipeline with a LayerFeatureExtractor.",
                "X",
            )
        if isinstance(X, pd.DataFrame) and self._column_names is not None:
            missing = [name for name in self._column_names if name not in X]
            if missing:
                raise InputError(f"X lacks the model's columns {listing(missing)}.", "X")
            X = X[self._column_names]
        return np.asarray(_dense(tensors_to_numpy(X)), dtype=np.float64)

    def last_step_input(self, embeddings: np.ndarray) -> np.ndarray:
        """Transform embeddings with every step but the last, into a dense float64 table."""
        return _dense(self._transform(embeddings)).astype(np.float64)

    def is_last_step_replaceable(self, embeddings: np.ndarray) -> bool:
        """Say whether running the steps one after another gives the estimator's own scores.

        A subclass of ``Pipeline`` may do something else, and a wrapper may hide its steps.
        """
        expected = _scores(
            self._predictor, self.response_method, self._with_column_names(embeddings)
        )
        try:
            replayed = _scores(self.steps[-1], self.response_method, self._transform(embeddings))
        except Exception:  # a user's code may raise anything
            return False
        return replayed.shape == expected.shape and np.allclose(replayed, expected)

    def with_last_step(self, classifier: Any) -> "SklearnModel":
        """Return a model of the same fitted transformers, followed by another classifier."""
        *transformers, (last_name, _) = named_steps(self.estimator)
        if not transformers:
            return SklearnModel(classifier, self.response_method)

        # Nested Pipelines may use one name twice. Going backwards lets the later step keep it.
        steps = {last_name: classifier}
        for position, (name, step) in reversed(list(enumerate(transformers))):
            unique_name = f"{name}{position}" if name in steps else name
            steps[unique_name] = step
        return SklearnModel(Pipeline(list(reversed(steps.items()))), self.response_method)

    @cached_property
    def _predictor(self) -> Any:
        """The estimator, or a copy that takes embeddings and gives one score for each class."""
        if self.extractor is None and not _pairwise_classifiers(self.estimator):
            return self.estimator

        # This is deepcopy's memo: it puts these values in the place of the objects with these ids.
        substitutes: dict[int, Any] = {}
        if self.extractor is not None:
            substitutes[id(self.extractor)] = "passthrough"
            # A search also holds an unfitted extractor, whose network is too large to copy.
            substitutes[id(self.extractor.model)] = self.extractor.model
        predictor = copy.deepcopy(self.estimator, substitutes)
        for classifier in _pairwise_classifiers(predictor):
            classifier.decision_function_shape = "ovr"
        return predictor

    @property
    def _column_names(self) -> np.ndarray | None:
        return getattr(self.steps[0], "feature_names_in_", None)

    def _estimator_input(self, batch: torch.Tensor) -> Any:
        if self.encoder is not None:
            batch = self._encode(self.encoder, batch)
        embeddings = self.embedding(batch).numpy(force=True)
        return self._with_column_names(embeddings)

    def _encode(self, encoder: nn.Module, batch: torch.Tensor) -> torch.Tensor:
        """Return the extractor's features, from a pass that the caller's hooks also see."""
        features = []

        def collect(layer: Any, activations: torch.Tensor) -> None:
            features.append(layer.features(activations))

        run_tapped(encoder, batch, self.extractor._reader.layers, collect)
        return torch.cat(features, dim=1)

    def _with_column_names(self, embeddings: np.ndarray) -> np.ndarray | pd.DataFrame:
        table = embeddings.astype(np.float64)
        if self._column_names is None:
            return table
        return pd.DataFrame(table, columns=self._column_names)

    def _transform(self, embeddings: np.ndarray) -> Any:
        table = self._with_column_names(embeddings)
        for step in self.steps[:-1]:
            table = step.transform(table)
        return table


class SklearnImageModel(SklearnModel):
    """An estimator that takes an array of images, and whose layers cannot be read.

    Each batch is given to it in the layout and the type of the user's array.

    Attributes
    ----------
    name, digest : str
        Identify the model in a report, as for an ``OpaqueModel``. There are no weights to hash.
    """

    digest = ""

    def __init__(self, estimator: Any, X: Any, channel_axis: int | None) -> None:
        super().__init__(estimator)
        self.name = type(self.steps[-1]).__name__
        self.left_out = (
            f"The model's layers were not read, since this {type(estimator).__name__} does not "
            "start with a single fitted LayerFeatureExtractor."
        )
        # One image as the user gave it and as it is opened shows how to convert a batch back.
        self._example = copy.deepcopy(X[:1])
        self._opened_example = open_images(self._example, channel_axis)

    @staticmethod
    def is_needed(model: SklearnModel, X: Any) -> bool:
        """Say whether ``X`` is an array of images for an estimator that must read them itself."""
        was_fitted_on_table = hasattr(model.estimator, "n_features_in_")
        if model.encoder is not None or was_fitted_on_table:
            return False
        return isinstance(X, np.ndarray | torch.Tensor) and X.ndim > 2

    def _estimator_input(self, batch: torch.Tensor) -> Any:
        images = open_images(batch, channel_axis=1)
        return restore_container(self._example, self._opened_example, images)


def indicator_matrix(predictions: np.ndarray, classes: Any) -> np.ndarray:
    """Turn the result of ``predict`` into booleans of shape ``(n_samples, n_classes)``.

    For a multi-label estimator the shape is ``(n_samples, n_findings)``, and ``classes`` may hold
    an array of two labels for each finding.
    """
    has_labels_per_finding = np.ndim(classes[0]) == 1
    if has_labels_per_finding:
        positive_labels = np.array([labels[1] for labels in classes])
        return predictions == positive_labels
    is_multilabel = predictions.ndim == 2 and predictions.shape[1] > 1
    if is_multilabel:
        return predictions == 1
    return predictions.reshape(-1, 1) == np.asarray(classes)


def named_steps(estimator: Any, name: str = "classifier") -> list[tuple[str, Any]]:
    """List the steps that take part in a prediction, with nested Pipelines written out."""
    if not isinstance(estimator, Pipeline):
        return [(name, estimator)]
    steps = []
    for step_name, step in estimator.steps:
        is_sampler = hasattr(step, "fit_resample")  # imbalanced-learn skips it in predict
        if step not in (None, "passthrough") and not is_sampler:
            steps += named_steps(step, step_name)
    return steps


def _response_method(estimator: Any) -> str:
    for method in ("predict_proba", "decision_function"):
        if hasattr(estimator, method):
            return method
    raise InputError(
        f"{type(estimator).__name__} has neither predict_proba nor decision_function, and a "
        "predicted class is not enough. Pass a classifier that gives scores.",
        "model",
    )


def _scores(estimator: Any, response_method: str, X: Any) -> np.ndarray:
    """Call the method, and return a float64 column for each class or finding."""
    response = getattr(estimator, response_method)(X)
    if isinstance(response, list):  # an array for each output of a multi-output estimator
        if any(np.shape(probabilities)[1:] != (2,) for probabilities in response):
            raise InputError("Each output of a multi-output model must have two classes.", "model")
        response = np.column_stack([probabilities[:, 1] for probabilities in response])

    scores = _dense(response).astype(np.float64)
    if scores.ndim == 2:
        return scores

    # A single score is for the second of two classes. As a logit, it is relative to the first's 0.
    if response_method == "predict_proba":
        return np.column_stack([1 - scores, scores])
    return np.column_stack([np.zeros_like(scores), scores])


def _inner_estimator(wrapper: Any) -> Any:
    """Return the fitted estimator that a search or another wrapper predicts with, or ``None``."""
    attributes = getattr(wrapper, "__dict__", {})  # FrozenEstimator forwards getattr
    for name in ("best_estimator_", "estimator_"):
        if name in attributes:
            return attributes[name]

    # A wrapper that was itself fitted, such as CalibratedClassifierCV, predicts with clones of its
    # `estimator`, and not with that object. A FrozenEstimator is the exception: it is never cloned.
    estimator = attributes.get("estimator")
    has_fitted_attributes = any(name.endswith("_") for name in attributes)
    if isinstance(estimator, FrozenEstimator) or not has_fitted_attributes:
        return estimator
    return None


def _steps_inwards(estimator: Any, position: int) -> Iterator[Any]:
    """Yield the step at a position: 0 for the first, or -1 for the last.

    If that step wraps an estimator, as a search does, yield that one's step too, and so on inwards.
    """
    while estimator is not None:
        step = named_steps(estimator)[position][1]
        yield step
        estimator = _inner_estimator(step)


def _leading_extractor(estimator: Any) -> Any:
    """Return the fitted ``LayerFeatureExtractor`` that is given the images first, or ``None``."""
    for step in _steps_inwards(estimator, 0):
        # Only a fitted extractor has this. Unlike isinstance, it sees through a FrozenEstimator.
        if hasattr(step, "layer_table_"):
            return step
        if not type(step).__module__.startswith("sklearn."):
            break  # a custom wrapper may change the images before it passes them on
    return None


def _pairwise_classifiers(estimator: Any) -> list[Any]:
    """List the final SVMs whose ``decision_function`` has a column for each pair of classes."""
    # A FrozenEstimator forwards getattr, and would be listed beside the SVM that it holds.
    return [
        step
        for step in _steps_inwards(estimator, -1)
        if getattr(step, "__dict__", {}).get("decision_function_shape") == "ovo"
    ]


def _n_axes(X: Any) -> int:
    if hasattr(X, "shape"):  # np.ndim would read a lazy set of images
        return len(X.shape)
    return np.ndim(X)


def _dense(values: Any) -> np.ndarray:
    if scipy.sparse.issparse(values):
        return values.toarray()
    return np.asarray(values)
