"""Fast approximate distances, with a proven bound on their error.

For query ``i`` and reference row ``j``, both classes guarantee that::

    |unit * true_distance[i, j] - estimates[i, j]| <= query_errors[i] + errors[j]

``compare`` returns ``estimates`` and ``query_errors``; ``unit`` and ``errors`` are attributes.
Where the attribute ``squared`` is true, the distances are squared.
"""

from collections.abc import Iterator
from concurrent.futures import Executor

import numpy as np

from skshortcut._utils.storage import MaxMemory, allocate_matrix
from skshortcut.neighbors._kernels import accumulate_row, add_l1_distances, encode, squared_norms
from skshortcut.neighbors._request import row_blocks, spans
from skshortcut.neighbors._sad import ALIGNMENT, byte_distances, empty_codes

# The unit roundoff of float32.
_EPSILON = 2.0**-24

# The spread of the reference is estimated from about this many of its rows and columns.
_N_SAMPLED_ROWS = 48
_N_SAMPLED_COLUMNS = 251

# At most this share of the columns is left out of the byte codes, as outliers.
_MAX_OUTLIER_SHARE = 1 / 128

# Outliers vary more than this many times as much as the 90th percentile of the columns.
_MIN_OUTLIER_RATIO = 4

# The columns in one float32 matrix product. Its rounding error grows with their number.
_COLUMNS_PER_PRODUCT = 4096

# Rows are centred if their mean is further from zero than this multiple of their spread.
_MAX_UNCENTRED_RATIO = 8


def read_only(rows: np.ndarray) -> np.ndarray:
    """Return rows as contiguous, read-only float32, so that each kernel is compiled only once."""
    view = np.ascontiguousarray(rows, dtype=np.float32).view()
    view.flags.writeable = False
    return view


def _blocks_for_threads(n_rows: int, n_features: int) -> Iterator[slice]:
    """Cut the reference into blocks of a quarter of the usual size, for the threads to share."""
    return row_blocks(n_rows, 4 * n_features)


def _sampled_rows(reference: np.ndarray) -> np.ndarray:
    """Return the indices of a few evenly spaced rows."""
    n_rows = len(reference)
    return np.linspace(0, n_rows - 1, min(n_rows, _N_SAMPLED_ROWS)).astype(int)


def _centre_and_spread(reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and its largest deviation from it, in a sample of the rows."""
    rows = _sampled_rows(reference)[::2]
    total = np.zeros(reference.shape[1])
    minimum = np.array(reference[0], dtype=np.float32, order="C")
    maximum = minimum.copy()
    for row in rows:
        accumulate_row(read_only(reference[row]), total, minimum, maximum)
    centre = total / len(rows)
    spread = np.maximum(maximum - centre, centre - minimum)
    return centre, spread


class ByteCodes:
    """L1 distances between rows that are quantised to bytes.

    Each column has its own offset, and all share one step. By the triangle inequality,
    ``| |q - r| - |code(q) - code(r)| | <= |q - code(q)| + |r - code(r)|``. Both errors on the
    right are measured, so the bound holds for any step, even one that clips large values. The step
    only decides how tight the bound is.

    A transformer has a few channels that dwarf the rest. Such outlier columns are not quantised,
    and their part of each distance is exact.
    """

    squared = False

    def __init__(self, reference: np.ndarray, pool: Executor, max_memory: MaxMemory) -> None:
        n_rows, n_features = reference.shape
        self._choose_grid(reference)
        self.codes = empty_codes(n_rows, n_features, max_memory)
        self.errors = np.empty(n_rows)
        n_outliers = len(self.outlier_columns)
        self.outlier_values = allocate_matrix((n_rows, n_outliers), np.float32, max_memory)

        def encode_block(block: slice) -> None:
            self.outlier_values[block] = self._encode(
                reference[block], self.codes[block], self.errors[block]
            )

        list(pool.map(encode_block, _blocks_for_threads(n_rows, n_features)))

    def _choose_grid(self, reference: np.ndarray) -> None:
        """Set the outlier columns, and the ``offset`` and ``scales`` that map values to 0..255."""
        centre, spread = _centre_and_spread(reference)
        self.outlier_columns = _outlier_columns(spread)
        step = _quantisation_step(reference, centre, self.outlier_columns)
        self.scales = np.full(len(centre), 1 / step, dtype=np.float32)
        self.unit = float(self.scales[0])

        # A column's centre gets the middle code, 128.
        # With zero on the grid, the zeros of a ReLU are coded without error.
        offset = (np.round(centre / step) - 128) * step
        self.offset = offset.clip(-3e38, 3e38).astype(np.float32)  # finite in float32

        # Outlier columns get the code 0, so they add nothing to the distance between codes.
        self.scales[self.outlier_columns] = 0
        self.offset[self.outlier_columns] = 0

    def _encode(self, rows: np.ndarray, codes: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Fill ``codes`` and ``errors``, and return the rows' values in the outlier columns."""
        rows = read_only(rows)
        n_features = rows.shape[1]
        encode(rows, self.offset, self.scales, codes, errors)
        outlier_values = rows.take(self.outlier_columns, axis=1)

        # Allow for the float32 rounding of each error's sum,
        errors *= np.exp((n_features + 8) * _EPSILON)
        # for that of each scaled value in the sum, with a margin over the largest code,
        errors += n_features * 1024 * _EPSILON
        # and for the float64 rounding of the outliers' distances.
        errors += 1e-9 * self.unit * np.abs(outlier_values).sum(axis=1, dtype=np.float64)
        return outlier_values

    def compare(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return estimated distances to the reference rows, and each query's error bound.

        The distances are padded: they have at least ``n_queries`` rows and ``n_reference`` columns.
        """
        n_queries, n_features = queries.shape
        codes = empty_codes(n_queries, n_features)
        query_errors = np.empty(n_queries)
        outlier_values = self._encode(queries, codes[:n_queries], query_errors)
        estimates = byte_distances(codes, self.codes)
        if len(self.outlier_columns):
            add_l1_distances(
                read_only(outlier_values), read_only(self.outlier_values), self.unit, estimates
            )
        return estimates, query_errors


def _outlier_columns(spread: np.ndarray) -> np.ndarray:
    """Return the indices of the few columns that vary far more than most.

    They are chosen in groups of ``ALIGNMENT`` adjacent columns. That is one channel of a feature
    map that was pooled to 8 by 8.
    """
    n_groups = len(spread) // ALIGNMENT
    max_outliers = int(n_groups * _MAX_OUTLIER_SHARE)
    if max_outliers == 0:
        return np.empty(0, dtype=np.intp)

    group_spread = spread[: n_groups * ALIGNMENT].reshape(n_groups, ALIGNMENT).max(axis=1)
    widest_first = np.argsort(group_spread)[::-1]
    percentile_90 = group_spread[widest_first[n_groups // 10]]
    candidates = widest_first[:max_outliers]
    is_outlier = group_spread[candidates] > _MIN_OUTLIER_RATIO * percentile_90
    first_columns = np.sort(candidates[is_outlier]) * ALIGNMENT
    return (first_columns[:, np.newaxis] + np.arange(ALIGNMENT)).ravel()


def _quantisation_step(
    reference: np.ndarray, centre: np.ndarray, outlier_columns: np.ndarray
) -> float:
    """Return a step for which most values lie within 127 steps of their column's centre."""
    n_features = len(centre)
    # An odd stride samples every position within a pooled channel.
    stride = (n_features // _N_SAMPLED_COLUMNS) | 1
    columns = np.arange(0, n_features, stride)
    columns = columns[~np.isin(columns, outlier_columns)]
    sample = reference[np.ix_(_sampled_rows(reference), columns)]
    deviations = np.abs(sample - centre[columns])

    # Rounding costs a quarter of a step for each value, so the best range clips about 1 in 500.
    # Each row counts once, or a few large rows would coarsen the grid for all.
    half_range = np.quantile(deviations.max(axis=1), 0.75)
    if half_range == 0:
        half_range = deviations.max()
    if half_range == 0:
        return 1.0
    return float(np.clip(half_range / 127, 1e-30, 1e30))  # its inverse must fit in float32


class InnerProducts:
    """Squared L2 distances, computed as ``|q|^2 + |r|^2 - 2 q.r`` with float32 matrix products.

    In any order of summation, the error of a product of ``n`` columns is below
    ``n * eps * |q| |r|``, and ``2 |q| |r| <= |q|^2 + |r|^2``. If the rows lie far from zero, or
    float32 could not hold their squares, they are first centred and scaled in a copy.
    """

    squared = True

    def __init__(self, reference: np.ndarray, pool: Executor, max_memory: MaxMemory) -> None:
        n_rows, n_features = reference.shape
        centre, spread = _centre_and_spread(reference)
        is_usable_as_is = (
            reference.dtype == np.float32
            and reference.flags.c_contiguous
            and 1e-9 < spread.max() < 1e9
            and np.linalg.norm(centre) <= _MAX_UNCENTRED_RATIO * np.linalg.norm(spread)
        )
        if is_usable_as_is:
            self.centre = None
            self.scale = np.float32(1)
            self.rows = reference
        else:
            self.centre = centre.astype(np.float32)
            self.scale = np.float32(1 / _nearby_power_of_two(spread.max()))  # scales exactly
            self.rows = allocate_matrix(reference.shape, np.float32, max_memory)
        self.unit = float(self.scale) ** 2
        self.squared_norms = np.empty(n_rows)
        self.errors = np.empty(n_rows)

        def prepare_block(block: slice) -> None:
            rows = self._centre_and_scale(reference[block], out=self.rows[block])
            self.squared_norms[block], self.errors[block] = _squared_norms_and_errors(rows)

        list(pool.map(prepare_block, _blocks_for_threads(n_rows, n_features)))

    def _centre_and_scale(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        if self.centre is None:
            return rows
        with np.errstate(over="ignore"):
            out = np.subtract(read_only(rows), self.centre, out=out)
            return np.multiply(out, self.scale, out=out)

    def compare(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return ``(n_queries, n_reference)`` estimated distances, and each query's error bound."""
        queries = self._centre_and_scale(queries)
        query_norms, query_errors = _squared_norms_and_errors(queries)
        products = np.zeros((len(queries), len(self.rows)), dtype=np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for columns in spans(queries.shape[1], _COLUMNS_PER_PRODUCT):
                # numpy and not torch, whose products a global setting can turn to bfloat16.
                products += queries[:, columns] @ self.rows[:, columns].T

        # The products of rows that have no bound may have overflowed.
        products[np.isinf(query_errors)] = 0
        products[:, np.isinf(self.errors)] = 0
        estimates = query_norms[:, np.newaxis] + self.squared_norms - 2 * products
        return estimates, query_errors


def _nearby_power_of_two(value: float) -> float:
    """Return a power of two near ``value`` that float32 can hold; 1 for zero or infinity."""
    if not 0 < value < np.inf:
        return 1.0
    exponent = int(np.clip(np.log2(value), -100, 100))
    return 2.0**exponent


def _squared_norms_and_errors(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's squared norm, and its part of the error bound of ``InnerProducts``."""
    norms = squared_norms(read_only(rows))
    n_features = rows.shape[1]
    # The roundings within one product, those of adding up the products, and a margin.
    n_roundings = min(n_features, _COLUMNS_PER_PRODUCT) + n_features // _COLUMNS_PER_PRODUCT + 16
    errors = np.expm1(n_roundings * _EPSILON) * norms + 1e-30  # the last term covers underflow

    # Rows whose products could overflow get no bound, and so are always measured exactly.
    is_bounded = norms < 1e36
    return np.where(is_bounded, norms, 0), np.where(is_bounded, errors, np.inf)
