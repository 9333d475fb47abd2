"""Room for large arrays: in memory while all of them fit, and else in a temporary file."""

import mmap
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import numpy.typing as npt
import psutil

from skshortcut._utils.validation import check_number

MaxMemory = int | float | str
# What allocate has put in memory and is still in use; max_memory bounds the sum.
_HELD: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def memory_left(max_memory: MaxMemory) -> float:
    """Say how many more bytes may go in memory; ``"auto"`` is half of what is free now."""
    if max_memory == "auto":
        used = psutil.Process().memory_info()
        private = used.rss - getattr(used, "shared", 0)
        return min([psutil.virtual_memory().available, *(n - private for n in _limits())]) / 2
    check_number("max_memory, unless it is 'auto',", max_memory, 0)
    held = (reference() for reference in _HELD.valuerefs())
    return float(max_memory) - sum(array.nbytes for array in held if array is not None)


def _limits() -> Iterator[int]:
    """Yield the limits set by a container or a batch scheduler, which psutil does not see."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for level in (Path(group), *Path(group).parents):
            file = _CGROUPS / controller / level.relative_to("/") / name
            if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdigit():
                yield int(text)


def allocate(
    n_rows: int, widths: Mapping[str, int], dtype: npt.DTypeLike, max_memory: MaxMemory
) -> dict[str, np.ndarray]:
    """Return one array of zeros for each width."""
    needed = n_rows * sum(widths.values()) * np.dtype(dtype).itemsize
    if needed <= max(0, memory_left(max_memory)):
        arrays = {name: np.zeros((n_rows, width), dtype) for name, width in widths.items()}
        _HELD.update({id(array): array for array in arrays.values()})
        return arrays
    whole = np.frombuffer(_mapped_file(needed), dtype)
    parts = np.split(whole, n_rows * np.cumsum(list(widths.values()))[:-1])
    # Not np.memmap(file), which joblib would ask its workers to open by a name that it lacks.
    maps = (part.reshape(n_rows, -1).view(np.memmap) for part in parts)
    return dict(zip(widths, maps, strict=True))


def allocate_matrix(
    shape: tuple[int, ...], dtype: npt.DTypeLike, max_memory: MaxMemory
) -> np.ndarray:
    """Return one matrix of zeros."""
    return np.asarray(allocate(shape[0], {"": shape[1]}, dtype, max_memory)[""])


def _mapped_file(size: int) -> mmap.mmap:
    folder = tempfile.gettempdir()
    if size > (free := shutil.disk_usage(folder).free):
        raise MemoryError(
            f"These features need {size / 1e9:.3g} GB, which is more than max_memory allows and "
            f"than the {free / 1e9:.3g} GB free in {folder}. Use fewer layers or images or a "
            "smaller pool, or point TMPDIR at a larger disk."
        )
    # The file has no name, so the system frees it with the last array, even after a crash.
    with tempfile.TemporaryFile(prefix="skshortcut-") as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # or a disk that fills later would kill the process
            os.posix_fallocate(file.fileno(), 0, size)
        return mmap.mmap(file.fileno(), size)
