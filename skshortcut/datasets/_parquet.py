"""Reading the Parquet values that are neither text nor numbers: bytes, records and lists."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xxhash

# Longer binary values, such as whole files, are written as their hashes.
MAX_IDENTIFIER_BYTES = 32


def is_nested(column: pd.Series) -> bool:
    """Say whether a column holds lists or records, other than those of files."""
    first = _first_value(column)
    return isinstance(first, list | np.ndarray | Mapping) and not _is_file_record(first)


def column_as_text(column: pd.Series) -> pd.Series:
    """Write each value as text, so that different values stay different. Nested ones are blank."""
    first = _first_value(column)
    if is_nested(column):
        return pd.Series("", index=column.index, dtype=str)
    if _is_file_record(first):
        text = _file_names(column)
    elif isinstance(first, bytes):
        as_text = bytes.decode if _is_text(column) else _as_hexadecimal
        text = column.map(as_text, na_action="ignore")
    else:
        text = column
    text = text.astype(str).mask(text.isna(), "")
    if pd.api.types.is_float_dtype(column):
        return text.str.removesuffix(".0")  # integers with blanks are often stored as floats
    return text


def file_contents(column: pd.Series) -> pd.Series | None:
    """Return the bytes of each file in a column that holds files, and else ``None``."""
    first = _first_value(column)
    if _is_file_record(first):
        contents = _field(column, "bytes")
        return contents if contents.notna().any() else None  # the records may only give paths
    if isinstance(first, bytes) and not _is_text(column):
        return column
    return None


def _first_value(column: pd.Series) -> Any:
    values = column.dropna()
    return values.iloc[0] if len(values) > 0 else None


def _is_file_record(value: Any) -> bool:
    """Say whether a value is an image as Hugging Face's ``datasets`` stores it."""
    return isinstance(value, Mapping) and value.keys() == {"bytes", "path"}


def _field(records: pd.Series, name: str) -> pd.Series:
    return records.map(lambda record: record[name], na_action="ignore")


def _file_names(records: pd.Series) -> pd.Series:
    """Name files by their paths or, if those do not tell them apart, by their contents."""
    paths = _field(records, "path")
    contents = file_contents(records)
    if contents is None or (paths.notna().all() and paths.is_unique):
        return paths
    return contents.map(_as_hexadecimal, na_action="ignore")


def _is_text(column: pd.Series) -> bool:
    """Say whether binary values are text, as some programs write it without marking it so."""
    try:
        return all(value.decode().isprintable() for value in column.dropna())
    except UnicodeDecodeError:
        return False


def _as_hexadecimal(value: bytes) -> str:
    if len(value) > MAX_IDENTIFIER_BYTES:
        value = xxhash.xxh3_128_digest(value)
    return f"0x{value.hex()}"  # the prefix keeps it from being read as a number
