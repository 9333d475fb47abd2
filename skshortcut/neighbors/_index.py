"""The public index, which validates a search and passes it to one of three algorithms."""

from dataclasses import replace

import joblib
import numpy as np
import torch

from skshortcut._utils.devices import DeviceLike, resolve_device
from skshortcut._utils.storage import MaxMemory
from skshortcut._utils.validation import check_choice, check_number
from skshortcut.neighbors._brute import brute_search
from skshortcut.neighbors._descent import DescentGraph
from skshortcut.neighbors._request import Exclusions, Request, SettledCallback

# Each accepted name of a metric, and the name used within this package.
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

    Read more in the :doc:`manual </reference/performance>`.

    Parameters
    ----------
    reference : ndarray of shape (n_rows, n_features)
        The rows to search among. The array is kept, and not copied. It may be a memory map.
    metric : {"manhattan", "euclidean", "cosine"}, default="manhattan"
        ``"l1"`` is another name for ``"manhattan"``, and ``"l2"`` for ``"euclidean"``.
    algorithm : {"auto", "brute", "nndescent"}, default="auto"
        ``"auto"`` is exact, and uses compiled code on the CPU and torch on a GPU. ``"brute"`` is
        exact, and uses torch everywhere. ``"nndescent"`` is approximate. On Apple's GPU, distances
        are computed in float32, so rows at almost the same distance may change places.
    order : ndarray of shape (n_rows,), default=None
        A permutation of the rows: among rows at the same distance, the earlier in it comes first.
    device : str or torch.device, default=None
        Where a search with torch runs. ``None`` means the CPU.
    n_jobs : int, default=-1
        The number of threads. -1 means one for each CPU, and ``None`` means one thread.
    seed : int, default=0
        Seeds the approximate graph.
    max_memory : int or "auto", default="auto"
        If the exact search's copy of the reference would exceed this many bytes of memory, it is
        kept in a temporary file.

    See Also
    --------
    skshortcut.PredictionDepth : Uses one index for each layer.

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
        if self.n_jobs is None:
            return 1
        if self.n_jobs < 0:
            return max(1, joblib.cpu_count() + 1 + self.n_jobs)
        check_number("n_jobs", self.n_jobs, 1, integer=True)
        return self.n_jobs

    def search(
        self,
        queries: np.ndarray,
        k: int,
        *,
        rows: np.ndarray | None = None,
        exclude: Exclusions = (),
        settled: SettledCallback | None = None,
    ) -> np.ndarray:
        """Return the indices of each query's ``k`` nearest reference rows, nearest first.

        Parameters
        ----------
        queries : ndarray of shape (n_queries, n_features)
            The rows whose neighbours are wanted. It may be a memory map, and is read in chunks.
        k : int
            The number of neighbours.
        rows : ndarray of int, default=None
            Search for these queries only.
        exclude : sequence of (query keys, reference keys), default=()
            A query never gets a neighbour whose key equals its own.
        settled : callable, default=None
            Lets the search skip work. It is given a :class:`Shortlist` of each query's possible
            neighbours, and returns a mask of the queries that need no more precision. Those get
            ``k`` of their listed rows, including all that are certain, in any order.

        Returns
        -------
        ndarray of shape (n_queries, k)
        """
        request = self._make_request(queries, k, rows, exclude, settled)
        if self.graph is None:
            return self._search_exactly(request)

        neighbors = self.graph.search(request)
        has_failed = neighbors[:, 0] < 0
        failed_request = replace(request, rows=request.rows[has_failed])
        neighbors[has_failed] = self._search_exactly(failed_request)
        return neighbors

    def search_on_device(
        self, queries: np.ndarray, k: int, *, exclude: Exclusions = ()
    ) -> torch.Tensor:
        """Search in plain torch, and leave the result on the device for the caller to fetch."""
        request = self._make_request(queries, k, rows=None, exclude=exclude, settled=None)
        return self._search_with_torch(request)

    def _make_request(
        self,
        queries: np.ndarray,
        k: int,
        rows: np.ndarray | None,
        exclude: Exclusions,
        settled: SettledCallback | None,
    ) -> Request:
        """Validate the arguments of a search."""
        n_reference, n_features = self.reference.shape
        check_number("k", k, 1, n_reference, integer=True)
        if queries.ndim != 2 or queries.shape[1] != n_features:
            raise ValueError(f"queries must have shape (N, {n_features}); got {queries.shape}.")

        if rows is None:
            rows = np.arange(len(queries))
        request = Request(queries, rows, int(k), exclude, settled)
        n_allowed = request.fewest_allowed(n_reference)
        if n_allowed < k:
            raise ValueError(
                f"A sample has only {n_allowed} possible neighbours among {n_reference} references "
                f"once its own copies and group are left out, and {k} are needed. Use more "
                "reference samples, from more groups, or lower n_neighbors."
            )
        return request

    def _search_with_torch(self, request: Request) -> torch.Tensor:
        return brute_search(self.reference, self.order, self.metric, request, self.device)

    def _search_exactly(self, request: Request) -> np.ndarray:
        if len(request.rows) == 0:
            return np.empty((0, request.k), dtype=np.intp)
        if self.use_torch:
            return self._search_with_torch(request).numpy(force=True)

        from skshortcut.neighbors._exact import exact_search  # numba is slow to import

        return exact_search(
            self.reference, self.order, self.metric, request, self._n_threads(), self.max_memory
        )
