"""Near-copies among embeddings: pairs that lie far closer to each other than to a look-alike."""

import numpy as np
from scipy import special
from sklearn.utils import gen_batches

from skshortcut._stats import approximate_neighbours
from skshortcut.audit._sources._look_alikes import LOOK_ALIKE_RANK, N_NEIGHBOURS

# A near-copy lies within this share of the distance to the look-alike. Among independent features
# of equal variance, that is a correlation of about 0.95.
MAX_DISTANCE_RATIO = 0.25
# Rows count as copies only if chance would put at most this many pairs of the dataset as close.
MAX_PAIRS_BY_CHANCE = 0.01

_MAX_SAMPLED_ROWS = 4000
_ROWS_PER_CHUNK = 256
_COLUMNS_PER_CHUNK = 16


def repeat_by_chance(embeddings: np.ndarray) -> bool:
    """Say whether the features take so few values, as grades do, that unrelated rows may be equal.

    The features are taken to be independent. A row that repeats counts once in their frequencies.
    """
    n_rows = len(embeddings)
    distinct = np.unique(embeddings[:: 1 + n_rows // _MAX_SAMPLED_ROWS], axis=0)
    expected_pairs = n_rows * (n_rows - 1) / 2
    n_ordered_pairs = max(len(distinct) * (len(distinct) - 1), 1)
    for feature in distinct.T:
        _, counts = np.unique(feature, return_counts=True)
        # One more tie keeps a feature from seeming continuous only because few rows are distinct.
        expected_pairs *= min(1, ((counts * (counts - 1)).sum() + 1) / n_ordered_pairs)
    return expected_pairs > MAX_PAIRS_BY_CHANCE


def near_embeddings(embeddings: np.ndarray, rows: np.ndarray, seed: int) -> list[tuple[int, int]]:
    """Return the pairs of near-copies among ``rows``, whatever the features' units and skew."""
    if len(rows) <= N_NEIGHBOURS:
        return []
    points = _normal_scores(embeddings, rows)
    neighbours = approximate_neighbours(points, N_NEIGHBOURS, seed)
    distances = np.concatenate(
        [
            np.linalg.norm(points[neighbours[chunk]] - points[chunk, None], axis=2)
            for chunk in gen_batches(len(points), _ROWS_PER_CHUNK)
        ]
    )

    sorted_distances = np.sort(distances, axis=1).clip(np.finfo(distances.dtype).tiny)
    max_ratio = min(MAX_DISTANCE_RATIO, _ratio_beyond_chance(sorted_distances))
    radius = max_ratio * sorted_distances[:, LOOK_ALIKE_RANK]
    is_near = distances < np.minimum(radius[:, None], radius[neighbours])
    return list(zip(rows[is_near.nonzero()[0]], rows[neighbours[is_near]], strict=True))


def _normal_scores(embeddings: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Map each feature of these rows to about a standard normal distribution.

    The map is linear between a few quantiles. Ranks would push a copy a whole step from its
    original, and ``QuantileTransformer`` would throw each feature's extremes far out.
    """
    knots = np.linspace(-3, 3, 13)
    levels = np.r_[0, special.ndtr(knots[1:-1]), 1]
    scores = np.empty((len(rows), embeddings.shape[1]), dtype=np.float32)
    for columns in gen_batches(embeddings.shape[1], _COLUMNS_PER_CHUNK):
        features = np.ascontiguousarray(embeddings[rows, columns].T)
        quantiles = np.quantile(np.sort(features), levels, axis=1).T
        mapped = [np.interp(*pair, knots) for pair in zip(features, quantiles, strict=True)]
        scores[:, columns] = np.column_stack(mapped)
    return scores


def _ratio_beyond_chance(sorted_distances: np.ndarray) -> float:
    """Return the share of the look-alike's distance within which chance puts hardly any pair.

    Where the data have d intrinsic dimensions, a radius r holds a number of rows in proportion to
    r ** d. The more distant neighbours, which are not copies, give d (Levina and Bickel 2004).
    ``sorted_distances`` has each row's distances to its neighbours, the nearest first.
    """
    n_within = LOOK_ALIKE_RANK + 1
    growth = np.log(sorted_distances[:, -1]) - np.log(sorted_distances[:, LOOK_ALIKE_RANK])
    inverse_dimension = growth.mean() / np.log(N_NEIGHBOURS / n_within)
    return float((MAX_PAIRS_BY_CHANCE / (n_within * len(sorted_distances))) ** inverse_dimension)
