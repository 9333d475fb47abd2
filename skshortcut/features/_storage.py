"""Room for features: in memory while they fit, and else in a temporary file."""

import shutil
import tempfile
from collections.abc import Mapping

import numpy as np
import numpy.typing as npt
import psutil

from skshortcut._utils.validation import check_number

MaxMemory = int | float | str


def memory_budget(max_memory: MaxMemory) -> float:
    """Resolve ``max_memory`` to bytes; ``"auto"`` is half of what is free now."""
    if max_memory == "auto":
        return psutil.virtual_memory().available / 2
    check_number("max_memory, unless it is 'auto',", max_memory, 0)
    return float(max_memory)


def allocate(
    n_rows: int, widths: Mapping[str, int], dtype: npt.DTypeLike, max_memory: MaxMemory
) -> dict[str, np.ndarray]:
    """Return one uninitialised array per layer."""
    needed = n_rows * sum(widths.values()) * np.dtype(dtype).itemsize
    if needed <= memory_budget(max_memory):
        return {name: np.empty((n_rows, width), dtype) for name, width in widths.items()}
    folder = tempfile.gettempdir()
    if needed > (free := shutil.disk_usage(folder).free):
        raise MemoryError(
            f"These features need {needed / 1e9:.1f} GB, which is more than max_memory allows and "
            f"than the {free / 1e9:.1f} GB free in {folder}. Use fewer layers or images or a "
            "smaller pool, or point TMPDIR at a larger disk."
        )
    # The file has no name, so the system frees it with the last array, even after a crash.
    with tempfile.TemporaryFile(prefix="skshortcut-") as file:
        whole = np.memmap(file, dtype, "w+", shape=n_rows * sum(widths.values()))
    parts = np.split(whole, n_rows * np.cumsum(list(widths.values()))[:-1])
    return {name: part.reshape(n_rows, -1) for name, part in zip(widths, parts, strict=True)}
