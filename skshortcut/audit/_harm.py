"""How much of the AUC is an attribute's."""

from typing import Any

import numpy as np
import pandas as pd

from skshortcut._stats import (
    Estimate,
    attribute_auc,
    auc,
    balanced_auc,
    bounded_interval,
    deal_units,
    interval,
    mean_over_classes,
)
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit._observations import Observations

AUCS = ("auc", "auc_attribute_alone", "auc_within", "auc_balanced")
_FOLDS = 5


def with_interval(name: str, ends: tuple[float, float, float]) -> dict[str, float]:
    """Name an estimate and its interval as the columns of a table."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), ends, strict=True))


def observed_auc(seen: Observations, rows: np.ndarray) -> Estimate:
    """Estimate the AUC of some rows; with more classes than two, the mean over them."""
    units = seen.units_of(rows)
    return mean_over_classes(
        lambda score, positive: auc(score, positive, units),
        seen.margins[rows],
        seen.cases.codes[rows],
    )


def harm_estimates(
    seen: Observations, values: Attribute, seed: int
) -> tuple[np.ndarray, dict[str, Estimate]]:
    """Return the rows that have a value, and the four AUCs on them."""
    rows = np.flatnonzero(values.codes != MISSING)
    if not len(rows):
        return rows, dict.fromkeys(AUCS, observed_auc(seen, rows))
    codes, labels, units = values.codes[rows], seen.cases.codes[rows], seen.units_of(rows)
    # The folds do not depend on the order of the rows.
    if units is None:
        fold = np.lexsort((codes, labels)).argsort() % _FOLDS
    else:
        names = np.asarray(seen.ids if seen.cases.groups is None else seen.cases.groups)[rows]
        fold = deal_units(pd.util.hash_array(names.astype(object)), labels, units, _FOLDS, seed)
    areas = {
        "auc": lambda score, positive: auc(score, positive, units),
        "auc_attribute_alone": lambda _, positive: attribute_auc(codes, positive, units, fold),
        "auc_within": lambda score, positive: auc(score, positive, units, within=codes),
        "auc_balanced": lambda score, positive: balanced_auc(score, positive, units, codes),
    }
    margins = seen.margins[rows]
    return rows, {name: mean_over_classes(area, margins, labels) for name, area in areas.items()}


def harm_table(
    seen: Observations, attributes: dict[str, Attribute], alpha: float, seed: int
) -> pd.DataFrame:
    """Lay the AUCs of every attribute out as ``harm_``."""
    table = []
    for values in attributes.values():
        rows, estimates = harm_estimates(seen, values, seed)
        row: dict[str, float] = {}
        for name, estimate in estimates.items():
            row |= with_interval(name, bounded_interval(estimate, seen.units_of(rows), alpha))
        codes = values.codes[rows]
        n_labels = pd.Series(seen.cases.codes[rows]).groupby(codes).transform("nunique")
        table.append(row | {"images": len(rows), "images_unmatched": int((n_labels < 2).sum())})
    columns = [name + end for name in AUCS for end in ("", "_low", "_high")]
    index = pd.Index(list(attributes), name="attribute", dtype=object)
    return pd.DataFrame(table, index, [*columns, "images", "images_unmatched"])


def auc_loss(
    seen: Observations, name: str, values: Attribute, alpha: float, level: float, least: float
) -> dict[str, Any]:
    """Say whether the AUC ``"rests"`` on an attribute: balancing it costs ``least`` or more."""
    rows = np.flatnonzero(values.codes != MISSING)
    codes, units = values.codes[rows], seen.units_of(rows)
    observed = observed_auc(seen, rows)
    balanced = mean_over_classes(
        lambda score, positive: balanced_auc(score, positive, units, codes),
        seen.margins[rows],
        seen.cases.codes[rows],
    )
    # A few images against the tie may show no spread, so the balanced AUC's own doubt counts too.
    ceiling = bounded_interval(balanced, units, 2 * alpha).high
    loss = observed - balanced
    is_shown = (
        loss.value >= least
        and interval(loss, units, 2 * level).low > 0
        and ceiling < observed.value
    )
    outcome = (
        "rests"
        if is_shown
        else "ruled_out"
        if interval(loss, units, 2 * alpha).high < least
        else "open"
    )
    return {
        "attribute": name,
        "auc": observed.value,
        "auc_balanced": balanced.value,
        "outcome": outcome,
    }
