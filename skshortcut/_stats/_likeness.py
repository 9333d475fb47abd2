"""Cosine similarity between rows of features: near-copies, and nearest neighbours."""

import numpy as np

# Whitening keeps this many principal components, and finds them from a sample of this many rows.
N_COMPONENTS = 64
MAX_ROWS_FOR_WHITENING = 4000

# This share of the mean variance is added to each component's, so that noise is not magnified.
WHITENING_RIDGE = 0.02

# Each hash is another chance to find a pair, at the cost of one sort.
N_HASHES = 24

# So many bits that unrelated rows hardly ever share a hash; they must fit in one integer.
BITS_PER_HASH = 40

# A row is compared with this many of those that follow it in the order of a hash.
N_FOLLOWING_ROWS = 4

# Bounds the memory that the similarities to all rows take.
ROWS_PER_CHUNK = 512

# These keep a row of zeros, and a matrix of equal rows, from being divided by zero.
MIN_NORM = 1e-12
MIN_VARIANCE = 1e-30


def unit_rows(values: np.ndarray) -> np.ndarray:
    """Scale each row of a matrix to a Euclidean length of one. A row of zeros stays as it is."""
    norms = np.linalg.norm(values, axis=1, keepdims=True)
    return values / norms.clip(MIN_NORM)


def _whiten(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the rows' leading principal components, scaled to about equal variances."""
    sample = rows[rng.permutation(len(rows))[:MAX_ROWS_FOR_WHITENING]].astype(np.float64)
    mean = sample.mean(axis=0)
    _, singular_values, components = np.linalg.svd(sample - mean, full_matrices=False)
    variances = singular_values[:N_COMPONENTS] ** 2
    scales = np.sqrt(variances + WHITENING_RIDGE * variances.mean() + MIN_VARIANCE)
    projection = (components[:N_COMPONENTS].T / scales).astype(np.float32)
    return rows @ projection - (mean @ projection).astype(np.float32)


def near_pairs(rows: np.ndarray, min_cosine: float, seed: int) -> np.ndarray:
    """Find pairs of rows that are alike in what sets them apart from the other rows.

    All chest X-rays look alike, so the rows are whitened first. They are then sorted by hashes of
    random hyperplanes (Charikar 2002), and only rows that land close together are compared. That
    takes about linear time, and may miss a pair. Which one depends on the seed and on the order of
    the rows, so pass them in the order of their ids.

    Parameters
    ----------
    rows : ndarray of shape (n_rows, n_features)
    min_cosine : float
        The cosine similarity, after whitening, that a pair must exceed.
    seed : int

    Returns
    -------
    ndarray of int, of shape (n_pairs, 2)
        Each pair once, with the smaller index first.
    """
    rng = np.random.default_rng(seed)
    directions = unit_rows(_whiten(rows, rng))
    bit_values = 1 << np.arange(BITS_PER_HASH)

    pairs = []
    for _ in range(N_HASHES):
        hyperplanes = rng.normal(size=(directions.shape[1], BITS_PER_HASH)).astype(np.float32)
        hashes = (directions @ hyperplanes > 0) @ bit_values
        order = np.argsort(hashes, kind="stable")
        ordered = directions[order]
        for offset in range(1, N_FOLLOWING_ROWS + 1):
            cosines = np.einsum("ij,ij->i", ordered[:-offset], ordered[offset:])
            matches = np.flatnonzero(cosines > min_cosine)
            pairs.append(np.column_stack([order[matches], order[matches + offset]]))
    return np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)


def nearest_of_others(rows: np.ndarray, patients: np.ndarray, k: int) -> np.ndarray:
    """Find each row's nearest neighbours among other patients' rows, by cosine after centring.

    Parameters
    ----------
    rows : ndarray of shape (n_rows, n_features)
        A tie for the last place is broken by position, so pass them in the order of their ids.
    patients : ndarray of shape (n_rows,)
        The patients. Each must leave at least ``k`` rows of others.
    k : int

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
