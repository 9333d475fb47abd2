"""The file format of saved features, version 2.

====================  ==========================================================================
8 bytes               ``SKSFEATS``
3 x 8 bytes           little-endian integers: format version, header length, XXH3 of the header
header                UTF-8 JSON: ``meta``, and for each array its dtype, shape, offset and XXH3
arrays                raw, in C order; offsets count from the first multiple of 64 after the header
====================  ==========================================================================

Version 1 has the same layout, and never has the arrays of the model's outputs.
"""

import json
import math
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from skshortcut._utils.files import PathLike, atomic_path
from skshortcut._utils.limits import check_limit
from skshortcut.neighbors._internal import row_blocks

VERSION = 2
MAGIC = b"SKSFEATS"
PREFIX = struct.Struct("<8sQQQ")
ALIGNMENT = 64

# The kinds of dtype that need no pickle: booleans, numbers and text.
PLAIN_KINDS = "biufUS"


def write(path: PathLike, meta: Any, arrays: Mapping[str, np.ndarray]) -> None:
    """Write arrays, and ``meta`` as JSON. An earlier file stays whole unless this succeeds."""
    n_bytes = sum(array.nbytes for array in arrays.values())
    check_limit(path, n_bytes, "bytes of saved features", "Save the rows in several files.")
    header = json.dumps({"meta": meta, "arrays": _describe_arrays(arrays)}).encode()

    with atomic_path(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(PREFIX.pack(MAGIC, VERSION, len(header), xxhash.xxh3_64_intdigest(header)))
        file.write(header)
        for array in arrays.values():
            n_padding_bytes = _aligned(file.tell()) - file.tell()
            file.write(bytes(n_padding_bytes))
            file.writelines(_blocks_of_bytes(array))


def _describe_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, dict[str, Any]]:
    entries = {}
    offset = 0
    for key, array in arrays.items():
        if array.dtype.kind not in PLAIN_KINDS:
            raise TypeError(f"Only numbers and text can be saved; {key} has dtype {array.dtype}.")
        entries[key] = {
            "dtype": array.dtype.str,
            "shape": array.shape,
            "offset": offset,
            "xxh3": _checksum(array),
        }
        offset = _aligned(offset + array.nbytes)
    return entries


def read(path: PathLike, *, verify: bool) -> tuple[Any, dict[str, np.ndarray]]:
    """Return ``meta``, and the arrays as read-only memory maps. ``verify`` compares checksums."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    n_bytes = path.stat().st_size
    if n_bytes < PREFIX.size:
        raise _damaged(path)
    check_limit(path, n_bytes, "bytes of saved features", "Is it the right file?")

    content = np.memmap(path, np.uint8, "r")
    header, data_start = _read_header(path, content)

    arrays = {}
    for key, entry in header["arrays"].items():
        dtype = np.dtype(entry["dtype"])
        start = data_start + entry["offset"]
        stop = start + math.prod(entry["shape"]) * dtype.itemsize
        if dtype.kind not in PLAIN_KINDS or stop > len(content):
            raise _damaged(path)
        array: np.ndarray = content[start:stop].view(dtype).reshape(entry["shape"])
        if verify and _checksum(array) != entry["xxh3"]:
            raise _damaged(path)
        arrays[key] = array
    return header["meta"], arrays


def _read_header(path: Path, content: np.ndarray) -> tuple[dict[str, Any], int]:
    """Return the header, and the position from which the arrays' offsets count."""
    magic, version, header_length, checksum = PREFIX.unpack(content[: PREFIX.size].tobytes())
    if magic != MAGIC:
        raise ValueError(f"{path} was not written by LayerFeatures.save.")
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this skshortcut reads only up to version "
            f"{VERSION}. Upgrade skshortcut."
        )

    header_end = PREFIX.size + header_length
    header = content[PREFIX.size : header_end].data
    if xxhash.xxh3_64_intdigest(header) != checksum:
        raise _damaged(path)
    return json.loads(bytes(header)), _aligned(header_end)


def _damaged(path: Path) -> ValueError:
    return ValueError(f"{path} is truncated or damaged; copy or compute it again.")


def _aligned(position: int) -> int:
    """Round up to a multiple of the alignment."""
    return position + -position % ALIGNMENT


def _blocks_of_bytes(array: np.ndarray) -> Iterator[memoryview]:
    """Yield an array's bytes in C order, without ever copying the whole of it."""
    for rows in row_blocks(len(array), math.prod(array.shape[1:])):
        yield np.ascontiguousarray(array[rows]).reshape(-1).view(np.uint8).data


def _checksum(array: np.ndarray) -> str:
    digest = xxhash.xxh3_64()
    for block in _blocks_of_bytes(array):
        digest.update(block)
    return digest.hexdigest()
