"""A label table, as people really save it, becomes a DataFrame of text."""

import csv
import gzip
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.limits import check_limit
from skshortcut._utils.validation import listing
from skshortcut.datasets._labels import is_blank, name_key
from skshortcut.exceptions import InputError

_SEPARATORS = (",", ";", "\t", "|")
_MOST_TITLE_LINES = 50
_MOST_SHARED_CELLS = 10**5
_END = "\0"  # put after the text, which has none; a quote that is still open swallows it


def read_table(
    path: PathLike,
    required: Sequence[str],
    *,
    optional: Sequence[str] = (),
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read stripped text cells, indexed by line, from below the line that names the columns.

    Columns are matched whatever their case, spaces and underscores, and get the names asked for.
    """
    path = Path(path).expanduser()
    _check_text(path, encoding)
    with _open(path, encoding) as file:
        lines = (line.replace("\ufeff", "") for line in file)
        top = list(islice(lines, _MOST_TITLE_LINES))
        start, separator, header = _find_header(path, top, required)
        _rename(path, header, [*required, *optional])
        needed = 1 + max(header.index(name) for name in required)
        rows = _rows(path, chain(top[start + 1 :], lines), separator, header, start + 1)
        return _as_frame(path, rows, header, needed, separator)


def _rename(path: Path, header: list[str], names: Sequence[str]) -> None:
    for name in dict.fromkeys(names):
        places = [i for i, cell in enumerate(header) if cell == name]
        places = places or [i for i, cell in enumerate(header) if name_key(cell) == name_key(name)]
        if len(places) > 1:
            raise ValueError(
                f"{path} has {len(places)} columns named {name!r}. Rename all but one."
            )
        for place in places:
            header[place] = name


def _rows(
    path: Path, lines: Iterable[str], separator: str, header: list[str], offset: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line and cells."""
    heading = [name_key(cell) for cell in header]
    reader = csv.reader(
        chain(lines, [_END]), delimiter=separator, skipinitialspace=separator != "\t"
    )
    try:
        for raw in reader:
            line, cells = offset + reader.line_num, [cell.strip() for cell in raw]
            if (
                raw == [_END]
                or not any(cells)
                or (name_key(cells[0]) == heading[0] and list(map(name_key, cells)) == heading)
            ):
                continue  # an empty row, or the header again where two tables were joined
            swallowed = (text for cell in cells if "\n" in cell for text in cell.splitlines()[1:])
            if _END in cells[-1] or any(t.count(separator) == len(header) - 1 for t in swallowed):
                raise ValueError(f"A quote before line {line} of {path} is never closed.")
            yield line, cells
    except csv.Error as error:
        raise ValueError(f"Line {offset + reader.line_num} of {path}: {error}.") from error


def _as_frame(
    path: Path,
    rows: Iterable[tuple[int, list[str]]],
    header: list[str],
    needed: int,
    separator: str,
) -> pd.DataFrame:
    kept = {name: header.index(name) for name in header if name}
    columns: dict[str, list[str]] = {name: [] for name in kept}
    lines, first_of_shape = array("q"), dict[tuple[int, bool], int]()
    known: dict[str, str] = {}  # most cells repeat, and are then held once
    for line, cells in rows:
        lines.append(line)
        first_of_shape.setdefault((len(cells), any(cells[len(header) :])), line)
        if len(known) > _MOST_SHARED_CELLS:
            known.clear()
        for name, place in kept.items():
            cell = cells[place] if place < len(cells) else ""
            columns[name].append(known.setdefault(cell, cell))
    if not lines:
        raise ValueError(f"{path} has a header but no rows.")
    # Surplus blanks are harmless in every row; in a few, a stray separator may have moved cells.
    widest = max(len(header), min(first_of_shape)[0])
    for (count, overflows), line in first_of_shape.items():
        if not needed <= count <= widest or overflows:
            raise ValueError(
                f"Line {line} of {path} has {count} cells, and the header {len(header)}. "
                f"Remove notes and totals, and quote any cell that holds {separator!r}."
            )
    index = pd.Index(np.asarray(lines), name="line")
    return pd.DataFrame({n: pd.Series(columns.pop(n), index, dtype=str) for n in kept}, copy=False)


def _open(path: Path, encoding: str) -> IO[str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding=encoding, newline="")


def _check_text(path: Path, encoding: str) -> None:
    """Read the file through, so that one past a limit is refused before any of it is kept."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ValueError(f"{path} is a workbook. Save its sheet as 'CSV UTF-8'.")
    advice = (
        f"{path} is not {encoding} text. Save it as 'CSV UTF-8', or pass its encoding: Excel "
        "writes encoding='cp1252' for plain CSV and encoding='utf-16' for Unicode text."
    )
    too_long = "Keep only the rows and columns that you need."
    check_limit(path, path.stat().st_size, "characters in a table", too_long)
    counts = np.zeros(3, dtype=int)  # of characters, and of both kinds of line end
    try:
        with _open(path, encoding) as file:
            while text := file.read(2**22):
                counts += len(text), *map(text.count, "\r\n")
                check_limit(path, counts[0], "characters in a table", too_long)
                check_limit(path, counts[1:].max() - 1, "rows in a table", too_long)
                if "\0" in text:
                    raise InputError(advice, "encoding")
    except UnicodeError as error:
        raise InputError(advice, "encoding") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is truncated or damaged: {error}.") from error


def _find_header(
    path: Path, lines: list[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    wanted = {name_key(name) for name in required}
    best: tuple[tuple[int, int], list[str]] = ((0, 0), [])
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            reader = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
            cells = [cell.strip() for cell in next(reader, [])]
            found = wanted & set(map(name_key, cells))
            if found == wanted:
                return number, separator, cells
            if (rank := (len(found), sum(map(bool, cells)))) > best[0]:
                best = rank, cells
    missing = [
        name for name in dict.fromkeys(required) if name_key(name) not in map(name_key, best[1])
    ]
    seen = f"its columns seem to be {listing(best[1], 30)}" if best[1] else "it is empty"
    raise ValueError(f"{path} has no column {listing(missing)}; {seen}.")


def with_numbers(frame: pd.DataFrame, identifiers: Sequence[str | None]) -> pd.DataFrame:
    """Turn columns into numbers where no identifier can be harmed; blanks become missing."""
    result = frame.mask(frame == "")
    for name in frame.columns.difference(identifiers):
        codes, distinct = pd.factorize(result[name])
        cells = pd.Series(distinct, dtype=str).str.normalize("NFKC")
        cells = cells[~is_blank(cells)]
        # 61,5 is a decimal, but 1,234 may be a thousand: that column stays text.
        if (
            not cells.str.contains(".", regex=False).any()
            and cells.str.contains(r",(?!\d{3}$)").any()
        ):
            cells = cells.str.replace(",", ".")
        if cells.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?").all():
            numbers = pd.to_numeric(cells)
            # Versions 2.1 and 2.10 are two codes, though 2 and 2.0 are one number.
            if numbers.nunique() == cells.str.replace(r"\.0+$", "", regex=True).nunique():
                result[name] = numbers.reindex(codes).to_numpy()
    return result
