"""Results of pure functions, kept by a hash of all that they were given."""

import copy
import pickle
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
import xxhash

T = TypeVar("T")
_MOST_KEPT = 8
_KEPT: dict[str, Any] = {}
_LOCK = threading.Lock()


def remembered(compute: Callable[[], T], arrays: Iterable[np.ndarray], *settings: Any) -> T:
    """Return a small result that depends only on these numbers and plain settings.

    A repaired head leaves the layers as they were, so its audit asks much that the first one did.
    The key is the activations themselves, and not the model, so it cannot be out of date.
    """
    digest = xxhash.xxh3_128(pickle.dumps(settings))
    for values in arrays:
        digest.update(repr((values.shape, values.dtype)).encode())
        digest.update(np.ascontiguousarray(values).data)
    if (found := _KEPT.get(key := digest.hexdigest())) is None:
        found = compute()
        with _LOCK:
            _KEPT[key] = found
            if len(_KEPT) > _MOST_KEPT:
                del _KEPT[next(iter(_KEPT))]
    return copy.deepcopy(found)
