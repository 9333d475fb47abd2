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
    probed : Probed
        The depths, and the later probes' votes and predictions.
    image_keys : ndarray of shape (n_samples,)
        Identify the same image across models.
    groups, labels : ndarray of shape (n_samples,) or None
        The images' patients and classes, where they are known.
    """

    probed: ProbeResults
    image_keys: np.ndarray
    groups: np.ndarray | None
    labels: np.ndarray | None

    def aligned(self) -> ProbeResults:
        """Return the results sorted by image, so that paired models match row by row."""
        return self.probed.take(np.argsort(self.image_keys))

    def aligned_clusters(self) -> np.ndarray:
        """Return the resampling unit of each row of :meth:`aligned`: its group, or its image."""
        clusters = self.image_keys if self.groups is None else self.groups
        return clusters[np.argsort(self.image_keys)]

    def accuracy(self) -> float:
        """Return the last probes' mean accuracy on the test images, which must have labels."""
        labels = np.asarray(self.labels)
        return float(np.mean(self.probed.answers == labels[:, None]))


def probe_error(probe: PredictionDepth) -> float:
    """Return the mean leave-one-out error rate of the last probes on their reference."""
    n_last = n_last_layers(len(probe.layer_names_))
    predictions = probe.predict_layers(probe.reference_, layers=probe.layer_names_[-n_last:])
    labels = np.asarray(probe.reference_.labels)
    return float(np.mean(predictions != labels[:, None]))


def apply_probes(probe: PredictionDepth, features: LayerFeatures, error: float) -> ProbeResults:
    """Apply one model's fitted probes to its features of the test images.

    ``error`` is the :func:`probe_error`, which is stored with the results.
    """
    depths = probe.score_samples(features)
    if np.isnan(depths).all():
        raise ValueError(
            "Every depth of one model is undefined: its last probes are near chance. Check "
            "that it is trained and given the right input, or lower delta."
        )

    n_layers = len(probe.layer_names_)
    later_half = probe.layer_names_[n_layers // 2 :]
    reference_codes = class_codes(probe.reference_.labels, probe.classes_)
    votes_by_layer = []
    predictions_by_layer = []
    for layer in later_half:
        neighbor_codes = reference_codes[probe.kneighbors(features, layer)]
        votes = count_votes(neighbor_codes, len(probe.classes_))
        votes_by_layer.append(votes)
        predictions_by_layer.append(majority_vote(neighbor_codes, votes))

    vote_shares = np.mean(votes_by_layer, axis=0) / probe.n_neighbors
    last_predictions = np.column_stack(predictions_by_layer[-n_last_layers(n_layers) :])
    return ProbeResults(depths, vote_shares, probe.classes_[last_predictions], error)
