"""Nearest neighbours among rows of features."""

import numpy as np
from sklearn.utils import gen_batches

# The approximate search runs on this many principal components, found from this many rows.
N_COMPONENTS = 64
MAX_ROWS_FOR_COMPONENTS = 4000

# A row is compared with about the product of these, 4,096 rows. Up to that many, none is left out.
ROWS_PER_CELL = 512
CELLS_PER_ROW = 8

# Bounds the memory that the similarities to all rows take.
ROWS_PER_CHUNK = 512

# Keeps a row of zeros from being divided by zero.
MIN_NORM = 1e-12


def unit_rows(values: np.ndarray) -> np.ndarray:
    """Scale each row of a matrix to a Euclidean length of one. A row of zeros stays as it is."""
    norms = np.linalg.norm(values, axis=1, keepdims=True)
    return values / norms.clip(MIN_NORM)


def _leading_components(rows: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Project the rows on the leading principal components of a sample of them."""
    mean = sample.mean(axis=0)
    _, _, components = np.linalg.svd(sample - mean, full_matrices=False)
    projection = components[:N_COMPONENTS].T
    return rows @ projection - mean @ projection


def _nearest(reference: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """Search by brute force. scikit-learn's would convert to float64, and take twice as long."""
    k = min(k, len(reference))
    half_squared_norms = (reference**2).sum(axis=1) / 2
    nearest = []
    for chunk in gen_batches(len(queries), ROWS_PER_CHUNK):
        # Half the squared distance, less a constant for each query, which leaves the order alone.
        keys = half_squared_norms - queries[chunk] @ reference.T
        lowest = np.argpartition(keys, k - 1, axis=1)[:, :k]
        order = np.take_along_axis(keys, lowest, axis=1).argsort(axis=1)
        nearest.append(np.take_along_axis(lowest, order, axis=1))
    return np.concatenate(nearest)


def approximate_neighbours(rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Find most of each row's nearest other rows, by Euclidean distance, in about linear time.

    This is an inverted file with multiple assignment. Random rows are the centres of cells, and
    each row is filed in the several cells that are nearest. Its neighbours are then looked for in
    the nearest cell only.

    Parameters
    ----------
    rows : ndarray of shape (n_rows, n_features)
        At least two rows. Which neighbours are missed depends on their order, so sort them by id.
    k : int
        The number of neighbours.
    seed : int
        Seeds the choice of the centres.

    Returns
    -------
    ndarray of int, of shape (n_rows, k)
        The nearest first. Where there are fewer than ``k``, the last one is repeated.
    """
    shuffled = np.random.default_rng(seed).permutation(len(rows))
    points = _leading_components(rows, rows[shuffled[:MAX_ROWS_FOR_COMPONENTS]])
    # All centres have one length, or those near the origin would draw most rows.
    centres = unit_rows(points[shuffled[::ROWS_PER_CELL]])
    cells = _nearest(centres, points, CELLS_PER_ROW)

    neighbours = np.empty((len(rows), k), dtype=np.int32)
    for cell in np.unique(cells[:, 0]):
        queries = np.flatnonzero(cells[:, 0] == cell)
        members = np.flatnonzero((cells == cell).any(axis=1))
        if len(members) <= k:
            members = np.arange(len(rows))
        nearest = members[_nearest(points[members], points[queries], k + 1)]

        # Drop the row itself, which need not come first where distances are equal.
        itself_last = np.argsort(nearest == queries[:, None], axis=1, kind="stable")
        others = np.take_along_axis(nearest, itself_last[:, :-1], axis=1)
        neighbours[queries] = np.pad(others, [(0, 0), (0, k - others.shape[1])], mode="edge")
    return neighbours


def nearest_of_others(rows: np.ndarray, patients: np.ndarray, k: int) -> np.ndarray:
    """Find each row's nearest neighbours among other patients' rows, by cosine after centring.

    Parameters
    ----------
    rows : ndarray of shape (n_rows, n_features)
        A tie for the last place is broken by position, so pass them in the order of their ids.
    patients : ndarray of shape (n_rows,)
        Each row's patient. For every patient, at least ``k`` rows must belong to other patients.
    k : int
        The number of neighbours.

    Returns
    -------
    ndarray of int, of shape (n_rows, k)
        The neighbours, in no particular order.
    """
    directions = unit_rows(rows - rows.mean(axis=0))
    n_chunks = 1 + len(rows) // ROWS_PER_CHUNK
    neighbours = []
    for chunk in np.array_split(np.arange(len(rows)), n_chunks):
        is_same_patient = patients[chunk, None] == patients
        cosines = np.where(is_same_patient, -np.inf, directions[chunk] @ directions.T)
        neighbours.append(np.argpartition(-cosines, k - 1, axis=1)[:, :k])
    return np.concatenate(neighbours)
