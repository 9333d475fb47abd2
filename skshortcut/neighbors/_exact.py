"""The exact search: scan with cheap bounds, then measure only what they leave open."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
from threadpoolctl import threadpool_limits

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

_MOST_QUERIES = 256


def exact_search(
    reference: np.ndarray, order: np.ndarray, metric: str, request: Request, n_threads: int
) -> np.ndarray:
    """Return the neighbours that a float64 brute force over the float32 rows would."""
    if metric == "cosine":
        reference = on_unit_sphere(reference, is_reference=True)
    squared = metric != "manhattan"
    n_queries = len(request.rows)
    neighbors = np.empty((n_queries, request.k), dtype=np.intp)

    def work(part: slice) -> None:
        queries = request.values(part)
        if metric == "cosine":
            queries = on_unit_sphere(queries, is_reference=False)
        distances, errors = bounds.compare(queries)
        allowed = request.allowed(part, len(reference))
        state = np.zeros(allowed.shape, dtype=np.uint8)
        _kernels.classify(distances, errors, bounds.errors, allowed, request.k, state)
        unsettled = np.arange(len(queries))
        if request.settled is not None:
            pairs = np.flatnonzero(state != _kernels.OUT)
            query, row = np.divmod(pairs, len(reference))
            certain = state.ravel()[pairs] == _kernels.CERTAIN
            unsettled = unsettled[~request.settled(Shortlist(len(queries), query, row, certain))]
        for block in row_blocks(len(reference), reference.shape[1]):
            rows = read_only(reference[block])
            _kernels.refine(queries, rows, block.start, state, unsettled, squared, distances)
        _kernels.select(distances, state, order, neighbors[part])

    # Equal parts, a whole number of them for each thread.
    largest = min(_MOST_QUERIES, rows_per_block(max(reference.shape)))
    n_parts = -(-n_queries // (largest * n_threads)) * n_threads
    one_blas_thread = threadpool_limits(1, user_api="blas") if squared else nullcontext()
    pool = ThreadPoolExecutor(n_threads)
    try:
        with one_blas_thread:
            bounds = InnerProducts(reference, pool) if squared else ByteCodes(reference, pool)
            list(pool.map(work, spans(n_queries, -(-n_queries // n_parts))))
    finally:
        pool.shutdown(cancel_futures=True)
    return neighbors
