"""The file format of saved features, version 1.

====================  ==========================================================================
8 bytes               ``SKSFEATS``
3 x 8 bytes           little-endian integers: format version, header length, XXH3 of the header
header                UTF-8 JSON: ``meta``, and for each array its dtype, shape, offset and XXH3
arrays                raw, in C order; offsets count from the first multiple of 64 after the header
====================  ==========================================================================
"""

import json
import math
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from skshortcut._utils.atomic import PathLike, atomic_path
from skshortcut._utils.limits import check_limit
from skshortcut.neighbors._internal import row_blocks

VERSION = 1
_MAGIC = b"SKSFEATS"
_PREFIX = struct.Struct("<8sQQQ")
_PLAIN_KINDS = "biufUS"


def _aligned(position: int) -> int:
    return -(-position // 64) * 64


def _chunks(array: np.ndarray) -> Iterator[memoryview]:
    for part in row_blocks(len(array), math.prod(array.shape[1:])):
        yield np.ascontiguousarray(array[part]).reshape(-1).view(np.uint8).data


def _checksum(array: np.ndarray) -> str:
    digest = xxhash.xxh3_64()
    for chunk in _chunks(array):
        digest.update(chunk)
    return digest.hexdigest()


def write(path: PathLike, meta: Any, arrays: Mapping[str, np.ndarray]) -> None:
    """Write arrays and plain data; an earlier file stays whole unless this succeeds."""
    size = sum(array.nbytes for array in arrays.values())
    check_limit(path, size, "bytes of saved features", "Save the rows in several files.")
    entries: dict[str, dict[str, Any]] = {}
    offset = 0
    for key, array in arrays.items():
        if array.dtype.kind not in _PLAIN_KINDS:
            raise TypeError(f"Only numbers and text can be saved; {key} has dtype {array.dtype}.")
        entries[key] = {
            "dtype": array.dtype.str,
            "shape": array.shape,
            "offset": offset,
            "xxh3": _checksum(array),
        }
        offset = _aligned(offset + array.nbytes)
    header = json.dumps({"meta": meta, "arrays": entries}).encode()
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(_PREFIX.pack(_MAGIC, VERSION, len(header), xxhash.xxh3_64_intdigest(header)))
        file.write(header)
        for array in arrays.values():
            file.write(bytes(_aligned(file.tell()) - file.tell()))
            file.writelines(_chunks(array))


def read(path: PathLike, *, verify: bool) -> tuple[Any, dict[str, np.ndarray]]:
    """Return the plain data and read-only memory maps of the arrays."""
    path = Path(path).expanduser()
    damaged = f"{path} is truncated or damaged; copy or compute it again."
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.stat().st_size < _PREFIX.size:
        raise ValueError(damaged)
    check_limit(path, path.stat().st_size, "bytes of saved features", "Is it the right file?")
    content = np.memmap(path, np.uint8, "r")
    magic, version, length, checksum = _PREFIX.unpack(content[: _PREFIX.size].tobytes())
    if magic != _MAGIC:
        raise ValueError(f"{path} was not written by LayerFeatures.save.")
    if version != VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this skshortcut reads {VERSION}. Upgrade it."
        )
    header = content[_PREFIX.size : _PREFIX.size + length].data
    if xxhash.xxh3_64_intdigest(header) != checksum:
        raise ValueError(damaged)
    described = json.loads(bytes(header))
    arrays: dict[str, np.ndarray] = {}
    for key, entry in described["arrays"].items():
        dtype = np.dtype(entry["dtype"])
        start = _aligned(_PREFIX.size + length) + entry["offset"]
        stop = start + math.prod(entry["shape"]) * dtype.itemsize
        if dtype.kind not in _PLAIN_KINDS or stop > len(content):
            raise ValueError(damaged)
        arrays[key] = content[start:stop].view(dtype).reshape(entry["shape"])
        if verify and _checksum(arrays[key]) != entry["xxh3"]:
            raise ValueError(damaged)
    return described["meta"], arrays
