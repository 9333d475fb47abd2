"""Recognising the rows of totals that people put below a table."""

import math
import re

import numpy as np
import pandas as pd

from skshortcut.datasets._cells import with_decimal_points

TOTALS_PATTERN = r"(?i)(grand )?(totals?|sum|mean|average)(:.*)?"

# A spreadsheet's footer has a few rows, such as a count, a sum and a mean.
MAX_FOOTER_ROWS = 5
# Fewer rows do not show what a row of the table looks like.
MIN_ROWS_ABOVE = 10
# The relative tolerance of a sum, whose numbers may be shown with as few as four digits.
SUM_TOLERANCE = 1e-4


def find_totals(rows: pd.DataFrame, positions: list[int]) -> int | None:
    """Return the line at which the totals start, or ``None`` if the table has none.

    ``rows`` holds stripped text, indexed by line. ``positions`` are the columns that will be used.
    """
    if _is_named_total(rows):
        return rows.index[-1]

    is_filled = rows != ""
    for n_rows in range(1, min(MAX_FOOTER_ROWS, len(rows) - MIN_ROWS_ABOVE) + 1):
        if _is_footer(is_filled, n_rows):
            return rows.index[-n_rows]

    if len(rows) > MIN_ROWS_ABOVE and any(_ends_in_its_sum(rows[column]) for column in positions):
        return rows.index[-1]
    return None


def _is_named_total(rows: pd.DataFrame) -> bool:
    """Say whether the last row starts with a word such as "Total", and no other row does."""
    last_row = rows.iloc[-1]
    filled_cells = last_row[last_row != ""]
    first_cell = filled_cells.iloc[0]
    its_column = rows[filled_cells.index[0]]
    return bool(re.fullmatch(TOTALS_PATTERN, first_cell)) and (its_column == first_cell).sum() == 1


def _is_footer(is_filled: pd.DataFrame, n_rows: int) -> bool:
    """Return whether the last ``n_rows`` rows are a footer, judging by their empty cells.

    A footer's rows lack cells that every row above them has. Since any row may have a missing
    value, they must lack most of those cells, or follow the table's largest gap of empty rows.
    """
    is_always_filled = is_filled.iloc[:-n_rows].all()
    if not is_always_filled.any():
        return False
    share_lacking = (~is_filled.iloc[-n_rows:].loc[:, is_always_filled]).mean(axis=1)
    # Empty rows have been dropped, and show as gaps in the line numbers.
    lines_up_to_footer = is_filled.index[: len(is_filled) - n_rows + 1]
    gaps = np.diff(lines_up_to_footer)
    is_set_apart = gaps[-1] > gaps[:-1].max()
    min_share_lacking = 0 if is_set_apart else 0.5
    return bool((share_lacking > min_share_lacking).all())


def _ends_in_its_sum(cells: pd.Series) -> bool:
    """Say whether the last number is the sum of those above it, and larger than any of them."""
    # Try a few rows first. They nearly always rule a sum out, and a table may have millions.
    for n_rows in (MIN_ROWS_ABOVE + 1, len(cells)):
        text = with_decimal_points(cells.iloc[-n_rows:])
        numbers = pd.to_numeric(text, errors="coerce").astype(float)
        last = numbers.iloc[-1]
        above = numbers.iloc[:-1].dropna()
        if np.isnan(last) or (above >= last).any():
            return False
    return len(above) >= MIN_ROWS_ABOVE and math.isclose(last, above.sum(), rel_tol=SUM_TOLERANCE)
