"""Share queries among the workers of the active joblib backend."""

import math
from collections.abc import Callable

import joblib
import numpy as np

from skshortcut._utils.progress import Verbose, progress
from skshortcut.features import LayerFeatures
from skshortcut.neighbors._request import Exclusions, spans

_CHUNK_BYTES = 2**29
Work = Callable[[LayerFeatures, Exclusions, Verbose], np.ndarray]


def in_chunks(
    work: Work, feats: LayerFeatures, exclude: Exclusions, verbose: Verbose
) -> np.ndarray:
    """Return what ``work`` gives for all rows; outside ``joblib.parallel_config``, in one call."""
    n_workers = joblib.effective_n_jobs(None)
    if n_workers <= 1:
        return work(feats, exclude, verbose)
    n_chunks = max(n_workers, math.prod(feats.shape) * feats.dtype.itemsize // _CHUNK_BYTES)
    parts = list(spans(len(feats), -(-len(feats) // n_chunks)))
    bare = feats.replace(reference=None)
    tasks = (
        joblib.delayed(work)(bare[part], [(own[part], keys) for own, keys in exclude], False)
        for part in parts
    )
    results = joblib.Parallel(batch_size=1, return_as="generator")(tasks)
    shown = progress(results, label="Chunks", verbose=verbose, total=len(parts))
    return np.concatenate(list(shown))
