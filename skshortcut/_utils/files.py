"""Writing a file atomically, and in a form that other programs can open safely."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._utils.validation import tensors_to_numpy

PathLike = str | os.PathLike[str]

# A spreadsheet runs a cell that starts with one of these as a formula.
FORMULA_PREFIXES = ("=", "+", "-", "@")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces ``path`` if the block succeeds."""
    target = Path(path).expanduser()
    target.parent.mkdir(parents=True, exist_ok=True)
    # A rename is atomic only within one file system, and some writers go by the suffix.
    temporary = target.with_name(f".{uuid.uuid4().hex}.partial{target.suffix}")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def to_jsonable(value: Any) -> Any:
    """Convert a value, recursively, to the types that JSON can hold.

    NaN and infinity become ``None``. Any other object becomes its name, or that of its type.
    """
    value = tensors_to_numpy(value)
    if isinstance(value, dict):
        return {str(key): to_jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [to_jsonable(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    if isinstance(value, str):
        return str(value)  # it may be a subclass, such as a StrEnum
    if value is None or isinstance(value, int):
        return value
    # Not its repr, which could reveal a path on the user's machine.
    return getattr(value, "__name__", type(value).__name__)


def write_text(text: str, path: PathLike, encoding: str = "utf-8") -> None:
    """Write text atomically, leaving its line endings as they are."""
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding, newline="")


def write_json(summary: dict[str, Any], path: PathLike) -> None:
    """Write standard JSON, which has no NaN or infinity."""
    write_text(json.dumps(summary, indent=1, allow_nan=False), path)


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table and its index, escaping any text that a spreadsheet would run as a formula."""
    escaped = table.map(_escape_formula)
    # On a MultiIndex, these apply to the labels and the name of every level.
    escaped = escaped.rename(index=_escape_formula, columns=_escape_formula)
    escaped = escaped.rename_axis(index=_escape_formula, columns=_escape_formula)
    text = escaped.to_csv(lineterminator="\r\n")
    write_text(text, path, "utf-8-sig")  # without a byte-order mark, Excel misreads accents


def _escape_formula(cell: Any) -> Any:
    if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_PREFIXES):
        return f"'{cell}"
    return cell
