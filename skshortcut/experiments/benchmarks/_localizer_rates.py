"""The error rates of the localizer's rules, on models whose truth is known."""

from collections.abc import Callable, Iterator
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
from scipy import stats

from skshortcut._stats import (
    THRESHOLDS,
    Probed,
    depth_counts,
    divergence_terms,
    divergent_positions,
    looks_swapped,
    n_last_layers,
    significance,
    welch_test,
)
from skshortcut.experiments._experiment import Claim, where
from skshortcut.experiments._trial import Run
from skshortcut.experiments.benchmarks._known_truth import DATASETS, HARMFUL, families, harm

_ALPHA = 0.05
_RESAMPLES = 1000
_SUSPECT_SEEDS = 3
_MOST_SPLITS = 40
ONE = "significant_layers_, one model a side"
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
        "warns of a swap, in the right order": found.significant and looks_swapped(*sides),
        "warns of a swap, when swapped": looks_swapped(*sides[::-1]),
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


def _comparisons(runs: list[Run], dataset: str) -> Iterator[tuple[str, list[Run], list[Run], str]]:
    """Yield the truth, the two sides, and the cue of their test images."""
    clean, overfit, cued = families(runs, dataset)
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
        if harm(left, right) >= HARMFUL:
            yield "harmful", left, right, right[0].job.tags["cue"]


def _cases(runs: list[Run]) -> pd.DataFrame:
    """List each decision that a rule made, with the models that it rests on."""

    def name(run: Run) -> str:
        return "/".join(str(run.job.tags[key]) for key in ("cue", "correlation", "seed"))

    rows = []
    for dataset in (name for name in DATASETS if where(runs, dataset=name)):
        for truth, left, right, cue in _comparisons(runs, dataset):
            models = [name(run) for run in left + right]
            rows += [
                (dataset, rule, truth, hit, models)
                for rule, hit in _flags(left, right, cue).items()
            ]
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


def localizer_rates(runs: list[Run]) -> tuple[pd.DataFrame, list[Claim]]:
    """Return how often each rule flags clean pairs and harmful ones."""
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
        for rule in (ONE, *SEVERAL.values())
    ]
    claims.append(claim(ONE, "clean and overfitted", "at most 5%", lambda rate: rate <= 0.05))
    claims += [
        claim(rule, "harmful", "at least 95%", lambda rate: rate >= 0.95)
        for rule in (ONE, *SEVERAL.values())
    ]
    return table.reset_index(), claims
