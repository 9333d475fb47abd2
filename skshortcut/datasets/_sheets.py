"""CSV text, workbooks and Parquet, parsed by pandas into cells of text."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skshortcut._utils.limits import LIMITS, check_limit
from skshortcut._utils.validation import import_extra
from skshortcut.exceptions import InputError

WORKBOOKS = (".xlsx", ".xlsm")
_SEPARATORS = (",", ";", "\t", "|")
_MOST_TITLE_LINES = 50
_CHUNK = 2**22
_TOO_LONG = "Keep only the rows and columns that you need."


class Heading(NamedTuple):
    """A row that may name the columns, and how to read the rows below it, indexed by line."""

    cells: list[str]
    read_rows: Callable[[], pd.DataFrame]
    sheet: str = ""


def headings(path: Path, encoding: str) -> Iterator[Heading]:
    """Yield the first rows of each sheet; those of a text file, with each separator."""
    suffix = path.suffix.lower()
    check_limit(path, path.stat().st_size, "characters in a table", _TOO_LONG)
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path} is a kind of workbook that is not read. Save it as .xlsx.")
    if suffix in WORKBOOKS:
        return _of_workbook(path)
    return _of_parquet(path) if suffix in (".parquet", ".pq") else _of_text(path, encoding)


def _of_text(path: Path, encoding: str) -> Iterator[Heading]:
    lines = _read_text(path, encoding).split("\n")
    for start in range(min(len(lines), _MOST_TITLE_LINES)):
        for separator in _SEPARATORS:
            top = (f"{line}\n" for line in lines[start : start + _MOST_TITLE_LINES])
            rows = csv.reader(top, delimiter=separator, skipinitialspace=separator != "\t")
            with suppress(csv.Error):
                cells = next(rows)
                yield Heading(cells, partial(_parse, path, lines, start, separator, cells, rows))


def _read_text(path: Path, encoding: str) -> str:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    advice = (
        f"{path} is not {encoding} text. Save it as 'CSV UTF-8', or pass its encoding: Excel "
        "writes encoding='cp1252' for plain CSV and encoding='utf-16' for Unicode text."
    )
    try:
        with opener(path, "rt", encoding=encoding) as file:
            chunks = iter(partial(file.read, _CHUNK), "")
            text = "".join(islice(chunks, LIMITS["characters in a table"] // _CHUNK + 1))
    except UnicodeError as error:
        raise InputError(advice, "encoding") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated or damaged: {error}.") from error
    check_limit(path, len(text), "characters in a table", _TOO_LONG)
    check_limit(path, text.count("\n") - 1, "rows in a table", _TOO_LONG)
    if (at := text.find("\0")) >= 0:  # pandas would end the cell there
        line = text.count("\n", 0, at) + 1
        raise InputError(f"Line {line} holds a NUL character, so {advice}", "encoding")
    return text.replace("\ufeff", "")


def _parse(
    path: Path,
    lines: list[str],
    start: int,
    separator: str,
    header: list[str],
    first_rows: Iterator[list[str]],
) -> pd.DataFrame:
    """Return the rows below the header, with NaN for the cells that a short row lacks."""
    try:
        # Surplus blanks are harmless in every row; in a few, a stray separator has moved cells.
        narrowest = min((len(row) for row in first_rows if any(map(str.strip, row))), default=0)
        rows = pd.read_csv(
            io.BytesIO("\n".join(lines[start:]).encode()),
            sep=separator,
            names=range(max(len(header), narrowest)),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=separator != "\t",
            low_memory=False,  # otherwise the first row of each chunk may be of any width
        )
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(_explained(error, path, start, separator)) from error
    breaks = np.zeros(len(rows), dtype=int)
    for _, column in rows.items():
        for row, cell in column[column.str.contains("\n", regex=False)].items():
            breaks[row] += cell.count("\n")
            if any(part.count(separator) == len(header) - 1 > 0 for part in cell.split("\n")[1:]):
                line = start + row + 1 + breaks[:row].sum()
                raise InputError(f"A quote in line {line} of {path} is never closed.")
    rows.index += start + 1 + breaks.cumsum() - breaks
    n_cells = np.array([line.count(separator) + 1 for line in lines])[rows.index - 1]
    is_lacking = (rows.columns.to_numpy() >= n_cells[:, None]) & (breaks == 0)[:, None]
    return rows.mask(is_lacking).iloc[1:]


def _explained(error: Exception, path: Path, start: int, separator: str) -> str:
    """Give pandas' reason with the file's own line, which counts the titles too."""
    if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
        return (
            f"Line {start + int(found[2])} of {path} has {found[3]} cells, and others {found[1]}. "
            f"Quote any cell that holds {separator!r}."
        )
    if found := re.search(r"inside string starting at row (\d+)", str(error)):
        return f"A quote in line {start + int(found[1]) + 1} of {path} is never closed."
    return f"{path} cannot be read as a table: {error}"


def _of_workbook(path: Path) -> Iterator[Heading]:
    import_extra("openpyxl", "Reading a workbook")
    with (
        _naming_damage(path, "an Excel workbook without a password"),
        zipfile.ZipFile(path) as parts,
    ):
        size = sum(part.file_size for part in parts.infolist())
    check_limit(path, size, "characters in a table", _TOO_LONG)
    with _naming_damage(path, "an Excel workbook"):
        # A workbook that is opened read-only does not tell its merged cells.
        file = pd.ExcelFile(path, engine="openpyxl", engine_kwargs={"read_only": False})
    with file:
        for sheet in file.book.worksheets:
            check_limit(path, sheet.max_row * sheet.max_column, "characters in a table", _TOO_LONG)
            cells = file.parse(sheet.title, header=None, dtype=object, na_filter=False)
            rows = cells.map(_cell_text).astype(str).set_axis(cells.index + 1)
            for span in sheet.merged_cells.ranges:
                if span.min_row in rows.index and (column := span.min_col - 1) in rows:
                    rows.loc[span.min_row : span.max_row, column] = rows.at[span.min_row, column]
            for line, row in rows.head(_MOST_TITLE_LINES).iterrows():
                yield Heading(row.tolist(), rows.loc[line + 1 :].copy, sheet.title)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, int) and abs(cell) >= 10**15:
        return f"{cell:.14e}"  # Excel has kept 15 digits, and an identifier must show that
    return "" if pd.isna(cell) else str(cell).removesuffix(" 00:00:00")


def _of_parquet(path: Path) -> Iterator[Heading]:
    arrow = import_extra("pyarrow.dataset", "Reading Parquet")
    with _naming_damage(path, "Parquet"):
        n_rows = arrow.dataset(path, format="parquet").count_rows()
    check_limit(path, n_rows, "rows in a table", _TOO_LONG)
    with _naming_damage(path, "Parquet"):
        table = pd.read_parquet(path, engine="pyarrow", dtype_backend="numpy_nullable")
    table = table.reset_index(drop=not any(table.index.names), allow_duplicates=True)
    columns = [_column_text(column) for _, column in table.items()]
    rows = pd.DataFrame(dict(enumerate(columns))).set_axis(table.index + 1)
    yield Heading(list(map(str, table.columns)), rows.copy)


def _column_text(column: pd.Series) -> pd.Series:
    if pd.api.types.infer_dtype(column) in ("mixed", "unknown-array"):
        return pd.Series("", column.index, dtype=str)  # lists and records, such as embeddings
    if pd.api.types.infer_dtype(column) == "bytes":
        column = column.str.decode("utf-8", errors="replace")
    text = column.astype(str).mask(column.isna(), "")
    return text.str.removesuffix(".0") if pd.api.types.is_float_dtype(column) else text


@contextmanager
def _naming_damage(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # readers raise all kinds on a damaged file
        raise InputError(f"{path} is empty or damaged, or is not {kind}: {error}") from error
