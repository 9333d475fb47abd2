"""How many of each layer's k-NN predictions flip when a cue is added to the same images."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skshortcut._stats import Estimate, Interval, interval
from skshortcut.depth._depth import PredictionDepth
from skshortcut.features import LayerFeatures
from skshortcut.features._internal import ModelReader, PooledFeatures
from skshortcut.images import Images

# The fewest reference images that the probes need of the marked class, and of the other classes.
MIN_REFERENCE_PER_CLASS = 10

# The probes use PredictionDepth's default number of neighbours, or fewer on a small reference.
MAX_NEIGHBORS = 29

# A cue that flips a smaller share of the predictions is not said to decide them.
MIN_FLIPPED_SHARE = 0.15

# The name under which the model's outputs are probed, as if they were one more layer.
OUTPUT_LAYER = "(outputs)"

# ``set_cue(rows, has_cue)`` returns the images at ``rows``, each with the cue or without it.
CueSetter = Callable[[np.ndarray, np.ndarray], Images]


@dataclass(frozen=True)
class Trace:
    """The net share of predictions that a cue flips, with confidence intervals.

    Attributes
    ----------
    table : DataFrame
        By layer: ``flipped``, ``flipped_low`` and ``flipped_high``.
    at_outputs : Interval
        The same for a probe on the model's outputs.
    """

    table: pd.DataFrame
    at_outputs: Interval

    @property
    def deciding_layer(self) -> str | None:
        """The first layer with half as many flips as the outputs, if those follow the cue."""
        reaches_half = self.table["flipped"] >= self.at_outputs.value / 2
        if not self.outputs_follow_cue or not reaches_half.any():
            return None
        return str(reaches_half.idxmax())

    @property
    def outputs_follow_cue(self) -> bool:
        """Whether the cue flips enough of the predictions at the outputs to decide them."""
        return self.at_outputs.value >= MIN_FLIPPED_SHARE and self.at_outputs.low > 0


def marked_class(classes: np.ndarray, has_cue: np.ndarray) -> int:
    """Return the code of the class in which the largest share of images has the cue."""
    share_with_cue = pd.Series(has_cue).groupby(classes).mean()
    return int(share_with_cue.idxmax())


def trace_flips(
    reader: ModelReader,
    set_cue: CueSetter,
    is_marked: np.ndarray,
    reference_rows: np.ndarray,
    query_rows: np.ndarray,
    patients: np.ndarray | None,
    alpha: float,
) -> Trace:
    """Measure how far each layer's k-NN probe follows a cue.

    The probes are fitted on reference images in which only the marked class has the cue. They then
    predict each query image twice, without the cue and with it. A prediction that flips to the
    marked class counts as 1, and one that flips away from it as -1.

    Parameters
    ----------
    reader : ModelReader
        Runs the model, and knows its layers.
    set_cue : callable
        Returns images with the cue or without it; see ``CueSetter``.
    is_marked : ndarray of bool of shape (n_samples,)
        Whether each image belongs to the class that the cue goes with.
    reference_rows, query_rows : ndarray of int
        The images that the probes are fitted on, and those that they predict.
    patients : ndarray of shape (n_samples,) or None
        Each image's patient. The intervals count patients, and not images.
    alpha : float
        The intervals have level ``1 - alpha``.
    """
    reference_is_marked = is_marked[reference_rows]
    smaller_class_size = int(np.bincount(reference_is_marked).min())
    # With more neighbours than this, the smaller class would be at a disadvantage in the vote.
    n_neighbors = min(MAX_NEIGHBORS, smaller_class_size // 2)
    if n_neighbors % 2 == 0:
        n_neighbors += 1  # an odd vote between two classes has no ties

    reference_images = set_cue(reference_rows, reference_is_marked)
    reference = _layers_and_outputs(reader, reference_images, reference_rows)
    probes = PredictionDepth(n_neighbors, verbose=False).fit(reference, reference_is_marked)

    def predict_queries(has_cue: bool) -> np.ndarray:
        images = set_cue(query_rows, np.full(len(query_rows), has_cue))
        features = _layers_and_outputs(reader, images, query_rows)
        return probes.predict_layers(features).astype(float)

    without_cue = predict_queries(has_cue=False)
    with_cue = predict_queries(has_cue=True)
    flips = with_cue - without_cue

    query_patients = None if patients is None else patients[query_rows]
    intervals = [_mean_flip(layer_flips, query_patients, alpha) for layer_flips in flips.T]
    table = pd.DataFrame(
        np.array(intervals[:-1]),
        index=pd.Index(probes.layer_names_[:-1], name="layer"),
        columns=["flipped", "flipped_low", "flipped_high"],
    )
    return Trace(table, at_outputs=intervals[-1])


def _layers_and_outputs(
    reader: ModelReader, images: Images, sample_ids: np.ndarray
) -> LayerFeatures:
    """Return the images' features at every layer, followed by the model's outputs.

    The images' rows serve as their ``sample_ids``, which are then the same with and without a cue.
    """
    pooled = PooledFeatures(reader.layers, len(sample_ids))
    outputs = reader.read(images, [pooled], label="Tracing")
    if outputs.shape[1] > 1:
        # Adding one number to all logits changes no prediction, so it must not count as a flip.
        outputs = outputs - outputs.mean(axis=1, keepdims=True)
    return LayerFeatures(pooled.layers | {OUTPUT_LAYER: outputs}, sample_ids=sample_ids)


def _mean_flip(flips: np.ndarray, patients: np.ndarray | None, alpha: float) -> Interval:
    """Return the mean of values of -1, 0 or 1, with its cluster-robust t interval."""
    mean = flips.mean()
    influence = (flips - mean) / len(flips)
    unbounded = interval(Estimate(mean, influence, len(flips)), patients, alpha)
    return Interval(*np.clip(unbounded, -1, 1))
