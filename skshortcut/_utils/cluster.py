"""Sending joblib's work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib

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
