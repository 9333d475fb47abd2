"""Running many small linear algebra problems on threads, and settings that threads share."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Bounds the memory of thread_map, since each thread holds its own matrices.
MAX_THREADS = 8


class SharedSetting:
    """A context manager for a process-wide setting, which several threads may be inside at once.

    The first thread to enter applies the setting, and the last to leave undoes it. If each thread
    did both, the first to leave would undo the setting for those still inside.

    Parameters
    ----------
    setting : callable
        Returns a context manager that applies the setting and undoes it.
    """

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting = setting
        self._exit_stack = ExitStack()
        self._lock = threading.Lock()
        self._n_inside = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._n_inside == 0:
                self._exit_stack.enter_context(self._setting())
            self._n_inside += 1

    def __exit__(self, *exc_info: Any) -> None:
        with self._lock:
            self._n_inside -= 1
            if self._n_inside == 0:
                self._exit_stack.close()


@cache
def _threadpool_controller() -> ThreadpoolController:
    """Find the loaded BLAS libraries, only once because that takes milliseconds."""
    return ThreadpoolController()


def _limit_blas_to_one_thread() -> AbstractContextManager[Any]:
    return _threadpool_controller().limit(limits=1, user_api="blas")


# Inside this context numpy and scipy start no threads. On small matrices, those only cost time.
serial_blas = SharedSetting(_limit_blas_to_one_thread)


@contextmanager
def thread_map() -> Iterator[Callable[[Callable[..., Any], Iterable[Any]], Iterator[Any]]]:
    """Yield a parallel ``map`` that runs on as many threads as torch uses, up to a maximum."""
    import torch

    with serial_blas:
        pool = ThreadPoolExecutor(min(torch.get_num_threads(), MAX_THREADS))
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)  # after an error, do not wait for the queued work
