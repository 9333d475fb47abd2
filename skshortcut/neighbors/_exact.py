"""The exact search: scan with cheap bounds, then measure only what they leave open."""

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
    Shortlist,
    on_unit_sphere,
    row_blocks,
    rows_per_block,
    spans,
)

_MOST_QUERIES = 512


def exact_search(
    reference: np.ndarray,
    order: np.ndarray,
    metric: str,
    request: Request,
    n_threads: int,
    max_memory: MaxMemory,
) -> np.ndarray:
    """Return the neighbours that a float64 brute force over the float32 rows would."""
    if metric == "cosine":
        room = allocate_matrix((len(reference), reference.shape[1] + 1), np.float32, max_memory)
        reference = on_unit_sphere(reference, is_reference=True, out=room)
    squared = metric != "manhattan"
    n_queries = len(request.rows)

    def work(part: slice) -> np.ndarray:
        queries = request.values(part)
        if metric == "cosine":
            queries = on_unit_sphere(queries, is_reference=False)
        allowed = request.allowed(part, len(reference))
        return _nearest(read_only(queries), reference, order, bounds, allowed, request)

    # Equal parts, a whole number of them for each thread.
    largest = min(_MOST_QUERIES, rows_per_block(max(reference.shape)))
    n_parts = -(-n_queries // (largest * n_threads)) * n_threads
    pool = _threads(n_threads, os.getpid())
    with serial_blas if squared else nullcontext():
        bounds = (InnerProducts if squared else ByteCodes)(reference, pool, max_memory)
        # On an error or an interrupt, map cancels the parts that have not begun.
        return np.concatenate(list(pool.map(work, spans(n_queries, -(-n_queries // n_parts)))))


@lru_cache(maxsize=1)
def _threads(n_threads: int, process: int) -> ThreadPoolExecutor:
    """Keep one pool for all layers' searches. A forked process needs its own."""
    return ThreadPoolExecutor(n_threads)


def _nearest(
    queries: np.ndarray,
    reference: np.ndarray,
    order: np.ndarray,
    bounds: ByteCodes | InnerProducts,
    allowed: np.ndarray,
    request: Request,
) -> np.ndarray:
    n_queries, k = len(queries), request.k
    rough, errors = bounds.compare(queries)
    state = np.zeros(allowed.shape, dtype=np.uint8)
    _kernels.classify(rough, errors, bounds.errors, allowed, k, state)
    query, rank = np.divmod(np.flatnonzero((state != _kernels.OUT).take(order, axis=1)), len(order))
    row = order[rank]  # each query's candidates, in the order that breaks ties
    likeliest = _kernels.select(query, rough[query, row], n_queries, k)
    distances = np.full(len(query), np.inf)

    def measure(pairs: np.ndarray) -> None:
        pairs = pairs[np.isinf(distances[pairs])]
        pairs = pairs[np.argsort(row[pairs])]  # so that each reference row leaves memory once
        for block in row_blocks(*reference.shape):
            own = pairs[slice(*np.searchsorted(row[pairs], [block.start, block.stop]))]
            if len(own):
                distances[own] = _kernels.measure(
                    queries,
                    read_only(reference[block]),
                    query[own],
                    row[own] - block.start,
                    bounds.squared,
                )

    def find_nearest(is_open: np.ndarray) -> None:
        # With the k likeliest exact, only the others' own errors are left, which halves them.
        measure(likeliest[is_open].ravel())
        reach = distances[likeliest].max(axis=1) * bounds.unit * (1 + 1e-9)
        is_far = rough[query, row] - errors[query] - bounds.errors[row] > reach[query]
        measure(np.flatnonzero(is_open[query] & ~is_far))
        likeliest[is_open] = _kernels.select(query, distances, n_queries, k)[is_open]

    def unsettled(pairs: np.ndarray, certain: np.ndarray) -> np.ndarray:
        if request.settled is None:
            return np.ones(n_queries, dtype=bool)
        return ~request.settled(Shortlist(n_queries, query[pairs], row[pairs], certain))

    certain = state[query, row] == _kernels.CERTAIN
    if (is_open := unsettled(np.arange(len(query)), certain)).any():
        # Find who the k nearest are first. Only a close vote also needs their order.
        distances[certain] = 0
        find_nearest(is_open)
        distances[certain] = np.inf
        if (is_open := is_open & unsettled(likeliest.ravel(), np.ones(likeliest.size, bool))).any():
            measure(likeliest[is_open].ravel())
            likeliest[is_open] = _kernels.select(query, distances, n_queries, k)[is_open]
    return row[likeliest]
