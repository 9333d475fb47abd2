"""Share queries among the workers of the active joblib backend."""

import math
from collections.abc import Callable

import joblib
import numpy as np

from skshortcut._utils.cluster import run_tasks
from skshortcut._utils.progress import Verbose, progress
from skshortcut.features import LayerFeatures
from skshortcut.features._internal import is_shared
from skshortcut.neighbors._internal import Exclusions, spans

_CHUNK_BYTES = 2**29
Work = Callable[[LayerFeatures, Exclusions, Verbose], np.ndarray]


def in_chunks(
    work: Work, feats: LayerFeatures, exclude: Exclusions, verbose: Verbose
) -> np.ndarray:
    """Return what ``work`` gives for all rows; outside ``joblib.parallel_config``, in one call."""
    if not is_shared():
        return work(feats, exclude, verbose)
    n_workers = joblib.effective_n_jobs(None)
    n_chunks = max(n_workers, math.prod(feats.shape) * feats.dtype.itemsize // _CHUNK_BYTES)
    parts = list(spans(len(feats), -(-len(feats) // n_chunks)))
    bare = feats.replace(reference=None)
    tasks = (
        joblib.delayed(work)(bare[part], [(own[part], keys) for own, keys in exclude], False)
        for part in parts
    )
    shown = progress(run_tasks(tasks), label="Chunks", verbose=verbose, total=len(parts))
    return np.concatenate(list(shown))
