"""What ``ShortcutLocalizer`` measures of one model, in order to compare it with others."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from skshortcut._stats import ProbeResults
from skshortcut._utils.progress import progress
from skshortcut._utils.validation import class_codes
from skshortcut.depth._depth import PredictionDepth
from skshortcut.depth._votes import count_votes, majority_vote
from skshortcut.features import LayerFeatures


@dataclass(frozen=True)
class ModelMeasurements:
    """One model's results on the test images.

    The rows are sorted by ``image_keys``, so that paired models match row by row.

    Attributes
    ----------
    results : ProbeResults
        The depths, the probes' votes, and the last probe's answers.
    output_answers : ndarray of shape (n_samples,) or None
        The answers of a probe on the model's outputs, if the features have those.
    image_keys : ndarray of shape (n_samples,)
        Identify the same image across models.
    patients : ndarray of shape (n_samples,)
        Each image's group. Without groups, each image is its own patient.
    depths_as_given : ndarray of shape (n_samples,)
        The depths in the order in which the user gave the images.
    training_error : float
        The last probe's leave-one-out error rate on the model's training images.
    test_error : float or None
        Its error rate on the test images, if they have labels.
    """

    results: ProbeResults
    output_answers: np.ndarray | None
    image_keys: np.ndarray
    patients: np.ndarray
    depths_as_given: np.ndarray
    training_error: float
    test_error: float | None


def measure_model(
    probes: PredictionDepth, features: LayerFeatures, image_keys: np.ndarray
) -> ModelMeasurements:
    """Apply one model's fitted probes to its features of the test images."""
    depths = probes.score_samples(features)
    if np.isnan(depths).all():
        raise ValueError(
            "Every depth of one model is undefined, since its last probes are near chance. Check "
            "that it is trained and given the right input, or lower delta."
        )
    vote_shares, answers = _votes_and_answers(probes, features)
    output_answers = _output_answers(probes, features)

    training_predictions = probes.predict_layers(probes.reference_, layers=[-1])[:, 0]
    training_error = float(np.mean(training_predictions != probes.reference_.labels))
    test_error = None
    if features.labels is not None:
        test_error = float(np.mean(probes.classes_[answers] != features.labels))

    order = np.argsort(image_keys)
    patients = image_keys if features.groups is None else features.groups
    return ModelMeasurements(
        results=ProbeResults(depths, vote_shares, answers).take(order),
        output_answers=None if output_answers is None else output_answers[order],
        image_keys=image_keys[order],
        patients=patients[order],
        depths_as_given=depths,
        training_error=training_error,
        test_error=test_error,
    )


def _votes_and_answers(
    probes: PredictionDepth, features: LayerFeatures
) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's share of all layers' votes, and the code of the last probe's class."""
    reference_codes = class_codes(probes.reference_.labels, probes.classes_)
    votes_by_layer = []
    for layer in progress(probes.layer_names_, label="Votes", verbose=probes.verbose):
        neighbor_codes = reference_codes[probes.kneighbors(features, layer)]
        votes_by_layer.append(count_votes(neighbor_codes, len(probes.classes_)))

    # One more vote is split evenly among the classes (Perks's prior), since even unanimous
    # neighbours do not prove that no retrained model could answer otherwise.
    smoothed_votes = np.mean(votes_by_layer, axis=0) + 1 / len(probes.classes_)
    vote_shares = smoothed_votes / (probes.n_neighbors + 1)
    answers = majority_vote(neighbor_codes, votes_by_layer[-1])  # the loop ended at the last layer
    return vote_shares, answers


def _output_answers(probes: PredictionDepth, features: LayerFeatures) -> np.ndarray | None:
    """Return the class codes from a probe on the model's outputs, or ``None`` without outputs.

    A probe, unlike the largest output, needs no knowledge of the outputs' order or scale.
    """
    if features.outputs is None or probes.reference_.outputs is None:
        return None
    output_probes = clone(probes).fit(_last_layer_and_outputs(probes.reference_))
    predictions = output_probes.predict_layers(_last_layer_and_outputs(features), layers=[-1])
    return class_codes(predictions[:, 0], probes.classes_)


def _last_layer_and_outputs(features: LayerFeatures) -> LayerFeatures:
    """Keep the last layer too, since ``PredictionDepth`` warns of a single one."""
    last_layer = features[features.layer_names[-1]]
    return features.replace(layers={"last layer": last_layer, "outputs": features.outputs})
