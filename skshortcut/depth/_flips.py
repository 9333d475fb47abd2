"""The votes that a cue flips at each layer, when the same image gains it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skshortcut._stats import Estimate, Interval, interval
from skshortcut.depth._depth import PredictionDepth
from skshortcut.features import LayerFeatures
from skshortcut.features._internal import ModelReader, PooledFeatures
from skshortcut.images import Images

COLUMNS = ["flipped", "flipped_low", "flipped_high"]
_OUTPUTS = "(outputs)"
_LEAST_FLIPPED, _MOST_VOTERS = 0.15, 29
FEWEST_VOTERS = 10  # of each side
# From some rows, and for each whether it is to have the cue: their images.
Planter = Callable[[np.ndarray, np.ndarray], Images]


@dataclass(frozen=True)
class Trace:
    """The share of votes that is flipped by layer, and at the model's outputs."""

    table: pd.DataFrame
    at_outputs: Interval

    @property
    def deciding_layer(self) -> str | None:
        """The first layer with half of the last one's flips, if the outputs follow the cue too."""
        last = self.table.iloc[-1]
        for value, low, _ in (last, self.at_outputs):
            if value < _LEAST_FLIPPED or not low > 0:
                return None
        return str((self.table["flipped"] >= last["flipped"] / 2).idxmax())


def trace_flips(
    reader: ModelReader,
    plant: Planter,
    is_marked: np.ndarray,
    voters: np.ndarray,
    queries: np.ndarray,
    units: np.ndarray | None,
    alpha: float,
) -> Trace:
    """Let the cue follow ``is_marked`` among the voters, and ask about each query with and without.

    Flips towards the marked class count for the cue, and flips away from it against.
    """

    def features(rows: np.ndarray, has_cue: np.ndarray) -> LayerFeatures:
        pooled = PooledFeatures(reader.layers, len(rows))
        outputs = reader.read(plant(rows, has_cue), [pooled], label="Tracing")
        # Two logits may move together, which changes no answer.
        centred = outputs - outputs.mean(axis=1, keepdims=True) * (outputs.shape[1] > 1)
        return LayerFeatures(pooled.layers | {_OUTPUTS: centred}, sample_ids=rows)

    n_voters = min(_MOST_VOTERS, np.bincount(is_marked[voters]).min() // 2) | 1
    probes = PredictionDepth(int(n_voters), verbose=False)
    probes.fit(features(voters, is_marked[voters]), is_marked[voters])
    without, with_cue = (
        probes.predict_layers(features(queries, np.full(len(queries), has)))
        for has in (False, True)
    )
    own, found = None if units is None else units[queries], []
    for flips in (with_cue.astype(float) - without).T:
        estimate = Estimate(flips.mean(), (flips - flips.mean()) / len(flips), len(flips))
        found.append(Interval(*np.clip(interval(estimate, own, alpha), -1, 1)))
    layers = pd.Index(probes.layer_names_[:-1], name="layer")
    return Trace(pd.DataFrame(found[:-1], layers).set_axis(COLUMNS, axis=1), found[-1])


def marked_class(classes: np.ndarray, has_cue: np.ndarray) -> int:
    """Return the class that the cue goes with most."""
    return int(pd.Series(has_cue).groupby(classes).mean().idxmax())
