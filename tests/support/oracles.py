"""Slow, plain answers that share no code with the library."""

from collections import Counter

import numpy as np
from scipy.spatial.distance import cdist

SCIPY_METRICS = {"manhattan": "cityblock", "euclidean": "sqeuclidean", "cosine": "cosine"}


def distances(queries, reference, metric="manhattan"):
    both = (np.asarray(rows, dtype=np.float64) for rows in (queries, reference))
    return np.nan_to_num(cdist(*both, SCIPY_METRICS[metric]), nan=1.0)


def depth_from_neighbors(labels_by_layer, delta=0.0):
    """Give one sample's depth from its neighbours' labels at each layer, nearest first."""
    # most_common keeps first-seen order among equals, which is the rule for tied votes.
    tallies = [Counter(labels.tolist()).most_common(2) for labels in labels_by_layer]
    for tally in tallies[-3:]:
        lead = tally[0][1] - (tally[1][1] if len(tally) > 1 else 0)
        if lead / len(labels_by_layer[0]) < 2 * delta:
            return np.nan
    answers = [tally[0][0] for tally in tallies]
    return next(i for i in range(len(answers)) if len(set(answers[i:])) == 1)


def brute_depths(reference, queries, k=29, metric="manhattan", delta=0.0):
    barred = queries.sample_ids[:, None] == reference.sample_ids
    if queries.groups is not None:
        barred |= queries.groups[:, None] == reference.groups
    ids = np.broadcast_to(reference.sample_ids, barred.shape)
    labels = []
    for name in reference.layer_names:
        lengths = np.where(barred, np.inf, distances(queries[name], reference[name], metric))
        labels.append(reference.labels[np.lexsort((ids, lengths))[:, :k]])
    return np.array([depth_from_neighbors(row, delta) for row in np.stack(labels, axis=1)])
