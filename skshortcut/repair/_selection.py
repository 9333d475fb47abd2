"""Trying the methods on held-out patients, and keeping one only if it is clearly better."""

import time
from collections.abc import Sequence

import numpy as np
import pandas as pd

from skshortcut._stats import change, deal_units, paired_cells
from skshortcut._utils.progress import progress
from skshortcut.repair._candidates import UNCHANGED, RepairContext
from skshortcut.repair._cells import FEWEST_TO_JUDGE

_FOLDS = 3
_ENOUGH_HELD_OUT = 40  # patients in every cell; with fewer, further folds are held out in turn
_ALPHA = 0.05


def validate(context: RepairContext, methods: Sequence[str], unchanged: np.ndarray) -> pd.DataFrame:
    """Lay out ``results_``, given the classes that the unchanged model predicts."""
    cells = context.cells
    fold = deal_units(context.ids, cells.index, cells.units, _FOLDS, context.seed)
    usable = [i for i in np.unique(fold) if len(set(cells.codes[fold != i])) == len(cells.classes)]
    if not usable:
        raise ValueError("A class has only one patient, so none can be held out. Collect more.")
    used = next(
        (
            usable[:n]
            for n in (1, 2)
            if cells.n_units(np.flatnonzero(np.isin(fold, usable[:n]))).min() >= _ENOUGH_HELD_OUT
        ),
        usable,
    )
    predicted = {name: unchanged.copy() for name in (UNCHANGED, *methods)}
    seconds = dict.fromkeys(predicted, 0.0)
    steps = [(number, method) for number in used for method in methods]
    for number, method in progress(steps, label="Trying repairs", verbose=context.reader.verbose):
        start, held = time.monotonic(), np.flatnonzero(fold == number)
        predicted[method][held] = context.predict(method, np.flatnonzero(fold != number), held)
        seconds[method] += time.monotonic() - start

    rows = np.flatnonzero(np.isin(fold, used))
    present, cell = np.unique(cells.index[rows], return_inverse=True)
    units, table = None if cells.units is None else cells.units[rows], []
    for name, answers in predicted.items():
        hits = [(a == cells.codes)[rows] for a in (unchanged, answers)]
        paired = paired_cells(hits[0], hits[1], cell, units, context.seed)
        worst = change(*paired.worst(FEWEST_TO_JUDGE), _ALPHA)
        mean = change(paired.before.mean(axis=1), paired.after.mean(axis=1), _ALPHA)
        is_own = name == UNCHANGED
        table.append(
            {
                "worst_group": worst["after"],
                "gain_low": 0.0 if is_own else worst["difference_low"],
                "gain_high": 0.0 if is_own else worst["difference_high"],
                "mean_of_groups": mean["after"],
                "accuracy": hits[1].mean(),
                # Guessing lifts a worst group to one half, so the mean must not clearly fall.
                "clearly_better": bool(worst["difference_low"] > 0 and mean["difference_high"] > 0),
                "seconds": seconds[name],
            }
            | {
                cells.names[i]: accuracy
                for i, accuracy in zip(present, paired.after[0], strict=True)
            }
        )
    return pd.DataFrame(table, pd.Index(list(predicted), name="method"))


def best_of(results: pd.DataFrame) -> str:
    """Name the clearly better method with the best worst group, or else the unchanged model."""
    better = results[results["clearly_better"]]
    ranked = better.sort_values(["worst_group", "mean_of_groups"], ascending=False, kind="stable")
    return str(ranked.index[0]) if len(ranked) else UNCHANGED
