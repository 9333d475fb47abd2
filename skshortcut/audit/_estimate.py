"""Performance at a place whose mix of values and labels is not the audited one.

A *cell* is the images of one value and one label. Each cell is weighted to its new share, and the
performance is measured again (direct standardisation).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._stats import (
    MAX_TRIALS_PER_PATIENT,
    UNKNOWN,
    Interval,
    bounded_interval,
    mean_over_classes,
    mixed_rate,
    share_interval,
    weighted_auc,
    weighted_share,
)
from skshortcut._utils.attributes import Attribute
from skshortcut._utils.validation import check_number, class_codes, listing
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._groupings import for_tables
from skshortcut.audit._observations import Observations
from skshortcut.audit._rates import CLINICAL_RATES, Rate, rates_of
from skshortcut.audit._result import interval_columns

_MAX_CELLS_NAMED = 5


@dataclass(frozen=True)
class _WeightedImages:
    """The images that have a share of the new mix: their ``rows``, ``cells`` and ``weights``."""

    rows: np.ndarray
    cells: np.ndarray
    weights: np.ndarray


def estimate_elsewhere(evidence: Evidence, mix: Any, prevalence: Any) -> pd.Series:
    """Return the AUC and the rates under another mix, each with its interval."""
    observations = evidence.observations
    alpha = evidence.settings.alpha
    attributes = {name: for_tables(attribute) for name, attribute in evidence.attributes.items()}
    images = _weight_images(observations, attributes, mix, prevalence)

    auc = mean_over_classes(
        lambda score, is_positive: weighted_auc(score, is_positive, images.cells, images.weights),
        observations.margins[images.rows],
        observations.cases.codes[images.rows],
    )
    # A narrow spread in small cells of great weight is no guide, so a patient is one trial at most.
    auc = replace(auc, n_patients=auc.n_patients / MAX_TRIALS_PER_PATIENT)
    intervals = {
        "auc": bounded_interval(auc, observations.patients_of(images.rows), alpha),
        "accuracy": _rate_interval(observations, images, None, alpha),
    }
    if observations.cases.is_binary:
        intervals |= dict.fromkeys(CLINICAL_RATES, UNKNOWN)
        for name, rate in rates_of(observations).items():
            intervals[name] = _rate_interval(observations, images, rate, alpha)

    columns: dict[str, float] = {}
    for name, interval in intervals.items():
        columns |= interval_columns(name, interval)
    return pd.Series(columns)


def _rate_interval(
    observations: Observations, images: _WeightedImages, rate: Rate | None, alpha: float
) -> Interval:
    """Estimate a rate or, for ``None``, the accuracy.

    The interval spans two: one that allows for patients who are in several cells, and one that
    allows for small cells.
    """
    if observations.predicted is None:
        return UNKNOWN
    rows = images.rows
    is_correct = observations.is_correct[rows]
    is_counted = np.ones(len(rows), bool) if rate is None else rate.is_counted(observations, rows)
    estimate = weighted_share(is_correct, is_counted, images.cells, images.weights)
    by_patient = bounded_interval(estimate, observations.patients_of(rows), alpha)

    cells = list(pd.Series(images.cells).groupby(images.cells).indices.values())
    accuracies = [
        share_interval(is_correct[cell], observations.patients_of(rows[cell]), alpha)
        for cell in cells
    ]
    cell_shares = np.array([images.weights[cell].sum() for cell in cells])
    cell_labels = np.array([observations.cases.codes[rows[cell[0]]] for cell in cells])
    by_cell = mixed_rate(partial(_rate_from_cells, rate, cell_shares, cell_labels), accuracies)
    low = np.minimum(by_patient.low, by_cell.low)
    high = np.maximum(by_patient.high, by_cell.high)
    return Interval(by_patient.value, low, high)


def _rate_from_cells(
    rate: Rate | None, shares: np.ndarray, labels: np.ndarray, accuracies: np.ndarray
) -> float:
    """Work a rate out from each cell's share of the mix, its label and its accuracy."""
    right = shares * accuracies
    wrong = shares - right
    if rate is None:
        return float(right.sum() / shares.sum())
    is_class = labels == rate.class_code
    hits = right[is_class].sum()
    errors = wrong[is_class].sum() if rate.kind == "recall" else wrong[~is_class].sum()
    return float(hits / max(hits + errors, 1e-300))


def _weight_images(
    observations: Observations, attributes: Mapping[str, Attribute], mix: Any, prevalence: Any
) -> _WeightedImages:
    classes = observations.cases.classes
    if mix is None:
        name = ""
        attribute = Attribute(np.zeros(observations.n_images, dtype=np.intp), [""])
        value_shares: Mapping[Any, float] = {"": 1.0}
    else:
        name, value_shares = _read_mix(attributes, mix)
        attribute = attributes[name]

    rows = np.flatnonzero(attribute.is_known)
    cells = attribute.codes[rows] * len(classes) + observations.cases.codes[rows]
    counts = np.bincount(cells, minlength=len(attribute.values) * len(classes))
    counts = counts.reshape(-1, len(classes))
    class_shares = _read_prevalence(observations, prevalence)
    shares = _cell_shares(name, attribute, classes, counts, value_shares, class_shares)

    unseen = []
    for value, label in np.argwhere((shares > 0) & (counts == 0))[:_MAX_CELLS_NAMED]:
        with_value = f" with {name} {attribute.values[value]!r}" if name else ""
        unseen.append(f"label {classes[label].item()!r}{with_value}")
    if unseen:
        raise ValueError(
            f"No audited image has {' or '.join(unseen)}, so the performance there is unknown. "
            "Collect such images, or give those cells no share."
        )
    weights = (shares / counts.clip(1)).ravel()[cells]
    has_share = weights > 0
    return _WeightedImages(rows[has_share], cells[has_share], weights[has_share])


def _read_mix(attributes: Mapping[str, Attribute], mix: Any) -> tuple[str, dict[Any, float]]:
    """Return the attribute that a mix is of, and the shares of its values or of its cells."""
    if not isinstance(mix, Mapping | pd.Series) or not len(mix):
        raise ValueError(
            "mix must give shares of one attribute's values: {'site': {'A': 0.3, ...}}."
        )
    shares = dict(mix)
    if any(isinstance(entry, Mapping | pd.Series) for entry in shares.values()):
        if len(shares) > 1:
            raise ValueError("mix takes one attribute. To mix two, audit a column that joins them.")
        given_name, given_shares = shares.popitem()
        shares = dict(given_shares)
        candidates = [name for name in attributes if name == str(given_name)]
    elif len(attributes) == 1:
        candidates = list(attributes)
    else:
        values = {_value_in(key) for key in shares}
        candidates = [name for name in attributes if values <= set(attributes[name].values)]
    if len(candidates) != 1:
        raise ValueError(
            "mix must name one of the audited attributes, "
            f"{listing(attributes) or 'of which there are none'}, "
            "as in {'site': {'A': 0.3, 'B': 0.7}}."
        )
    return candidates[0], shares


def _value_in(key: Any) -> str:
    """Return the value in a key of a mix, as the attribute spells it."""
    value = key[0] if isinstance(key, tuple) else key
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _read_prevalence(observations: Observations, prevalence: Any) -> np.ndarray | None:
    """Return each class's share."""
    if prevalence is None:
        return None
    classes = observations.cases.classes
    if isinstance(prevalence, Mapping | pd.Series):
        by_class = dict(prevalence)
        shares = np.zeros(len(classes))
        shares[class_codes(list(by_class), classes, "prevalence")] = list(by_class.values())
        return _normalised("prevalence", shares)
    if not observations.has_positive_class:
        raise ValueError("Without a positive class, prevalence is a dict of each class's share.")
    check_number("prevalence", prevalence, 0, 1)
    return np.array([1 - prevalence, prevalence])


def _cell_shares(
    name: str,
    attribute: Attribute,
    classes: np.ndarray,
    counts: np.ndarray,
    mix: Mapping[Any, float],
    class_shares: np.ndarray | None,
) -> np.ndarray:
    """Return the new share of each cell, of shape ``(n_values, n_classes)`` like the ``counts``."""
    shares = np.zeros(counts.shape)
    for key, share in mix.items():
        value = _value_in(key)
        if value not in attribute.values:
            raise ValueError(
                f"No audited image has {name} {value!r}; its values are "
                f"{listing(attribute.values)}."
            )
        row = attribute.values.index(value)
        if isinstance(key, tuple):
            if class_shares is not None:
                raise ValueError(
                    "A mix of (value, label) cells sets the prevalence; pass only one."
                )
            shares[row, class_codes([key[1]], classes, "mix")[0]] += share
        elif class_shares is None:
            shares[row] += share * counts[row] / counts[row].sum()
        else:
            shares[row] += share * class_shares
    return _normalised("mix", shares)


def _normalised(parameter: str, shares: np.ndarray) -> np.ndarray:
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.any()):
        raise ValueError(f"The shares in {parameter} must be zero or more, and not all zero.")
    return shares / shares.sum()
