"""The error rates of the audit, where the truth is known."""

import pandas as pd

from skshortcut.experiments._experiment import Benchmark, Report, Scale
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._audit_rates import audit_claims, audit_tables
from skshortcut.experiments.benchmarks._audit_trials import audit_trials
from skshortcut.experiments.benchmarks._real_looks import real_jobs, real_trials


def _trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    return audit_trials(scale) + real_trials(scale, runs)


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    parts = {name: _of_one_part(part) for name, part in rows.groupby("part")}
    tables = audit_tables(parts["scores"], parts["trained"], parts["comparison"])
    confounds = parts["real"].dropna(axis=1, how="all")
    tables["confounds"] = confounds.set_index("dataset").reset_index()
    claims = audit_claims(parts["scores"], parts["trained"])
    main_table = tables.pop("trained")
    return Report(main_table, claims, more_tables=tables)


def _of_one_part(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the columns that only other parts have, and give the rest their own types back."""
    # This column is blank throughout a part in which no estimate could be made.
    is_needed = rows.columns == "covers"
    return rows.loc[:, rows.notna().any() | is_needed].drop(columns="part").infer_objects()


# Only the real confounds have jobs, since each random trial trains its own model.
EXPERIMENTS = {"calibration": Benchmark(real_jobs, _trials, _report)}
