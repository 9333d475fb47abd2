"""Performance by group: for each value of an attribute, and each label within it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats import MIN_UNITS, bounded_interval, count_units, share_interval
from skshortcut._utils.attributes import Attribute
from skshortcut.audit._harm import observed_auc, with_interval
from skshortcut.audit._observations import Observations

EVERYONE, BLANK = "(all)", "(blank)"
_NO_ROWS = np.empty(0, dtype=np.intp)


def rows_by_value(values: Attribute) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each value that occurs with its rows, and last the rows that have none."""
    found = pd.Series(values.codes).groupby(values.codes).indices
    for code in sorted(found, key=lambda code: (code < 0, code)):
        yield [*values.values, BLANK][code], found[code]


def cells_of(seen: Observations, rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Split some rows by label, in the order of ``labels``."""
    found = pd.Series(rows).groupby(seen.cases.codes[rows]).indices
    return [rows[found.get(label, _NO_ROWS)] for label in labels]


def group_table(seen: Observations, attributes: dict[str, Attribute], alpha: float) -> pd.DataFrame:
    """Lay out ``group_performance_``, marking each attribute's worst cell of those large enough."""
    labels, tables = np.unique(seen.cases.codes), []
    for name, values in attributes.items():
        table = []
        for value, rows in rows_by_value(values):
            area = bounded_interval(observed_auc(seen, rows), seen.units_of(rows), alpha)
            for label, cell in zip(labels, cells_of(seen, rows, labels), strict=True):
                correct = _share_correct(seen, cell, alpha)
                table.append(
                    {"attribute": name, "value": value, "label": seen.cases.classes[label].item()}
                    | {"images": len(cell), "groups": count_units(seen.units, cell)}
                    | with_interval("correct", correct)
                    | with_interval("auc", area)
                )
        frame = pd.DataFrame(table)
        large = frame["correct"].where(frame["groups"] >= MIN_UNITS)
        tables.append(frame.assign(worst=(large == large.min()) & (large.min() < large.max())))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _share_correct(
    seen: Observations, rows: np.ndarray, alpha: float
) -> tuple[float, float, float]:
    rows = rows[:0] if seen.cut is None else rows
    return share_interval(seen.is_correct[rows], seen.units_of(rows), alpha)


def rates(seen: Observations, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Say among which of some images each rate is the share that is right.

    Without a positive class, a clinician's four rates are undefined, and each class has its own.
    """
    is_ill, is_flagged = seen.cases.codes[rows] == 1, seen.predicted[rows] == 1
    usual = {"sensitivity": is_ill, "specificity": ~is_ill, "ppv": is_flagged, "npv": ~is_flagged}
    if seen.task.classes.positive is not None:
        return usual
    names = [f"{rate} ({y})" for rate in ("recall", "precision") for y in seen.cases.classes[::-1]]
    return dict.fromkeys(usual, is_ill & False) | dict(zip(names, usual.values(), strict=True))


def operating_points(
    seen: Observations, attributes: dict[str, Attribute], alpha: float
) -> pd.DataFrame:
    """Lay out ``operating_points_``; it is empty for more than two classes."""
    if not seen.cases.is_binary:
        return pd.DataFrame()
    groups, table = _everyone_and_each_value(seen, attributes), []
    for rows in groups.values():
        row: dict[str, float] = {"images": len(rows)}
        for rate, among in rates(seen, rows).items():
            row |= with_interval(rate, _share_correct(seen, rows[among], alpha))
        table.append(row)
    return pd.DataFrame(table, pd.MultiIndex.from_tuples(groups, names=["attribute", "value"]))


def calibration_table(
    seen: Observations, attributes: dict[str, Attribute], alpha: float
) -> pd.DataFrame:
    """Lay out ``calibration_``; it needs the chances of a positive class."""
    if seen.task.classes.positive is None or seen.meaning.scale == "score":
        return pd.DataFrame()
    groups, table = _everyone_and_each_value(seen, attributes), []
    for rows in groups.values():
        is_ill, expected = seen.cases.codes[rows] == 1, special.expit(seen.score[rows]).sum()
        ratio = (
            np.array(share_interval(is_ill, seen.units_of(rows), alpha))
            * len(rows)
            / max(expected, 1e-12)
        )
        table.append(
            {"images": len(rows), "observed": is_ill.sum(), "expected": expected}
            | with_interval("ratio", tuple(ratio))
        )
    return pd.DataFrame(table, pd.MultiIndex.from_tuples(groups, names=["attribute", "value"]))


def _everyone_and_each_value(
    seen: Observations, attributes: dict[str, Attribute]
) -> dict[tuple[str, str], np.ndarray]:
    groups = {(EVERYONE, EVERYONE): np.arange(len(seen.score))}
    for name, values in attributes.items():
        groups |= {(name, value): rows for value, rows in rows_by_value(values)}
    return groups
