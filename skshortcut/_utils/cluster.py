"""Sending joblib's work to a Dask cluster."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import joblib
from joblib.parallel import get_active_backend

from skshortcut._utils.validation import import_extra


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Use the cluster at this address, if there is one."""
    if scheduler is None:
        yield
        return
    distributed = import_extra("distributed", "Running on a cluster")
    with distributed.Client(scheduler), joblib.parallel_config(backend="dask"):
        yield


def run_tasks(
    tasks: Iterable[Any], n_jobs: int | None = None, return_as: str = "generator"
) -> Iterator[Any]:
    """Yield the results of ``joblib.delayed`` calls, from the active backend."""
    if (client := active_client()) is None or joblib.effective_n_jobs(n_jobs) > 1 or n_jobs == 1:
        return joblib.Parallel(n_jobs, batch_size=1, return_as=return_as)(tasks)
    # joblib would keep the work of a cluster with one thread on this machine.
    calls = (partial(function, *args, **keywords) for function, args, keywords in tasks)
    return (client.submit(call, pure=False).result() for call in calls)


def active_client() -> Any:
    """Return the Dask client of joblib's active backend, or ``None``."""
    return getattr(get_active_backend()[0], "client", None)
