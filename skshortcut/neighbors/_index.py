"""The front door to the three search algorithms."""

from collections.abc import Callable
from dataclasses import replace

import joblib
import numpy as np
import torch

from skshortcut._utils.devices import DeviceLike, resolve_device
from skshortcut._utils.storage import MaxMemory
from skshortcut._utils.validation import check_choice, check_number
from skshortcut.neighbors._brute import brute_search
from skshortcut.neighbors._descent import DescentGraph
from skshortcut.neighbors._request import Exclusions, Request, Shortlist

METRICS = {
    "manhattan": "manhattan",
    "l1": "manhattan",
    "euclidean": "euclidean",
    "l2": "euclidean",
    "cosine": "cosine",
}
ALGORITHMS = ("auto", "brute", "nndescent")


class NeighborIndex:
    """Find the nearest rows of a matrix of finite values, which is read as float32.

    Read more in the :doc:`user guide </performance>`.

    Parameters
    ----------
    reference : ndarray of shape (n_rows, n_features)
        Kept, not copied; it may be a memory map.
    metric : {"manhattan", "euclidean", "cosine"}, default="manhattan"
        ``"l1"`` and ``"l2"`` name the first two as well.
    algorithm : {"auto", "brute", "nndescent"}, default="auto"
        Exact with compiled kernels (on a GPU, with torch), exact in plain torch, or approximate.
    order : ndarray of shape (n_rows,), default=None
        A permutation of the rows: among rows equally far, the earlier in it is the nearer.
    device : str or torch.device, default=None
        Where the torch path runs.
    n_jobs : int, default=-1
        Threads, counted as joblib counts them.
    seed : int, default=0
        Seeds the approximate graph.
    max_memory : int or "auto", default="auto"
        Past this many bytes, the exact search keeps its copy of the reference in a temporary file.

    See Also
    --------
    skshortcut.PredictionDepth : Uses one for each layer.

    Examples
    --------
    >>> index = NeighborIndex(np.array([[0.0], [10.0], [4.0]]))
    >>> index.search(np.array([[9.0]]), k=2)
    array([[1, 2]])
    """

    def __init__(
        self,
        reference: np.ndarray,
        *,
        metric: str = "manhattan",
        algorithm: str = "auto",
        order: np.ndarray | None = None,
        device: DeviceLike = None,
        n_jobs: int | None = -1,
        seed: int = 0,
        max_memory: MaxMemory = "auto",
    ) -> None:
        check_choice("metric", metric, METRICS)
        check_choice("algorithm", algorithm, ALGORITHMS)
        self.reference = reference
        self.metric = METRICS[metric]
        self.device = resolve_device(device)
        self.use_torch = algorithm == "brute" or (algorithm == "auto" and self.device.type != "cpu")
        self.order = np.arange(len(reference)) if order is None else np.array(order, dtype=np.intp)
        self.n_jobs = n_jobs
        self.max_memory = max_memory
        self.graph = None
        if algorithm == "nndescent":
            self.graph = DescentGraph(reference, self.order, self.metric, seed, self._n_threads())

    def _n_threads(self) -> int:
        if self.n_jobs is not None and self.n_jobs < 0:
            return max(1, joblib.cpu_count() + 1 + self.n_jobs)
        check_number("n_jobs", 1 if self.n_jobs is None else self.n_jobs, 1, integer=True)
        return self.n_jobs or 1

    def search(
        self,
        queries: np.ndarray,
        k: int,
        *,
        rows: np.ndarray | None = None,
        exclude: Exclusions = (),
        settled: Callable[[Shortlist], np.ndarray] | None = None,
    ) -> np.ndarray:
        """Return the indices of each query's ``k`` nearest reference rows, nearest first.

        Parameters
        ----------
        queries : ndarray of shape (n_queries, n_features)
            May be a memory map; it is read in chunks.
        k : int
            The number of neighbours.
        rows : ndarray of int, default=None
            Search for these queries only.
        exclude : sequence of (query keys, reference keys), default=()
            A query never gets a neighbour whose key equals its own.
        settled : callable, default=None
            Given a :class:`Shortlist`, marks the queries for which any ``k`` of the listed rows
            that include the certain ones would do, in any order. Those are not re-ranked.

        Returns
        -------
        ndarray of shape (n_queries, k)
        """
        request = self._request(queries, k, rows, exclude, settled)
        if self.graph is None:
            return self._exact(request)
        neighbors = self.graph.search(request)
        failed = neighbors[:, 0] < 0
        neighbors[failed] = self._exact(replace(request, rows=request.rows[failed]))
        return neighbors

    def search_on_device(
        self, queries: np.ndarray, k: int, *, exclude: Exclusions = ()
    ) -> torch.Tensor:
        """Search in plain torch, and leave the result on the device for the caller to fetch."""
        return self._with_torch(self._request(queries, k, None, exclude, None))

    def _request(
        self,
        queries: np.ndarray,
        k: int,
        rows: np.ndarray | None,
        exclude: Exclusions,
        settled: Callable[[Shortlist], np.ndarray] | None,
    ) -> Request:
        size, width = self.reference.shape
        check_number("k", k, 1, size, integer=True)
        if queries.ndim != 2 or queries.shape[1] != width:
            raise ValueError(f"queries must have shape (N, {width}); got {queries.shape}.")
        chosen = np.arange(len(queries)) if rows is None else rows
        request = Request(queries, chosen, int(k), exclude, settled)
        if (fewest := request.fewest_allowed(size)) < k:
            raise ValueError(
                f"A sample has only {fewest} possible neighbours among {size} references once "
                f"its own copies and group are left out, and {k} are needed. Use more "
                "reference samples, from more groups, or lower n_neighbors."
            )
        return request

    def _with_torch(self, request: Request) -> torch.Tensor:
        return brute_search(self.reference, self.order, self.metric, request, self.device)

    def _exact(self, request: Request) -> np.ndarray:
        if not len(request.rows):
            return np.empty((0, request.k), dtype=np.intp)
        if self.use_torch:
            return self._with_torch(request).numpy(force=True)
        from skshortcut.neighbors._exact import exact_search  # numba is slow to import

        return exact_search(
            self.reference, self.order, self.metric, request, self._n_threads(), self.max_memory
        )
