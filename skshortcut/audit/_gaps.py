"""Whether the model serves some group worse than it does the others."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from skshortcut._runtime import FEWEST_OF_A_CLASS
from skshortcut._stats import Gaps, auc_gaps, rate_gaps
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit._groups import BLANK
from skshortcut.audit._observations import Observations

_COLUMNS = [
    "attribute",
    "value",
    "measure",
    "patients",
    "own",
    "rest",
    "gap",
    "gap_low",
    "gap_high",
]


def _measures(seen: Observations, codes: np.ndarray) -> Iterator[tuple[str, Gaps]]:
    labels, classes = seen.cases.codes, seen.cases.classes
    yield "auc", auc_gaps(seen.margins, labels, codes, seen.units)
    has_positive = seen.task.classes.positive is not None
    for label in np.unique(labels)[::-1] if seen.cut is not None else ():
        name = (
            ("specificity", "sensitivity")[label] if has_positive else f"recall ({classes[label]})"
        )
        yield name, rate_gaps(seen.is_correct, labels == label, codes, seen.units)


def gap_table(
    seen: Observations, attributes: dict[str, Attribute], alpha: float, level: float, max_gap: float
) -> pd.DataFrame:
    """Lay out ``gaps_``. All of its rows share ``level``, the chance of a false ``"worse"``."""
    found = []
    for name, values in attributes.items():
        codes = np.where(values.codes == MISSING, len(values.values), values.codes)
        names = np.array([*values.values, BLANK], dtype=object)[: codes.max() + 1]
        found += [(name, names, np.bincount(codes) > 0, *pair) for pair in _measures(seen, codes)]
    n_tests = sum((gaps.n_units >= FEWEST_OF_A_CLASS).sum() for *_, gaps in found)
    rows = []
    for name, names, is_present, measure, gaps in found:
        is_worse = (gaps.bounds(level / max(n_tests, 1))[0] > max_gap) & (
            gaps.n_units >= FEWEST_OF_A_CLASS
        )
        # Every group must be ruled out to clear an attribute, so those bounds need no correction.
        outcome = np.select(
            [is_worse, gaps.bounds(alpha)[1] < max_gap], ["worse", "ruled_out"], "open"
        )
        own, rest = gaps.own.values, gaps.rest.values
        columns = zip(
            names,
            gaps.n_units,
            own,
            rest,
            rest - own,
            *gaps.bounds(alpha / 2),
            outcome,
            strict=True,
        )
        rows += [
            (name, value, measure, *more)
            for (value, *more), kept in zip(columns, is_present, strict=True)
            if kept
        ]
    return pd.DataFrame(rows, columns=[*_COLUMNS, "outcome"]).set_index(_COLUMNS[:3])


def uneven_predictive_values(seen: Observations, gaps: pd.DataFrame, max_gap: float) -> set[str]:
    """Name the attributes where a group's false alarms cut its PPV, at the overall prevalence.

    For a rare disease, a few points of specificity can halve it.
    """
    prevalence, found = seen.cases.codes.mean(), set()
    rows = (
        gaps.xs("specificity", level="measure")
        if "specificity" in gaps.index.levels[2]
        else gaps[:0]
    )
    detected = (seen.is_correct & (seen.cases.codes == 1)).mean()
    for key, row in rows[rows["gap_low"] > 0].iterrows():
        false_alarms = (1 - prevalence) * (1 - row["rest"] + np.array([0, row["gap_low"]]))
        usual, least_worse = detected / (detected + false_alarms).clip(1e-12)
        if usual - least_worse > max_gap:
            found.add(key[0])
    return found
