"""Cheap distances that come with a proven bound on their error.

Each class gives ``rough[i, j]``, with
``|true * unit - rough[i, j]| <= query_errors[i] + errors[j]``.
"""

from concurrent.futures import Executor

import numpy as np

from skshortcut._utils.storage import MaxMemory, allocate_matrix
from skshortcut.neighbors._kernels import add_distances, encode, include, squared_lengths
from skshortcut.neighbors._request import row_blocks, spans
from skshortcut.neighbors._sad import ALIGNMENT, byte_distances, empty_codes

_EPSILON = 2.0**-24  # float32's unit roundoff
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 48, 251
_MOST_WILD, _WILD = 1 / 128, 4  # the share of runs set aside, and by what factor they stand out
_STRIP = 4096  # columns of one float32 product
_FURTHEST_UNCENTRED = 8  # the rows' length, as a multiple of their distance from their centre


def read_only(rows: np.ndarray) -> np.ndarray:
    """View rows as the one array type that the kernels are compiled for."""
    view = np.ascontiguousarray(rows, dtype=np.float32).view()
    view.flags.writeable = False
    return view


def _sampled_rows(reference: np.ndarray) -> np.ndarray:
    return np.linspace(0, len(reference) - 1, min(len(reference), _SAMPLE_ROWS)).astype(int)


def _centre_and_reach(reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean in some rows, and the furthest that they lie from it."""
    rows, total = _sampled_rows(reference)[::2], np.zeros(reference.shape[1])
    low, high = np.array(reference[[0, 0]], dtype=np.float32, order="C")
    for row in rows:
        include(read_only(reference[row]), total, low, high)
    centre = total / len(rows)
    return centre, np.maximum(high - centre, centre - low)


def _power_of_two(value: float) -> float:
    return 2.0 ** int(np.clip(np.log2(value), -100, 100)) if 0 < value < np.inf else 1.0


class ByteCodes:
    """L1 distances between rows rounded to bytes, with an offset per feature and one step.

    By the triangle inequality, ``| |q - r| - |code(q) - code(r)| | <= |q - code(q)| +
    |r - code(r)|``. Both errors are measured, so the bound holds for any step, also one that clips
    outliers: the step only decides how tight it is. A transformer has a few channels that dwarf
    the rest; such ``wild`` columns are not coded, and their part of each distance is exact.
    """

    squared = False

    def __init__(self, reference: np.ndarray, pool: Executor, max_memory: MaxMemory) -> None:
        self._choose_grid(reference)
        self.codes = empty_codes(len(reference), reference.shape[1], max_memory)
        self.errors = np.empty(len(reference))
        self.wild_values = allocate_matrix((len(reference), len(self.wild)), np.float32, max_memory)

        def work(part: slice) -> None:
            self.wild_values[part] = self._encode(
                reference[part], self.codes[part], self.errors[part]
            )

        list(pool.map(work, row_blocks(len(reference), 4 * reference.shape[1])))

    def _choose_grid(self, reference: np.ndarray) -> None:
        centre, reaches = _centre_and_reach(reference)
        self.wild = _wild_columns(reaches)
        # An odd step misses no position.
        columns = np.arange(0, len(centre), len(centre) // _SAMPLE_COLUMNS | 1)
        columns = columns[~np.isin(columns, self.wild)]
        spread = np.abs(reference[np.ix_(_sampled_rows(reference), columns)] - centre[columns])
        # Rounding costs a quarter step a value, so the best range clips about 1 value in 500.
        # Each row counts once, or a few large rows would coarsen the grid for all.
        reach = np.quantile(spread.max(axis=1), 0.75) or spread.max()
        step = float(np.clip(reach / 127, 1e-30, 1e30)) if reach else 1.0
        self.scales = np.full(len(centre), 1 / step, dtype=np.float32)
        self.unit = float(self.scales[0])
        # With zero on the grid, the zeros of a ReLU are coded without error.
        offset = (np.round(centre / step) - 128) * step
        self.offset = offset.clip(-3e38, 3e38).astype(np.float32)
        self.scales[self.wild] = self.offset[self.wild] = 0

    def _encode(self, rows: np.ndarray, codes: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Fill ``codes`` and ``errors``, and return the wild columns."""
        rows = read_only(rows)
        encode(rows, self.offset, self.scales, codes, errors)
        width, wild = rows.shape[1], rows.take(self.wild, axis=1)
        # Add the float32 rounding of that sum, and of each scaled value in it; then float64's.
        errors *= np.exp((width + 8) * _EPSILON)
        errors += width * 1024 * _EPSILON
        errors += 1e-9 * self.unit * np.abs(wild).sum(axis=1, dtype=np.float64)
        return wild

    def compare(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return rough distances to every reference row, and each query's share of the error."""
        codes, errors = empty_codes(*queries.shape), np.empty(len(queries))
        wild = self._encode(queries, codes[: len(queries)], errors)
        rough = byte_distances(codes, self.codes)
        if len(self.wild):
            add_distances(read_only(wild), read_only(self.wild_values), self.unit, rough)
        return rough, errors


def _wild_columns(reaches: np.ndarray) -> np.ndarray:
    """Choose the few runs of columns, a pooled channel long, that vary far more than most."""
    n_runs = len(reaches) // ALIGNMENT
    if not (most := int(n_runs * _MOST_WILD)):
        return np.empty(0, dtype=np.intp)
    runs = reaches[: n_runs * ALIGNMENT].reshape(n_runs, ALIGNMENT).max(axis=1)
    ranked = np.argsort(runs)[::-1]
    chosen = ranked[:most][runs[ranked[:most]] > _WILD * runs[ranked[n_runs // 10]]]
    return (np.sort(chosen)[:, None] * ALIGNMENT + np.arange(ALIGNMENT)).ravel()


class InnerProducts:
    """Squared L2 distances as ``|q|^2 + |r|^2 - 2 q.r``, by float32 products of strips of columns.

    In any order of summation a strip's error is below ``its width * eps * |q| |r|``, and
    ``2 |q| |r| <= |q|^2 + |r|^2``. Rows that lie far from zero, or whose squares float32 could not
    hold, are first centred and scaled in a copy.
    """

    squared = True

    def __init__(self, reference: np.ndarray, pool: Executor, max_memory: MaxMemory) -> None:
        centre, reaches = _centre_and_reach(reference)
        is_plain = (
            reference.dtype == np.float32
            and reference.flags.c_contiguous
            and 1e-9 < reaches.max() < 1e9
            and np.linalg.norm(centre) <= _FURTHEST_UNCENTRED * np.linalg.norm(reaches)
        )
        self.centre = None if is_plain else centre.astype(np.float32)
        self.scale = np.float32(1 if is_plain else 1 / _power_of_two(reaches.max()))
        self.unit = float(self.scale) ** 2
        self.rows = (
            reference if is_plain else allocate_matrix(reference.shape, np.float32, max_memory)
        )
        self.lengths, self.errors = np.empty((2, len(reference)))

        def work(part: slice) -> None:
            rows = self._centred(reference[part], self.rows[part])
            self.lengths[part], self.errors[part] = _lengths_and_errors(rows)

        list(pool.map(work, row_blocks(len(reference), 4 * reference.shape[1])))

    def _centred(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        if self.centre is None:
            return rows
        with np.errstate(over="ignore"):
            out = np.subtract(read_only(rows), self.centre, out=out)
            return np.multiply(out, self.scale, out=out)

    def compare(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return rough distances to every reference row, and each query's share of the error."""
        queries = self._centred(queries)
        lengths, errors = _lengths_and_errors(queries)
        products = np.zeros((len(queries), len(self.rows)), dtype=np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for strip in spans(queries.shape[1], _STRIP):
                # numpy and not torch, whose products a global setting can turn to bfloat16.
                products += queries[:, strip] @ self.rows[:, strip].T
        products[np.isinf(errors)] = products[:, np.isinf(self.errors)] = 0
        return lengths[:, None] + self.lengths - 2 * products, errors


def _lengths_and_errors(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lengths, width = squared_lengths(read_only(rows)), rows.shape[1]
    n_roundings = min(width, _STRIP) + width // _STRIP + 16
    errors = np.expm1(n_roundings * _EPSILON) * lengths + 1e-30
    # Rows whose products could overflow get no bound, and so are always measured exactly.
    is_bounded = lengths < 1e36
    return np.where(is_bounded, lengths, 0), np.where(is_bounded, errors, np.inf)
