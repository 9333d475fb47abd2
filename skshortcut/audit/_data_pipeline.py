"""The steps of a dataset's audit. They are a model's: record, check, decide and describe."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._runtime import MIN_CLASS_SIZE
from skshortcut._stats import balanced_order, count_patients
from skshortcut._utils.progress import Verbose
from skshortcut.audit._budget import ErrorBudget
from skshortcut.audit._cases import ONLY_TASK, UNLABELLED, Cases, number_patients, sampling_strata
from skshortcut.audit._data_checks import DATA_CHECKS
from skshortcut.audit._data_checks._evidence import DataEvidence
from skshortcut.audit._data_checks._leaks import check_leaks, count_shared_patients
from skshortcut.audit._decision import Status, decide
from skshortcut.audit._result import Answer, CheckResult, Outcome, Question, merge_results
from skshortcut.audit._sources._copies import Copies, find_copies
from skshortcut.audit._sources._survey import Survey, describe_sample, survey_images
from skshortcut.exceptions import InputError
from skshortcut.images import Images
from skshortcut.reports._internal import presences_among


@dataclass(frozen=True)
class DatasetSettings:
    """The checked parameters of a ``DatasetAudit``, and all ``parameters`` as plain data."""

    alpha: float
    require: tuple[str, ...]
    max_images: int
    seed: int
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class DatasetResult:
    """A dataset's finished audit. The estimator hands out copies of its parts.

    Attributes
    ----------
    leaks : bool
        Whether patients or copies lie across the split.
    source : {"table", "embeddings", "bags", "images"}
    label_names : ndarray
        The classes, or the findings.
    too_rare : list of str
        The findings that could not be audited.
    presences : list of str
        The attributes that say whether something is there.
    pairs : dict
        The two attributes of each pair that is a risk.
    """

    status: Status
    tables: Mapping[str, pd.DataFrame]
    counts: Mapping[str, Any]
    n_shared_patients: int | None
    leaks: bool
    source: str
    label_names: np.ndarray
    too_rare: list[str]
    required: list[str]
    presences: list[str]
    pairs: Mapping[str, tuple[str, ...]]
    parameters: Mapping[str, Any]


def run_dataset_audit(
    images: Images | None,
    tasks: Mapping[str, Cases],
    split: pd.Series | None,
    settings: DatasetSettings,
    verbose: Verbose,
) -> DatasetResult:
    """Audit every task. The images, if there are any, are read once for all of them."""
    cases = next(iter(tasks.values()))
    survey = None
    copies = None
    if images is not None:
        survey = survey_images(images, verbose)
        copies = find_copies(images, survey, cases.patient_names, settings.seed, verbose)
    evidence = _gather_evidence(images, survey, copies, tasks, settings, verbose)

    by_task = {
        name: merge_results(check(task) for check in DATA_CHECKS) for name, task in evidence.items()
    }
    labels = np.column_stack([task.codes for task in tasks.values()])
    n_shared_patients = count_shared_patients(cases.patient_names, split)
    leaks = check_leaks(copies, labels, split, n_shared_patients)
    too_rare = [name for name in tasks if name not in evidence]
    unaudited = CheckResult(
        answers=tuple(Answer(Question.PROBLEM, n, Outcome.OPEN) for n in too_rare)
    )

    checked = merge_results([*by_task.values(), leaks, unaudited])
    status = decide(checked, cases.attributes, settings.require)

    repeats = leaks.tables["copies"]
    has_run = {
        "copies": copies is not None,
        "copies_across_split": copies is not None and split is not None,
        "shared_patients": n_shared_patients is not None,
    }
    counts = {
        "n_images": len(labels),
        "n_groups": None if cases.patient_names is None else len(set(cases.patient_names)),
        "has_split": split is not None,
        "n_shared_patients": n_shared_patients or 0,
        "n_copies": (repeats["kind"] == "copy").sum(),
        "n_near_copies": (repeats["kind"] == "near-copy").sum(),
        "n_across_split": repeats["across_split"].sum(),
        "n_labels_differ": repeats["labels_differ"].sum(),
        "n_blank": 0 if copies is None else copies.n_blank,
        # The JSON's counts are whole numbers, so this says which zeros mean nothing.
        "not_run": [name for name in has_run if not has_run[name]],
    }
    return DatasetResult(
        status=status,
        tables={**_tables_of_all_tasks(by_task), **leaks.tables},
        counts=counts,
        n_shared_patients=n_shared_patients,
        leaks=any(answer.outcome is Outcome.HARM for answer in leaks.answers),
        source="table" if survey is None else survey.kind,
        label_names=cases.classes if ONLY_TASK in tasks else np.array([*evidence, *too_rare]),
        too_rare=too_rare,
        required=list(settings.require or cases.attributes),
        presences=presences_among(cases.attributes),
        pairs={a.cue: a.concerns for a in checked.answers if len(a.concerns) == 2},
        parameters=settings.parameters,
    )


def _gather_evidence(
    images: Images | None,
    survey: Survey | None,
    copies: Copies | None,
    tasks: Mapping[str, Cases],
    settings: DatasetSettings,
    verbose: Verbose,
) -> dict[str, DataEvidence]:
    """Describe one sample of the images, and return what each task that can be audited needs."""
    groups = next(iter(tasks.values())).patient_names
    strata = sampling_strata(list(tasks.values()))
    patients = number_patients(groups, None if copies is None else copies.sets)
    ids = np.arange(len(strata), dtype=np.uint64) if survey is None else survey.ids
    sample = np.sort(balanced_order(ids, strata, settings.seed)[: settings.max_images])
    views = None
    if images is not None and survey is not None:
        views = describe_sample(images, survey, sample, verbose)

    evidence = {}
    for name, cases in tasks.items():
        if not _has_two_classes(cases, patients):
            continue
        rows = np.flatnonzero(cases.codes != UNLABELLED)
        is_labelled = np.isin(sample, rows)
        evidence[name] = DataEvidence(
            cases=cases.take(rows),
            ids=ids[rows],
            patients=None if patients is None else patients[rows],
            sample=np.searchsorted(rows, sample[is_labelled]),
            views=None if views is None else views.take(is_labelled),
            budget=ErrorBudget(settings.alpha, len(tasks)),
            seed=settings.seed,
        )
    if not evidence:
        raise InputError(f"y needs two classes with {MIN_CLASS_SIZE} patients or images each.", "y")
    return evidence


def _has_two_classes(cases: Cases, patients: np.ndarray | None) -> bool:
    """Say whether two classes have enough patients to be audited."""
    sizes = [
        count_patients(patients, np.flatnonzero(cases.codes == code))
        for code in range(len(cases.classes))
    ]
    return sum(size >= MIN_CLASS_SIZE for size in sizes) >= 2


def _tables_of_all_tasks(by_task: Mapping[str, CheckResult]) -> dict[str, pd.DataFrame]:
    """Return each table, with the finding as its first level if there are several."""
    if ONLY_TASK in by_task:
        return dict(by_task[ONLY_TASK].tables)
    tables = {}
    for name in next(iter(by_task.values())).tables:
        by_finding = {finding: result.tables[name] for finding, result in by_task.items()}
        tables[name] = pd.concat(by_finding, names=["finding"])
    return tables
