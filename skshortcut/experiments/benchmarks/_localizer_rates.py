"""The error rates of the localizer and of the tracer, on models whose truth is known."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skshortcut.experiments._experiment import Claim, Scale, where
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._known_truth import DATASETS, datasets_at, images_of
from skshortcut.experiments.benchmarks._localizer_trial import (
    ONE_MODEL_RULE,
    SEVERAL_SEEDS_RULES,
    TRACER_WITH_INJECTOR,
    TRACER_WITH_LEARNED_EDITS,
    compare_twins,
)
from skshortcut.experiments.benchmarks._looks import look_job

_N_SPARE_IMAGES = 600
_N_RESAMPLES = 1000

# The targets: how often a rule may flag a clean model, and how often it must flag a harmed one.
_MAX_FALSE_ALARM_RATE = 0.05
_MIN_LOCALIZER_POWER = 0.95
_MIN_TRACER_POWER = 0.8


def twin_jobs(scale: Scale) -> list[Job]:
    """Return the models that ``look_jobs`` lacks: plain ones at other ties, and pretrained ones."""
    datasets = datasets_at(scale)
    looks_and_ties = scale.grid(list(product(["noise", "tint", "moving mark"], [0.9, 1.0])))
    jobs = []
    for dataset, (look, tie) in product(datasets, looks_and_ties):
        jobs.append(look_job(scale, dataset, "plain", look, tie, seed=13))
    for seed in range(4):
        jobs.append(look_job(scale, datasets[-1], "pretrained", "none", tie=0.5, seed=seed))
    for look, tie in looks_and_ties:
        jobs.append(look_job(scale, datasets[-1], "pretrained", look, tie, seed=13))
    return jobs


def spare_images(scale: Scale, dataset: str, seed: int) -> Split:
    """Draw images that no model was trained on."""
    spare = images_of(scale, dataset)["spare"]
    rows = np.random.default_rng(seed).permutation(len(spare.X))[:_N_SPARE_IMAGES]
    return spare.take(rows)


def twin_trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    """Return a trial for the models of each dataset and architecture."""
    trials = []
    for dataset, network in product(datasets_at(scale), ("residual", "plain", "pretrained")):
        inputs: dict[str, Any] = {}
        for index, run in enumerate(where(runs, dataset=dataset)):
            # The networks of known_truth_jobs are all residual, and have no such tag.
            if run.job.tags.get("network", "residual") == network:
                inputs[f"model {index}"] = run
        if not inputs:
            continue
        inputs["test"] = images_of(scale, dataset)["test"]
        inputs["spare"] = spare_images(scale, dataset, seed=0)
        tags = {"part": "twins", "dataset": dataset, "network": network}
        trials.append(Trial(tags, compare_twins, inputs))
    return trials


def localizer_rates(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Claim]]:
    """Return how often each rule flags clean models and harmed ones, by architecture and in all."""
    cases = rows.assign(
        models=rows["models"].str.split(","),
        family=rows["dataset"] + rows["network"],  # a model's name is unique within its family
        half=[DATASETS[dataset].half for dataset in rows["dataset"]],
    )
    with_totals = pd.concat([cases.assign(network="all"), cases])
    grouped = with_totals.groupby(["half", "network", "rule", "truth"])
    table = grouped[["family", "flagged", "models"]].apply(_flag_rate).astype({"cases": int})

    localizer_rules = [ONE_MODEL_RULE, *SEVERAL_SEEDS_RULES.values()]
    tracer_rules = [TRACER_WITH_INJECTOR, TRACER_WITH_LEARNED_EDITS]
    claims = [_false_alarm_claim(table, rule, "clean") for rule in localizer_rules + tracer_rules]
    claims.append(_false_alarm_claim(table, ONE_MODEL_RULE, "clean and overfitted"))
    claims += [_power_claim(table, rule, _MIN_LOCALIZER_POWER) for rule in localizer_rules]
    claims += [_power_claim(table, rule, _MIN_TRACER_POWER) for rule in tracer_rules]
    return table.reset_index(), claims


def _flag_rate(cases: pd.DataFrame) -> pd.Series:
    """Return the share of cases that were flagged, with its 95% interval."""
    flagged = cases["flagged"].to_numpy(dtype=float)
    if flagged.min() == flagged.max():
        # Every resample would give the same rate. Take a Clopper-Pearson interval instead, with
        # each suspect model, which a case lists last, as one observation.
        suspects = set(zip(cases["family"], cases["models"].str[-1], strict=True))
        n_flagged = len(suspects) if flagged[0] else 0
        low, high = stats.binomtest(n_flagged, len(suspects)).proportion_ci()
    else:
        weights = _bootstrap_weights(cases)
        totals = weights.sum(axis=0)
        has_cases = totals > 0
        rates = (flagged @ weights)[has_cases] / totals[has_cases]
        low, high = np.quantile(rates, [0.025, 0.975])
    return pd.Series({"cases": len(cases), "flagged": flagged.mean(), "low": low, "high": high})


def _bootstrap_weights(cases: pd.DataFrame) -> np.ndarray:
    """Return each case's weight in each resample, of shape (n_cases, n_resamples).

    Cases share models, so it is each family's models that are resampled. A case's weight is the
    product of the numbers of times that its models are drawn. A family's cases must be adjacent.
    """
    rng = np.random.default_rng(0)
    weights = []
    for _, family in cases.groupby("family", sort=False):
        names = sorted(set(family["models"].explode()))
        probabilities = np.full(len(names), 1 / len(names))
        counts = rng.multinomial(len(names), probabilities, size=_N_RESAMPLES)
        counts_by_name = dict(zip(names, counts.T, strict=True))
        for models in family["models"]:
            weights.append(np.prod([counts_by_name[name] for name in models], axis=0))
    return np.array(weights)


def _false_alarm_claim(table: pd.DataFrame, rule: str, truth: str) -> Claim:
    rate, measured = _reported_rate(table, rule, truth)
    text = f"{rule}: names the layer for at most {_MAX_FALSE_ALARM_RATE:.0%} of {truth} cases"
    return Claim(text, measured, bool(rate <= _MAX_FALSE_ALARM_RATE))


def _power_claim(table: pd.DataFrame, rule: str, target: float) -> Claim:
    rate, measured = _reported_rate(table, rule, "harmful")
    text = f"{rule}: names the layer for at least {target:.0%} of harmful cases"
    return Claim(text, measured, bool(rate >= target))


def _reported_rate(table: pd.DataFrame, rule: str, truth: str) -> tuple[float, str]:
    """Return a rate over all networks on the reporting half, or NaN, and the same in words."""
    key = ("reporting", "all", rule, truth)
    if key not in table.index:
        return np.nan, "no such case"
    row = table.loc[key]
    interval = f"{row['low']:.1%} to {row['high']:.1%}"
    return row["flagged"], f"{row['flagged']:.1%} ({interval}) of {row['cases']:.0f}"
