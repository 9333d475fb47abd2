"""The majority vote of k nearest neighbours.

Classes are given as codes, from 0 to ``n_classes - 1``.
"""

import numpy as np

from skshortcut.neighbors._internal import Shortlist


def count_pairs(
    queries: np.ndarray, codes: np.ndarray, n_queries: int, n_classes: int
) -> np.ndarray:
    """Count how often each query is paired with each class.

    ``queries`` and ``codes`` have shape (n_pairs,). The result has shape (n_queries, n_classes).
    """
    cells = queries * n_classes + codes
    counts = np.bincount(cells, minlength=n_queries * n_classes)
    return counts.reshape(n_queries, n_classes)


def count_votes(neighbor_codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Count each query's neighbours by class, from (n_queries, k) to (n_queries, n_classes)."""
    n_queries, n_neighbors = neighbor_codes.shape
    queries = np.arange(n_queries).repeat(n_neighbors)
    return count_pairs(queries, neighbor_codes.ravel(), n_queries, n_classes)


def majority_vote(neighbor_codes: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Return the class with most votes; a tie goes to the tied class with the nearest neighbour.

    ``neighbor_codes`` has shape (n_queries, k), nearest first, and ``votes`` is its
    :func:`count_votes`.
    """
    votes_for_neighbors_class = np.take_along_axis(votes, neighbor_codes, axis=1)
    nearest_winner = votes_for_neighbors_class.argmax(axis=1)
    return neighbor_codes[np.arange(len(votes)), nearest_winner]


def vote_margins(votes: np.ndarray) -> np.ndarray:
    """Return, for each query, the votes of the top class minus those of the runner-up."""
    ascending = np.sort(votes, axis=1)
    return ascending[:, -1] - ascending[:, -2]


def is_vote_settled(
    shortlist: Shortlist,
    *,
    reference_codes: np.ndarray,
    n_classes: int,
    n_neighbors: int,
    min_margin: int,
) -> np.ndarray:
    """Mark the queries where one class wins by ``min_margin``, whichever candidates are nearest.

    The search first finds a shortlist of candidates, of which some are certain to be neighbours.
    It need not compute exact distances for the queries that are marked here.
    """
    n_queries = shortlist.n_queries
    codes = reference_codes[shortlist.row]
    is_certain = shortlist.certain
    candidates = count_pairs(shortlist.query, codes, n_queries, n_classes)
    certain = count_pairs(shortlist.query[is_certain], codes[is_certain], n_queries, n_classes)

    # A class gets at least the votes that the other classes have too few candidates to take,
    # and at most those that the other classes are not sure to get.
    min_votes = np.maximum(certain, n_neighbors - _sum_of_other_classes(candidates))
    max_votes = np.minimum(candidates, n_neighbors - _sum_of_other_classes(min_votes))

    leader = min_votes.argmax(axis=1)
    max_votes[np.arange(n_queries), leader] = 0  # leaves the leader's competitors
    worst_margin = min_votes.max(axis=1) - max_votes.max(axis=1)
    return worst_margin >= min_margin


def _sum_of_other_classes(counts: np.ndarray) -> np.ndarray:
    return counts.sum(axis=1, keepdims=True) - counts
