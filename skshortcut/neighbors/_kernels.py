"""Compiled loops of the exact search.

They release the GIL and run on a thread pool: numba's own parallel runtime can kill forked
``DataLoader`` workers.
"""

import numpy as np

from skshortcut.neighbors._compiling import kernel

# Whether a reference row is among a query's k nearest, as far as the bounds can tell.
RULED_OUT = 0
POSSIBLE = 1
CERTAIN = 2

# These fast-math flags let sums be vectorised. The others would assume that there is no infinity.
_REORDER_SUMS = {"reassoc", "nsz"}


@kernel()
def accumulate_row(
    row: np.ndarray, total: np.ndarray, minimum: np.ndarray, maximum: np.ndarray
) -> None:
    """Update each column's running sum, minimum and maximum with one row."""
    for j in range(len(row)):
        total[j] += row[j]
        minimum[j] = min(minimum[j], row[j])
        maximum[j] = max(maximum[j], row[j])


@kernel(fastmath=_REORDER_SUMS)
def squared_norms(rows: np.ndarray) -> np.ndarray:
    """Sum each row's squares in float64."""
    norms = np.empty(len(rows))
    for i in range(len(rows)):
        row = rows[i]
        total = 0.0
        for j in range(len(row)):
            total += np.float64(row[j]) * np.float64(row[j])
        norms[i] = total
    return norms


@kernel(fastmath=_REORDER_SUMS)
def encode(
    rows: np.ndarray, offset: np.ndarray, scales: np.ndarray, codes: np.ndarray, errors: np.ndarray
) -> None:
    """Round ``(rows - offset) * scales`` to the bytes ``codes``.

    ``errors`` receives each row's sum of absolute errors, from both rounding and clipping.
    """
    for i in range(len(rows)):
        row = rows[i]
        code = codes[i]
        error = np.float32(0)
        for j in range(len(row)):
            scaled = (row[j] - offset[j]) * scales[j]
            non_negative = scaled if scaled > np.float32(0) else np.float32(0)
            clipped = non_negative if non_negative < np.float32(255) else np.float32(255)
            rounded = np.rint(clipped)
            code[j] = np.int32(rounded)
            error += abs(scaled - rounded)
        errors[i] = error


@kernel()
def _insert_sorted(buffer: np.ndarray, value: float) -> int:
    """Insert a value into a sorted buffer, after its equals, and return its position.

    The buffer's last value is dropped.
    """
    position = len(buffer) - 1
    while position > 0 and buffer[position - 1] > value:
        buffer[position] = buffer[position - 1]
        position -= 1
    buffer[position] = value
    return position


@kernel()
def classify(
    estimates: np.ndarray,
    query_errors: np.ndarray,
    row_errors: np.ndarray,
    allowed: np.ndarray,
    k: int,
    status: np.ndarray,
) -> None:
    """Mark the rows that are ``POSSIBLE`` or ``CERTAIN`` neighbours of each query.

    ``estimates[i, j]`` is within ``query_errors[i] + row_errors[j]`` of the true distance. A row is
    possible if its lower bound is at most the k-th smallest upper bound, and certain if its upper
    bound is below the (k+1)-th smallest lower bound.

    ``allowed`` and ``status`` have shape ``(n_queries, n_reference)``, and ``status`` must come
    filled with ``RULED_OUT``.
    """
    smallest_uppers = np.empty(k)
    smallest_lowers = np.empty(k + 1)
    for i in range(len(status)):
        smallest_uppers[:] = np.inf
        smallest_lowers[:] = np.inf
        estimate = estimates[i]
        is_allowed = allowed[i]
        for j in range(len(is_allowed)):
            if is_allowed[j]:
                if estimate[j] + row_errors[j] < smallest_uppers[k - 1]:
                    _insert_sorted(smallest_uppers, estimate[j] + row_errors[j])
                if estimate[j] - row_errors[j] < smallest_lowers[k]:
                    _insert_sorted(smallest_lowers, estimate[j] - row_errors[j])

        # The query's error counts twice: once for each of the two bounds that are compared.
        possible_cutoff = smallest_uppers[k - 1] + 2 * query_errors[i]
        certain_cutoff = smallest_lowers[k] - 2 * query_errors[i]
        for j in range(len(is_allowed)):
            # "not >" differs from "<=" in that a NaN rules nothing out.
            if is_allowed[j] and not estimate[j] - row_errors[j] > possible_cutoff:
                is_certain = estimate[j] + row_errors[j] < certain_cutoff
                status[i, j] = CERTAIN if is_certain else POSSIBLE


@kernel(fastmath=_REORDER_SUMS)
def _distance(a: np.ndarray, b: np.ndarray, squared: bool) -> float:
    """Return the squared L2 distance if ``squared``, and else the L1 distance, in float64."""
    total = 0.0
    if squared:
        for j in range(len(a)):
            difference = np.float64(a[j]) - np.float64(b[j])
            total += difference * difference
    else:
        for j in range(len(a)):
            total += abs(np.float64(a[j]) - np.float64(b[j]))
    return total


@kernel()
def paired_distances(
    queries: np.ndarray,
    rows: np.ndarray,
    query_indices: np.ndarray,
    row_indices: np.ndarray,
    squared: bool,
) -> np.ndarray:
    """Return the distance of each pair of ``queries[query_indices]`` and ``rows[row_indices]``."""
    distances = np.empty(len(query_indices))
    for pair in range(len(query_indices)):
        distances[pair] = _distance(queries[query_indices[pair]], rows[row_indices[pair]], squared)
    return distances


@kernel()
def add_l1_distances(queries: np.ndarray, rows: np.ndarray, unit: float, out: np.ndarray) -> None:
    """Add ``unit`` times the L1 distance of ``queries[i]`` and ``rows[j]`` to ``out[i, j]``."""
    for j in range(len(rows)):
        for i in range(len(queries)):
            out[i, j] += unit * _distance(queries[i], rows[j], False)


@kernel()
def nearest_pairs(
    query_indices: np.ndarray, distances: np.ndarray, n_queries: int, k: int
) -> np.ndarray:
    """Return the indices of each query's ``k`` nearest pairs, with shape ``(n_queries, k)``.

    Both arrays have an entry for each pair. The nearest comes first, and ties keep their order.
    """
    best_pairs = np.empty((n_queries, k), np.intp)
    best_distances = np.empty((n_queries, k))
    best_distances[:] = np.inf
    for pair in range(len(query_indices)):
        i = query_indices[pair]
        if distances[pair] < best_distances[i, k - 1]:
            position = _insert_sorted(best_distances[i], distances[pair])
            for later in range(k - 1, position, -1):
                best_pairs[i, later] = best_pairs[i, later - 1]
            best_pairs[i, position] = pair
    return best_pairs
