"""The table of how each method did on held-out patients."""

from typing import Any

import numpy as np
import pandas as pd

from skshortcut._stats import change, paired_cells, resampled_group_aucs
from skshortcut.repair._cells import MIN_CELL_SIZE
from skshortcut.repair._problem import margins_of
from skshortcut.repair._reliance import ALPHA
from skshortcut.repair._selection import EDITED, REAL, UNCHANGED, CrossValidation, Trial


def results_table(validation: CrossValidation, trials: dict[str, Trial]) -> pd.DataFrame:
    """Return ``results_``. Every rate is at the threshold in use."""
    operating_point = validation.problem.operating_point
    original_predictions = operating_point.predicted[validation.rows]
    records = {UNCHANGED: _record(validation, validation.original, original_predictions)}
    records[UNCHANGED] |= {"gain_low": 0.0, "gain_high": 0.0, "offset": 0.0}
    for name, trial in trials.items():
        offsets = validation.offsets(trial)
        predicted = operating_point.predict(trial.logits[REAL] + offsets)
        records[name] = _record(validation, trial, predicted)
        if operating_point.positive is not None:
            positive = operating_point.positive
            # The log odds that are added to a model of equally common classes.
            shifts = offsets - validation.even_offsets(trial)
            records[name]["offset"] = shifts[positive] - shifts[1 - positive]
    return pd.DataFrame.from_dict(records, orient="index").rename_axis("method")


def _record(validation: CrossValidation, trial: Trial, predicted: np.ndarray) -> dict[str, Any]:
    problem = validation.problem
    rows = validation.rows
    labels = problem.cells.labels[rows]
    is_correct = predicted == labels
    was_correct = problem.operating_point.predicted[rows] == labels
    cell_numbers, cells = np.unique(problem.cells.numbers[rows], return_inverse=True)
    patients = problem.cells.patients_of(rows)
    paired = paired_cells(was_correct, is_correct, cells, patients, problem.seed)
    accuracies = paired.after[0]  # the observed ones, which come before the resamples
    worst = change(*paired.worst(MIN_CELL_SIZE), ALPHA)
    is_judged = (paired.n_patients >= MIN_CELL_SIZE)[cells]

    record: dict[str, Any] = {}
    positive = problem.operating_point.positive
    if positive is not None:
        record["sensitivity"] = is_correct[labels == positive].mean()
        record["specificity"] = is_correct[labels != positive].mean()
    real = trial.judgements[REAL]
    edited = trial.judgements.get(EDITED)
    record |= {
        "reliance": real.reliance,
        "reliance_edited": np.nan if edited is None else edited.reliance,
        "auc_within": real.auc_within,
        "auc_balanced": real.auc_balanced,
        "auc_worst_group": _worst_cell_auc(validation, trial, cells, is_judged),
        "auc_edited": np.nan if edited is None else edited.auc_balanced,
        "worst_group": worst["after"],
        "gain_low": worst["difference_low"],
        "gain_high": worst["difference_high"],
        "mean_of_groups": accuracies.mean(),
        "accuracy": is_correct.mean(),
        "clearly_better": validation.succeeds(trial),
        "strengthens": validation.strengthened(trial),
    }
    for number, accuracy in zip(cell_numbers, accuracies, strict=True):
        record[problem.cells.names[number]] = accuracy
    return record | {"seconds": trial.seconds}


def _worst_cell_auc(
    validation: CrossValidation, trial: Trial, cells: np.ndarray, is_judged: np.ndarray
) -> float:
    """Return the lowest AUC of a cell that is large enough, against the other classes."""
    judge = validation.judges[REAL]
    margins = margins_of(trial.logits[REAL])
    lowest = np.nan
    for label in np.unique(judge.labels[is_judged]):
        has_label = judge.labels == label
        one_sample = judge.weights[None]
        (aucs,) = resampled_group_aucs(margins[:, label], has_label, cells, one_sample)
        is_large = np.isin(np.unique(cells[has_label]), cells[is_judged])
        lowest = np.fmin(lowest, aucs[is_large].min())
    return float(lowest)
