"""How much each repair helps the worst group, beside the baselines and a twin without the cue."""

import time
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skshortcut.audit import ShortcutAudit
from skshortcut.discovery import ShortcutFinder
from skshortcut.experiments._experiment import Benchmark, Claim, Report, Scale
from skshortcut.experiments._job import Job, KeptJob, Result, Split
from skshortcut.experiments._standins import load, resized
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._dfr import dfr_scores
from skshortcut.experiments.benchmarks._known_truth import images_of
from skshortcut.experiments.benchmarks._models import (
    held_out,
    last_features,
    planted_job,
    scores_of,
    with_attribute,
    with_cues,
)
from skshortcut.features import LayerFeatureExtractor
from skshortcut.repair import ShortcutRepair

_TIE, _FEWEST = 0.95, 5
_PLANTED = ("mark", "noise")
_NAMED, _LAST = "fine_tune, the finder's layer", "fine_tune, the last layer"


class _Case(NamedTuple):
    name: str
    model: Job
    twin: Job | None
    repairing: Split
    judging: Split


def _planted(scale: Scale, seed: int) -> Iterator[_Case]:
    twin = planted_job(scale, "cifar10", (), 0.9, seed)
    for cue in _PLANTED:
        judging = with_cues(images_of(scale, "cifar10")["test"], [cue], 0.5, 100 + seed)
        tie = 0.6 if scale.preset == "smoke" else _TIE  # or its few images would leave cells empty
        data = held_out(scale, "cifar10", [cue], tie, seed), judging
        yield _Case(cue, planted_job(scale, "cifar10", [cue], _TIE, seed), twin, *data)
        if cue == "mark":
            yield _Case("sound", twin, None, *data)


@lru_cache(maxsize=1)
def _waterbirds(scale: Scale) -> list[Split]:
    """Return the training images, the twin's, the validation set and the test images.

    The twin learns from the rest of the test split, where the place ignores the bird.
    """
    parts = [
        resized(load(scale, "waterbirds", n), scale.size(128, 224))
        for n in ("train", "val", "test")
    ]
    train, validation, test = parts
    rng, n_train = np.random.default_rng(0), len(train.y)
    order = rng.permutation(len(test.y))
    cells = (2 * test.y + test.frame["place"].to_numpy(int))[order]
    is_judged = pd.Series(cells).groupby(cells).cumcount() < min(250, np.bincount(cells).min() // 2)
    chosen = [
        (train, rng.permutation(len(train.y))[:n_train]),
        (test, rng.permutation(order[~is_judged])[:n_train]),
        (validation, slice(None)),
        (test, order[is_judged]),
    ]
    return [with_attribute(data, data.frame["place"], rows) for data, rows in chosen]


@lru_cache(maxsize=1)
def _skin(scale: Scale) -> list[Split]:
    """Return half of the training lesions, the other half, and the test images."""
    train, test = (load(scale, "ham10000_melanoma", name) for name in ("train", "test"))
    lesion = pd.factorize(train.groups)[0]
    chosen = [(train, lesion % 2 == 0), (train, lesion % 2 == 1), (test, slice(None))]
    sources = sorted(set(train.frame["source"]))
    return [with_attribute(d, d.frame["source"].map(sources.index), rows) for d, rows in chosen]


def _real(scale: Scale, seed: int) -> Iterator[_Case]:
    def job(name: str, model: str, train: Split, test: Split, **settings: Any) -> Job:
        training = scale.training(model, settings, settings | {"schedule": "cosine"})
        return KeptJob(
            {"dataset": name, "seed": seed},
            train,
            {"test": Split(test.X[:100], np.asarray(test.y)[:100])},  # the trial judges on all
            training | {"random_state": seed},
            pretrained=training["model"] == "resnet18",
        )

    tied, untied, *data = _waterbirds(scale)
    birds = [
        job(name, "resnet18", train, data[1], lr=1e-4, max_epochs=scale.pick(1, 20))
        for name, train in (("waterbirds", tied), ("waterbirds, twin", untied))
    ]
    yield _Case("waterbirds", birds[0], birds[1], data[0], data[1])
    train, *data = _skin(scale)
    skin = job("ham10000_melanoma", "small_resnet", train, data[1], lr=3e-3, max_epochs=10)
    yield _Case("ham10000_melanoma", skin, None, data[0], data[1])


def _cases(scale: Scale) -> Iterator[tuple[int, _Case]]:
    for kind, seed in product((_planted, _real), scale.grid(range(3))):
        yield from ((seed, case) for case in kind(scale, seed))


def _jobs(scale: Scale) -> list[Job]:
    jobs = (job for _, case in _cases(scale) for job in (case.model, case.twin) if job)
    return list({job.key: job for job in jobs}.values())


def _trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    by_key, trials = {run.job.key: run for run in runs}, []
    for seed, case in _cases(scale):
        inputs: dict[str, Any] = {
            "run": by_key[case.model.key],
            "given": case.repairing,
            "judged": case.judging,
        }
        twin = {"twin": by_key[case.twin.key]} if case.twin else {}
        trials.append(Trial({"case": case.name, "seed": seed}, compare_repairs, inputs | twin))
    return trials


def _cells(split: Split) -> np.ndarray:
    return 2 * np.asarray(split.cue)[:, 0] + np.asarray(split.y)


def _judge(scores: np.ndarray, judged: Split, taught: Split) -> dict[str, float]:
    y, cue = np.asarray(judged.y), np.asarray(judged.cue)[:, 0]
    by_cell = pd.Series((scores > 0) == y).groupby(_cells(judged))
    accuracy = by_cell.mean()
    shares = pd.Series(_cells(taught)).value_counts().reindex(accuracy.index, fill_value=0)
    audit = ShortcutAudit.from_predictions(scores, y, {"cue": cue}, judged.groups, verbose=False)
    return {
        "worst_group": accuracy[by_cell.size() >= _FEWEST].min(),
        "mean_of_groups": accuracy.mean(),
        "mean_as_trained": np.average(accuracy, weights=shares),
        "auc_balanced": audit.harm_.loc["cue", "auc_balanced"],
    }


def _baselines(run: Run, given: Split, judged: Split, seed: int) -> dict[str, tuple[Any, float]]:
    """Return each one's scores and seconds."""
    model, preprocess = run.model()
    queries, start = last_features(model, preprocess, judged.X), time.monotonic()
    features, y = last_features(model, preprocess, given.X), np.asarray(given.y)
    reading = time.monotonic() - start
    head = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced"))
    balanced = head.fit(features, y).decision_function(queries), time.monotonic() - start
    start = time.monotonic() - reading
    dfr = dfr_scores(features, y, _cells(given), queries, seed), time.monotonic() - start
    return {"class balancing": balanced, "DFR": dfr}


def compare_repairs(
    tags: Mapping[str, Any], run: Run, given: Split, judged: Split, twin: Run | None = None
) -> Result:
    """Repair one model in every way, and judge each on other images."""
    (model, preprocess), seed = run.model(), tags["seed"]
    options = {"preprocess": preprocess, "random_state": seed, "verbose": False}
    epochs: dict[str, Any] = {"max_epochs": 3} if run.job.pretrained else {}
    data = given.X, given.y, np.asarray(given.cue)[:, 0].astype(str), given.groups

    def repaired(method: str, **settings: Any) -> tuple[ShortcutRepair, float]:
        start = time.monotonic()
        repair = ShortcutRepair(model, method, prevalence=0.5, **options, **epochs, **settings).fit(
            *data
        )
        return repair, time.monotonic() - start

    auto, total = repaired("auto", refit="all")
    seconds = dict(auto.refit_seconds_)
    shared = total - sum(seconds.values()) - auto.results_["seconds"].sum()  # the first pass
    seconds["distill"] += seconds["fine_tune"]  # its teacher
    models = {name: (made, shared + seconds[name]) for name, made in auto.candidates_.items()}
    models["unchanged"] = model, 0.0
    if twin is not None:
        models["twin"] = twin.model()[0], np.nan
        finder = ShortcutFinder(model, **options).fit(given.X, given.y, given.groups)
        last = LayerFeatureExtractor(model, preprocess=preprocess).list_layers(given.X)[-1]
        for name, layer in ((_NAMED, finder.cues_["layer"].iloc[0]), (_LAST, last)):
            repair, took = repaired("fine_tune", layer=layer, validate=False)
            models[name] = repair.model_, took
    found = {n: (scores_of(made, preprocess, judged.X), t) for n, (made, t) in models.items()}
    choosing = shared + auto.results_["seconds"].sum() + seconds[auto.method_]
    found["auto"] = found[auto.method_][0], choosing
    found |= _baselines(run, given, judged, seed)
    taught = run.job.train if np.size(np.asarray(run.job.train.cue)) else given
    rows = pd.DataFrame(
        {"method": name, "time": took, "kept": auto.method_} | _judge(scores, judged, taught)
        for name, (scores, took) in found.items()
    )
    return {name: np.array(values.tolist()) for name, values in rows.items()}


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    grouped = rows.groupby(["case", "method"], sort=False)
    table = grouped[
        ["worst_group", "mean_of_groups", "mean_as_trained", "auc_balanced", "time"]
    ].mean()
    table = table.assign(least=grouped["worst_group"].min(), most=grouped["worst_group"].max())
    worst = table["worst_group"]

    def beats(claim: str, values: pd.Series, ours: str, theirs: str, slack: float = 0) -> Claim:
        shown = f"{values[ours]:.3f} against {values[theirs]:.3f}"
        return Claim(claim, shown, bool(values[ours] >= values[theirs] - slack))

    claims = [
        beats(
            "Waterbirds: auto's worst group is at least DFR's", worst["waterbirds"], "auto", "DFR"
        )
    ]
    for cue in _PLANTED:
        gains = worst[cue] - worst[cue, "unchanged"]
        closed = gains["auto"] / (gains["twin"] or np.nan)
        claim = f"Planted {cue}: auto closes at least 80% of the gap to the twin"
        claims.append(Claim(claim, f"{closed:.0%}", bool(closed >= 0.8)))
    balanced = table["auc_balanced"]["ham10000_melanoma"]
    claims += [
        beats("HAM10000: auto raises auc_balanced", balanced, "auto", "unchanged", -1e-9),
        beats(
            "A sound model loses at most 2 points",
            table["mean_of_groups"]["sound"],
            "auto",
            "unchanged",
            0.02,
        ),
        *(
            beats(f"{case}: tuning the finder's layer beats the last", worst[case], _NAMED, _LAST)
            for case in (*_PLANTED, "waterbirds")
        ),
    ]
    return Report(table.reset_index(), claims, more_tables={"runs": rows})


EXPERIMENTS = {"repair": Benchmark(_jobs, _trials, _report)}
