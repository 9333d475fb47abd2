"""The error rates of the audit and of the localizer, where the truth is known."""

import pandas as pd

from skshortcut.experiments._experiment import Benchmark, Report, Scale
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._audit_rates import audit_claims, audit_tables
from skshortcut.experiments.benchmarks._audit_trials import audit_trials
from skshortcut.experiments.benchmarks._entry import entry_trials
from skshortcut.experiments.benchmarks._known_truth import DATASETS, datasets_at, known_truth_jobs
from skshortcut.experiments.benchmarks._localizer_rates import (
    localizer_rates,
    twin_jobs,
    twin_trials,
)
from skshortcut.experiments.benchmarks._looks import look_jobs
from skshortcut.experiments.benchmarks._real_looks import real_jobs, real_trials


def _jobs(scale: Scale) -> list[Job]:
    """Return the models of the localizer and of the real confounds; a trial trains its own."""
    jobs = []
    for make_jobs in (known_truth_jobs, look_jobs):
        for dataset in datasets_at(scale):
            jobs += make_jobs(scale, dataset)
    return jobs + twin_jobs(scale) + real_jobs(scale)


def _trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    of_the_audit = audit_trials(scale) + real_trials(scale, runs)
    of_the_localizer = twin_trials(scale, runs) + entry_trials(scale)
    return of_the_audit + of_the_localizer


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    parts = {name: _of_one_part(part) for name, part in rows.groupby("part")}
    tables = audit_tables(parts["scores"], parts["trained"], parts["comparison"])
    confounds = parts["real"].dropna(axis=1, how="all")
    tables["confounds"] = confounds.set_index("dataset").reset_index()
    tables["layers"] = _layer_rates(parts["layer"])
    localizer_table, localizer_claims = localizer_rates(parts["twins"])
    claims = audit_claims(parts["scores"], parts["trained"]) + localizer_claims
    return Report(localizer_table, claims, more_tables=tables)


def _of_one_part(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the columns that only other parts have, and give the rest their own types back."""
    # These may be blank throughout a part: where no estimate could be made, or no layer was named.
    is_needed = rows.columns.isin(["covers", "first_offset"])
    return rows.loc[:, rows.notna().any() | is_needed].drop(columns="part").infer_objects()


def _layer_rates(rows: pd.DataFrame) -> pd.DataFrame:
    """Say how often the layer at which a cue can enter is the one that is named."""
    outcomes = pd.DataFrame(
        {
            "any_named": rows["first_offset"].notna(),
            "right_first": rows["first_offset"] == 0,
            "within_one": rows["first_offset"].abs() <= 1,
            "is_listed": rows["is_listed"],
            "n_listed": rows["n_listed"],
        }
    )
    halves = rows["dataset"].map(lambda dataset: DATASETS[dataset][1]).rename("half")
    grouped = outcomes.groupby(halves)
    return grouped.mean().assign(cases=grouped.size()).reset_index()


EXPERIMENTS = {"calibration": Benchmark(_jobs, _trials, _report)}
