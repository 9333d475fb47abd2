"""Share images among the workers of the active joblib backend."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import joblib

from skshortcut._runtime import copy_of
from skshortcut._utils.cluster import active_client, run_tasks
from skshortcut._utils.progress import Verbose, progress
from skshortcut.images import Images
from skshortcut.neighbors._internal import spans

_PARTS_FOR_A_WORKER = 4  # a worker that dies loses one; each is sent the model and the reference
_MOST_BATCHES = 200
Result = TypeVar("Result")


def is_shared() -> bool:
    """Say whether a ``joblib.parallel_config`` with a cluster or several workers is active."""
    return active_client() is not None or bool(joblib.effective_n_jobs(None) > 1)


def on_workers(
    work: Callable[[Any, Images, slice], Result],
    owner: Any,
    images: Images,
    batch_size: int,
    verbose: Verbose,
) -> Iterator[tuple[slice, Result]]:
    """Yield each part's rows with ``work(owner, its images, its rows)``, in order.

    A part is a whole number of batches, so every image meets the arithmetic of one machine.
    """
    n_parts = _PARTS_FOR_A_WORKER * joblib.effective_n_jobs(None)
    step = batch_size * min(_MOST_BATCHES, math.ceil(len(images) / batch_size / n_parts))
    parts = list(spans(len(images), step))
    tasks = (joblib.delayed(_alone)(work, owner, images.take(p).detached(), p) for p in parts)
    shown = progress(run_tasks(tasks), label="Parts", verbose=verbose, total=len(parts))
    yield from zip(parts, shown, strict=True)


def _alone(work: Callable[..., Result], owner: Any, *arguments: Any) -> Result:
    with joblib.parallel_config("sequential"):
        # A worker's threads may share one model, and each would then hear the others' hooks.
        return work(copy_of(owner), *arguments)
