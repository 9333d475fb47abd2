"""Performance at a place whose mix of values and labels is not the audited one."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._stats import (
    bounded_interval,
    mean_over_classes,
    mixed_rate,
    share_interval,
    weighted_auc,
    weighted_share,
)
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut._utils.validation import check_number, class_codes, listing
from skshortcut.audit._groups import rates
from skshortcut.audit._harm import with_interval
from skshortcut.audit._observations import Observations


def estimate(
    seen: Observations, attributes: dict[str, Attribute], mix: Any, prevalence: Any, alpha: float
) -> pd.Series:
    """Weight each cell of value and label to its new share, and measure again."""
    labels, classes = seen.cases.codes, seen.cases.classes
    name, values, shares = _read_mix(attributes, mix, len(labels))
    rows = np.flatnonzero(values.codes != MISSING)
    cell = values.codes[rows] * len(classes) + labels[rows]
    counts = np.bincount(cell, minlength=len(values.values) * len(classes)).reshape(
        -1, len(classes)
    )
    wanted = _cell_shares(
        name,
        values,
        classes,
        counts,
        shares,
        _read_prevalence(classes, prevalence, seen.task.classes.positive),
    )
    if len(unseen := np.argwhere((wanted > 0) & (counts == 0))):
        cells = [
            f"label {classes[y].item()!r}" + f" with {name} {values.values[v]!r}" * bool(name)
            for v, y in unseen[:5]
        ]
        raise ValueError(
            f"No audited image has {' or '.join(cells)}, so the performance there is unknown. "
            "Collect such images, or give those cells no share."
        )
    weight = (wanted / counts.clip(1)).ravel()[cell]
    rows, cell, weight = (array[weight > 0] for array in (rows, cell, weight))
    units, hits = seen.units_of(rows), seen.is_correct[rows]
    area = mean_over_classes(
        lambda score, positive: weighted_auc(score, positive, cell, weight),
        seen.margins[rows],
        labels[rows],
    )
    # With small cells of great weight, the spread of their few images is no guide to more.
    result = with_interval(
        "auc", bounded_interval(replace(area, n_units=area.n_units / 3), units, alpha)
    )
    members = list(pd.Series(cell).groupby(cell).indices.values())
    by_cells = [share_interval(hits[own], seen.units_of(rows[own]), alpha) for own in members]
    totals, codes = (
        np.array([weight[own].sum() for own in members]),
        labels[rows][[own[0] for own in members]],
    )
    among = {"accuracy": np.ones(len(rows), dtype=bool)} | (
        rates(seen, rows) if seen.cases.is_binary else {}
    )
    for name, chosen in among.items():
        # One interval allows for patients who are in several cells, the other for small cells.
        by_patient = bounded_interval(
            weighted_share(hits, chosen & (seen.cut is not None), cell, weight), units, alpha
        )
        by_cell = mixed_rate(partial(_rate, _kind_of(name, seen), totals, codes), by_cells)
        result |= with_interval(
            name,
            (
                by_patient.value,
                np.minimum(by_patient.low, by_cell.low),
                np.maximum(by_patient.high, by_cell.high),
            ),
        )
    return pd.Series(result)


def _kind_of(name: str, seen: Observations) -> tuple[str, int]:
    """Say whether a rate is an accuracy, or the recall or the precision of some class."""
    kinds = [("recall", 1), ("recall", 0), ("precision", 1), ("precision", 0)]
    names = list(rates(seen, np.arange(0))) if seen.cases.is_binary else []
    return kinds[names.index(name) % 4] if name in names else ("accuracy", 0)


def _rate(
    kind: tuple[str, int], totals: np.ndarray, codes: np.ndarray, shares: np.ndarray
) -> float:
    """Work a rate out from the share that is right in each cell."""
    right, is_own = totals * shares, codes == kind[1]
    if kind[0] == "accuracy":
        return float(right.sum() / totals.sum())
    others = (totals - right)[is_own if kind[0] == "recall" else ~is_own].sum()
    return float(right[is_own].sum() / max(right[is_own].sum() + others, 1e-300))


def _read_mix(
    attributes: dict[str, Attribute], mix: Any, n_images: int
) -> tuple[str, Attribute, dict[Any, float] | None]:
    if mix is None:
        return "", Attribute(np.zeros(n_images, dtype=np.intp), [""]), None
    if not isinstance(mix, Mapping | pd.Series) or not len(mix):
        raise ValueError(
            "mix must give shares of one attribute's values: {'site': {'A': 0.3, ...}}."
        )
    shares = dict(mix)
    if any(isinstance(inner, Mapping | pd.Series) for inner in shares.values()):
        if len(shares) > 1:
            raise ValueError("mix takes one attribute. To mix two, audit a column that joins them.")
        name, inner = shares.popitem()
        fitting, shares = [str(name)] if str(name) in attributes else [], dict(inner)
    else:
        named = {_as_text(key[0] if isinstance(key, tuple) else key) for key in shares}
        fitting = [name for name, found in attributes.items() if named <= set(found.values)]
        fitting = list(attributes) if len(attributes) == 1 else fitting
    if len(fitting) != 1:
        raise ValueError(
            "mix must name one of the audited attributes, "
            f"{listing(attributes) or 'of which there are none'}, "
            "as in {'site': {'A': 0.3, 'B': 0.7}}."
        )
    return fitting[0], attributes[fitting[0]], shares


def _as_text(value: Any) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _normalised(name: str, shares: np.ndarray) -> np.ndarray:
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.any()):
        raise ValueError(f"The shares in {name} must be zero or more, and not all zero.")
    return shares / shares.sum()


def _read_prevalence(
    classes: np.ndarray, prevalence: Any, positive: int | None
) -> np.ndarray | None:
    if prevalence is None:
        return None
    if isinstance(prevalence, Mapping | pd.Series):
        shares, given = np.zeros(len(classes)), dict(prevalence)
        shares[class_codes(list(given), classes, "prevalence")] = list(given.values())
        return _normalised("prevalence", shares)
    if positive is None:
        raise ValueError("Without a positive class, prevalence is a dict of each class's share.")
    check_number("prevalence", prevalence, 0, 1)
    return np.array([1 - prevalence, prevalence])


def _cell_shares(
    name: str,
    values: Attribute,
    classes: np.ndarray,
    counts: np.ndarray,
    shares: dict[Any, float] | None,
    prevalence: np.ndarray | None,
) -> np.ndarray:
    """Return the wanted share of each value (rows) and label (columns)."""
    within_values = counts / counts.sum(axis=1, keepdims=True).clip(1)
    labels = within_values if prevalence is None else np.broadcast_to(prevalence, counts.shape)
    if shares is None:
        return labels
    wanted = np.zeros(counts.shape)
    for key, share in shares.items():
        value = _as_text(key[0] if isinstance(key, tuple) else key)
        if value not in values.values or not counts[row := values.values.index(value)].any():
            raise ValueError(
                f"No audited image has {name} {value!r}; its values are {listing(values.values)}."
            )
        if not isinstance(key, tuple):
            wanted[row] += share * labels[row]
        elif prevalence is None:
            wanted[row, class_codes([key[1]], classes, "mix")[0]] += share
        else:
            raise ValueError("A mix of (value, label) cells sets the prevalence; pass only one.")
    return _normalised("mix", wanted)
