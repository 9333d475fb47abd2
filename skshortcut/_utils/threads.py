"""Threads for many small pieces of linear algebra."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

_MOST_THREADS = 8  # each holds its own matrices
_thread_pools = cache(ThreadpoolController)  # finding the loaded libraries takes milliseconds


def serial_blas() -> AbstractContextManager[Any]:
    """Keep numpy and scipy to the thread that calls them."""
    return _thread_pools().limit(limits=1, user_api="blas")


@contextmanager
def thread_map() -> Iterator[Callable[[Callable[..., Any], Iterable[Any]], Iterator[Any]]]:
    """Yield a ``map`` on as many threads as torch uses.

    numpy and scipy each have threads of their own, which wait on each other over small matrices.
    """
    with serial_blas():
        pool = ThreadPoolExecutor(min(torch.get_num_threads(), _MOST_THREADS))
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
