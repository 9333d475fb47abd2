"""The exact search, by filtering and refining.

All distances are first estimated, with a bound on their error. Exact distances are then computed
only for the pairs that those bounds cannot decide.
"""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import lru_cache

import numpy as np

from skshortcut._utils.storage import MaxMemory, allocate_matrix
from skshortcut._utils.threads import serial_blas
from skshortcut.neighbors import _kernels
from skshortcut.neighbors._bounds import ByteCodes, InnerProducts, read_only
from skshortcut.neighbors._request import (
    Request,
    SettledCallback,
    Shortlist,
    on_unit_sphere,
    row_blocks,
    rows_per_block,
    spans,
)

# The most queries that one thread searches for at a time.
_MAX_BATCH_SIZE = 512


def exact_search(
    reference: np.ndarray,
    order: np.ndarray,
    metric: str,
    request: Request,
    n_threads: int,
    max_memory: MaxMemory,
) -> np.ndarray:
    """Return the neighbours' indices, of shape ``(n_queries, k)``.

    They are those that a brute-force search in float64 would find among the float32 rows.
    """
    n_reference, n_features = reference.shape
    if metric == "cosine":
        unit_rows = allocate_matrix((n_reference, n_features + 1), np.float32, max_memory)
        reference = on_unit_sphere(reference, is_reference=True, out=unit_rows)

    # Batches of equal size, and the same number of them for each thread.
    n_queries = len(request.rows)
    max_batch_size = min(_MAX_BATCH_SIZE, rows_per_block(max(reference.shape)))
    batches_per_thread = math.ceil(n_queries / (max_batch_size * n_threads))
    batch_size = math.ceil(n_queries / (batches_per_thread * n_threads))

    pool = _thread_pool(n_threads, os.getpid())
    bounds_class = ByteCodes if metric == "manhattan" else InnerProducts
    uses_blas = bounds_class is InnerProducts
    with serial_blas if uses_blas else nullcontext():
        bounds = bounds_class(reference, pool, max_memory)

        def search_batch(batch: slice) -> np.ndarray:
            queries = request.values(batch)
            if metric == "cosine":
                queries = on_unit_sphere(queries, is_reference=False)
            allowed = request.allowed(batch, n_reference)
            candidates = _Candidates(
                read_only(queries), reference, order, bounds, allowed, request.k
            )
            return candidates.neighbors(request.settled)

        # On an error or an interrupt, map cancels the batches that have not begun.
        results = pool.map(search_batch, spans(n_queries, batch_size))
        return np.concatenate(list(results))


@lru_cache(maxsize=1)
def _thread_pool(n_threads: int, process_id: int) -> ThreadPoolExecutor:
    """Return a pool that all searches share. With ``process_id``, a forked process gets its own."""
    return ThreadPoolExecutor(n_threads)


class _Candidates:
    """The pairs of a query and a reference row that the bounds cannot rule out, for one batch.

    Attributes
    ----------
    query, row : ndarray of shape (n_pairs,)
        The two indices of each pair. A query's pairs are in the order that breaks ties.
    is_certain : ndarray of shape (n_pairs,)
        Whether the bounds prove that the row is among the query's ``k`` nearest.
    distances : ndarray of shape (n_pairs,)
        The exact distances, or infinity where they are not yet computed.
    best_pairs : ndarray of shape (n_queries, k)
        The indices of each query's nearest pairs, as far as is known.
    """

    def __init__(
        self,
        queries: np.ndarray,
        reference: np.ndarray,
        order: np.ndarray,
        bounds: ByteCodes | InnerProducts,
        allowed: np.ndarray,
        k: int,
    ) -> None:
        self.queries = queries
        self.reference = reference
        self.bounds = bounds
        self.k = k

        estimates, self.query_errors = bounds.compare(queries)
        status = np.zeros(allowed.shape, dtype=np.uint8)
        _kernels.classify(estimates, self.query_errors, bounds.errors, allowed, k, status)
        is_candidate = (status != _kernels.RULED_OUT).take(order, axis=1)
        self.query, position_in_order = np.divmod(np.flatnonzero(is_candidate), len(order))
        self.row = order[position_in_order]

        self.is_certain = status[self.query, self.row] == _kernels.CERTAIN
        self.estimates = estimates[self.query, self.row]
        self.distances = np.full(len(self.query), np.inf)
        self.best_pairs = _kernels.nearest_pairs(self.query, self.estimates, len(queries), k)

    def neighbors(self, settled: SettledCallback | None) -> np.ndarray:
        """Return ``k`` reference rows for each query, refined until ``settled`` accepts them.

        There are two stages: finding which rows are the nearest, and then sorting them.
        """
        all_pairs = np.arange(len(self.query))
        needs_members = self._unsettled(settled, all_pairs, self.is_certain)
        if needs_members.any():
            self._find_members(needs_members)
            members = self.best_pairs.ravel()
            all_certain = np.ones(len(members), dtype=bool)
            needs_sorting = needs_members & self._unsettled(settled, members, all_certain)
            if needs_sorting.any():
                self._compute_distances(self.best_pairs[needs_sorting].ravel())
                self._update_best_pairs(needs_sorting)
        return self.row[self.best_pairs]

    def _unsettled(
        self, settled: SettledCallback | None, pairs: np.ndarray, is_certain: np.ndarray
    ) -> np.ndarray:
        """Mark the queries for which the caller needs to know more than these pairs."""
        n_queries = len(self.queries)
        if settled is None:
            return np.ones(n_queries, dtype=bool)
        shortlist = Shortlist(n_queries, self.query[pairs], self.row[pairs], is_certain)
        return ~settled(shortlist)

    def _find_members(self, query_mask: np.ndarray) -> None:
        """Set ``best_pairs`` to the true ``k`` nearest of the masked queries, in any order."""
        # For now, a distance of zero selects the certain pairs without computing their distances.
        self.distances[self.is_certain] = 0

        # Exact distances for the best k leave only the other pairs' errors: half the uncertainty.
        self._compute_distances(self.best_pairs[query_mask].ravel())
        kth_distances = self.distances[self.best_pairs].max(axis=1)
        cutoffs = kth_distances * self.bounds.unit * (1 + 1e-9)  # a margin for float64 rounding
        lower_bounds = self.estimates - self.query_errors[self.query] - self.bounds.errors[self.row]
        is_too_far = lower_bounds > cutoffs[self.query]

        self._compute_distances(np.flatnonzero(query_mask[self.query] & ~is_too_far))
        self._update_best_pairs(query_mask)
        self.distances[self.is_certain] = np.inf

    def _update_best_pairs(self, query_mask: np.ndarray) -> None:
        nearest = _kernels.nearest_pairs(self.query, self.distances, len(self.queries), self.k)
        self.best_pairs[query_mask] = nearest[query_mask]

    def _compute_distances(self, pairs: np.ndarray) -> None:
        """Fill in the exact distances of those of these pairs that have none."""
        pairs = pairs[np.isinf(self.distances[pairs])]
        pairs = pairs[np.argsort(self.row[pairs])]  # so that each reference row is read once
        for block in row_blocks(*self.reference.shape):
            start, stop = np.searchsorted(self.row[pairs], [block.start, block.stop])
            pairs_in_block = pairs[start:stop]
            if len(pairs_in_block):
                self.distances[pairs_in_block] = _kernels.paired_distances(
                    self.queries,
                    read_only(self.reference[block]),
                    self.query[pairs_in_block],
                    self.row[pairs_in_block] - block.start,
                    self.bounds.squared,
                )
