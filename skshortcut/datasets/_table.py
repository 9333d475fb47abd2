"""A label table, as people really save it, becomes a DataFrame of text."""

import csv
import gzip
import io
import zlib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.limits import LIMITS, check_limit
from skshortcut._utils.validation import listing
from skshortcut.datasets._labels import BLANKS, name_key

_SEPARATORS = (",", ";", "\t", "|")
_MOST_TITLE_LINES = 50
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
    lines = io.StringIO(_read_text(path, encoding), newline="").readlines()
    start, separator, header = _find_header(path, lines, required)
    for name in dict.fromkeys((*required, *optional)):
        places = [i for i, cell in enumerate(header) if cell == name]
        places = places or [i for i, cell in enumerate(header) if name_key(cell) == name_key(name)]
        if len(places) > 1:
            raise ValueError(
                f"{path} has {len(places)} columns named {name!r}. Rename all but one."
            )
        for place in places:
            header[place] = name
    needed = 1 + max(header.index(name) for name in required)
    heading = [name_key(cell) for cell in header]

    rows: dict[int, list[str]] = {}
    body = [*lines[start + 1 :], _END]
    reader = csv.reader(body, delimiter=separator, skipinitialspace=separator != "\t")
    try:
        for raw in reader:
            line, cells = start + 1 + reader.line_num, [cell.strip() for cell in raw]
            if (
                raw == [_END]
                or not any(cells)
                or (name_key(cells[0]) == heading[0] and list(map(name_key, cells)) == heading)
            ):
                continue  # an empty row, or the header again where two tables were joined
            swallowed = (text for cell in cells if "\n" in cell for text in cell.splitlines()[1:])
            if _END in cells[-1] or any(t.count(separator) == len(header) - 1 for t in swallowed):
                raise ValueError(f"A quote before line {line} of {path} is never closed.")
            rows[line] = cells
    except csv.Error as error:
        raise ValueError(f"Line {start + 1 + reader.line_num} of {path}: {error}.") from error
    if not rows:
        raise ValueError(f"{path} has a header but no rows.")
    # Surplus blanks are harmless in every row; in a few, a stray separator may have moved cells.
    widest = max(len(header), min(map(len, rows.values())))
    for line, cells in rows.items():
        if not needed <= len(cells) <= widest or any(cells[len(header) :]):
            raise ValueError(
                f"Line {line} of {path} has {len(cells)} cells, and the header {len(header)}. "
                f"Remove notes and totals, and quote any cell that holds {separator!r}."
            )
    filled = [(cells + [""] * len(header))[: len(header)] for cells in rows.values()]
    frame = pd.DataFrame(filled, pd.Index(rows, name="line"), header, dtype=str)
    return frame.loc[:, (frame.columns != "") & ~frame.columns.duplicated()]


def _read_text(path: Path, encoding: str) -> str:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ValueError(f"{path} is a workbook. Save its sheet as 'CSV UTF-8'.")
    advice = (
        f"{path} is not {encoding} text. Save it as 'CSV UTF-8', or pass its encoding: Excel "
        "writes encoding='cp1252' for plain CSV and encoding='utf-16' for Unicode text."
    )
    too_long = "Keep only the rows and columns that you need."
    check_limit(path, path.stat().st_size, "characters in a table", too_long)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding, newline="") as file:
            text = file.read(LIMITS["characters in a table"] + 1)
    except UnicodeError as error:
        raise ValueError(advice) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is truncated or damaged: {error}.") from error
    check_limit(path, len(text), "characters in a table", too_long)
    check_limit(path, max(map(text.count, "\r\n")) - 1, "rows in a table", too_long)
    if "\0" in text:
        raise ValueError(advice)
    return text.replace("\ufeff", "")


def _find_header(
    path: Path, lines: list[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    wanted = {name_key(name) for name in required}
    best: tuple[tuple[int, int], list[str]] = ((0, 0), [])
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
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
        cells = result[name].dropna().astype(str).str.normalize("NFKC")
        cells = cells[~cells.str.casefold().isin(BLANKS)]
        # 61,5 is a decimal, but 1,234 may be a thousand: that column stays text.
        if (
            not cells.str.contains(".", regex=False).any()
            and cells.str.contains(r",(?!\d{3}$)").any()
        ):
            cells = cells.str.replace(",", ".")
        if cells.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?").all():
            result[name] = pd.to_numeric(cells).reindex(result.index)
    return result
