"""Approximate neighbours from pynndescent, with its input and output checked."""

import numpy as np

from skshortcut.neighbors._request import Request, on_unit_sphere, row_blocks


class DescentGraph:
    """A nearest-neighbour graph over the reference."""

    def __init__(
        self, reference: np.ndarray, order: np.ndarray, metric: str, seed: int, n_threads: int
    ) -> None:
        import numba
        from pynndescent import NNDescent

        self.order = order
        self.cosine = metric == "cosine"
        # A copy, since pynndescent reorders its data; in the tie order, so that the caller's row
        # order does not matter.
        rows = self._prepare(reference[order], is_reference=True)
        threads_before = numba.get_num_threads()
        try:
            self.graph = NNDescent(
                rows,
                metric="manhattan" if metric == "manhattan" else "euclidean",
                n_neighbors=min(30, len(rows) - 1),
                random_state=seed,
                n_jobs=min(n_threads, threads_before),
            )
            self.graph.prepare()
        finally:
            numba.set_num_threads(threads_before)

    def _prepare(self, rows: np.ndarray, *, is_reference: bool) -> np.ndarray:
        if self.cosine:
            return on_unit_sphere(rows, is_reference=is_reference)
        return np.array(rows, dtype=np.float32, order="C")

    def search(self, request: Request) -> np.ndarray:
        """Return neighbours, or -1 throughout for a query that got fewer than k valid ones."""
        size, k = len(self.order), request.k
        neighbors = np.full((len(request.rows), k), -1, dtype=np.intp)
        for part in row_blocks(len(neighbors), max(size, request.queries.shape[1])):
            allowed = request.allowed(part, size)
            spare = min(int((~allowed).sum(axis=1).max()), 4 * k)
            queries = self._prepare(request.values(part), is_reference=False)
            found, distances = self.graph.query(queries, k=min(k + spare, size), epsilon=0.2)
            for i, (places, lengths) in enumerate(zip(found, distances, strict=True)):
                real = (places >= 0) & (places < size) & np.isfinite(lengths)
                ranked = places[real][np.lexsort((places[real], lengths[real]))]
                rows = [row for row in dict.fromkeys(self.order[ranked]) if allowed[i, row]]
                if len(rows) >= k:
                    neighbors[part.start + i] = rows[:k]
        return neighbors
