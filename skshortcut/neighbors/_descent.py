"""Approximate neighbours from pynndescent, with its input and output checked."""

import numpy as np

from skshortcut.neighbors._request import Request, on_unit_sphere, row_blocks

# The neighbours of each row in the graph.
_GRAPH_DEGREE = 30

# pynndescent's ``epsilon``: a larger one makes a query slower and more accurate.
_SEARCH_EPSILON = 0.2

# To make up for excluded rows, a query asks for up to this multiple of k extra neighbours.
_MAX_EXTRA_FACTOR = 4


class DescentGraph:
    """A nearest-neighbour graph over the reference, built by NN-descent."""

    def __init__(
        self, reference: np.ndarray, order: np.ndarray, metric: str, seed: int, n_threads: int
    ) -> None:
        import numba
        from pynndescent import NNDescent

        self.order = order
        self.cosine = metric == "cosine"
        # A copy, since pynndescent reorders its data; in the order that breaks ties, so that the
        # caller's row order does not matter.
        rows = self._as_graph_input(reference[order], is_reference=True)
        original_n_threads = numba.get_num_threads()
        try:
            self.graph = NNDescent(
                rows,
                metric="manhattan" if metric == "manhattan" else "euclidean",
                n_neighbors=min(_GRAPH_DEGREE, len(rows) - 1),
                random_state=seed,
                n_jobs=min(n_threads, original_n_threads),
            )
            self.graph.prepare()
        finally:
            numba.set_num_threads(original_n_threads)

    def _as_graph_input(self, rows: np.ndarray, *, is_reference: bool) -> np.ndarray:
        if self.cosine:
            return on_unit_sphere(rows, is_reference=is_reference)
        return np.array(rows, dtype=np.float32, order="C")

    def search(self, request: Request) -> np.ndarray:
        """Return the neighbours' indices, of shape ``(n_queries, k)``.

        A query for which the graph gives fewer than ``k`` valid neighbours gets a row of -1.
        """
        n_reference = len(self.order)
        n_queries = len(request.rows)
        n_features = request.queries.shape[1]
        k = request.k

        neighbors = np.full((n_queries, k), -1, dtype=np.intp)
        for batch in row_blocks(n_queries, max(n_reference, n_features)):
            allowed = request.allowed(batch, n_reference)
            max_excluded = int((~allowed).sum(axis=1).max())
            n_extra = min(max_excluded, _MAX_EXTRA_FACTOR * k)
            queries = self._as_graph_input(request.values(batch), is_reference=False)
            nodes, distances = self.graph.query(
                queries, k=min(k + n_extra, n_reference), epsilon=_SEARCH_EPSILON
            )
            for i in range(len(queries)):
                rows = self._valid_rows(nodes[i], distances[i], allowed[i])
                if len(rows) >= k:
                    neighbors[batch.start + i] = rows[:k]
        return neighbors

    def _valid_rows(
        self, nodes: np.ndarray, distances: np.ndarray, allowed: np.ndarray
    ) -> list[int]:
        """Turn the graph's answer to one query into distinct, allowed rows, nearest first."""
        is_valid = (nodes >= 0) & (nodes < len(self.order)) & np.isfinite(distances)
        nodes = nodes[is_valid]
        nearest_first = np.lexsort((nodes, distances[is_valid]))
        distinct_rows = dict.fromkeys(self.order[nodes[nearest_first]])
        return [row for row in distinct_rows if allowed[row]]
