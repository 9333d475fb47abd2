"""Compiled loops of the exact search.

They release the GIL and run on a thread pool: numba's own parallel runtime can kill forked
``DataLoader`` workers.
"""

import numpy as np

from skshortcut.neighbors._compiling import kernel

OUT, POSSIBLE, CERTAIN = 0, 1, 2
_REORDER = {"reassoc", "nsz"}  # lets sums run on vector lanes, and keeps infinities meaningful


@kernel()
def include(row: np.ndarray, total: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    """Add a row to each column's running sum and range."""
    for j in range(len(row)):
        total[j] += row[j]
        low[j], high[j] = min(low[j], row[j]), max(high[j], row[j])


@kernel(fastmath=_REORDER)
def squared_lengths(rows: np.ndarray) -> np.ndarray:
    """Sum each row's squares in float64."""
    lengths = np.empty(len(rows))
    for i in range(len(rows)):
        row, total = rows[i], 0.0
        for j in range(len(row)):
            total += np.float64(row[j]) * np.float64(row[j])
        lengths[i] = total
    return lengths


@kernel(fastmath=_REORDER)
def encode(
    rows: np.ndarray, offset: np.ndarray, scales: np.ndarray, codes: np.ndarray, errors: np.ndarray
) -> None:
    """Round ``t = (row - offset) * scales`` to bytes; ``errors = sum(|t - code|)`` for each row."""
    for i in range(len(rows)):
        row, code = rows[i], codes[i]
        error = np.float32(0)
        for j in range(len(row)):
            exact = (row[j] - offset[j]) * scales[j]
            low = exact if exact > np.float32(0) else np.float32(0)
            nearest = np.rint(low if low < np.float32(255) else np.float32(255))
            code[j] = np.int32(nearest)
            error += abs(exact - nearest)
        errors[i] = error


@kernel()
def _insert(smallest: np.ndarray, value: float) -> int:
    """Put a value into a sorted buffer, after its equals, dropping the last; return its place."""
    place = len(smallest) - 1
    while place > 0 and smallest[place - 1] > value:
        smallest[place] = smallest[place - 1]
        place -= 1
    smallest[place] = value
    return place


@kernel()
def classify(
    rough: np.ndarray,
    query_errors: np.ndarray,
    row_errors: np.ndarray,
    allowed: np.ndarray,
    k: int,
    state: np.ndarray,
) -> None:
    """Mark what bounds allow, given ``|true - rough[i, j]| <= query_errors[i] + row_errors[j]``.

    A row is possible if its lower bound is at most the k-th smallest upper bound, and certain if
    its upper bound is below the (k+1)-th smallest lower bound.
    """
    uppers, lowers = np.empty(k), np.empty(k + 1)
    for i in range(len(state)):
        uppers[:] = np.inf
        lowers[:] = np.inf
        distance, may = rough[i], allowed[i]
        for j in range(len(may)):
            if may[j]:
                if distance[j] + row_errors[j] < uppers[k - 1]:
                    _insert(uppers, distance[j] + row_errors[j])
                if distance[j] - row_errors[j] < lowers[k]:
                    _insert(lowers, distance[j] - row_errors[j])
        reach = uppers[k - 1] + 2 * query_errors[i]
        safe = lowers[k] - 2 * query_errors[i]
        for j in range(len(may)):
            if may[j] and not distance[j] - row_errors[j] > reach:
                state[i, j] = CERTAIN if distance[j] + row_errors[j] < safe else POSSIBLE


@kernel(fastmath=_REORDER)
def _distance(a: np.ndarray, b: np.ndarray, squared: bool) -> float:
    total = 0.0
    if squared:
        for j in range(len(a)):
            gap = np.float64(a[j]) - np.float64(b[j])
            total += gap * gap
    else:
        for j in range(len(a)):
            total += abs(np.float64(a[j]) - np.float64(b[j]))
    return total


@kernel()
def measure(
    queries: np.ndarray, rows: np.ndarray, query: np.ndarray, row: np.ndarray, squared: bool
) -> np.ndarray:
    """Return the float64 distance from each ``queries[query[p]]`` to ``rows[row[p]]``."""
    distances = np.empty(len(query))
    for p in range(len(query)):
        distances[p] = _distance(queries[query[p]], rows[row[p]], squared)
    return distances


@kernel()
def add_distances(queries: np.ndarray, rows: np.ndarray, unit: float, out: np.ndarray) -> None:
    """Add ``unit`` times the float64 L1 distance of every pair."""
    for j in range(len(rows)):
        for i in range(len(queries)):
            out[i, j] += unit * _distance(queries[i], rows[j], False)


@kernel()
def select(query: np.ndarray, distances: np.ndarray, n_queries: int, k: int) -> np.ndarray:
    """Return the places of each query's k nearest pairs, nearest first, and ties in their order."""
    places, smallest = np.empty((n_queries, k), np.intp), np.empty((n_queries, k))
    smallest[:] = np.inf
    for p in range(len(query)):
        i = query[p]
        if distances[p] < smallest[i, k - 1]:
            place = _insert(smallest[i], distances[p])
            for later in range(k - 1, place, -1):
                places[i, later] = places[i, later - 1]
            places[i, place] = p
    return places
