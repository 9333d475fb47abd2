"""Room for large arrays: in memory while all of them fit, and else in a temporary file."""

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
# What allocate has put in memory and is still in use; max_memory bounds the sum.
_HELD: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()
_OTHER_FOLDERS = ("/var/tmp",)
_LARGE_SPILL = 10**9
_SLIGHT = 2**23  # bytes that are quicker to fill than it is to ask the system what is free
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def memory_left(max_memory: MaxMemory) -> float:
    """Say how many more bytes may go in memory; ``"auto"`` is half of what is free now."""
    if max_memory == "auto":
        return min([psutil.virtual_memory().available, *_left_in_containers()]) / 2
    check_number("max_memory, unless it is 'auto',", max_memory, 0)
    held = (reference() for reference in _HELD.valuerefs())
    return float(max_memory) - sum(array.nbytes for array in held if array is not None)


def _left_in_containers() -> Iterator[int]:
    """Yield what is left of each container's or batch scheduler's limit; psutil sees neither."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for level in (Path(group), *Path(group).parents):
            folder = _CGROUPS / controller / level.relative_to("/")
            if (limit := _content(folder / name)).isdigit():
                yield int(limit) - _used_in(folder, is_old=bool(controller))


def _used_in(cgroup: Path, *, is_old: bool) -> int:
    """Count what all of its processes use, less the files' pages that the system can take back."""
    usage = _content(cgroup / ("memory.usage_in_bytes" if is_old else "memory.current"))
    if not usage.isdigit():
        own = psutil.Process().memory_info()
        return own.rss - getattr(own, "shared", 0)
    counts = dict(line.split() for line in _content(cgroup / "memory.stat").splitlines())
    prefix = "total_" if is_old else ""
    return int(usage) - sum(int(counts.get(f"{prefix}{k}_file", 0)) for k in ("active", "inactive"))


def _content(file: Path) -> str:
    return file.read_text().strip() if os.access(file, os.R_OK) else ""


def allocate(
    n_rows: int, widths: Mapping[str, int], dtype: npt.DTypeLike, max_memory: MaxMemory
) -> dict[str, np.ndarray]:
    """Return one array of zeros for each width."""
    needed = n_rows * sum(widths.values()) * np.dtype(dtype).itemsize
    is_slight = max_memory == "auto" and needed <= _SLIGHT
    if is_slight or needed <= max(0, memory_left(max_memory)):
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


def _is_memory(folder: str) -> bool:
    mounts = [
        m
        for m in psutil.disk_partitions(all=True)
        if Path(folder).resolve().is_relative_to(m.mountpoint)
    ]
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return innermost is not None and innermost.fstype in ("tmpfs", "ramfs")


def _folder_on_disk(size: int) -> str:
    for folder in (tempfile.gettempdir(), *_OTHER_FOLDERS):
        if os.access(folder, os.W_OK) and not _is_memory(folder):
            return folder
    raise MemoryError(
        f"These features need {size / 1e9:.3g} GB, which is more than max_memory allows, and the "
        f"temporary folder {tempfile.gettempdir()} is itself memory. Point TMPDIR at a disk."
    )


def _mapped_file(size: int) -> mmap.mmap:
    folder = _folder_on_disk(size)
    if size > (free := shutil.disk_usage(folder).free):
        raise MemoryError(
            f"These features need {size / 1e9:.3g} GB, which is more than max_memory allows and "
            f"than the {free / 1e9:.3g} GB free in {folder}. Use fewer layers or images or a "
            "smaller pool, or point TMPDIR at a larger disk."
        )
    if size >= _LARGE_SPILL:
        warnings.warn(
            f"{size / 1e9:.3g} GB of features do not fit max_memory, and go to a temporary file in "
            f"{folder}. Use fewer layers or images or a smaller pool to avoid that.",
            ShortcutWarning,
            stacklevel=5,
        )
    # The file has no name, so the system frees it with the last array, even after a crash.
    with tempfile.TemporaryFile(prefix="skshortcut-", dir=folder) as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # or a disk that fills later would kill the process
            os.posix_fallocate(file.fileno(), 0, size)
        return mmap.mmap(file.fileno(), size)
