"""A label table, as people really save it, becomes a DataFrame of text."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.validation import listing
from skshortcut.datasets._labels import is_blank, name_key
from skshortcut.datasets._sheets import WORKBOOKS, Heading, headings
from skshortcut.exceptions import InputError

_TOTAL = r"(?i)(grand )?(totals?|sum|mean|average)(:.*)?"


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
    heading = _find_heading(path, encoding, required, optional)
    header = [cell.strip() for cell in heading.cells]
    cells = heading.read_rows()
    rows = _data_rows(path, cells.fillna(""), header)
    frame = _with_names(path, rows, header, [*required, *optional])
    keys, n_cells = list(map(name_key, header)), cells.count(axis=1)[rows.index]
    last = max((keys.index(name_key(n)) for n in [*required, *optional] if n in frame), default=0)
    if len(short := n_cells[n_cells <= last]):
        raise InputError(
            f"Line {short.index[0]} of {path} has {short.iloc[0]} cells, and the header "
            f"{len(header)}. Remove notes, and give each row a cell for each column."
        )
    if path.suffix.lower() in WORKBOOKS and (empty := [n for n in required if not any(frame[n])]):
        raise InputError(
            f"Column {listing(empty)} of {path} is empty. If it holds formulas, open and save the "
            "workbook, so that it holds their results too."
        )
    return frame


def _find_heading(
    path: Path, encoding: str, required: Sequence[str], optional: Sequence[str]
) -> Heading:
    """Return the first of the rows that name the most columns."""
    needed, wanted = set(map(name_key, required)), set(map(name_key, optional))

    def rank(heading: Heading) -> tuple[int, int]:
        keys = set(map(name_key, heading.cells))
        return len(needed & keys), len(wanted & keys if needed <= keys else keys - {""})

    found = list(headings(path, encoding))
    best = max(found, key=rank, default=Heading([], pd.DataFrame))
    keys = set(map(name_key, best.cells))
    if missing := [name for name in dict.fromkeys(required) if name_key(name) not in keys]:
        cells = [cell.strip() for cell in best.cells if cell.strip()]
        seen = f"its columns seem to be {listing(cells, 30)}" if cells else "it is empty"
        raise InputError(f"{path} has no column {listing(missing)}; {seen}.")
    if len(sheets := dict.fromkeys(one.sheet for one in found if rank(one) == rank(best))) > 1:
        raise InputError(
            f"The sheets {listing(sheets)} of {path} all have the columns asked for. Save the one "
            "that you mean as a file of its own."
        )
    return best


def _data_rows(path: Path, rows: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Leave out empty rows, and the header where two tables were joined."""
    rows = pd.DataFrame({place: rows[place].str.strip() for place in rows}).rename_axis("line")
    headers = rows
    for place, name in enumerate(header):
        headers = headers[headers[place].str.lower() == name.lower()]
    rows = rows[(rows != "").any(axis=1)].drop(headers.index, errors="ignore")
    if rows.empty:
        raise InputError(f"{path} has a header but no rows.")
    if len(wide := rows.index[(rows.iloc[:, len(header) :] != "").any(axis=1)]):
        raise InputError(
            f"Line {wide[0]} of {path} has more cells than the header. Name every column, and "
            "quote any cell that holds the separator."
        )
    last = rows.iloc[-1][lambda cells: cells != ""].head(1)
    if last.str.fullmatch(_TOTAL).all() and rows[last.index[0]].isin(last).sum() == 1:
        raise InputError(f"Line {rows.index[-1]} of {path} is a row of totals. Remove it.")
    return rows


def _with_names(
    path: Path, rows: pd.DataFrame, header: list[str], asked: Sequence[str]
) -> pd.DataFrame:
    names: dict[int, list[str]] = {}
    for name in dict.fromkeys(asked):
        places = [i for i, cell in enumerate(header) if cell == name] or [
            i for i, cell in enumerate(header) if name_key(cell) == name_key(name)
        ]
        for place in places:
            if len(lines := rows.index[differ(rows[places[0]], rows[place])]):
                raise InputError(
                    f"{path} has {len(places)} columns named {name!r}, which differ in lines "
                    f"{listing(lines, 3)}. Rename all but one."
                )
            names.setdefault(place, []).append(name)
    columns: dict[str, pd.Series] = {}
    for place, cell in enumerate(header):
        if cell in columns and place not in names and differ(columns[cell], rows[place]).any():
            cell = f"{cell}.{header[:place].count(cell)}"  # as pandas names it
        for name in filter(None, names.get(place, [cell])):
            columns.setdefault(name, rows[place])
    return pd.DataFrame(columns)


def differ(one: pd.Series, other: pd.Series) -> pd.Series:
    """Mark the cells that say different things; ``1``, ``1.0`` and ``True`` say the same."""

    def plain(cells: pd.Series) -> pd.Series:
        text = cells.mask(is_blank(cells), "").str.normalize("NFKC").str.casefold()
        text = text.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
        return text.replace({"true": "1", "false": "0"})

    return one != other if one.equals(other) else plain(one) != plain(other)


def with_decimal_points(cells: pd.Series) -> pd.Series:
    """Write numbers as Python does, unless in doubt: ``1,234`` may be a thousand or a decimal."""
    cells = cells.str.normalize("NFKC").str.replace("\u2212", "-")
    marked = cells[cells.str.contains(r"\d[., ]\d")]
    readings = [
        (decimal, thousands)
        for decimal, thousands in (".,", ",.", ". ", ", ")
        if marked.str.fullmatch(
            rf"[-+]?(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)([{decimal}]\d+)?([eE][-+]?\d+| ?%)?"
        ).all()
    ]
    if not marked.str.contains("[, ]").any() or not readings:
        return cells
    decimal, thousands = readings[0]
    if marked.str.contains(",").any() and len({mark for mark, _ in readings}) > 1:
        return cells
    return cells.str.replace(thousands, "").str.replace(decimal, ".")


def with_numbers(frame: pd.DataFrame, identifiers: Sequence[str | None]) -> pd.DataFrame:
    """Turn columns into numbers where no identifier can be harmed; blanks become missing."""
    result = frame.mask(frame == "")
    for name in frame.columns.difference(identifiers):
        codes, distinct = pd.factorize(result[name])
        cells = pd.Series(distinct, dtype=str)
        cells = with_decimal_points(cells[~is_blank(cells)])
        if cells.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?").all():
            numbers = pd.to_numeric(cells)
            # Versions 2.1 and 2.10 are two codes, though 2 and 2.0 are one number.
            if numbers.nunique() == cells.str.replace(r"\.0+$", "", regex=True).nunique():
                result[name] = numbers.reindex(codes).to_numpy()
    return result
