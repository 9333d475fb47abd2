"""The error rates of the localizer and of the tracer, on models whose truth is known."""

from collections.abc import Iterator, Mapping
from itertools import combinations, permutations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import roc_auc_score

from skshortcut._stats import (
    Probed,
    depth_counts,
    divergent_positions,
    excess_terms,
    looks_swapped,
    significance,
    welch_test,
)
from skshortcut.depth import PredictionDepth, ShortcutTracer
from skshortcut.depth._internal import probe_error, put_to
from skshortcut.exceptions import InputError
from skshortcut.experiments._experiment import Claim, Scale, where
from skshortcut.experiments._job import Job, Result, Split
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._explanations import spare_images
from skshortcut.experiments.benchmarks._known_truth import (
    DATASETS,
    HARMFUL,
    OVERFIT_EPOCHS,
    datasets_at,
    images_of,
)
from skshortcut.experiments.benchmarks._looks import LOOKS, look_job, tied_to, with_look
from skshortcut.experiments.benchmarks._models import scorer
from skshortcut.features import LayerFeatureExtractor

_ALPHA, _RESAMPLES, _SUSPECT_SEEDS, _MOST_SPLITS, _MOST_TRACED = 0.05, 1000, 3, 40, 3
_LOOK_OF = {"none": "none", "text": "fixed mark", "square": "moving mark", "noise": "noise"}
_ONE, _INJECTED, _LEARNED = "one model a side", "tracer, injector", "tracer, learned edits"
# By the number of clean seeds. With unequal sides, no split has a mirror image to tie with.
_SEVERAL = {3: "three seeds a side", 4: "four clean seeds and three suspect"}
Row = tuple[str, str, bool, list[str]]  # a rule, the truth, what came of it, and its models


def twin_jobs(scale: Scale) -> list[Job]:
    """Return plain networks at other ties, and pretrained ones."""
    tied = list(product(["noise", "tint", "moving mark"], [0.9, 1.0]))
    jobs = [
        look_job(scale, dataset, "plain", look, tie, 13)
        for dataset, (look, tie) in product(datasets_at(scale), scale.grid(tied))
    ]
    cases = [("none", 0.5, seed) for seed in range(4)]
    cases += scale.grid([(look, tie, 13) for look, tie in tied])
    return jobs + [look_job(scale, datasets_at(scale)[-1], "pretrained", *case) for case in cases]


def _look(run: Run) -> str:
    return run.job.tags.get("look") or _LOOK_OF[run.job.tags["cue"]]


def twin_trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    """Return a trial for the models of each dataset and architecture."""
    trials = []
    for dataset, network in product(datasets_at(scale), ("residual", "plain", "pretrained")):
        models = {
            f"model {i}": run
            for i, run in enumerate(where(runs, dataset=dataset))
            if run.job.tags.get("network", "residual") == network
        }
        tags = {"part": "twins", "dataset": dataset, "network": network}
        data = {"test": images_of(scale, dataset)["test"], "spare": spare_images(scale, dataset, 0)}
        trials += [Trial(tags, compare_twins, models | data)] * bool(models)
    return trials


def compare_twins(tags: Mapping[str, Any], test: Split, spare: Split, **runs: Run) -> Result:
    """Apply each rule to pairs of models, on test images where each suspect's look is balanced."""
    has_look = tied_to(test.y, 0.5, np.random.default_rng(0))
    looks = sorted({_look(run) for run in runs.values()} - {"none"})
    images = {look: with_look(test, look, has_look).X for look in looks}
    probed, aucs, layers = dict[tuple[str, str], Probed](), {}, list[str]()
    for name, run in runs.items():
        (model, preprocess), train = run.model(), run.job.train
        extractor = LayerFeatureExtractor(model, preprocess=preprocess or "none", verbose=False)
        probe = PredictionDepth(min(29, len(train.X) // 4) | 1, n_jobs=1, verbose=False)
        error = probe_error(probe.fit(extractor.fit(train.X, train.y).reference_))
        for look in looks if _look(run) == "none" else [_look(run)]:
            probed[name, look] = put_to(probe, extractor.transform(images[look]), error)
            aucs[name, look] = roc_auc_score(test.y, scorer(run)(images[look]))
        layers = probe.layer_names_
    overfit = [name for name, run in runs.items() if run.job.tags.get("epochs") == OVERFIT_EPOCHS]
    clean = [name for name, run in runs.items() if _look(run) == "none" and name not in overfit]

    def is_harmed(left: list[str], right: list[str], look: str) -> bool:
        means = [np.mean([aucs[name, look] for name in side]) for side in (left, right)]
        return bool(means[0] - means[1] >= HARMFUL)

    rows: list[Row] = []
    for truth, left, right, look in _comparisons(runs, clean, overfit, looks):
        if truth != "harmful" or is_harmed(left, right, look):
            first, second = ([probed[name, look] for name in side] for side in (left, right))
            flags = _flags(first, second, len(layers))
            rows += [(rule, truth, hit, left + right) for rule, hit in flags]
    for name, run in runs.items():
        if (look := _look(run)) != "none" and is_harmed(clean, [name], look):
            twins = [probed[twin, look] for twin in clean]
            found = _named(twins, [probed[name, look]], len(layers))
            for rule, layer in _traced(run, look, spare) if found else ():
                is_near = layer in layers and abs(layers.index(layer) - found[0]) <= 2
                rows.append((rule, "harmful", is_near, [name]))
    for name, look in product(clean[:_MOST_TRACED], ["fixed mark", "moving mark", "tint", "noise"]):
        rows += [
            (rule, "clean", layer is not None, [name])
            for rule, layer in (_traced(runs[name], look, spare) if look in looks else ())
        ]
    table = pd.DataFrame(rows, columns=["rule", "truth", "flagged", "models"])
    table["models"] = table["models"].str.join(",")
    return {name: own.to_numpy(bool if name == "flagged" else str) for name, own in table.items()}


def _comparisons(
    runs: dict[str, Run], clean: list[str], overfit: list[str], looks: list[str]
) -> Iterator[tuple[str, list[str], list[str], str]]:
    """Yield the truth, the two sides, and the look of their test images."""
    for truth, models in (("clean", clean), ("clean and overfitted", overfit)):
        for (a, b), look in product(permutations(models, 2), looks):
            yield truth, [a], [b], look
    suspects: dict[tuple[str, Any], list[str]] = {}
    for name, run in runs.items():
        if _look(run) != "none":
            suspects.setdefault((_look(run), run.job.tags.get("correlation")), []).append(name)
            yield from (("harmful", [twin], [name], _look(run)) for twin in clean)
    for n_clean in _SEVERAL if len(clean) >= max(_SEVERAL) + _SUSPECT_SEEDS else ():
        rng, sides = np.random.default_rng(0), list(combinations(clean, n_clean))
        for (look, correlation), seeds in suspects.items():
            for _ in range(_MOST_SPLITS // 2 if correlation else 0):
                drawn = [clean[i] for i in rng.permutation(len(clean))]
                yield "clean", drawn[:n_clean], drawn[-_SUSPECT_SEEDS:], look
            for i in rng.permutation(len(sides))[: 10 if correlation else 0]:
                yield "harmful", list(sides[i]), seeds, look


def _named(clean: list[Probed], suspect: list[Probed], n_layers: int) -> list[int]:
    depths = (np.concatenate([model.depths for model in side]) for side in (clean, suspect))
    return divergent_positions(excess_terms(*(depth_counts(own, n_layers) for own in depths)))


def _flags(clean: list[Probed], suspect: list[Probed], n_layers: int) -> list[tuple[str, bool]]:
    """Apply every rule that fits this many seeds."""
    is_named = bool(_named(clean, suspect, n_layers))
    is_found = significance(clean, suspect, n_layers, paired=True, alpha=_ALPHA).significant
    if len(clean) > 1:
        return [(_SEVERAL[len(clean)], is_found and is_named)]
    return [
        (_ONE, is_found and is_named),
        ("the paper's rule, with no test", is_named),
        ("Welch's test", welch_test(clean[0].depths, suspect[0].depths).pvalue < _ALPHA),
        ("warns of a swap, in the right order", is_found and looks_swapped(clean, suspect)),
        ("warns of a swap, when swapped", is_found and looks_swapped(suspect, clean)),
    ]


def _traced(run: Run, look: str, spare: Split) -> Iterator[tuple[str, str | None]]:
    """Yield the tracer's layer from the true cue and, for some models, from learned edits."""
    (model, preprocess), (injector, *more) = run.model(), LOOKS[look][0]
    tracer = ShortcutTracer(model, preprocess=preprocess or "none", max_images=400, verbose=False)
    if not more:
        yield _INJECTED, tracer.fit(spare.X, spare.y, injector).deciding_layer_
    if run.job.tags["seed"] in (0, 10):
        data = with_look(spare, look, tied_to(spare.y, 0.75, np.random.default_rng(0)))
        try:
            yield _LEARNED, tracer.fit(data.X, data.y, data.cue).deciding_layer_
        except InputError:  # no edit could copy it, which counts as a miss
            yield _LEARNED, "refused"


def _rate(cases: pd.DataFrame) -> pd.Series:
    """Resample each family's models; a case counts as often as all of its models are drawn."""
    rng, weights = np.random.default_rng(0), []
    for _, own in cases.groupby("family", sort=False):
        names = sorted({name for models in own["models"] for name in models})
        counts = rng.multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)
        drawn = dict(zip(names, counts.T, strict=True))
        weights += [np.prod([drawn[name] for name in models], axis=0) for models in own["models"]]
    flagged, total = cases["flagged"].to_numpy(dtype=float), np.sum(weights, axis=0)
    low, high = np.quantile(
        (flagged @ np.array(weights))[total > 0] / total[total > 0], [0.025, 0.975]
    )
    if flagged.min() == flagged.max():  # no resample can differ; bound it by the suspect models
        n = len(set(zip(cases["family"], cases["models"].str[-1], strict=True)))
        low, high = stats.binomtest(round(n * flagged[0]), n).proportion_ci()
    return pd.Series({"cases": len(cases), "flagged": flagged.mean(), "low": low, "high": high})


def localizer_rates(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Claim]]:
    """Return how often each rule flags clean models and harmed ones, by architecture and in all."""
    cases = rows.assign(
        models=rows["models"].str.split(","),
        family=rows["dataset"] + rows["network"],
        half=[DATASETS[dataset][1] for dataset in rows["dataset"]],
    )
    grouped = pd.concat([cases.assign(network="all"), cases]).groupby(
        ["half", "network", "rule", "truth"]
    )
    table = grouped[["family", "flagged", "models"]].apply(_rate).astype({"cases": int})

    def claim(rule: str, truth: str, least: float = 0) -> Claim:
        target = f"at least {least:.0%}" if least else "at most 5%"
        text = f"{rule}: names the layer for {target} of {truth} cases"
        if ("reporting", "all", rule, truth) not in table.index:
            return Claim(text, "no such case", False)
        n, rate, low, high = table.loc["reporting", "all", rule, truth]
        measured = f"{rate:.1%} ({low:.1%} to {high:.1%}) of {n:.0f}"
        return Claim(text, measured, bool(rate >= least if least else rate <= 0.05))

    twins, tracers = [_ONE, *_SEVERAL.values()], [_INJECTED, _LEARNED]
    claims = [claim(rule, "clean") for rule in twins + tracers]
    claims.append(claim(_ONE, "clean and overfitted"))
    claims += [claim(rule, "harmful", 0.95 if rule in twins else 0.8) for rule in twins + tracers]
    return table.reset_index(), claims
