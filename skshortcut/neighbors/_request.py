"""The description of a search, and the helpers that all algorithms use to read rows in blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# Matrices are processed in blocks of about this many elements, to limit memory.
_BLOCK_ELEMENTS = 2**22

# Pairs of (query keys, reference keys). A query never gets a neighbour with the same key.
Exclusions = Sequence[tuple[np.ndarray, np.ndarray]]


class Shortlist(NamedTuple):
    """For some queries, every reference row that may be among the k nearest.

    ``query`` (from 0 to ``n_queries - 1``) and ``row`` list the pairs, and ``certain`` marks
    those that are among the k nearest for sure.
    """

    n_queries: int
    query: np.ndarray
    row: np.ndarray
    certain: np.ndarray


# Given a shortlist, marks the queries whose neighbours need not be known any more precisely.
SettledCallback = Callable[[Shortlist], np.ndarray]


@dataclass(frozen=True)
class Request:
    """The arguments of ``NeighborIndex.search``. Only ``queries[rows]`` are searched for.

    The methods take a ``batch``, which is a slice of ``rows``.
    """

    queries: np.ndarray
    rows: np.ndarray
    k: int
    exclude: Exclusions
    settled: SettledCallback | None

    def values(self, batch: slice) -> np.ndarray:
        """Return a batch of queries as contiguous float32."""
        rows = self.rows[batch]
        are_consecutive = len(rows) > 0 and (np.diff(rows) == 1).all()
        # A slice does not copy, but it would silently drop the rows that are out of bounds.
        can_slice = are_consecutive and rows[0] >= 0 and rows[-1] < len(self.queries)
        index = slice(rows[0], rows[-1] + 1) if can_slice else rows
        return np.asarray(self.queries[index], dtype=np.float32, order="C")

    def allowed(self, batch: slice, n_reference: int) -> np.ndarray:
        """Return a ``(batch size, n_reference)`` mask of the rows that are not excluded."""
        rows = self.rows[batch]
        allowed = np.ones((len(rows), n_reference), dtype=bool)
        for query_keys, reference_keys in self.exclude:
            allowed &= query_keys[rows, np.newaxis] != reference_keys
        return allowed

    def fewest_allowed(self, n_reference: int) -> int:
        """Return the smallest number of rows that any query is allowed, capped at ``k``."""
        # Usually the commonest keys are rare enough that there is no need to count.
        max_excluded = 0
        for _, reference_keys in self.exclude:
            _, counts = np.unique(reference_keys, return_counts=True)
            max_excluded += counts.max()
        if n_reference - max_excluded >= self.k:
            return self.k

        fewest = self.k
        for batch in row_blocks(len(self.rows), n_reference):
            n_allowed = self.allowed(batch, n_reference).sum(axis=1)
            fewest = min(fewest, n_allowed.min())
        return fewest


def spans(length: int, step: int) -> Iterator[slice]:
    """Cut ``range(length)`` into consecutive slices of at most ``step`` items."""
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def rows_per_block(width: int) -> int:
    """Return how many rows of this width fit in one block."""
    return max(1, _BLOCK_ELEMENTS // max(width, 1))


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut the rows of a matrix into slices of a few million elements."""
    return spans(n_rows, rows_per_block(width))


def on_unit_sphere(
    rows: np.ndarray, *, is_reference: bool, out: np.ndarray | None = None
) -> np.ndarray:
    """Scale rows to length one, so that Euclidean order is cosine order.

    The result has one more column, which is 1 for a reference row of zeros and otherwise 0. That
    puts such a row at a right angle to every query.
    """
    n_rows, n_features = rows.shape
    if out is None:
        out = np.empty((n_rows, n_features + 1), dtype=np.float32)
    for block in row_blocks(n_rows, n_features):
        values = np.asarray(rows[block], dtype=np.float32).astype(np.float64)
        norms = np.linalg.norm(values, axis=1, keepdims=True)
        out[block, :-1] = values / np.where(norms > 0, norms, 1)
        out[block, -1] = (norms[:, 0] == 0) & is_reference
    return out
