"""Sending joblib's tasks to a Dask cluster."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import joblib
from joblib.parallel import get_active_backend

from skshortcut._utils.validation import import_extra


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Make the Dask cluster at this address joblib's backend. With ``None``, do nothing."""
    if scheduler is None:
        yield
        return
    distributed = import_extra("distributed", "Running on a cluster")
    with distributed.Client(scheduler), joblib.parallel_config(backend="dask"):
        yield


def active_client() -> Any:
    """Return the Dask client of joblib's active backend, or ``None`` for any other backend."""
    backend, _ = get_active_backend()
    return getattr(backend, "client", None)


def run_tasks(
    tasks: Iterable[Any], n_jobs: int | None = None, return_as: str = "generator"
) -> Iterator[Any]:
    """Run ``joblib.delayed`` calls on the active backend, and yield their results.

    ``n_jobs`` and ``return_as`` are those of ``joblib.Parallel``.
    """
    client = active_client()
    wants_cluster = client is not None and n_jobs != 1
    if wants_cluster and joblib.effective_n_jobs(n_jobs) <= 1:
        # Given a cluster with a single thread, joblib would run the tasks on this machine.
        return _submit_one_by_one(client, tasks)
    return joblib.Parallel(n_jobs, batch_size=1, return_as=return_as)(tasks)


def _submit_one_by_one(client: Any, tasks: Iterable[Any]) -> Iterator[Any]:
    for function, args, kwargs in tasks:
        future = client.submit(partial(function, *args, **kwargs), pure=False)
        yield future.result()
