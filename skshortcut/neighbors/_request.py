"""What every search algorithm is asked."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_BLOCK_ELEMENTS = 2**22
Exclusions = Sequence[tuple[np.ndarray, np.ndarray]]  # the keys of the queries and of the reference


class Shortlist(NamedTuple):
    """For some queries, every reference row that may be among the k nearest.

    ``query`` (from 0 to ``n_queries - 1``) and ``row`` list the pairs, and ``certain`` marks
    those that are among the k nearest for sure.
    """

    n_queries: int
    query: np.ndarray
    row: np.ndarray
    certain: np.ndarray


@dataclass(frozen=True)
class Request:
    """One search: the chosen ``rows`` of ``queries`` against a reference."""

    queries: np.ndarray
    rows: np.ndarray
    k: int
    exclude: Exclusions
    settled: Callable[[Shortlist], np.ndarray] | None

    def values(self, part: slice) -> np.ndarray:
        """Return some of the chosen queries as float32; a run of rows is not copied."""
        rows = self.rows[part]
        is_run = len(rows) and rows[0] >= 0 and (np.diff(rows) == 1).all()
        chosen = self.queries[slice(rows[0], rows[-1] + 1) if is_run else rows]
        return np.asarray(chosen, dtype=np.float32, order="C")

    def allowed(self, part: slice, n_reference: int) -> np.ndarray:
        """Mark the reference rows that each of some queries may have as neighbours."""
        rows = self.rows[part]
        allowed = np.ones((len(rows), n_reference), dtype=bool)
        for query_keys, reference_keys in self.exclude:
            allowed &= query_keys[rows, None] != reference_keys
        return allowed

    def fewest_allowed(self, n_reference: int) -> int:
        """Count the possible neighbours of the query that has fewest, if that may be below k."""
        most_barred = sum(np.unique(keys, return_counts=True)[1].max() for _, keys in self.exclude)
        if n_reference - most_barred >= self.k:
            return self.k
        parts = row_blocks(len(self.rows), n_reference)
        return min((self.allowed(p, n_reference).sum(axis=1).min() for p in parts), default=self.k)


def spans(length: int, step: int) -> Iterator[slice]:
    """Cut ``range(length)`` into slices."""
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def rows_per_block(width: int) -> int:
    """Say how many rows of this width to hold at a time."""
    return max(1, _BLOCK_ELEMENTS // max(width, 1))


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut the rows of a matrix into slices of a few million elements."""
    return spans(n_rows, rows_per_block(width))


def on_unit_sphere(
    rows: np.ndarray, *, is_reference: bool, out: np.ndarray | None = None
) -> np.ndarray:
    """Scale rows to length one, so that Euclidean order is cosine order.

    A zero reference row gets an axis of its own, which puts it at a right angle to every query.
    """
    result = np.empty((len(rows), rows.shape[1] + 1), dtype=np.float32) if out is None else out
    for part in row_blocks(len(rows), rows.shape[1]):
        block = np.asarray(rows[part], dtype=np.float32).astype(np.float64)
        length = np.linalg.norm(block, axis=1, keepdims=True)
        result[part, :-1] = block / np.where(length > 0, length, 1)
        result[part, -1] = (length[:, 0] == 0) & is_reference
    return result
