"""Allocating large arrays: in memory while ``max_memory`` allows, and else in a temporary file."""

import mmap
import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import numpy.typing as npt
import psutil

from skshortcut._utils.validation import check_number
from skshortcut.exceptions import ShortcutWarning

MaxMemory = int | float | str

# Up to this many bytes are allocated without asking the system what is free, which is slower.
SMALL_ALLOCATION_BYTES = 2**23

# A temporary file of this many bytes or more brings a warning.
_LARGE_SPILL = 10**9

# Where temporary files go if the usual folder is itself held in memory.
_OTHER_FOLDERS = ("/var/tmp",)

# Linux's control groups, and the list of those that this process belongs to.
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")

# The arrays that allocate put in memory and that are still in use. max_memory bounds their sum.
_arrays_in_memory: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()


def allocate(
    n_rows: int, widths: Mapping[str, int], dtype: npt.DTypeLike, max_memory: MaxMemory
) -> dict[str, np.ndarray]:
    """Return an array of zeros, of shape ``(n_rows, width)``, for each name in ``widths``.

    If they do not all fit ``max_memory``, they are all mapped to one temporary file.
    """
    n_bytes = n_rows * sum(widths.values()) * np.dtype(dtype).itemsize
    is_small = max_memory == "auto" and n_bytes <= SMALL_ALLOCATION_BYTES
    arrays = {}
    # Empty arrays always fit, even where the limit is already exceeded.
    if is_small or n_bytes <= max(0, memory_left(max_memory)):
        for name, width in widths.items():
            array = np.zeros((n_rows, width), dtype)
            _arrays_in_memory[id(array)] = array
            arrays[name] = array
        return arrays

    buffer = np.frombuffer(_map_temporary_file(n_bytes), dtype)
    start = 0
    for name, width in widths.items():
        stop = start + n_rows * width
        # Not np.memmap(file): joblib's workers would try to open that by name, and it has none.
        arrays[name] = buffer[start:stop].reshape(n_rows, width).view(np.memmap)
        start = stop
    return arrays


def allocate_matrix(
    shape: tuple[int, ...], dtype: npt.DTypeLike, max_memory: MaxMemory
) -> np.ndarray:
    """Return one matrix of zeros, as :func:`allocate` does."""
    arrays = allocate(shape[0], {"matrix": shape[1]}, dtype, max_memory)
    return np.asarray(arrays["matrix"])


def memory_left(max_memory: MaxMemory) -> float:
    """Return how many more bytes may be allocated; ``"auto"`` allows half of what is free now."""
    if max_memory == "auto":
        free_bytes = min([psutil.virtual_memory().available, *_free_bytes_in_cgroups()])
        return free_bytes / 2

    check_number("max_memory, unless it is 'auto',", max_memory, 0)
    used_bytes = 0
    # Unlike values(), valuerefs() is a snapshot, so other threads may allocate meanwhile.
    for reference in _arrays_in_memory.valuerefs():
        array = reference()
        if array is not None:
            used_bytes += array.nbytes
    return float(max_memory) - used_bytes


def _free_bytes_in_cgroups() -> Iterator[int]:
    """Yield what is left of the memory limit of each control group above this process.

    Containers and batch schedulers set these limits, and psutil does not see them.
    """
    for line in _read_if_present(_OWN_CGROUPS).splitlines():
        _, controller, group = line.split(":", 2)
        is_v1 = controller != ""  # cgroups v2 has a single hierarchy, which has no name
        limit_file = "memory.limit_in_bytes" if is_v1 else "memory.max"
        for ancestor in (Path(group), *Path(group).parents):
            folder = _CGROUPS / controller / ancestor.relative_to("/")
            limit = _read_if_present(folder / limit_file)
            if limit.isdigit():  # "max" means no limit
                yield int(limit) - _used_bytes_in_cgroup(folder, is_v1=is_v1)


def _used_bytes_in_cgroup(folder: Path, *, is_v1: bool) -> int:
    """Return what a control group uses, without the file cache, which the system can reclaim."""
    if is_v1:
        usage_file = "memory.usage_in_bytes"
        cache_keys = ("total_active_file", "total_inactive_file")
    else:
        usage_file = "memory.current"
        cache_keys = ("active_file", "inactive_file")

    usage = _read_if_present(folder / usage_file)
    if not usage.isdigit():
        # The group does not report its usage, so only that of this process can be counted.
        process = psutil.Process().memory_info()
        return process.rss - getattr(process, "shared", 0)

    lines = _read_if_present(folder / "memory.stat").splitlines()
    statistics = dict(line.split() for line in lines)
    cache_bytes = sum(int(statistics.get(key, 0)) for key in cache_keys)
    return int(usage) - cache_bytes


def _read_if_present(path: Path) -> str:
    if not os.access(path, os.R_OK):
        return ""
    return path.read_text().strip()


def _map_temporary_file(n_bytes: int) -> mmap.mmap:
    """Return a memory map of a new file of zeros, which disappears with the map."""
    gigabytes = f"{n_bytes / 1e9:.3g} GB"
    folder = _temporary_folder_on_disk()
    if folder is None:
        raise MemoryError(
            f"These features need {gigabytes}, which is more than may be held in memory, and the "
            f"temporary folder {tempfile.gettempdir()} is itself memory. Set TMPDIR to a folder on "
            "a disk."
        )
    free_bytes = shutil.disk_usage(folder).free
    if n_bytes > free_bytes:
        raise MemoryError(
            f"These features need {gigabytes}. That is more than may be held in memory, and more "
            f"than the {free_bytes / 1e9:.3g} GB free in {folder}. Use fewer images, fewer layers "
            "or a smaller pooled size, or set TMPDIR to a folder on a larger disk."
        )
    if n_bytes >= _LARGE_SPILL:
        warnings.warn(
            f"{gigabytes} of features are more than may be held in memory, so they go to a "
            f"temporary file in {folder}. To avoid that, use fewer images, fewer layers or a "
            "smaller pooled size.",
            ShortcutWarning,
            stacklevel=5,
        )

    # The file has no name, so the system frees it with the last array, even after a crash.
    with tempfile.TemporaryFile(prefix="skshortcut-", dir=folder) as file:
        file.truncate(n_bytes)
        if hasattr(os, "posix_fallocate"):
            # Reserve the space now: writing to a map on a disk that has filled kills the process.
            os.posix_fallocate(file.fileno(), 0, n_bytes)
        return mmap.mmap(file.fileno(), n_bytes)


def _temporary_folder_on_disk() -> str | None:
    for folder in (tempfile.gettempdir(), *_OTHER_FOLDERS):
        if os.access(folder, os.W_OK) and not _is_in_memory(folder):
            return folder
    return None


def _is_in_memory(folder: str) -> bool:
    """Return whether a folder is on a file system that is held in memory."""
    # Of several mounts at one point, the last hides the others.
    file_systems = {
        Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)
    }
    path = Path(folder).resolve()
    for ancestor in (path, *path.parents):
        if ancestor in file_systems:
            return file_systems[ancestor] in ("tmpfs", "ramfs")
    return False
