"""Reading a table that may have title rows, empty rows and repeated columns."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from skshortcut._utils.files import PathLike
from skshortcut._utils.validation import listing
from skshortcut.datasets._cells import cells_differ, name_key
from skshortcut.datasets._table_formats import (
    WORKBOOK_SUFFIXES,
    HeaderCandidate,
    header_candidates,
)
from skshortcut.datasets._totals import find_totals
from skshortcut.exceptions import InputError


def read_table(
    path: PathLike,
    required: Sequence[str],
    *,
    optional: Sequence[str] = (),
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read a CSV, Excel or Parquet table as text.

    Parameters
    ----------
    path : path
        The file.
    required, optional : sequence of str
        The columns that the table must have, and those that it may have. They identify the header
        among title rows and sheets. Case, spaces and underscores are ignored in matching them.
    encoding : str, default="utf-8"
        The encoding of a CSV file.

    Returns
    -------
    DataFrame
        Every named column, as stripped text, indexed by the line in the file. The ``required`` and
        ``optional`` columns are spelled as they were passed.
    """
    path = Path(path).expanduser()
    header = _find_header(path, encoding, required, optional)
    names = [name.strip() for name in header.names]
    raw_rows = header.read_rows()

    rows = _data_rows(raw_rows, names)
    if rows.empty:
        raise InputError(f"{path} has a header but no rows.")
    requested = [*required, *optional]
    _check_not_nested(path, header, requested)
    used_positions = [position for name in requested for position in _positions_of(name, names)]
    _check_no_totals(path, rows, used_positions)

    table = _name_columns(path, rows, names, requested)
    row_widths = raw_rows.notna().sum(axis=1).loc[rows.index]  # a short row is padded with NaN
    _check_short_rows(path, row_widths, names, [name for name in requested if name in table])
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        _check_formulas_have_results(path, table, required)
    return table


def _find_header(
    path: Path, encoding: str, required: Sequence[str], optional: Sequence[str]
) -> HeaderCandidate:
    """Return the first row that names all the required columns and the most optional ones."""
    required_keys = {name_key(name) for name in required}
    optional_keys = {name_key(name) for name in optional}

    def rank(candidate: HeaderCandidate) -> tuple[int, int]:
        keys = {name_key(name) for name in candidate.names}
        n_required = len(required_keys & keys)
        if n_required == len(required_keys):
            tie_breaker = len(optional_keys & keys)
        else:
            # This row cannot be the header. The error shows the closest match with the most names.
            tie_breaker = len(keys - {""})
        return n_required, tie_breaker

    candidates = header_candidates(path, encoding)
    empty_header = HeaderCandidate(names=[], read_rows=pd.DataFrame)  # for an empty workbook
    header = max(candidates, key=rank, default=empty_header)
    _check_required_columns(path, header.names, required)

    best_rank = rank(header)
    best_candidates = [candidate for candidate in candidates if rank(candidate) == best_rank]
    sheets = list(dict.fromkeys(candidate.sheet for candidate in best_candidates))
    if len(sheets) > 1:
        raise InputError(
            f"The sheets {listing(sheets)} of {path} all have the columns asked for. Save the one "
            "that you mean as a separate file."
        )
    return header


def _check_required_columns(path: Path, names: list[str], required: Sequence[str]) -> None:
    keys = {name_key(name) for name in names}
    missing = [name for name in dict.fromkeys(required) if name_key(name) not in keys]
    if not missing:
        return
    present = [name.strip() for name in names if name.strip()]
    hint = f"its columns seem to be {listing(present, 30)}" if present else "it is empty"
    raise InputError(f"{path} has no column {listing(missing)}; {hint}.")


def _data_rows(raw_rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Strip the cells, and drop empty rows and the repeated headers of concatenated tables."""
    columns = {position: column.fillna("").str.strip() for position, column in raw_rows.items()}
    rows = pd.DataFrame(columns).rename_axis("line")
    rows = rows[(rows != "").any(axis=1)]

    # Narrow the rows down, column by column, to those in which every cell is its column's name.
    repeated_headers = rows
    for position, name in enumerate(names):
        has_name = repeated_headers[position].str.lower() == name.lower()
        repeated_headers = repeated_headers[has_name]
    return rows.drop(repeated_headers.index)


def _check_no_totals(path: Path, rows: pd.DataFrame, used_positions: list[int]) -> None:
    line = find_totals(rows, used_positions)
    if line is not None:
        raise InputError(
            f"Line {line} of {path} seems to be a row of totals, or a note. Remove it and any rows "
            "below it. If it describes an image, move it up among the other rows."
        )


def _check_not_nested(path: Path, header: HeaderCandidate, requested: Sequence[str]) -> None:
    keys = {name_key(name) for name in requested}
    nested = [name for name in header.nested_names if name_key(name) in keys]
    if nested:
        raise InputError(
            f"Column {listing(nested)} of {path} holds lists or records, and one value is needed "
            "for each image. Give each tag a column of 0 and 1, and save embeddings as .npy."
        )


def _name_columns(
    path: Path, rows: pd.DataFrame, names: list[str], requested: Sequence[str]
) -> pd.DataFrame:
    """Replace the columns' positions by names, and merge repeated columns that agree."""
    requested_names = defaultdict(list)  # by position; one column may be requested in two spellings
    for name in dict.fromkeys(requested):
        positions = _positions_of(name, names)
        _check_columns_agree(path, rows, name, positions)
        for position in positions:
            requested_names[position].append(name)

    columns: dict[str, pd.Series] = {}
    for position, name in enumerate(names):
        column = rows[position]
        if position in requested_names:
            for requested_name in requested_names[position]:
                columns.setdefault(requested_name, column)
        elif name in columns and cells_differ(columns[name], column).any():
            n_earlier = names[:position].count(name)
            columns.setdefault(f"{name}.{n_earlier}", column)  # as pandas names it
        elif name:  # a column without a name is dropped
            columns.setdefault(name, column)
    return pd.DataFrame(columns)


def _positions_of(name: str, names: list[str]) -> list[int]:
    """Find the columns with exactly this name or, failing that, with another spelling of it."""
    if name in names:
        return [position for position, other in enumerate(names) if other == name]
    key = name_key(name)
    return [position for position, other in enumerate(names) if name_key(other) == key]


def _check_columns_agree(path: Path, rows: pd.DataFrame, name: str, positions: list[int]) -> None:
    for position in positions[1:]:
        lines = rows.index[cells_differ(rows[positions[0]], rows[position])]
        if len(lines) > 0:
            raise InputError(
                f"{path} has {len(positions)} columns named {name!r}, which differ in lines "
                f"{listing(lines, 3)}. Rename all but one."
            )


def _check_short_rows(
    path: Path, row_widths: pd.Series, names: list[str], requested: list[str]
) -> None:
    """Refuse a row that ends before one of the requested columns."""
    keys = [name_key(name) for name in names]
    last_position = max((keys.index(name_key(name)) for name in requested), default=0)
    short_widths = row_widths[row_widths <= last_position]
    if len(short_widths) > 0:
        raise InputError(
            f"Line {short_widths.index[0]} of {path} has {short_widths.iloc[0]} cells, and the "
            f"header {len(names)}. Remove notes, and give each row a cell for each column."
        )


def _check_formulas_have_results(path: Path, table: pd.DataFrame, required: Sequence[str]) -> None:
    """Refuse an empty column of a workbook: formulas that were never computed read as empty."""
    empty_columns = [name for name in required if (table[name] == "").all()]
    if empty_columns:
        raise InputError(
            f"Column {listing(empty_columns)} of {path} is empty. If it holds formulas, open and "
            "save the workbook, so that it holds their results too."
        )
