"""Sharing images among the workers of the active joblib backend."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import joblib

from skshortcut._runtime import copy_of
from skshortcut._utils.cluster import active_client, run_tasks
from skshortcut._utils.progress import Verbose, progress
from skshortcut.images import Images
from skshortcut.neighbors._internal import spans

# With more parts, less work is lost when a worker dies, but the model is sent more often.
PARTS_PER_WORKER = 4

# This bounds the images that are sent to a worker at once.
MAX_BATCHES_PER_PART = 200

Result = TypeVar("Result")


def has_workers() -> bool:
    """Say whether a ``joblib.parallel_config`` with a cluster or several workers is active."""
    return active_client() is not None or bool(joblib.effective_n_jobs(None) > 1)


def on_workers(
    work: Callable[[Any, Images, slice], Result],
    model_holder: Any,
    images: Images,
    batch_size: int,
    verbose: Verbose,
) -> Iterator[tuple[slice, Result]]:
    """Split the images into parts, and yield each part's rows and result, in order.

    The result is ``work(model_holder, images[rows], rows)``, for a copy of ``model_holder``. A part
    is a whole number of batches, so that each image is in the same batch as on one machine, and
    gets the same result.
    """
    n_parts = PARTS_PER_WORKER * joblib.effective_n_jobs(None)
    batches_per_part = min(MAX_BATCHES_PER_PART, math.ceil(len(images) / batch_size / n_parts))
    parts = list(spans(len(images), batch_size * batches_per_part))

    tasks = (
        joblib.delayed(_run_part)(work, model_holder, images.take(rows).detached(), rows)
        for rows in parts
    )
    results = progress(run_tasks(tasks), label="Parts", verbose=verbose, total=len(parts))
    yield from zip(parts, results, strict=True)


def _run_part(
    work: Callable[[Any, Images, slice], Result], model_holder: Any, images: Images, rows: slice
) -> Result:
    with joblib.parallel_config("sequential"):
        # A worker's threads may share one model, and would then trigger each other's hooks.
        return work(copy_of(model_holder), images, rows)
