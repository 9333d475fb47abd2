"""A small cache of results, by a hash of everything that they were computed from.

Repairing a model's head leaves its layers as they were. The audit of the repaired model then need
not measure depth or decode the attributes again. The key is the activations themselves, and not the
model, so an entry cannot be out of date.
"""

import copy
import pickle
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
import xxhash

T = TypeVar("T")

MAX_ENTRIES = 8  # the depths and the decoding of four audits

_CACHE: dict[str, Any] = {}
_LOCK = threading.Lock()


def cached_result(compute: Callable[[], T], arrays: Iterable[np.ndarray], *settings: Any) -> T:
    """Return a copy of ``compute()``, which must depend only on the arrays and plain settings."""
    digest = xxhash.xxh3_128(pickle.dumps(settings))
    for values in arrays:
        digest.update(repr((values.shape, values.dtype)).encode())
        digest.update(np.ascontiguousarray(values).data)
    key = digest.hexdigest()

    result = _CACHE.get(key)
    if result is None:
        result = compute()
        with _LOCK:
            _CACHE[key] = result
            if len(_CACHE) > MAX_ENTRIES:
                oldest_key = next(iter(_CACHE))
                del _CACHE[oldest_key]
    return copy.deepcopy(result)
