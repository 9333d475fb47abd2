"""The tables of a comparison: each measure before and after, with a paired interval."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats import MIN_PATIENTS, Estimate, PairedCells, change, interval, paired_cells
from skshortcut._utils.attributes import Attribute
from skshortcut.audit._checks._auc_table import four_aucs
from skshortcut.audit._observations import Observations

_COLUMNS = ["before", "after", "difference", "difference_low", "difference_high"]


@dataclass(frozen=True)
class TwoModels:
    """Two models' observations of the same images, with the settings of the first one's audit."""

    before: Observations
    after: Observations
    alpha: float
    seed: int

    def auc_change(self, before: Estimate, after: Estimate, rows: np.ndarray) -> dict[str, float]:
        """Return a table's row for two estimates on the same images."""
        difference = interval(after - before, self.before.patients_of(rows), self.alpha)
        return dict(zip(_COLUMNS, (before.value, after.value, *difference), strict=True))

    def accuracies(self, rows: np.ndarray, cells: np.ndarray) -> PairedCells:
        """Resample both models' accuracy in each cell. Without a threshold, there is none."""
        resampled = paired_cells(
            self.before.is_correct[rows],
            self.after.is_correct[rows],
            cells,
            self.before.patients_of(rows),
            self.seed,
        )
        if self.before.predicted is None or self.after.predicted is None:
            unknown = np.full_like(resampled.before, np.nan)
            return replace(resampled, before=unknown, after=unknown)
        return resampled


def overall_changes(models: TwoModels) -> pd.DataFrame:
    """Compare the AUC, the accuracy, the balanced accuracy and, of two classes, each recall."""
    rows = np.arange(models.before.n_images)
    records = {
        "auc": models.auc_change(models.before.auc_of(rows), models.after.auc_of(rows), rows)
    }
    one_cell = np.zeros_like(rows)
    cell_for_each_class = np.unique(models.before.cases.codes, return_inverse=True)[1]
    for name, cells in (("accuracy", one_cell), ("balanced_accuracy", cell_for_each_class)):
        resampled = models.accuracies(rows, cells)
        before = resampled.before.mean(axis=1)
        records[name] = change(before, resampled.after.mean(axis=1), models.alpha)
    classes = models.before.cases.classes
    if len(classes) == 2 and cell_for_each_class.any():
        code_by_rate = {f"recall ({label})": code for code, label in enumerate(classes)}
        if models.before.has_positive_class:
            code_by_rate = {"sensitivity": 1, "specificity": 0}
        resampled = models.accuracies(rows, cell_for_each_class)
        for name, code in code_by_rate.items():
            before = resampled.before[:, code]
            records[name] = change(before, resampled.after[:, code], models.alpha)
    return _table({(name,): record for name, record in records.items()}, ["measure"])


def harm_changes(models: TwoModels, attributes: Mapping[str, Attribute]) -> pd.DataFrame:
    """Compare each AUC of an audit's ``harm_``."""
    records = {}
    for name, attribute in attributes.items():
        rows = np.flatnonzero(attribute.is_known)
        before = four_aucs(models.before, attribute, models.seed)
        after = four_aucs(models.after, attribute, models.seed)
        for measure in before:
            records[name, measure] = models.auc_change(before[measure], after[measure], rows)
    return _table(records, ["attribute", "measure"])


def group_changes(
    models: TwoModels, attributes: Mapping[str, Attribute]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Compare the accuracy of each cell of value and label, and that of each model's worst cell."""
    cases = models.before.cases
    cell_records = {}
    worst_records = {}
    errors = []
    for name, attribute in attributes.items():
        rows = np.flatnonzero(attribute.is_known)
        if not len(rows):
            continue
        pairs = np.column_stack([attribute.codes[rows], cases.codes[rows]])
        keys, cells, sizes = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
        resampled = models.accuracies(rows, cells.ravel())
        for cell, (value, label) in enumerate(keys):
            before = resampled.before[:, cell]
            after = resampled.after[:, cell]
            key = (name, attribute.values[value], cases.classes[label].item())
            cell_records[key] = change(before, after, models.alpha) | {"images": sizes[cell]}
            errors.append(np.std(after[1:] - before[1:]))  # the first row is the observed one
        worst_records[name,] = change(*resampled.worst(MIN_PATIENTS), models.alpha)

    table = _table(cell_records, ["attribute", "value", "label"], ["images"])
    z_critical = -special.ndtri(models.alpha / 2 / max(len(table), 1))
    margins_of_error = z_critical * np.array(errors)
    rose = table["difference"] > margins_of_error
    fell = table["difference"] < -margins_of_error
    table["change"] = np.select([rose, fell], ["rose", "fell"], "unclear")
    return table, _table(worst_records, ["attribute"])


def operating_points(models: TwoModels) -> pd.DataFrame:
    """Give each model's rates at its threshold, and where it is as sensitive as the first."""
    columns = {
        "before": _operating_point(models.before, models.before),
        "after": _operating_point(models.after, models.before),
    }
    return pd.DataFrame(columns).rename_axis("measure")


def _operating_point(model: Observations, first: Observations) -> pd.Series:
    rates: dict[str, float] = {}
    if not model.has_positive_class:
        return pd.Series(rates, dtype=float)
    is_ill = model.cases.codes == 1
    if model.predicted is not None and first.predicted is not None:
        rates["sensitivity"] = model.is_correct[is_ill].mean()
        rates["specificity"] = model.is_correct[~is_ill].mean()
        n_detected_by_first = first.is_correct[is_ill].sum()
        # At ``cuts[k]``, the model detects the k highest-scoring of the ill.
        cuts = np.append(np.inf, np.sort(model.score[is_ill])[::-1])
        is_negative = model.score[~is_ill] < cuts[n_detected_by_first]
        rates["specificity at equal sensitivity"] = is_negative.mean()
    if model.meaning.scale != "score":
        rates["observed over expected"] = is_ill.sum() / special.expit(model.score).sum()
    return pd.Series(rates, dtype=float)


def _table(
    records: Mapping[Any, Mapping[str, Any]], index_names: list[str], extra: Sequence[str] = ()
) -> pd.DataFrame:
    """Make a table of records whose keys are tuples. It has its columns even if it is empty."""
    rows = [{**dict(zip(index_names, key, strict=True)), **row} for key, row in records.items()]
    return pd.DataFrame(rows, columns=[*index_names, *_COLUMNS, *extra]).set_index(index_names)
