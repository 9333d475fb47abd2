"""Which images a person should look at again, and why."""

import numpy as np
import pandas as pd

from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit._observations import Observations
from skshortcut.reports._internal import REVIEW_REASONS

_CONFLICT, _MISLED, _HELPED, _WRONG, _CLOSE = range(5)  # in the order of REVIEW_REASONS


def review_list(seen: Observations, followed: dict[str, Attribute], n: int) -> pd.DataFrame:
    """Rank images by their kind of reason, and within a kind by its strength."""
    everyone = np.arange(len(seen.score))
    if seen.cases.is_binary:
        lead = np.abs(seen.score - (seen.cut or 0))
    else:
        lead = np.diff(np.partition(seen.margins, -2, axis=1)[:, -2:], axis=1)[:, 0]
    pushes = np.array([np.zeros(len(lead)), *(_push(seen, v) for v in followed.values())])
    strongest = pushes.argmax(axis=0)
    push, is_right = pushes[strongest, everyone], seen.is_correct
    is_conflicting = np.zeros(len(lead), dtype=bool)
    if seen.ids is not None:
        is_conflicting = pd.Series(seen.cases.codes).groupby(seen.ids).transform("nunique") > 1
    kind = np.select(
        [is_conflicting, ~is_right & (push > 0), is_right & (push > lead), ~is_right],
        [_CONFLICT, _MISLED, _HELPED, _WRONG],
        _CLOSE,
    )
    strength = np.where(is_right, push * (kind == _HELPED) - lead, push + lead)
    rows = np.lexsort((-strength, kind))
    # Without a threshold, no answer is right or wrong.
    rows = (rows[kind[rows] == _CONFLICT] if seen.cut is None else rows)[:n]
    names = ["", *followed]

    def reason(row: int) -> str:
        name = names[strongest[row]]
        value = followed[name].values[followed[name].codes[row]] if strongest[row] else ""
        return list(REVIEW_REASONS.values())[kind[row]].format(cue=name, value=value)

    columns = {
        "label": seen.cases.labels[rows],
        "predicted": seen.cases.classes[seen.predicted[rows]],
        "score": seen.shown_score[rows],
        "reason": [reason(row) for row in rows],
    }
    return pd.DataFrame(columns, pd.Index(seen.rows[rows], name="row"))


def _push(seen: Observations, values: Attribute) -> np.ndarray:
    """How far each image's value moves the margin of its predicted class, within labels."""
    known = values.codes != MISSING
    codes, labels = values.codes[known], seen.cases.codes[known]
    counts = np.zeros((len(values.values), len(seen.cases.classes)))
    np.add.at(counts, (codes, labels), 1)
    margins = pd.DataFrame(seen.margins[known])
    sums = np.zeros(counts.shape)
    np.add.at(sums, codes, (margins - margins.groupby(labels).transform("mean")).to_numpy())
    # The normal equations of the margins on value and label, with the labels eliminated.
    information = np.diag(counts.sum(axis=1)) - counts / counts.sum(axis=0).clip(1) @ counts.T
    shifts = np.linalg.lstsq(information, sums, rcond=1e-9)[0]
    shifts -= np.average(shifts, axis=0, weights=counts.sum(axis=1))
    return np.where(known, shifts[values.codes, seen.predicted], 0)
