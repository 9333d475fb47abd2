"""Reading the file of ``--embeddings``. Nothing is unpickled."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._utils.archives import read_npz
from skshortcut._utils.validation import listing, tensors_to_numpy
from skshortcut.exceptions import DataWarning, InputError

TORCH_SUFFIXES = (".pt", ".pth", ".safetensors")


def read_embeddings(path: Path, cells: pd.DataFrame) -> np.ndarray:
    """Return the file's one matrix that has a row for each row of a table's ``cells``."""
    arrays = _read_arrays(path.expanduser())
    names = [
        name
        for name, array in arrays.items()
        if array.ndim == 2 and len(array) == len(cells) and array.dtype.kind in "biuf"
    ]
    if len(names) != 1:
        shapes = [f"{name} {array.shape}".strip() for name, array in arrays.items()]
        raise InputError(
            f"{path} must hold one matrix with a row for each of the table's {len(cells)} rows; "
            f"it has {listing(shapes) or 'no array'}. Save that matrix alone, as .npy."
        )
    _check_order(path, arrays, cells)
    return arrays[names[0]].astype(np.float32)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Return a file's arrays by their names. A lone array has the empty name."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return _read_archive(path)
    if suffix not in TORCH_SUFFIXES:
        try:
            return {"": np.asarray(np.load(path, allow_pickle=False))}
        except (ValueError, EOFError) as error:  # numpy's own message advises unpickling it
            raise InputError(
                f"{path} is damaged, or is not an array of numbers in .npy, .npz, .pt or "
                ".safetensors."
            ) from error

    from skshortcut.models._internal import read_checkpoint  # which imports torch

    contents = read_checkpoint(path)
    entries = contents if isinstance(contents, Mapping) and contents else {"": contents}
    return {str(name): _as_array(entry) for name, entry in entries.items()}


def _read_archive(path: Path) -> dict[str, np.ndarray]:
    """Read each array that can be read. pandas saves its columns of text as Python objects."""
    names, _ = read_npz(path, is_wanted=lambda name: False)  # only list them
    arrays = {}
    for name in names:
        try:
            _, one_array = read_npz(path, is_wanted=name.__eq__)
            arrays.update(one_array)
        except ValueError as error:
            if len(names) == 1:
                raise
            message = f"{name!r} is passed over, and is not compared with the table. {error}"
            warnings.warn(message, DataWarning, stacklevel=2)
    return arrays


def _as_array(entry: Any) -> np.ndarray:
    """Convert a tensor, or a list of tensors or of names. Anything else becomes an empty array."""
    entry = tensors_to_numpy(entry)
    is_regular_list = isinstance(entry, list | tuple) and len(set(map(np.shape, entry))) == 1
    return np.asarray(entry if is_regular_list or isinstance(entry, np.ndarray) else [])


def _check_order(path: Path, arrays: dict[str, np.ndarray], cells: pd.DataFrame) -> None:
    """Refuse a file that has one of the table's columns in another order.

    An array counts as a column if it has the same values, and either has the column's name or,
    like file names, has no repeated value.
    """
    for name, array in arrays.items():
        if array.shape != (len(cells),):
            continue
        values = array.astype(str).tolist()
        candidates = cells if len(set(values)) == len(values) else cells.filter([name])
        matches = [column for column in candidates if sorted(cells[column]) == sorted(values)]
        if matches and not any(cells[column].tolist() == values for column in matches):
            raise InputError(
                f"{name!r} in {path} has the values of the column {matches[0]!r} in another order, "
                "and rows are matched by position. Put the table in the order of that file."
            )
