"""Rows that are all but equal, and whom a row's nearest neighbours resemble."""

import numpy as np

_WIDTH, _N_TABLES, _N_BITS, _REACH, _MOST_FITTED = 64, 24, 40, 4, 4000
_SHRINKAGE = 0.02


def unit_rows(values: np.ndarray) -> np.ndarray:
    """Scale each row to a length of one."""
    return values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-12)


def near_pairs(rows: np.ndarray, least_cosine: float, seed: int) -> np.ndarray:
    """Return pairs of rows that are alike in what sets them apart from the others.

    All chest X-rays look alike, so the rows are whitened first. Each is then compared with the few
    beside it in the order of a random hash, which takes time in proportion to their number.
    """
    rng = np.random.default_rng(seed)
    some = rows[rng.permutation(len(rows))[:_MOST_FITTED]].astype(np.float64)
    _, sizes, axes = np.linalg.svd(some - some.mean(axis=0), full_matrices=False)
    sizes, axes = sizes[:_WIDTH] ** 2, axes[:_WIDTH]
    whitening = (axes.T / np.sqrt(sizes + _SHRINKAGE * sizes.mean() + 1e-30)).astype(np.float32)
    white = unit_rows(rows @ whitening - (some.mean(axis=0) @ whitening).astype(np.float32))
    found = [np.empty((0, 2), dtype=np.intp)]
    for _ in range(_N_TABLES):
        signs = white @ rng.normal(size=(white.shape[1], _N_BITS)).astype(np.float32) > 0
        order = np.argsort(signs @ (1 << np.arange(_N_BITS)), kind="stable")
        ordered = white[order]
        for step in range(1, _REACH + 1):
            at = np.flatnonzero(
                np.einsum("ij,ij->i", ordered[:-step], ordered[step:]) > least_cosine
            )
            found.append(np.sort(np.c_[order[at], order[at + step]], axis=1))
    return np.unique(np.concatenate(found), axis=0)


def nearest_of_others(rows: np.ndarray, units: np.ndarray, k: int) -> np.ndarray:
    """Return each row's ``k`` nearest by cosine, among those of other patients."""
    unit, found = unit_rows(rows - rows.mean(axis=0)), []
    for part in np.array_split(np.arange(len(rows)), 1 + len(rows) // 512):
        cosines = np.where(units[part, None] == units, -np.inf, unit[part] @ unit.T)
        found.append(np.argpartition(-cosines, k - 1, axis=1)[:, :k])
    return np.concatenate(found)
