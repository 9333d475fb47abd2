"""How well ``ShortcutRepair`` works: on random scenarios, and on real cues beside DFR."""

import pandas as pd

from skshortcut.experiments._experiment import Benchmark, Claim, Report, Scale
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._models import linear_head_job
from skshortcut.experiments.benchmarks._repair_real_cues import BY_BACKGROUND, real_cue_trials
from skshortcut.experiments.benchmarks._repair_trials import random_trials
from skshortcut.experiments.benchmarks._traps import ARTEFACTS, lesions
from skshortcut.repair._internal import UNCHANGED

_MEASURES = ["worst_group", "mean_of_groups", "auc_balanced", "sensitivity", "specificity"]


def _jobs(scale: Scale) -> list[Job]:
    # Only this job's frozen layers are used, so it does not matter what its head learns from.
    _, any_images = lesions(scale, ARTEFACTS[0])
    return [linear_head_job(scale, "encoder", any_images)]


def _trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    return [*real_cue_trials(scale, runs[0]), *random_trials(scale)]


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    tables = {}
    for part, rows_of_part in rows.groupby("part"):
        bookkeeping = ["part", "first_seed", "n_seeds", "is_smoke"]
        tables[str(part)] = rows_of_part.drop(columns=bookkeeping).dropna(axis=1, how="all")
    real = tables["real"].groupby(["case", "method"], sort=False)[_MEASURES].mean()
    harmful = tables["trained"].dropna(subset="kept")
    claims = _random_claims(tables["simulated"], harmful, tables["sound"])
    claims += _real_claims(real["worst_group"])
    return Report(real.reset_index(), claims, more_tables=tables)


def _random_claims(
    simulated: pd.DataFrame, harmful: pd.DataFrame, sound: pd.DataFrame
) -> list[Claim]:
    def keeps_sensitivity(trials: pd.DataFrame) -> pd.Series:
        changed = trials[trials["kept"] != UNCHANGED]
        return (changed["sensitivity_after"] - changed["sensitivity_before"]).abs() <= 0.05

    is_sound = simulated["reliance"] == 0
    has_case_mix = simulated["case_mix"] > 0
    return [
        _share_claim(
            "Trained: a repair's sensitivity is within 5 points of the original's",
            keeps_sensitivity(harmful),
            least=0.9,
        ),
        _share_claim(
            "Simulated: a repair's sensitivity is within 5 points of the original's",
            keeps_sensitivity(simulated),
            least=0.9,
        ),
        _share_claim(
            "Trained: the worst group is within 5 points of the clean twin's",
            harmful["worst_after"] >= harmful["worst_of_twin"] - 0.05,
            least=0.8,
        ),
        _share_claim(
            "Simulated: a sound model without case mix is left alone",
            simulated.loc[is_sound & ~has_case_mix, "kept"] == UNCHANGED,
            least=0.95,
        ),
        _share_claim(
            "Simulated: a sound model with case mix is left alone",
            simulated.loc[is_sound & has_case_mix, "kept"] == UNCHANGED,
            least=0.95,
        ),
        _share_claim(
            "Trained: a sound network with case mix is left alone",
            sound["kept"] == UNCHANGED,
            least=0.95,
        ),
    ]


def _share_claim(claim: str, outcomes: pd.Series, least: float) -> Claim:
    measured = f"{outcomes.sum()} of {len(outcomes)}"
    return Claim(f"{claim}, in {least:.0%}", measured, bool(outcomes.mean() >= least))


def _real_claims(worst_groups: pd.Series) -> list[Claim]:
    by_method = worst_groups.unstack("method")
    gains = by_method["auto"] - by_method["DFR"]
    by_background = worst_groups.get(("place", BY_BACKGROUND), float("nan"))
    return [
        Claim(
            "Real: auto's worst group is at most 3 points below DFR's",
            ", ".join(f"{case} {gain:+.3f}" for case, gain in gains.items()),
            bool(gains.min() >= -0.03),
        ),
        Claim(
            "Waterbirds, with no place and no counterexample: the worst group reaches 0.70",
            f"{by_background:.3f}",
            bool(by_background >= 0.7),
        ),
    ]


EXPERIMENTS = {"repair": Benchmark(_jobs, _trials, _report)}
