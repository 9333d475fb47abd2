"""Read and check the features that ``ShortcutLocalizer`` is given.

Each model is represented by its features of the test images. Their ``reference`` holds its features
of its training images.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from skshortcut.exceptions import InputError
from skshortcut.features import LayerFeatures
from skshortcut.features._internal import check_same_layers
from skshortcut.images._internal import as_array


def read_both_sides(
    X: Any, y: Any, reference: Any, labels: Any
) -> tuple[list[LayerFeatures], list[LayerFeatures]]:
    """Return the clean and the shortcut models' features, from the arguments of ``fit``."""
    if reference is None:
        reference = (None, None)
    if not isinstance(reference, tuple | list) or len(reference) != 2:
        raise InputError(
            "reference must be a pair: the clean model's features of its training images, and the "
            "shortcut model's.",
            "reference",
        )
    clean_reference, shortcut_reference = reference
    clean = read_features(X, "X", clean_reference, labels)
    shortcut = read_features(y, "y", shortcut_reference, labels)

    check_comparable(clean + shortcut, clean[0].layer_names)
    for features in clean + shortcut:
        _check_held_out(features)
    _check_distinct_seeds(clean)
    _check_distinct_seeds(shortcut)
    return clean, shortcut


def read_features(
    X: Any, parameter: str, reference: Any = None, labels: Any = None
) -> list[LayerFeatures]:
    """Return a ``LayerFeatures`` with a labelled reference for each training seed.

    Parameters
    ----------
    X : LayerFeatures, dict of arrays, or a list of either
        The features of the test images.
    parameter : str
        The name of ``X`` in error messages.
    reference : LayerFeatures, dict of arrays, or a list of either, default=None
        The features of the training images; by default those that ``X`` carries.
    labels : array-like, default=None
        The classes of ``reference``; by default those that it carries.
    """
    models = _as_list_of_features(X, parameter)
    if reference is not None:
        references = _as_list_of_features(reference, "reference")
        if len(references) != len(models):
            raise InputError(
                f"reference needs an entry for each model of {parameter}.", "reference"
            )
        if labels is not None:
            references = [training.replace(labels=labels) for training in references]
        models = [
            features.replace(reference=training)
            for features, training in zip(models, references, strict=True)
        ]

    for features in models:
        if features.reference is None or features.reference.labels is None:
            raise ValueError(
                f"{parameter} has no labelled reference: its extractor was fitted without labels, "
                "or it is plain arrays. Use "
                "LayerFeatureExtractor(model).fit(X_train, y_train).transform(X), or pass the "
                "training images' features as reference=(clean, shortcut), with labels=."
            )
    return models


def _as_list_of_features(X: Any, parameter: str) -> list[LayerFeatures]:
    if isinstance(X, list | tuple) and len(X) > 0:
        return [_as_features(entry, parameter) for entry in X]
    return [_as_features(X, parameter)]


def _as_features(X: Any, parameter: str) -> LayerFeatures:
    if isinstance(X, LayerFeatures):
        return X
    if not isinstance(X, Mapping):
        raise ValueError(
            "ShortcutLocalizer takes the clean model's features and then the shortcut model's, as "
            "LayerFeatures, dicts of arrays by layer, or a list of them each; "
            f"{parameter} is {type(X).__name__}."
        )
    layers = {}
    for name, values in X.items():
        activations = as_array(values)
        layers[str(name)] = activations.reshape(len(activations), -1)
    return LayerFeatures(layers)


def check_comparable(models: list[LayerFeatures], layer_names: list[str]) -> None:
    """Require that all models have these layers, with the same widths and the same classes."""
    for features in models:
        # Compare the names alone: different widths get the more specific message below.
        check_same_layers(
            dict.fromkeys(layer_names), dict.fromkeys(features.layer_names), "the models"
        )

    references = [features.reference for features in models if features.reference is not None]
    class_sets = {frozenset(np.asarray(reference.labels)) for reference in references}
    if len(class_sets) > 1:
        raise ValueError("The models' references have different classes. Use the same labels.")

    if any(features.widths != models[0].widths for features in models):
        raise ValueError(
            "The models' layers differ in width, which by itself moves depths. Use one "
            "architecture, pool and image size."
        )


def _check_held_out(features: LayerFeatures) -> None:
    """Refuse test images that are mostly the training images, or that include most of them."""
    if features.reference is None:
        return
    test_ids = features.sample_ids
    training_ids = features.reference.sample_ids
    share_of_test = np.isin(test_ids, training_ids).mean()
    share_of_training = np.isin(training_ids, test_ids).mean()
    if max(share_of_test, share_of_training) > 0.5:
        raise ValueError(
            "Most of the test images are also the probes' reference, which hides a shortcut. "
            "Fit each extractor on its own model's training images, then transform test images."
        )


def _check_distinct_seeds(models: list[LayerFeatures]) -> None:
    """Refuse one model that is passed as several training seeds."""
    for first, second in combinations(models, 2):
        # Start at the last layer, since two models may share frozen early layers.
        layers = reversed(first.layer_names)
        if all(np.array_equal(first[layer], second[layer]) for layer in layers):
            raise ValueError(
                "Two models in one list have the same features, which would hide how much "
                "retraining changes. Train each model with its own random_state."
            )


def _ids_are_feature_hashes(features: LayerFeatures) -> bool:
    """Say whether the features were made without ``sample_ids``, and so hash their own values.

    Such ids differ from model to model for the same image.
    """
    first_row = features[:1]
    without_ids = LayerFeatures(dict(first_row.items()))
    return bool(first_row.sample_ids[0] == without_ids.sample_ids[0])


def image_keys(models: list[LayerFeatures]) -> list[np.ndarray]:
    """Return, for each model, a key for each row that is equal across models for one image.

    The keys are the images' ids. Arrays that came without ids are matched by position.
    """
    have_same_length = len({len(features) for features in models}) == 1
    if have_same_length and any(_ids_are_feature_hashes(features) for features in models):
        return [np.arange(len(features)) for features in models]
    return [features.sample_ids for features in models]
