"""Results as files that other programs open safely."""

import json
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._utils.atomic import PathLike, atomic_path
from skshortcut._utils.validation import without_tensors


def plain(value: Any) -> Any:
    """Reduce to what JSON holds, with ``None`` for NaN."""
    value = without_tensors(value)
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return str(value) if isinstance(value, str) else value
    return getattr(value, "__name__", type(value).__name__)  # its text may hold a path


def write_text(text: str, path: PathLike, encoding: str = "utf-8") -> None:
    """Write all of it or nothing."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding, newline="")


def write_json(summary: dict[str, Any], path: PathLike) -> None:
    """Write strict JSON."""
    write_text(json.dumps(summary, indent=1, allow_nan=False), path)


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table whose text a spreadsheet will not run as a formula."""

    def as_text(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    text = table.map(as_text).rename(columns=as_text).to_csv(lineterminator="\r\n")
    write_text(text, path, "utf-8-sig")  # without the mark, Excel misreads accents
