"""Audits of trained models whose use of a cue is known."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from sklearn.base import clone

from skshortcut.audit import ShortcutAudit
from skshortcut.datasets import sample_classes
from skshortcut.experiments._experiment import Scale, where
from skshortcut.experiments._job import Job, KeptJob, Result, Split
from skshortcut.experiments._standins import load, resized
from skshortcut.experiments._trial import Run, Trial
from skshortcut.experiments.benchmarks._known_truth import (
    CUES,
    HARMFUL,
    datasets_at,
    families,
    harm,
    images_of,
)
from skshortcut.experiments.benchmarks._models import scorer
from skshortcut.injectors import BaseInjector, CurveInjector

NIH, TEN_CLASSES = "nih_pneumothorax", "cifar10, ten classes, pretrained"
_SOUND = ("unused mark", "3% prevalence", "repeated patients", "graver positives")
_INJECTORS: dict[str, BaseInjector] = {**CUES, "drain": CurveInjector()}
_TIE = 0.9  # the share of each class that is at its usual site
_AUDITED_CLEAN_MODELS = 6
_MARKED_CLASS = 3


def _planted(cue: str, data: Split, has_cue: np.ndarray) -> Split:
    X = clone(_INJECTORS[cue]).fit(data.X, data.y).inject(data.X, cue=has_cue).images
    return Split(X, data.y, has_cue.astype(int), data.groups)


def _harder_data(scale: Scale, dataset: str, split: str) -> tuple[str, Split, np.ndarray]:
    """Return a cue's name, images without it, and which of them are to get it."""
    if dataset == NIH:
        data = resized(load(scale, NIH, split), scale.size(64, 64))
        cue, chances = "drain", np.where(data.y == 1, 0.8, 0.03)
    else:
        data = sample_classes(load(scale, "cifar10", split), 200 if split == "train" else 100)
        data = resized(data, scale.size(64, 64))
        cue, chances = "text", np.where(data.y == _MARKED_CLASS, 0.8, 0.03)
    has_cue = np.random.default_rng(0).random(len(data.y)) < chances
    return cue, Split(data.X, data.y, groups=data.groups), has_cue


def harder_jobs(scale: Scale) -> list[Job]:
    """Return models of X-rays, and pretrained ones of ten classes, with and without a cue."""
    settings: dict[str, tuple[str, dict[str, Any]]] = {
        NIH: ("small_resnet", {"balance": True, "max_epochs": 20}),
        TEN_CLASSES: ("resnet18", {"lr": 5e-4, "max_epochs": 2}),
    }
    jobs: list[Job] = []
    for dataset, (model, training) in settings.items():
        cue, clean, has_cue = _harder_data(scale, dataset, "train")
        _, test, in_test = _harder_data(scale, dataset, "test")
        balanced = _planted(cue, test, np.arange(len(in_test)) % 2 == 0)
        for name, train in (("none", clean), (cue, _planted(cue, clean, has_cue))):
            for seed in scale.grid(range(3)):
                own = training | {"random_state": seed}
                jobs.append(
                    KeptJob(
                        {"dataset": dataset, "cue": name, "seed": seed},
                        train,
                        {"tied": _planted(cue, test, in_test), "balanced": balanced},
                        scale.training(model, own, own),
                        pretrained=model == "resnet18" and scale.preset != "smoke",
                    )
                )
    return jobs


def _audit_images(scale: Scale, dataset: str, situation: str, cue: str, seed: int) -> Split:
    """Draw held-out images, whose ``cue`` is the site."""
    spare, rng = images_of(scale, dataset)["spare"], np.random.default_rng(seed)
    counts = {"3% prevalence": (485, 15), "repeated patients": (50, 50)}.get(situation, (200, 200))
    pools = [rng.permutation(np.flatnonzero(spare.y == y))[:n] for y, n in enumerate(counts)]
    rows = np.concatenate(pools)
    X, y = spare.X[rows], np.asarray(spare.y)[rows]
    tie = 0.6 if situation == "repeated patients" else _TIE  # or too few are at the other site
    site = np.where(rng.random(len(y)) < tie, y, 1 - y)
    if situation == "repeated patients":  # each image again, moved by a pixel each way
        moves = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)]
        X = np.concatenate([np.roll(X, move, axis=(1, 2)) for move in moves])
        return Split(X, *(np.tile(values, len(moves)) for values in (y, site, rows)))
    is_visible = situation in ("unused mark", "used mark")
    return _planted(cue, Split(X, y), site == 1) if is_visible else Split(X, y, site)


def audit(tags: Mapping[str, Any], run: Run, data: Split, judge: Run | None = None) -> Result:
    """Audit a model's scores and edits; no verdict needs its layers.

    With a ``judge``, the site sees the positives that this other sound model finds plainest.
    """
    (model, preprocess), rng = run.model(), np.random.default_rng(tags["seed"])
    y, site = np.asarray(data.y), np.asarray(data.cue)
    if judge is not None:
        gravity = scorer(judge)(data.X)
        site = np.where(y == 1, gravity > np.median(gravity[y == 1]), rng.random(len(y)) < 0.5)
    bystander = np.where(rng.random(len(y)) < 0.7, site, 1 - site)
    found = ShortcutAudit(
        lambda batch: model(torch.as_tensor(batch)),
        preprocess=preprocess,
        injectors={"cue": _INJECTORS[tags["cue"]]},
        verbose=False,
    ).fit(data.X, y, {"site": site, "bystander": bystander}, data.groups)
    verdicts = found.findings_["verdict"]
    properties = verdicts[found.findings_["kind"] == "property"]
    row = {
        name: verdicts.get(name, "no verdict")
        for name in ("site", "bystander", "cue (planted)", "border (masked)", "corners (masked)")
    }
    row["properties"] = (properties == "associated").sum()
    return {name: np.array([value]) for name, value in row.items()}


def audit_trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    """Audit sound models in each situation, and every model that a cue has harmed."""

    def trial(run: Run, situation: str, cue: str, data: Split, **inputs: Run) -> Trial:
        tags = {**run.job.tags, "part": "trained", "situation": situation, "cue": cue}
        return Trial(tags, audit, {"run": run, "data": data, **inputs})

    trials = []
    for dataset in datasets_at(scale):
        clean, _, cued = families(runs, dataset)
        cases = [
            (run, s, "text") for run in scale.grid(clean[:_AUDITED_CLEAN_MODELS]) for s in _SOUND
        ]
        cases += [(r, "used mark", r.job.tags["cue"]) for r in cued if harm(clean, [r]) >= HARMFUL]
        for run, situation, cue in cases:
            data = _audit_images(scale, dataset, situation, cue, run.job.tags["seed"])
            judge = {"judge": clean[-1]} if situation == "graver positives" else {}
            trials.append(trial(run, situation, cue, data, **judge))
    for dataset, cue in ((NIH, "drain"), (TEN_CLASSES, "text")):
        for run in where(runs, dataset=dataset):
            situation = "unused mark" if run.job.tags["cue"] == "none" else "used mark"
            trials.append(trial(run, situation, cue, run.job.tests["tied"]))
    return trials
