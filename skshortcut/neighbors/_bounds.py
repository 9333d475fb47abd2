"""Cheap distances that come with a proven bound on their error.

Each class gives ``rough[i, j]``, with
``|true * unit - rough[i, j]| <= query_errors[i] + errors[j]``.
"""

from concurrent.futures import Executor

import numpy as np

from skshortcut._utils.storage import MaxMemory, allocate_matrix
from skshortcut.neighbors._kernels import encode
from skshortcut.neighbors._request import row_blocks
from skshortcut.neighbors._sad import byte_distances, empty_codes

_EPSILON = 2.0**-24  # float32's unit roundoff
_SAMPLE_ROWS = 64


def read_only(rows: np.ndarray) -> np.ndarray:
    """View rows as the one array type that the kernels are compiled for."""
    view = np.ascontiguousarray(rows, dtype=np.float32).view()
    view.flags.writeable = False
    return view


def _sample(reference: np.ndarray) -> np.ndarray:
    rows = np.linspace(0, len(reference) - 1, min(len(reference), _SAMPLE_ROWS)).astype(int)
    return np.asarray(reference[rows], dtype=np.float32)


def _power_of_two(value: float) -> float:
    return 2.0 ** int(np.clip(np.log2(value), -100, 100)) if 0 < value < np.inf else 1.0


class ByteCodes:
    """L1 distances between rows rounded to bytes, with an offset per feature and one step.

    By the triangle inequality, ``| |q - r| - |code(q) - code(r)| | <= |q - code(q)| +
    |r - code(r)|``. Both errors are measured, so the bound holds for any step, also one that clips
    outliers: the step only decides how tight it is.
    """

    squared = False

    def __init__(self, reference: np.ndarray, pool: Executor, max_memory: MaxMemory) -> None:
        self._choose_grid(_sample(reference))
        self.unit = float(self.scale)
        self.codes = empty_codes(len(reference), reference.shape[1], max_memory)
        self.errors = np.empty(len(reference))

        def work(part: slice) -> None:
            self._encode(reference[part], self.codes[part], self.errors[part])

        list(pool.map(work, row_blocks(len(reference), 4 * reference.shape[1])))

    def _choose_grid(self, sample: np.ndarray) -> None:
        centre = sample.mean(axis=0, dtype=np.float64)
        columns = slice(None, None, sample.shape[1] // 251 | 1)  # odd, to miss no position
        spread = np.abs(sample[:, columns] - centre[columns])
        # Rounding costs a quarter step a value, so the best range clips about 1 value in 500.
        reach = np.quantile(spread, 0.998) or spread.max()
        step = float(np.clip(reach / 127, 1e-30, 1e30)) if reach else 1.0
        self.scale = np.float32(1 / step)
        # With zero on the grid, the zeros of a ReLU are coded without error.
        offset = (np.round(centre / step) - 128) * step
        self.offset = offset.clip(-3e38, 3e38).astype(np.float32)

    def _encode(self, rows: np.ndarray, codes: np.ndarray, errors: np.ndarray) -> None:
        encode(read_only(rows), self.offset, self.scale, codes, errors)
        width = rows.shape[1]
        # Add the float32 rounding of that sum, and of each scaled value in it.
        errors *= np.exp((width + 8) * _EPSILON)
        errors += width * 1024 * _EPSILON

    def compare(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return rough distances to every reference row, and each query's share of the error."""
        codes, errors = empty_codes(*queries.shape), np.empty(len(queries))
        self._encode(queries, codes[: len(queries)], errors)
        return byte_distances(codes, self.codes), errors


class InnerProducts:
    """Squared L2 distances as ``|q|^2 + |r|^2 - 2 q.r``, with one float32 matrix product.

    In any order of summation the product's error is below ``width * eps * |q| |r|``, and
    ``2 |q| |r| <= |q|^2 + |r|^2``. Centring the rows first keeps those lengths small.
    """

    squared = True

    def __init__(self, reference: np.ndarray, pool: Executor, max_memory: MaxMemory) -> None:
        sample = _sample(reference)
        self.centre = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        spread = np.abs(sample[:8].astype(np.float64) - self.centre).max()
        self.scale = np.float32(1 / _power_of_two(spread))
        self.unit = float(self.scale) ** 2
        self.rows = allocate_matrix(reference.shape, np.float32, max_memory)
        self.lengths, self.errors = np.empty((2, len(reference)))

        def work(part: slice) -> None:
            self.lengths[part], self.errors[part] = self._centre(reference[part], self.rows[part])

        list(pool.map(work, row_blocks(len(reference), 16 * reference.shape[1])))

    def _centre(self, rows: np.ndarray, out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(over="ignore"):
            np.subtract(read_only(rows), self.centre, out=out)
            out *= self.scale
            lengths = np.einsum("ij,ij->i", out, out).astype(np.float64)
        # Rows whose products could overflow get no bound, and so are always measured exactly.
        unbounded = ~(lengths < 1e36)
        out[unbounded], lengths[unbounded] = 0, 0
        errors = np.expm1((2 * rows.shape[1] + 16) * _EPSILON) * lengths + 1e-30
        return lengths, np.where(unbounded, np.inf, errors)

    def compare(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return rough distances to every reference row, and each query's share of the error."""
        centred = np.empty_like(queries)
        lengths, errors = self._centre(queries, centred)
        # numpy and not torch, whose products a global setting can turn to bfloat16.
        return lengths[:, None] + self.lengths - 2 * (centred @ self.rows.T), errors
