"""How well the finder recovers unrecorded cues: planted ones, real ones and traps.

The same experiment also runs the benchmarks of teaching and of heat maps.
"""

from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut.datasets import select
from skshortcut.experiments._experiment import Benchmark, Claim, Report, Scale, where
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._standins import load, resized
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._finder_trial import FINDER_WITH_ENCODER, search
from skshortcut.experiments.benchmarks._known_truth import datasets_at
from skshortcut.experiments.benchmarks._models import (
    held_out,
    linear_head_job,
    planted_job,
    with_attribute,
)
from skshortcut.experiments.benchmarks._peaks import peak_jobs, peak_table, peak_trials
from skshortcut.experiments.benchmarks._teaching import teaching_table, teaching_trial
from skshortcut.experiments.benchmarks._traps import ARTEFACTS, lesions, trap_rows

_SINGLE_CUES = [("mark",), ("tint",), ("noise",)]
_PAIRS_OF_CUES = [("mark", "tint"), ("mark", "noise"), ("tint", "noise")]
# The share of images in which a planted cue agrees with the label.
_AGREEMENT = 0.9

_WATERBIRDS_BALANCED = "waterbirds: place, from balanced images"
_WATERBIRDS_CONFOUNDED = "waterbirds: place, from confounded images"
# The finder's rules were chosen on these datasets, so no claim rests on them.
_TUNING_DATASETS = ("fashion_mnist", "svhn", "ham10000_melanoma")


class _RealCase(NamedTuple):
    """A real cue, and the images to train a model on, to search and to test the leads on.

    Cases with the same ``model_name`` share their training images and their model.
    """

    model_name: str
    name: str
    train: Split
    searched: Split
    test: Split


def _real_cases(scale: Scale) -> list[_RealCase]:
    return [*_waterbirds_cases(scale), _ham10000_case(scale), *_nih_cases(scale)]


def _shuffled(data: Bunch, has_cue: Any, max_images: int | None = None) -> Split:
    rows = np.random.default_rng(0).permutation(len(data.y))[:max_images]
    return with_attribute(data, has_cue, rows)


def _waterbirds_cases(scale: Scale) -> list[_RealCase]:
    def load_split(split: str, max_images: int | None = None) -> Split:
        data = load(scale, "waterbirds", split)
        return _shuffled(data, data.frame["place"], max_images)

    train = load_split("train", max_images=1500)
    balanced = load_split("val")
    test = load_split("test", max_images=600)
    return [
        _RealCase("waterbirds", _WATERBIRDS_BALANCED, train, searched=balanced, test=test),
        _RealCase("waterbirds", _WATERBIRDS_CONFOUNDED, train, searched=train, test=test),
    ]


def _ham10000_case(scale: Scale) -> _RealCase:
    def load_split(split: str) -> Split:
        data = load(scale, "ham10000_melanoma", split)
        return _shuffled(data, data.frame["source"] == "vidir_molemax")

    train = load_split("train")
    test = load_split("test")
    return _RealCase("ham10000_melanoma", "ham10000_melanoma: source", train, train, test)


def _nih_cases(scale: Scale) -> list[_RealCase]:
    splits = {}
    for split in ("train", "val", "test"):
        data = load(scale, "nih_multilabel", split, finding="Pneumothorax")
        splits[split] = resized(data, scale.size(128, 128))

    def with_view(data: Bunch) -> Split:
        return _shuffled(data, data.frame["view"] == "AP", max_images=1200)

    train = with_view(splits["train"])
    view_test = with_view(splits["test"])

    # The drain is tested on all the images that a person has labelled, from every split.
    annotated = [
        select(data, (data.frame["drain_by_human"] == 1).to_numpy()) for data in splits.values()
    ]
    drain_test = Split(
        X=np.concatenate([data.X for data in annotated]),
        y=np.concatenate([data.y for data in annotated]),
        cue=np.concatenate([data.frame[["drain"]] for data in annotated]),
    )
    return [
        _RealCase("nih_multilabel", "nih_multilabel: view", train, train, view_test),
        _RealCase("nih_multilabel", "nih_multilabel: drain", train, train, drain_test),
    ]


def _trap_cases(scale: Scale) -> list[_RealCase]:
    """Return cases that train on a trap set, and search the images that it was drawn from."""
    cases = []
    for artefact, draw in product(ARTEFACTS, scale.grid(range(3))):
        pool, test = lesions(scale, artefact)
        train = pool.take(trap_rows(pool, seed=draw))
        case = _RealCase(
            model_name=f"{artefact} trap {draw}",
            name=f"isic_artefacts: {artefact}",
            train=_with_cue_as_column(train),
            searched=_with_cue_as_column(pool),
            test=_with_cue_as_column(test),
        )
        cases.append(case)
    return cases


def _with_cue_as_column(data: Split) -> Split:
    return replace(data, cue=np.asarray(data.cue)[:, np.newaxis])


def _jobs(scale: Scale) -> list[Job]:
    # The finder's rules were chosen on seeds 0 and 1.
    shortcut_seeds = scale.grid(small=range(2, 5), paper=range(2, 7))
    clean_seeds = scale.grid(small=range(5), paper=range(20))
    jobs = []
    for dataset in datasets_at(scale):
        for cues, seed in product(_SINGLE_CUES + _PAIRS_OF_CUES, shortcut_seeds):
            jobs.append(planted_job(scale, dataset, cues, _AGREEMENT, seed))
        for seed in clean_seeds:
            jobs.append(planted_job(scale, dataset, (), _AGREEMENT, seed))

    training_sets = {
        case.model_name: case.train for case in _real_cases(scale) + _trap_cases(scale)
    }
    for model_name, train in training_sets.items():
        jobs.append(linear_head_job(scale, model_name, train))
    return jobs + peak_jobs(scale)


def _trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    trials = [_planted_trial(scale, run) for run in runs if "cues" in run.job.tags]

    # A tag holds one value, so the finder's seeds are joined into a string.
    seeds = "0" if scale.is_smoke else "0 1 2"
    for case in _real_cases(scale):
        trials.append(_real_trial(runs, case, seeds=seeds))
    trap_cases = _trap_cases(scale)
    for seed, case in enumerate(trap_cases):
        trials.append(_real_trial(runs, case, seeds=str(seed), encoder=True))

    (lesion_model,) = where(runs, dataset=trap_cases[-1].model_name)
    trials.append(teaching_trial(scale, lesion_model))
    return trials + peak_trials(scale, runs)


def _planted_trial(scale: Scale, run: Run) -> Trial:
    dataset = run.job.tags["dataset"]
    seed = run.job.tags["seed"]
    joined_cues = run.job.tags["cues"]
    cues = joined_cues.split(" and ") if joined_cues else []
    tags = {"dataset": dataset, "case": joined_cues or "sound", "seeds": str(seed)}
    searched = held_out(scale, dataset, cues, _AGREEMENT, seed)
    test = run.job.tests["balanced"]
    return Trial(tags, search, {"run": run, "searched": searched, "test": test})


def _real_trial(runs: list[Run], case: _RealCase, **more_tags: Any) -> Trial:
    (run,) = where(runs, dataset=case.model_name)
    tags = {"dataset": case.model_name, "case": case.name, **more_tags}
    return Trial(tags, search, {"run": run, "searched": case.searched, "test": case.test})


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    teaching, teaching_claims = teaching_table(rows[rows["part"] == "teaching"])
    peaks, peak_claims = peak_table(rows[rows["part"] == "peaks"])

    searches = rows[rows["part"].isna()].astype({"any_confirmed": bool, "any_priority": bool})
    searches["half"] = np.where(searches["dataset"].isin(_TUNING_DATASETS), "tuning", "reporting")
    table = _recovery_table(searches[searches["case"] != "sound"])
    return Report(
        table,
        _recovery_claims(table) + teaching_claims + peak_claims,
        more_tables={"alarms": _alarm_table(searches), "teaching": teaching, "peaks": peaks},
    )


def _recovery_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Average each case's measures. Of a model's two cues, the one with the lower AUC counts."""
    by_search = rows.sort_values("auc").groupby(["dataset", "case", "method", "seed"])
    weakest_cues = by_search.head(1).sort_index()
    grouped = weakest_cues.groupby(["half", "case", "method"], sort=False)
    table = grouped[["auc", "precision_at_10", "auc_of_first"]].mean()
    table["least_auc"] = grouped["auc"].min()
    table["runs"] = grouped.size()
    return table.reset_index()


def _alarm_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each case's share of searches in which the finder confirmed or prioritised a lead."""
    searches = rows[rows["method"] == "finder"].drop_duplicates(["dataset", "case", "seed"])
    grouped = searches.groupby(["half", "case"], sort=False)
    table = grouped[["any_confirmed", "any_priority"]].mean()
    table["runs"] = grouped.size()
    return table.reset_index()


def _recovery_claims(table: pd.DataFrame) -> list[Claim]:
    aucs = table[table["half"] == "reporting"].pivot(index="case", columns="method", values="auc")
    finder_aucs = aucs["finder"]
    single_cases = [" and ".join(cues) for cues in _SINGLE_CUES]
    pair_cases = [" and ".join(cues) for cues in _PAIRS_OF_CUES]
    claims = [
        _auc_claim("Waterbirds' place is found", finder_aucs[[_WATERBIRDS_BALANCED]], 0.95),
        _auc_claim("A planted cue is found", finder_aucs[single_cases], 0.95),
        _auc_claim("The weaker of two planted cues is found", finder_aucs[pair_cases], 0.85),
    ]
    for artefact in ARTEFACTS:
        lead_auc = aucs.loc[f"isic_artefacts: {artefact}", FINDER_WITH_ENCODER]
        score_auc = aucs.loc[f"isic_artefacts: {artefact}", "score"]
        claim = Claim(
            f"A trap set's {artefact} is found, at an AUC of 0.85 and above the score's",
            f"{lead_auc:.3f} against {score_auc:.3f}",
            bool(lead_auc >= 0.85 and lead_auc >= score_auc),
        )
        claims.append(claim)
    return claims


def _auc_claim(claim: str, aucs: pd.Series, target: float) -> Claim:
    measured = ", ".join(f"{case} {auc:.3f}" for case, auc in aucs.items())
    return Claim(f"{claim}, with an AUC of {target} or more", measured, bool(aucs.min() >= target))


EXPERIMENTS = {"discovery": Benchmark(_jobs, _trials, _report)}
