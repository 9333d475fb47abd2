"""Reading CSV, Excel and Parquet files as cells of text.

A table may have title rows, and a workbook several sheets, so a reader cannot tell which row is the
header. Each reader lists the candidates, and ``read_table`` chooses one by the columns it needs.
"""

import csv
import gzip
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from skshortcut._utils.limits import LIMITS, check_limit
from skshortcut._utils.validation import import_extra
from skshortcut.datasets._cells import name_key
from skshortcut.datasets._parquet import column_as_text, file_contents, is_nested
from skshortcut.exceptions import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
UNSUPPORTED_WORKBOOK_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
PARQUET_SUFFIXES = (".parquet", ".pq")
SEPARATORS = (",", ";", "\t", "|")

# The header must be among this many first lines of a file or a sheet.
MAX_HEADER_LINE = 50

# Excel keeps 15 significant digits of a number.
MIN_INTEGER_ROUNDED_BY_EXCEL = 10**15

SIZE_ADVICE = "Keep only the rows and columns that you need."

# The highest limit on a cell's length that the csv module accepts on every platform.
MAX_CSV_CELL_LENGTH = 2**31 - 1

# That limit is one setting for the whole process, so threads take turns to change it.
CSV_LIMIT_LOCK = threading.Lock()


@dataclass(frozen=True)
class HeaderCandidate:
    """A row that may be the header of a table.

    Attributes
    ----------
    names : list of str
        The cells of the row.
    read_rows : callable
        Returns the rows below it as a DataFrame of text. Its index holds line numbers, counted
        from 1, and its columns are positions in ``names``. Cells that a short row lacks are NaN.
    sheet : str
        The name of the row's sheet, in a workbook.
    nested_names : tuple of str
        The columns that hold lists or records, whose text is blank.
    """

    names: list[str]
    read_rows: Callable[[], pd.DataFrame]
    sheet: str = ""
    nested_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class EmbeddedColumn:
    """The ``contents`` of the files that the table at ``path`` holds, as bytes by line."""

    path: Path
    contents: pd.Series


def header_candidates(path: Path, encoding: str) -> list[HeaderCandidate]:
    """List the rows of a file that may be its header. The file's suffix gives its format."""
    _check_size(path, path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED_WORKBOOK_SUFFIXES:
        raise InputError(f"{path} is in a workbook format that is not supported. Save it as .xlsx.")
    if suffix in WORKBOOK_SUFFIXES:
        return _workbook_candidates(path)
    if suffix in PARQUET_SUFFIXES:
        return [_parquet_header(path)]
    return _csv_candidates(path, encoding)


def _check_size(path: Path, size: int) -> None:
    """Refuse a table whose size, in characters, bytes or cells, exceeds the limit on characters."""
    check_limit(path, size, "characters in a table", SIZE_ADVICE)


def _csv_candidates(path: Path, encoding: str) -> list[HeaderCandidate]:
    """Split each of the first lines of a text file by each separator."""
    lines = _read_text(path, encoding).split("\n")
    candidates = []
    for n_title_lines in range(min(len(lines), MAX_HEADER_LINE)):
        # More than one line, because a quoted name may contain line breaks.
        header_lines = lines[n_title_lines : n_title_lines + MAX_HEADER_LINE]
        for separator in SEPARATORS:
            try:
                names = next(_csv_reader(header_lines, separator))
            except csv.Error:  # a cell is too long to be a name
                continue
            read_rows = partial(_read_csv_rows, path, lines, n_title_lines, separator, len(names))
            candidates.append(HeaderCandidate(names, read_rows))
    return candidates


def _read_text(path: Path, encoding: str) -> str:
    """Read a text file, which may be gzipped, without its byte-order marks."""
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
    encoding_message = (
        f"{path} is not {encoding} text. Save it as 'CSV UTF-8', or pass its encoding: Excel "
        "writes encoding='cp1252' for plain CSV and encoding='utf-16' for Unicode text."
    )
    try:
        with open_file(path, "rt", encoding=encoding) as file:
            text = file.read(LIMITS["characters in a table"] + 1)
    except UnicodeError as error:
        raise InputError(encoding_message, "encoding") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated or damaged: {error}.") from error
    _check_size(path, len(text))
    n_rows = text.count("\n") - 1  # without the header
    check_limit(path, n_rows, "rows in a table", SIZE_ADVICE)

    # UTF-16 can pass for UTF-8, with a NUL beside each letter.
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"Line {line} holds a NUL character, so {encoding_message}", "encoding")
    return text.replace("\ufeff", "")  # concatenated files have a mark for each part


def _csv_reader(lines: list[str], separator: str) -> Any:
    """Return a ``csv.reader`` over lines that have lost their line breaks."""
    whole_lines = (f"{line}\n" for line in lines)
    # People type a space after a comma, where it would hide the opening quote of a cell.
    skips_spaces = separator != "\t"
    return csv.reader(whole_lines, delimiter=separator, skipinitialspace=skips_spaces)


@contextmanager
def _allowing_long_cells() -> Iterator[None]:
    """Lift the csv module's limit of 131,072 characters, which a mask or a report can exceed."""
    with CSV_LIMIT_LOCK:
        previous_limit = csv.field_size_limit(MAX_CSV_CELL_LENGTH)
        try:
            yield
        finally:
            csv.field_size_limit(previous_limit)


def _read_csv_rows(
    path: Path, lines: list[str], n_title_lines: int, separator: str, n_columns: int
) -> pd.DataFrame:
    """Read the rows below a header of ``n_columns`` names, which follows the title lines."""
    # The added line is read as an empty row, unless a quote is still open at the end of the file.
    reader = _csv_reader([*lines[n_title_lines:], ""], separator)
    rows = {}
    header_line = n_title_lines + 1
    first_line = header_line  # of the row that is being read
    with _allowing_long_cells():
        for cells in reader:
            last_line = n_title_lines + reader.line_num
            if last_line > first_line:  # a quoted cell has a line break
                is_open_at_end = last_line > len(lines)
                if is_open_at_end or _contains_a_row(cells, separator, n_columns):
                    raise InputError(f"A quote in line {first_line} of {path} is never closed.")
            if any(map(str.strip, cells)):
                # Millions of lists would slow the garbage collector, and tuples do not.
                rows[first_line] = tuple(cells)
            first_line = last_line + 1

    rows.pop(header_line, None)
    records: list[Any] = list(rows.values())
    row_widths = set(map(len, records))
    if row_widths != {n_columns}:
        _check_wide_rows(path, rows, separator, n_columns)
        records = [_with_width(cells, n_columns) for cells in records]
    return pd.DataFrame(records, index=list(rows), columns=range(n_columns), dtype=str)


def _with_width(cells: tuple[str, ...], n_columns: int) -> tuple[str | None, ...]:
    """Cut a row to ``n_columns`` cells, or pad it with ``None``."""
    if len(cells) >= n_columns:
        return cells[:n_columns]
    return cells + (None,) * (n_columns - len(cells))


def _contains_a_row(cells: list[str], separator: str, n_columns: int) -> bool:
    """Say whether a quoted cell has swallowed a whole row, as happens between two stray quotes."""
    if n_columns == 1:
        return False  # any line would look like a row
    for cell in cells:
        continuation_lines = cell.split("\n")[1:]
        if any(line.count(separator) == n_columns - 1 for line in continuation_lines):
            return True
    return False


def _check_wide_rows(
    path: Path, rows: dict[int, tuple[str, ...]], separator: str, n_columns: int
) -> None:
    """Refuse rows with more cells than the header.

    Extra cells are allowed if they are blank and every row has as many, as when each line ends in a
    separator. If only some rows are wider, a stray separator has shifted their cells.
    """
    narrowest = min(map(len, rows.values()), default=0)
    usual_width = max(n_columns, narrowest)
    for line, cells in rows.items():
        if len(cells) > usual_width:
            raise InputError(
                f"Line {line} of {path} has {len(cells)} cells, and others {usual_width}. "
                f"Quote any cell that holds {separator!r}."
            )
        if len(cells) > n_columns and any(map(str.strip, cells[n_columns:])):
            raise InputError(
                f"Line {line} of {path} has more cells than the header. Name every column, and "
                "quote any cell that holds the separator."
            )


def _workbook_candidates(path: Path) -> list[HeaderCandidate]:
    """List the first rows of every sheet of a workbook."""
    import_extra("openpyxl", "Reading a workbook")
    with (
        _reporting_damage(path, "an Excel workbook without a password"),
        zipfile.ZipFile(path) as archive,
    ):
        unpacked_size = sum(member.file_size for member in archive.infolist())
    _check_size(path, unpacked_size)

    with _reporting_damage(path, "an Excel workbook"):
        # In read-only mode, openpyxl does not report merged cells.
        workbook = pd.ExcelFile(path, engine="openpyxl", engine_kwargs={"read_only": False})
    candidates = []
    with workbook:
        for sheet in workbook.book.worksheets:
            n_cells = sheet.max_row * sheet.max_column
            _check_size(path, n_cells)
            rows = _read_sheet(workbook, sheet)
            for line, row in rows.head(MAX_HEADER_LINE).iterrows():
                rows_below = rows.loc[line + 1 :]
                candidates.append(
                    HeaderCandidate(row.tolist(), read_rows=rows_below.copy, sheet=sheet.title)
                )
    return candidates


def _read_sheet(workbook: pd.ExcelFile, sheet: Any) -> pd.DataFrame:
    """Read an openpyxl sheet as text, repeating a merged cell in each of its rows."""
    values = pd.read_excel(workbook, sheet.title, header=None, dtype=object, na_filter=False)
    rows = values.map(_excel_value_as_text).astype(str)
    rows.index = rows.index + 1
    for merged in sheet.merged_cells.ranges:
        column = merged.min_col - 1  # openpyxl counts from 1
        if merged.min_row in rows.index and column in rows.columns:
            rows.loc[merged.min_row : merged.max_row, column] = rows.at[merged.min_row, column]
    return rows


def _excel_value_as_text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, int) and abs(value) >= MIN_INTEGER_ROUNDED_BY_EXCEL:
        # Show the rounding, so that such a number is refused as a patient's identifier.
        return f"{value:.14e}"
    return str(value).removesuffix(" 00:00:00")  # Excel stores a date as its midnight


def _parquet_header(path: Path) -> HeaderCandidate:
    """Read a Parquet file, whose column names are the only candidate."""
    table = _read_parquet(path)
    columns = [column_as_text(column) for _, column in table.items()]
    rows = pd.DataFrame(dict(enumerate(columns)))
    names = [str(name) for name in table.columns]
    nested = tuple(str(name) for name, column in table.items() if is_nested(column))
    return HeaderCandidate(names, read_rows=rows.copy, nested_names=nested)


def embedded_files(path: Path, column_name: str) -> EmbeddedColumn | None:
    """Return the files in a table's column, if it holds whole files and not their names."""
    path = path.expanduser()
    if path.suffix.lower() not in PARQUET_SUFFIXES:
        return None
    for name, column in _read_parquet(path).items():
        contents = file_contents(column) if name_key(str(name)) == name_key(column_name) else None
        if contents is not None:
            return EmbeddedColumn(path, contents)
    return None


def _read_parquet(path: Path) -> pd.DataFrame:
    """Return the values of a Parquet file, indexed by line."""
    arrow_dataset = import_extra("pyarrow.dataset", "Reading Parquet")
    with _reporting_damage(path, "Parquet"):
        n_rows = arrow_dataset.dataset(path, format="parquet").count_rows()
    check_limit(path, n_rows, "rows in a table", SIZE_ADVICE)

    with _reporting_damage(path, "Parquet"):
        table = pd.read_parquet(path, engine="pyarrow", dtype_backend="numpy_nullable")
    # A column that pandas saved as the index, such as the file names, becomes a column again.
    has_named_index = any(table.index.names)
    table = table.reset_index(drop=not has_named_index, allow_duplicates=True)
    return table.set_axis(table.index + 1)


@contextmanager
def _reporting_damage(path: Path, file_format: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an error that names the file."""
    try:
        yield
    except (ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(f"{path} is empty or damaged, or is not {file_format}: {error}") from error
