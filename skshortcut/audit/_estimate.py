"""Performance at a place whose mix of values and labels is not the audited one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._stats import (
    bounded_interval,
    mean_over_classes,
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
    hits = seen.is_correct[rows]
    found = {
        "auc": mean_over_classes(
            lambda score, positive: weighted_auc(score, positive, cell, weight),
            seen.margins[rows],
            labels[rows],
        )
    }
    among = {"accuracy": np.ones(len(rows), dtype=bool)}
    if seen.cases.is_binary:
        among |= rates(seen, rows)
    found |= {
        rate: weighted_share(hits, chosen & (seen.cut is not None), cell, weight)
        for rate, chosen in among.items()
    }
    result: dict[str, float] = {}
    for measure, value in found.items():
        result |= with_interval(measure, bounded_interval(value, seen.units_of(rows), alpha))
    return pd.Series(result)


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
