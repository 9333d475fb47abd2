"""The error rates of the localizer and of the tracer, on random studies with trained models."""

from itertools import product

import pandas as pd

from skshortcut._stats import share_interval
from skshortcut.experiments._experiment import Benchmark, Claim, Report, Scale
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._entry import entry_rates, entry_trials
from skshortcut.experiments.benchmarks._localizer_trial import (
    ALPHA,
    LOCALIZER,
    SEEDS_IN_A_STUDY,
    TRACER_WITH_INJECTOR,
    run_study,
)
from skshortcut.experiments.benchmarks._scenario_models import load_task
from skshortcut.experiments.benchmarks._scenarios import TASKS

FIRST_SEED = 3_000_000  # the test was developed on seeds below 1,000,000

# The studies of each task. Networks with max pooling train fastest, so they get two.
STUDIED_ARCHITECTURES = ("max pooling", "max pooling", "plain", "residual", "pretrained head")
N_CUES = 5
# To save time, only the ``paper`` preset studies the slower architectures on this task too.
SECOND_GARMENT_TASK = "pullover or coat"

# The targets in every family of architecture.
MAX_FALSE_POSITIVE_RATE = 0.05
MIN_POWER = 0.9

# The tracer agrees with the localizer if their layers are at most this far apart.
MAX_LAYER_DISTANCE = 2


def _jobs(scale: Scale) -> list[Job]:
    """Return no jobs, since each trial trains its own models."""
    return []


def _trials(scale: Scale, runs: list[Run], first_seed: int = FIRST_SEED) -> list[Trial]:
    trials = []
    studies = scale.grid(list(product(TASKS, STUDIED_ARCHITECTURES)))
    for number, (task, architecture) in enumerate(studies):
        if scale.is_small and task == SECOND_GARMENT_TASK and architecture != "max pooling":
            continue
        tags = {
            "part": "study",
            "seed": first_seed + number * SEEDS_IN_A_STUDY,
            "task": task,
            "architecture": architecture,
            "n_cues": 1 if scale.is_smoke else N_CUES,
        }
        trials.append(Trial(tags, run_study, {"data": load_task(scale, task)}))
    return trials + entry_trials(scale, first_seed)


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    entries = rows[rows["part"] == "entry"]
    answers = rows[rows["part"] == "study"].drop(columns="part")
    answers = answers.loc[:, answers.notna().any() | (answers.columns == "position")]
    answers = answers.assign(
        is_named=answers["position"].notna(), is_refused=answers["is_refused"].astype(bool)
    )
    more_tables = {
        "other_rules": _other_rules(answers),
        "agreement": _agreement(answers),
        "layers": entry_rates(entries),
        "trials": answers,
    }
    return Report(_rates(answers), _claims(answers), more_tables=more_tables)


def _rates(answers: pd.DataFrame) -> pd.DataFrame:
    """Count the answers that name a layer, by family of architecture and over all families.

    An interval treats the answers about one cue as a cluster. It cannot allow for the clean models,
    which all cues of a study share.
    """
    with_totals = pd.concat([answers, answers.assign(architecture="all")])
    rows = []
    for (method, truth, architecture), cases in with_totals.groupby(
        ["method", "truth", "architecture"]
    ):
        cues = cases["cue_seed"].to_numpy()
        rate = share_interval(cases["is_named"].to_numpy(), cues, ALPHA)
        rows.append(
            {
                "method": method,
                "truth": truth,
                "architecture": architecture,
                "cues": len(set(cues)),
                "cases": len(cases),
                "named": cases["is_named"].sum(),
                "refused": cases["is_refused"].sum(),
                "rate": rate.value,
                "low": rate.low,
                "high": rate.high,
            }
        )
    return pd.DataFrame(rows)


def _claims(answers: pd.DataFrame) -> list[Claim]:
    """Test the targets. Overfitted clean models, and those that a cue moves, count as clean."""
    claims = []
    for method in (LOCALIZER, TRACER_WITH_INJECTOR):
        for architecture, cases in answers[answers["method"] == method].groupby("architecture"):
            clean = cases.loc[cases["truth"].str.startswith("clean"), "is_named"]
            harmful = cases.loc[cases["truth"] == "harmful", "is_named"]
            subject = f"{method}, {architecture}: names a layer for"
            claims += [
                Claim(
                    f"{subject} at most {MAX_FALSE_POSITIVE_RATE:.0%} of clean cases",
                    f"{clean.sum()} of {len(clean)}",
                    bool(clean.mean() <= MAX_FALSE_POSITIVE_RATE),
                ),
                Claim(
                    f"{subject} at least {MIN_POWER:.0%} of harmful cases",
                    f"{harmful.sum()} of {len(harmful)}",
                    bool(harmful.mean() >= MIN_POWER),
                ),
            ]
    return claims


def _other_rules(answers: pd.DataFrame) -> pd.DataFrame:
    """Say how often the paper's two rules find a difference, and how often a swap is suspected."""
    by_truth = answers[answers["method"] == LOCALIZER].groupby("truth")
    shares = by_truth[["by_papers_rule", "by_welchs_test", "warns_of_swap"]].mean()
    return shares.assign(cases=by_truth.size()).reset_index()


def _agreement(answers: pd.DataFrame) -> pd.DataFrame:
    """Count the harmful cues for which the tracer's layer is near the localizer's median layer."""
    named = answers[answers["is_named"] & (answers["truth"] == "harmful")]
    positions = named.groupby(["cue_seed", "method"])["position"].median().unstack()
    positions = positions.reindex(columns=[LOCALIZER, TRACER_WITH_INJECTOR]).dropna()
    distances = (positions[LOCALIZER] - positions[TRACER_WITH_INJECTOR]).abs()
    n_near = (distances <= MAX_LAYER_DISTANCE).sum()
    return pd.DataFrame({"named_by_both": [len(distances)], "within_two_layers": [n_near]})


EXPERIMENTS = {"localizer": Benchmark(_jobs, _trials, _report)}
