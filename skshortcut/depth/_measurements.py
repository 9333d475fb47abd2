"""What ``ShortcutLocalizer`` measures of one model, in order to compare it with others."""

from dataclasses import dataclass

import numpy as np

from skshortcut._stats import ProbeResults, n_last_layers
from skshortcut._utils.validation import class_codes
from skshortcut.depth._depth import PredictionDepth
from skshortcut.depth._votes import count_votes, majority_vote
from skshortcut.features import LayerFeatures


@dataclass(frozen=True)
class ModelMeasurements:
    """One trained model's results on the test images, in the order in which they were given.

    Attributes
    ----------
    results : ProbeResults
        The depths, and the later probes' votes and predictions.
    image_keys : ndarray of shape (n_samples,)
        Identify the same image across models.
    groups, labels : ndarray of shape (n_samples,) or None
        The images' patients and classes, where they are known.
    """

    results: ProbeResults
    image_keys: np.ndarray
    groups: np.ndarray | None
    labels: np.ndarray | None

    def sorted_results(self) -> ProbeResults:
        """Return the results sorted by image, so that paired models match row by row."""
        return self.results.take(np.argsort(self.image_keys))

    def sorted_patients(self) -> np.ndarray:
        """Return each sorted image's patient. Without groups, each image is its own patient."""
        patients = self.image_keys if self.groups is None else self.groups
        return patients[np.argsort(self.image_keys)]

    def accuracy(self) -> float:
        """Return the last probes' mean accuracy on the test images, which must have labels."""
        labels = np.asarray(self.labels)
        return float(np.mean(self.results.answers == labels[:, None]))


def probe_error(probes: PredictionDepth) -> float:
    """Return the mean leave-one-out error rate of the last probes on their reference."""
    n_last = n_last_layers(len(probes.layer_names_))
    predictions = probes.predict_layers(probes.reference_, layers=probes.layer_names_[-n_last:])
    labels = np.asarray(probes.reference_.labels)
    return float(np.mean(predictions != labels[:, None]))


def apply_probes(probes: PredictionDepth, features: LayerFeatures, error: float) -> ProbeResults:
    """Apply one model's fitted probes to its features of the test images.

    ``error`` is the :func:`probe_error`, which is stored with the results.
    """
    depths = probes.score_samples(features)
    if np.isnan(depths).all():
        raise ValueError(
            "Every depth of one model is undefined: its last probes are near chance. Check "
            "that it is trained and given the right input, or lower delta."
        )

    n_layers = len(probes.layer_names_)
    later_half = probes.layer_names_[n_layers // 2 :]
    reference_codes = class_codes(probes.reference_.labels, probes.classes_)
    votes_by_layer = []
    predictions_by_layer = []
    for layer in later_half:
        neighbor_codes = reference_codes[probes.kneighbors(features, layer)]
        votes = count_votes(neighbor_codes, len(probes.classes_))
        votes_by_layer.append(votes)
        predictions_by_layer.append(majority_vote(neighbor_codes, votes))

    vote_shares = np.mean(votes_by_layer, axis=0) / probes.n_neighbors
    last_predictions = np.column_stack(predictions_by_layer[-n_last_layers(n_layers) :])
    return ProbeResults(depths, vote_shares, probes.classes_[last_predictions], error)
