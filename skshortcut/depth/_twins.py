"""The features of a clean model and of a suspect one: checked, and put to their own probes."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from skshortcut._stats import Probed, n_last_layers
from skshortcut._utils.validation import class_codes
from skshortcut.depth._depth import PredictionDepth
from skshortcut.depth._votes import count_votes, winners
from skshortcut.exceptions import InputError
from skshortcut.features import LayerFeatures
from skshortcut.features._internal import check_same_layers
from skshortcut.images._internal import as_array


def read_models(
    given: Any, name: str, training: Any = None, labels: Any = None
) -> list[LayerFeatures]:
    """Return one side's features, each with the labelled features of its training images."""
    models = [_as_features(feats, name) for feats in _listed(given)]
    if training is not None:
        references = [_as_features(feats, "reference") for feats in _listed(training)]
        if len(references) != len(models):
            raise InputError(f"reference needs an entry for each model of {name}.", "reference")
        if labels is not None:
            references = [feats.replace(labels=labels) for feats in references]
        models = [feats.replace(reference=r) for feats, r in zip(models, references, strict=True)]
    if any(feats.reference is None or feats.reference.labels is None for feats in models):
        raise ValueError(
            f"{name} has no labelled reference: its extractor was fitted without labels, or it is "
            "plain arrays. Use LayerFeatureExtractor(model).fit(X_train, y_train).transform(X), or "
            "pass the training images' features as reference=(clean, suspect), with labels=."
        )
    return models


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) and given else [given]


def _as_features(given: Any, name: str) -> LayerFeatures:
    if isinstance(given, Mapping):
        arrays = {str(layer): as_array(values) for layer, values in given.items()}
        return LayerFeatures({layer: a.reshape(len(a), -1) for layer, a in arrays.items()})
    if not isinstance(given, LayerFeatures):
        raise ValueError(
            "ShortcutLocalizer takes the clean model's features and then the suspect's, as "
            "LayerFeatures, dicts of arrays by layer, or a list of them each; "
            f"{name} is {type(given).__name__}."
        )
    return given


def check_comparable(models: list[LayerFeatures], names: list[str]) -> None:
    """Refuse models that differ in their layers or their classes."""
    for feats in models:
        check_same_layers(dict.fromkeys(names), dict.fromkeys(feats.layer_names), "the models")
    references = [feats.reference for feats in models if feats.reference is not None]
    if len({frozenset(np.asarray(reference.labels)) for reference in references}) > 1:
        raise ValueError("The models' references have different classes. Use the same labels.")
    if any(feats.widths != models[0].widths for feats in models):
        raise ValueError(
            "The models' layers differ in width, which by itself moves depths. Use one "
            "architecture, pool and image size."
        )


def check_sides(*sides: list[LayerFeatures]) -> None:
    """Refuse what would hide a shortcut, or the noise of retraining."""
    for feats in (feats for side in sides for feats in side):
        voters = np.empty(0) if feats.reference is None else feats.reference.sample_ids
        shared = np.isin(feats.sample_ids, voters), np.isin(voters, feats.sample_ids)
        if max(map(np.mean, shared)) > 0.5:
            raise ValueError(
                "Most of the test images are also the probes' reference, which hides a shortcut. "
                "Fit each extractor on its own model's training images, then transform test images."
            )
    for a, b in (pair for side in sides for pair in combinations(side, 2)):
        if all(np.array_equal(a[name], b[name]) for name in reversed(a.layer_names)):
            raise ValueError(
                "Two entries of one side have the same features, so they would hide the noise of "
                "retraining. Train each model with its own random_state."
            )


def image_keys(models: list[LayerFeatures]) -> list[np.ndarray]:
    """Name each model's images: by their ids or, for arrays that came without any, by position."""

    def lacks_ids(feats: LayerFeatures) -> bool:
        first = feats[:1]
        return first.sample_ids[0] == LayerFeatures(dict(first.items())).sample_ids[0]

    if len(set(map(len, models))) == 1 and any(map(lacks_ids, models)):
        return [np.arange(len(feats)) for feats in models]
    return [feats.sample_ids for feats in models]


def probe_error(probe: PredictionDepth) -> float:
    """Return the share of its own reference that a model's last probes get wrong."""
    last = probe.layer_names_[-n_last_layers(len(probe.layer_names_)) :]
    answers = probe.predict_layers(probe.reference_, layers=last)
    return float(np.mean(answers != np.c_[probe.reference_.labels]))


def put_to(probe: PredictionDepth, feats: LayerFeatures, error: float) -> Probed:
    """Ask one model's probes about its features of the test images."""
    depths, names = probe.score_samples(feats), probe.layer_names_
    if np.isnan(depths).all():
        raise ValueError(
            "Every depth of one model is undefined: its last probes are near chance. Check "
            "that it is trained and given the right input, or lower delta."
        )
    codes = class_codes(probe.reference_.labels, probe.classes_)
    voters = [codes[probe.kneighbors(feats, name)] for name in names[len(names) // 2 :]]
    votes = [count_votes(own, len(probe.classes_)) for own in voters]
    answers = np.column_stack(list(map(winners, voters, votes)))[:, -n_last_layers(len(names)) :]
    return Probed(
        depths, np.mean(votes, axis=0) / probe.n_neighbors, probe.classes_[answers], error
    )
