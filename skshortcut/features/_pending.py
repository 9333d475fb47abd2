"""Features that are made a chunk at a time, for a step that keeps none of them."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from skshortcut._utils.progress import progress
from skshortcut._utils.storage import memory_left
from skshortcut.features._container import LayerFeatures
from skshortcut.features._sharing import is_shared, on_workers
from skshortcut.images import Images
from skshortcut.neighbors._request import spans

_CHUNK_BYTES = 2**28
Consumer = Callable[[LayerFeatures, slice], np.ndarray]


def feeds_a_stream(extractor: Any) -> bool:
    """Say whether ``transform`` was called by a Pipeline whose next step takes pending features.

    Only then may the work be put off: nobody else sees the result, and neither the model nor the
    images can change in between. A Pipeline does not tell its steps about one another.
    """
    frame: Any = inspect.currentframe()
    frame = frame.f_back.f_back
    if frame.f_globals.get("__name__") != Pipeline.__module__:
        return False  # reading a user's locals would keep deleted ones alive
    if not isinstance(caller := frame.f_locals.get("self"), Pipeline):
        return False
    steps = [step for _, step in caller.steps]
    following = [after for step, after in pairwise(steps) if step is extractor]
    return len(following) == 1 and "_takes_pending_features" in vars(type(following[0]))


@dataclass(frozen=True)
class PendingFeatures:
    """Some images, and the fitted extractor that will turn them into features."""

    extractor: Any
    images: Images
    groups: np.ndarray | None

    def feed(self, consumer: Consumer) -> np.ndarray:
        """Join what ``consumer(features, rows)`` gives for each chunk."""
        quiet = copy.copy(self.extractor)
        # A chunk is sized to fit, and the consumer has a reference of its own.
        quiet.verbose, quiet.reference_, quiet.max_memory = False, None, np.inf
        verbose, batch_size = self.extractor.verbose, self.extractor.batch_size
        room = np.clip(memory_left(self.extractor.max_memory), 0, _CHUNK_BYTES)
        batch_bytes = 4 * batch_size * sum(plan.width for plan in quiet.layer_plans_)
        stream = _Stream(
            quiet, consumer, self.groups, batch_size * max(1, int(room // batch_bytes))
        )
        if is_shared():
            parts = on_workers(_Stream.run, stream, self.images, batch_size, verbose)
            return np.concatenate([found for _, found in parts])
        return replace(stream, verbose=verbose).run(self.images, slice(0, len(self.images)))


@dataclass(frozen=True)
class _Stream:
    extractor: Any
    consumer: Consumer
    groups: np.ndarray | None
    step: int
    verbose: Any = False

    def run(self, images: Images, rows: slice) -> np.ndarray:
        found = []
        with progress(label="Images", verbose=self.verbose, total=len(images), unit="image") as bar:
            for part in spans(len(images), self.step):
                own = slice(rows.start + part.start, rows.start + part.stop)
                groups = None if self.groups is None else self.groups[own]
                found.append(
                    self.consumer(self.extractor.transform(images.take(part), groups=groups), own)
                )
                bar.update(part.stop - part.start)
        return np.concatenate(found)

    def __deepcopy__(self, memo: Any) -> "_Stream":
        """Copy the model, and share the consumer's reference, which is only read."""
        return replace(self, extractor=copy.deepcopy(self.extractor, memo))
