"""The error rates of the audit and of the localizer, where the truth is known."""

import pandas as pd

from skshortcut.experiments._experiment import Benchmark, Claim, Report, Scale, where
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._decisions import outcome_tables, outcome_trials
from skshortcut.experiments.benchmarks._entry import entry_trials
from skshortcut.experiments.benchmarks._explanations import explanation_table, explanation_trials
from skshortcut.experiments.benchmarks._known_audits import audit_trials, harder_jobs
from skshortcut.experiments.benchmarks._known_truth import DATASETS, datasets_at, known_truth_jobs
from skshortcut.experiments.benchmarks._localizer_rates import (
    localizer_rates,
    twin_jobs,
    twin_trials,
)
from skshortcut.experiments.benchmarks._looks import look_jobs
from skshortcut.experiments.benchmarks._real_looks import real_jobs, real_trials
from skshortcut.experiments.benchmarks._simulated import SIZES, UNDECIDABLE, simulated_trials

_OUTCOMES = ["evidence_of_use", "associated", "cannot_tell", "cleared", "no verdict"]
_CLEARED = {"not_detected": "cleared", "encoded_only": "cleared"}
_EDITS = ["cue (planted)", "border (masked)", "corners (masked)"]
_MOST_WRONG, _LEAST_FOUND = 0.05, 0.95


def _jobs(scale: Scale) -> list[Job]:
    small = [job for name in datasets_at(scale) for job in known_truth_jobs(scale, name)]
    looks = [job for name in datasets_at(scale) for job in look_jobs(scale, name)]
    return small + harder_jobs(scale) + looks + twin_jobs(scale) + real_jobs(scale)


def _trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    return (
        audit_trials(scale, where(runs, look=None))
        + explanation_trials(scale, runs)
        + real_trials(scale, runs)
        + twin_trials(scale, runs)
        + entry_trials(scale)
        + simulated_trials(scale)
        + outcome_trials(scale)
    )


def _half(datasets: pd.Series) -> pd.Series:
    return datasets.map({name: half for name, (_, half) in DATASETS.items()}).fillna("reporting")


def _shares(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Give each group's share of every outcome."""
    outcomes = pd.get_dummies(rows["verdict"].replace(_CLEARED)).reindex(
        columns=_OUTCOMES, fill_value=False
    )
    grouped = outcomes.groupby([rows[name] for name in by], sort=False)
    return grouped.mean().assign(cases=grouped.size()).reset_index()


def _error_claims(what: str, table: pd.DataFrame, is_used: pd.Series) -> list[Claim]:
    accused, cleared = table["evidence_of_use"][~is_used], table["cleared"][is_used]
    return [
        Claim.at_most(f"{what}: an unused cue is evidence_of_use", accused, _MOST_WRONG),
        Claim.at_most(f"{what}: a used cue is cleared", cleared, _MOST_WRONG),
    ]


def _simulated(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Claim]]:
    table = _shares(rows, ["situation", "weight", "images", "scores"]).astype({"images": int})
    decidable = table[table["situation"] != UNDECIDABLE]
    is_used = decidable["weight"] > 0
    is_ample = is_used & (decidable["images"] == SIZES[-1]) & (decidable["scores"] == "normal")
    found = decidable["evidence_of_use"][is_ample]
    return table, [
        *_error_claims("Simulated", decidable, is_used),
        Claim.at_least(f"Simulated: a cue is found with {SIZES[-1]} images", found, _LEAST_FOUND),
    ]


def _trained(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Claim]]:
    rows = rows.assign(
        half=_half(rows["dataset"]),
        models=rows["dataset"].where(~rows["dataset"].isin(DATASETS), "small, two classes"),
    )
    by = ["half", "models", "situation"]
    long = rows[[*by, "site", "bystander", *_EDITS]].melt(
        by, var_name="tested", value_name="verdict"
    )
    # A mark may or may not lie in a masked region, so those verdicts have no truth.
    long = long[~((long["situation"] == "used mark") & long["tested"].isin(_EDITS[1:]))]
    table = _shares(long, [*by, "tested"]).sort_values(by, kind="stable")
    table = table.join(rows.groupby(by)["properties"].mean().rename("associated_properties"), on=by)
    reported = table[table["half"] == "reporting"]
    is_used = (reported["situation"] == "used mark") & (reported["tested"] != "bystander")
    found = reported["evidence_of_use"][is_used & (reported["tested"] == "site")]
    return table, [
        *_error_claims("Trained", reported, is_used),
        Claim.at_least("Trained: a named, used cue is found", found, _LEAST_FOUND),
    ]


def _layers(rows: pd.DataFrame) -> pd.DataFrame:
    named = rows.assign(
        half=_half(rows["dataset"]),
        any_named=rows["first_offset"].notna(),
        right_first=rows["first_offset"] == 0,
        within_one=rows["first_offset"].abs() <= 1,
    )
    grouped = named.groupby("half")
    table = grouped[["any_named", "right_first", "within_one", "is_listed", "n_listed"]].mean()
    return table.assign(cases=grouped.size()).reset_index()


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    parts = dict(list(rows.groupby("part")))
    simulated, claims = _simulated(parts["simulated"])
    trained, more_claims = _trained(parts["trained"])
    table, localizer_claims = localizer_rates(parts["twins"])
    tables = {"simulated": simulated, "trained": trained, "layers": _layers(parts["layer"])}
    tables["edits"], of_edits = explanation_table(parts["look"])
    real = parts["real"].dropna(axis=1, how="all").drop(columns="part")
    tables["confounds"] = real.set_index("dataset").reset_index()
    outcomes, of_outcomes = outcome_tables(parts)
    return Report(
        table,
        claims + of_outcomes + more_claims + of_edits + localizer_claims,
        more_tables=tables | outcomes,
    )


EXPERIMENTS = {"calibration": Benchmark(_jobs, _trials, _report)}
