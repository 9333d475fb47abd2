"""How well the finder's leads recover cues that it was not told of."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone

from skshortcut._stats import auc
from skshortcut.datasets import select
from skshortcut.discovery import ShortcutFinder
from skshortcut.experiments._experiment import Benchmark, Claim, Report, Scale, where
from skshortcut.experiments._job import Job, Result, Split
from skshortcut.experiments._standins import load, resized
from skshortcut.experiments._trial import Run, Trial, columns_of
from skshortcut.experiments.benchmarks._domino import Domino
from skshortcut.experiments.benchmarks._known_truth import datasets_at
from skshortcut.experiments.benchmarks._models import (
    encoder_for,
    held_out,
    last_features,
    linear_head_job,
    planted_job,
    with_attribute,
)
from skshortcut.experiments.benchmarks._peaks import peak_jobs, peak_table, peak_trials
from skshortcut.experiments.benchmarks._teaching import teaching_table, teaching_trial
from skshortcut.experiments.benchmarks._traps import ARTEFACTS, lesions, trap_rows

_PLANTED = [
    ("mark",),
    ("tint",),
    ("noise",),
    ("mark", "tint"),
    ("mark", "noise"),
    ("tint", "noise"),
]
_TIE, _N_LEADS, _TOP = 0.9, 5, 10
_UNTIED, _TIED = "waterbirds: place, from untied images", "waterbirds: place, from tied images"
_HELPED = "finder, with an encoder"
_TUNED_ON = ("fashion_mnist", "svhn", "ham10000_melanoma")


def _split(data: Any, cue: Any, most: int | None = None) -> Split:
    return with_attribute(data, cue, np.random.default_rng(0).permutation(len(data.y))[:most])


def _real_cases(scale: Scale) -> Iterator[tuple[str, str, Split, Split, Split]]:
    """Yield a model's name, a case's name, and the images to train, to search and to judge on."""
    birds = {name: load(scale, "waterbirds", name) for name in ("train", "val", "test")}
    train, untied, test = (
        _split(data, data.frame["place"], most)
        for data, most in zip(birds.values(), (1500, None, 600), strict=True)
    )
    yield "waterbirds", _UNTIED, train, untied, test
    yield "waterbirds", _TIED, train, train, test
    skin = [load(scale, "ham10000_melanoma", name) for name in ("train", "test")]
    train, test = (_split(data, data.frame["source"] == "vidir_molemax") for data in skin)
    yield "ham10000_melanoma", "ham10000_melanoma: source", train, train, test
    chests = {
        name: resized(
            load(scale, "nih_multilabel", name, finding="Pneumothorax"), scale.size(128, 128)
        )
        for name in ("train", "val", "test")
    }
    train, test = (
        _split(chests[name], chests[name].frame["view"] == "AP", 1200) for name in ("train", "test")
    )
    yield "nih_multilabel", "nih_multilabel: view", train, train, test
    known = [
        select(data, (data.frame["drain_by_human"] == 1).to_numpy()) for data in chests.values()
    ]
    X, y = (np.concatenate([data[key] for data in known]) for key in ("X", "y"))
    drains = np.concatenate([data.frame["drain"] for data in known])
    yield "nih_multilabel", "nih_multilabel: drain", train, train, Split(X, y, drains[:, None])


def _trap_cases(scale: Scale) -> Iterator[tuple[str, str, Split, Split, Split]]:
    """Likewise, for draws of a trap set from the images that are then searched."""
    for artefact, draw in product(ARTEFACTS, scale.grid(range(3))):
        pool, test = (replace(s, cue=np.c_[s.cue]) for s in lesions(scale, artefact))
        train = pool.take(trap_rows(lesions(scale, artefact)[0], draw))
        yield f"{artefact} trap {draw}", f"isic_artefacts: {artefact}", train, pool, test


def _jobs(scale: Scale) -> list[Job]:
    jobs = []
    for dataset in datasets_at(scale):
        cases = product(_PLANTED, scale.grid(range(2, 5), range(2, 7)))  # 0 and 1 were tuned on
        jobs += [planted_job(scale, dataset, cues, _TIE, seed) for cues, seed in cases]
        jobs += [planted_job(scale, dataset, (), _TIE, s) for s in scale.grid(range(5), range(20))]
    trained_on = {case[0]: case[2] for case in (*_real_cases(scale), *_trap_cases(scale))}
    jobs += [linear_head_job(scale, model, train) for model, train in trained_on.items()]
    return jobs + peak_jobs(scale)


def _trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    trials = []
    for run in (run for run in runs if "cues" in run.job.tags):
        tags = run.job.tags
        cues = [name for name in tags["cues"].split(" and ") if name]
        inputs = {
            "searched": held_out(scale, tags["dataset"], cues, _TIE, tags["seed"]),
            "judged": run.job.tests["balanced"],
        }
        about = {
            "dataset": tags["dataset"],
            "case": tags["cues"] or "sound",
            "seeds": str(tags["seed"]),
        }
        trials.append(Trial(about, search, {"run": run, **inputs}))
    for model, case, _, searched, judged in _real_cases(scale):
        (run,) = where(runs, dataset=model)
        about = {
            "dataset": model,
            "case": case,
            "seeds": "0" if scale.preset == "smoke" else "0 1 2",
        }
        trials.append(Trial(about, search, {"run": run, "searched": searched, "judged": judged}))
    for draw, (model, case, _, searched, judged) in enumerate(_trap_cases(scale)):
        (run,) = where(runs, dataset=model)
        about = {"dataset": model, "case": case, "seeds": str(draw), "encoder": True}
        trials.append(Trial(about, search, {"run": run, "searched": searched, "judged": judged}))
    return [*trials, teaching_trial(scale, run), *peak_trials(scale, runs)]


def recovery(
    leads: np.ndarray, cue: np.ndarray, y: np.ndarray, usual: np.ndarray
) -> dict[str, float]:
    """Judge the lead that tells a cue best, within labels, and the first lead.

    Precision is over each label's ten images that lie furthest from its ``usual`` value.
    """
    areas = np.array([auc(lead, cue == 1, within=y).value for lead in leads.T])
    best = int(np.abs(areas - 0.5).argmax())
    towards_cue, hits = leads[:, best] * np.sign(areas[best] - 0.5), []
    for label in np.unique(y):
        ranked = cue[y == label][np.argsort(towards_cue[y == label] * (2 * usual[label] - 1))]
        if (ranked != usual[label]).sum() >= _TOP:
            hits.append(np.mean(ranked[:_TOP] != usual[label]))
    return {
        "auc": 0.5 + abs(areas[best] - 0.5),
        "precision_at_10": pd.Series(hits, dtype=float).mean(),
        "auc_of_first": 0.5 + abs(areas[0] - 0.5),
    }


def search(tags: Mapping[str, Any], run: Run, searched: Split, judged: Split) -> Result:
    """Compare the finder with the model's own score and with Domino, for each cue and seed."""
    model, preprocess = run.model()
    features = [last_features(model, preprocess, split.X) for split in (searched, judged)]
    weight, bias = (values.numpy(force=True) for values in (model.fc.weight, model.fc.bias))
    scores = [np.diff(values @ weight.T + bias) for values in features]
    y, taught, rows = np.asarray(judged.y), run.job.train, []
    for seed in map(int, tags["seeds"].split()):
        finder = ShortcutFinder(
            model, _N_LEADS, preprocess=preprocess, random_state=seed, verbose=False
        )
        finder.fit(searched.X, searched.y, searched.groups)
        domino = Domino(_N_LEADS, seed).fit(
            features[0], np.asarray(searched.y), special.expit(scores[0][:, 0])
        )
        leads = {
            "finder": finder.transform(judged.X).to_numpy(),
            "score": scores[1],
            "domino": domino.transform(features[1]),
        }
        if tags.get("encoder"):
            helped = clone(finder).set_params(encoder=encoder_for(run)).fit(searched.X, searched.y)
            leads[_HELPED] = helped.transform(judged.X).to_numpy()
        flags = {
            "seed": seed,
            "any_priority": finder.cues_["priority"].any(),
            "any_confirmed": finder.cues_["confirmed"].any(),
        }
        truths = np.asarray(judged.cue).T
        if not len(truths):
            rows.append(flags | {"method": "finder"})
        for (column, cue), (method, found) in product(enumerate(truths), leads.items()):
            usual = (
                pd.Series(np.asarray(taught.cue)[:, column]).groupby(taught.y).mean().to_numpy()
                > 0.5
            )
            rows.append(flags | {"method": method} | recovery(found, cue, y, usual))
    return columns_of(rows)


def _report(runs: list[Run], rows: pd.DataFrame) -> Report:
    teaching, of_teaching = teaching_table(rows[rows["part"] == "teaching"])
    peaks, of_peaks = peak_table(rows[rows["part"] == "peaks"])
    rows = rows[rows["part"].isna()].astype({"any_confirmed": bool, "any_priority": bool})
    rows = rows.assign(half=np.where(rows["dataset"].isin(_TUNED_ON), "tuning", "reporting"))
    is_sound, measures = rows["case"] == "sound", ["auc", "precision_at_10", "auc_of_first"]
    # Of two cues, the one that is recovered worse.
    weaker = (
        rows[~is_sound]
        .sort_values("auc")
        .groupby(["dataset", "case", "method", "seed"])
        .head(1)
        .sort_index()
    )
    grouped = weaker.groupby(["half", "case", "method"], sort=False)
    table = grouped[measures].mean().assign(least_auc=grouped["auc"].min(), runs=grouped.size())
    of_finder = rows[rows["method"] == "finder"].drop_duplicates(["dataset", "case", "seed"])
    flagged = of_finder.groupby(["half", "case"], sort=False)
    alarms = flagged[["any_confirmed", "any_priority"]].mean().assign(runs=flagged.size())
    found = table.loc["reporting"].xs("finder", level="method")["auc"]

    def claim(text: str, cases: list[str], least: float) -> Claim:
        shown = ", ".join(f"{case} {found[case]:.3f}" for case in cases)
        return Claim(
            f"{text}, with an AUC of {least} or more", shown, bool(found[cases].min() >= least)
        )

    names = [" and ".join(cues) for cues in _PLANTED]
    claims = [
        claim("Waterbirds' place is found", [_UNTIED], 0.95),
        claim("A planted cue is found", names[:3], 0.95),
        claim("The weaker of two planted cues is found", names[3:], 0.85),
    ]
    for artefact in ARTEFACTS:
        areas = table["auc"].sort_index().loc["reporting", f"isic_artefacts: {artefact}"]
        lead, score = areas[_HELPED], areas["score"]
        text = f"A trap set's {artefact} is found, at an AUC of 0.85 and above the score's"
        claims.append(
            Claim(text, f"{lead:.3f} against {score:.3f}", bool(lead >= max(0.85, score)))
        )
    more = {"alarms": alarms.reset_index(), "teaching": teaching, "peaks": peaks}
    return Report(table.reset_index(), claims + of_teaching + of_peaks, more_tables=more)


EXPERIMENTS = {"discovery": Benchmark(_jobs, _trials, _report)}
