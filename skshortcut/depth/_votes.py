"""The vote of k neighbours, and when it is known before the neighbours are."""

import numpy as np

from skshortcut.neighbors._internal import Shortlist


def tally(query: np.ndarray, codes: np.ndarray, n_queries: int, n_classes: int) -> np.ndarray:
    """Count pairs of query and class."""
    cells = np.bincount(query * n_classes + codes, minlength=n_queries * n_classes)
    return cells.reshape(n_queries, n_classes)


def count_votes(neighbor_codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Count each query's neighbours by class."""
    n_queries, k = neighbor_codes.shape
    return tally(np.arange(n_queries).repeat(k), neighbor_codes.ravel(), n_queries, n_classes)


def winners(neighbor_codes: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Return the class with most votes; a tie goes to the tied class with the nearest neighbour."""
    support = np.take_along_axis(votes, neighbor_codes, axis=1)
    return neighbor_codes[np.arange(len(votes)), support.argmax(axis=1)]


def leads(votes: np.ndarray) -> np.ndarray:
    """Return the votes of the top class less those of the second."""
    second, top = np.sort(votes, axis=1)[:, -2:].T
    return top - second


def is_settled(
    shortlist: Shortlist, *, codes: np.ndarray, n_classes: int, k: int, lead: int
) -> np.ndarray:
    """Mark the queries where one class leads by ``lead`` whichever candidates are the nearest."""
    query, listed = shortlist.query, codes[shortlist.row]
    size = (shortlist.n_queries, n_classes)
    possible = tally(query, listed, *size)
    certain = tally(query[shortlist.certain], listed[shortlist.certain], *size)
    fewest = np.maximum(certain, k - (possible.sum(axis=1, keepdims=True) - possible))
    most = np.minimum(possible, k - (fewest.sum(axis=1, keepdims=True) - fewest))
    most[np.arange(len(most)), fewest.argmax(axis=1)] = 0
    return fewest.max(axis=1) - most.max(axis=1) >= lead
