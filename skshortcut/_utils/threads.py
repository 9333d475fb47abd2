"""Threads for many small pieces of linear algebra, and settings that threads share."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_MOST_THREADS = 8  # each holds its own matrices
_thread_pools = cache(ThreadpoolController)  # finding the loaded libraries takes milliseconds


class SharedSetting:
    """Holds a setting of the whole process from the first thread's entry to the last one's exit."""

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting, self._held = setting, ExitStack()
        self._lock, self._n_inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_inside:
                self._held.enter_context(self._setting())
            self._n_inside += 1

    def __exit__(self, *error: Any) -> None:
        with self._lock:
            self._n_inside -= 1
            if not self._n_inside:
                self._held.close()


# Keeps numpy and scipy to the thread that calls them. Each has threads of its own otherwise, which
# wait on each other over small matrices.
serial_blas = SharedSetting(lambda: _thread_pools().limit(limits=1, user_api="blas"))


@contextmanager
def thread_map() -> Iterator[Callable[[Callable[..., Any], Iterable[Any]], Iterator[Any]]]:
    """Yield a ``map`` on as many threads as torch uses."""
    import torch

    with serial_blas:
        pool = ThreadPoolExecutor(min(torch.get_num_threads(), _MOST_THREADS))
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
