"""The error rates of the localizer's rules and of the audit, on models whose truth is known."""

from collections.abc import Callable, Iterator
from itertools import combinations, permutations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skshortcut.experiments._experiment import Claim, Experiment, Report, Run, Scale, where
from skshortcut.experiments._job import Job
from skshortcut.experiments.benchmarks._known_audits import WITHOUT_SHORTCUT, audit_job
from skshortcut.experiments.benchmarks._known_truth import (
    DATASETS,
    HARMFUL,
    OVERFIT_EPOCHS,
    known_truth_jobs,
)
from skshortcut.probes import (
    THRESHOLDS,
    Probed,
    depth_counts,
    divergence_terms,
    divergent_positions,
    n_last_layers,
    significance,
    welch_test,
)

_ALPHA = 0.05
_RESAMPLES = 1000
_SUSPECT_SEEDS = 3
_MOST_SPLITS = 40
ONE, AUDIT = "significant_layers_, one model a side", "audit"
# By the number of clean seeds. With unequal sides, no split has a mirror image to tie with.
SEVERAL = {
    3: "significant_layers_, three seeds a side",
    4: "significant_layers_, four clean seeds and three suspect",
}


def _probed(run: Run, cue: str) -> Probed:
    answers = run.result[f"{cue}/answers"]
    dissent = np.c_[np.ones(len(answers), dtype=bool), answers != answers[:, -1:]]
    depths = answers.shape[1] - dissent[:, ::-1].argmax(axis=1)
    last = n_last_layers(answers.shape[1])
    error = 1 - run.result["reference/correct"][:, -last:].mean()
    return Probed(depths.astype(float), answers[:, -last:], error)


def _flags(clean: list[Run], shortcut: list[Run], cue: str) -> dict[str, bool]:
    """Apply every rule that fits this many seeds."""
    sides, n_layers = (
        [[_probed(run, cue) for run in side] for side in (clean, shortcut)],
        len(clean[0].layers),
    )
    found = significance(sides[0], sides[1], n_layers, paired=True, alpha=_ALPHA)
    if len(clean) > 1:
        return {SEVERAL[len(clean)]: found.significant}
    depths = [side[0].depths for side in sides]
    terms = divergence_terms(*(depth_counts(values, n_layers) for values in depths))
    return {
        ONE: found.significant,
        "percentile rule": bool(divergent_positions(terms)),
        "Welch's test": welch_test(*depths).pvalue < _ALPHA,
        "total divergence alone": significance(
            sides[0], sides[1], n_layers, paired=False, alpha=_ALPHA
        ).significant,
        **{
            f"{name.replace('_', ' ')} alone": found.statistics[name] > least
            for name, least in THRESHOLDS.items()
        },
    }


def _harm(clean: list[Run], shortcut: list[Run]) -> float:
    key = f"{shortcut[0].job.tags['cue']}/auc"
    return float(
        np.mean([r.number(key) for r in clean]) - np.mean([r.number(key) for r in shortcut])
    )


def _families(runs: list[Run], dataset: str) -> tuple[list[Run], list[Run], list[Run]]:
    """Return a dataset's clean, overfitted and cued models."""
    own = where(runs, dataset=dataset, scenario=None)
    without = where(own, cue="none")
    overfit = where(without, epochs=OVERFIT_EPOCHS)
    return without[: -len(overfit)], overfit, [run for run in own if run.job.tags["cue"] != "none"]


def _comparisons(runs: list[Run], dataset: str) -> Iterator[tuple[str, list[Run], list[Run], str]]:
    """Yield the truth, the two sides, and the cue of their test images."""
    clean, overfit, cued = _families(runs, dataset)
    cues = list(clean[0].job.tests)
    for truth, models in (("clean", clean), ("clean and overfitted", overfit)):
        for (a, b), cue in product(permutations(models, 2), cues):
            yield truth, [a], [b], cue
    pairs = [([a], [b]) for a, b in product(clean, cued)]
    for n_clean in SEVERAL:
        rng, sides = np.random.default_rng(0), list(combinations(clean, n_clean))
        for cue, _ in product(cues, range(_MOST_SPLITS)):
            drawn = [clean[i] for i in rng.permutation(len(clean))]
            yield "clean", drawn[:n_clean], drawn[-_SUSPECT_SEEDS:], cue
        for start in range(0, len(cued), _SUSPECT_SEEDS):
            suspects = cued[start : start + _SUSPECT_SEEDS]
            pairs += [(list(sides[i]), suspects) for i in rng.permutation(len(sides))[:10]]
    for left, right in pairs:
        if _harm(left, right) >= HARMFUL:
            yield "harmful", left, right, right[0].job.tags["cue"]


def _cases(runs: list[Run]) -> pd.DataFrame:
    """List each decision that a rule made, with the models that it rests on."""

    def name(run: Run) -> str:
        return "/".join(str(run.job.tags[key]) for key in ("cue", "correlation", "seed"))

    rows = []
    for dataset in dict.fromkeys(run.job.tags["dataset"] for run in runs):
        for truth, left, right, cue in _comparisons(runs, dataset):
            models = [name(run) for run in left + right]
            rows += [
                (dataset, rule, truth, hit, models)
                for rule, hit in _flags(left, right, cue).items()
            ]
    for run in (run for run in runs if "scenario" in run.job.tags):
        used = set(run.result["cue"][run.result["verdict"] == "evidence_of_use"])
        truth = run.job.tags["scenario"]
        hits = {AUDIT: bool(used)}
        if truth == "harmful":
            hits = {
                AUDIT: bool(used & {"site", "cue (planted)"}),
                "audit, by the named attribute alone": "site" in used,
                "audit, by planting alone": "cue (planted)" in used,
            }
        truths = [truth] if truth == "harmful" else ["clean", f"clean: {truth}"]
        rows += [
            (run.job.tags["dataset"], rule, t, hit, [name(run)])
            for rule, hit in hits.items()
            for t in truths
        ]
        rows.append(
            (
                run.job.tags["dataset"],
                "audit gives no verdict",
                truths[0],
                not len(run.result["cue"]),
                [name(run)],
            )
        )
    cases = pd.DataFrame(rows, columns=["dataset", "rule", "truth", "flagged", "models"])
    return cases.assign(half=[DATASETS[dataset][1] for dataset in cases["dataset"]])


def _rate(cases: pd.DataFrame) -> pd.Series:
    """Resample each dataset's models; a case counts as often as all of its models are drawn."""
    rng, weights = np.random.default_rng(0), []
    for _, own in cases.groupby("dataset", sort=False):
        names = sorted({name for models in own["models"] for name in models})
        counts = rng.multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)
        drawn = dict(zip(names, counts.T, strict=True))
        weights += [np.prod([drawn[name] for name in models], axis=0) for models in own["models"]]
    flagged, total = cases["flagged"].to_numpy(dtype=float), np.sum(weights, axis=0)
    low, high = np.quantile(
        (flagged @ np.array(weights))[total > 0] / total[total > 0], [0.025, 0.975]
    )
    if flagged.min() == flagged.max():  # no resample can differ; bound it by the suspect models
        n = len(set(zip(cases["dataset"], cases["models"].str[-1], strict=True)))
        low, high = stats.binomtest(round(n * flagged[0]), n).proportion_ci()
    return pd.Series({"cases": len(cases), "flagged": flagged.mean(), "low": low, "high": high})


def _report(runs: list[Run]) -> Report:
    grouped = _cases(runs).groupby(["half", "rule", "truth"])
    table = grouped[["dataset", "flagged", "models"]].apply(_rate).astype({"cases": int})

    def claim(rule: str, truth: str, target: str, meets: Callable[[float], bool]) -> Claim:
        text = f"{rule}: flags {target} of {truth} cases"
        if ("reporting", rule, truth) not in table.index:
            return Claim(text, "no such case", False)
        n, rate, low, high = table.loc["reporting", rule, truth]
        return Claim(text, f"{rate:.1%} ({low:.1%} to {high:.1%}) of {n:.0f}", meets(rate))

    claims = [
        claim(rule, "clean", "at most 5%", lambda rate: rate <= 0.05)
        for rule in (ONE, *SEVERAL.values(), AUDIT)
    ]
    claims.append(claim(ONE, "clean and overfitted", "at most 5%", lambda rate: rate <= 0.05))
    claims += [
        claim(rule, "harmful", "at least 95%", lambda rate: rate >= 0.95)
        for rule in (ONE, *SEVERAL.values(), AUDIT)
    ]
    return Report(table.reset_index(), claims)


def _jobs(scale: Scale) -> list[Job]:
    names: Any = list(DATASETS)[-1:] if scale.preset == "smoke" else DATASETS
    return [job for dataset in names for job in known_truth_jobs(scale, dataset)]


def _audits(scale: Scale, runs: list[Run]) -> list[Job]:
    jobs = []
    for dataset in dict.fromkeys(run.job.tags["dataset"] for run in runs):
        clean, _, cued = _families(runs, dataset)
        jobs += [audit_job(scale, *case) for case in product(scale.grid(clean), WITHOUT_SHORTCUT)]
        jobs += [audit_job(scale, run, "harmful") for run in cued if _harm(clean, [run]) >= HARMFUL]
    return jobs


EXPERIMENTS = {"calibration": Experiment(_jobs, _report, _audits)}
