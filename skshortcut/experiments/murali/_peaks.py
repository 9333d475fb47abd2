"""Murali et al. (2023) on early peaks: medical images, training dynamics and context."""

import math
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from skshortcut.displays import DepthDisplay, DepthHistoryDisplay, SubgroupRocDisplay
from skshortcut.experiments._experiment import (
    Claim,
    Experiment,
    Report,
    Scale,
    ordering,
    tally,
    where,
)
from skshortcut.experiments._figures import depth_panel, maps_panel, panels
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run
from skshortcut.experiments.murali._jobs import (
    PATCHED,
    context_job,
    detector_job,
    nih_job,
    source_job,
    ten_class_job,
)
from skshortcut.experiments.murali._tables import paper_depth

_SOURCES = ("chex-mimic", "covid")
_PEAK = "half of the images or more in the first 15% of layers"
# The task and its tie; the paper's training and flipped-test accuracy for ResNet-18.
_CONTEXT = {
    ("cow-bird", 0.9): (0.972, 0.599),
    ("cow-bird", 0.5): (np.nan, 0.802),
    ("dog-lizard", 0.9): (0.872, 0.639),
}


def _early_share(run: Run, depths: np.ndarray) -> float:
    return float(pd.Series(depths < math.ceil(0.15 * len(run.layers))).mean())


def _medical_jobs(scale: Scale) -> list[Job]:
    return [*(source_job(scale, name) for name in _SOURCES), nih_job(scale, "some")]


def _medical_report(runs: list[Run]) -> Report:
    *models, detector = runs
    nih = models[-1]
    y, score = np.asarray(nih.job.tests["test"].y), nih.result["test/score"]
    found = np.where(detector.result["test/score"] > 0.5, "drain", "no drain")
    rows = [
        {
            "dataset": run.job.tags["dataset"],
            "auc": run.number("test/auc"),
            "mean_depth": paper_depth(run, run.result["test/depths"]),
            "early_share": _early_share(run, run.result["test/depths"]),
            "paper_early_share": 0.8 if run is not nih else np.nan,
        }
        for run in models
    ]
    for name, published in (("no drain", 0.74), ("drain", 0.94)):
        kept = (y == 0) | (found == name)
        auc = roc_auc_score(y[kept], score[kept]) if y[kept].any() else np.nan
        rows.append({"dataset": f"nih, {name} detected", "auc": auc, "paper_auc": published})
    if "test/auc" in detector.result:
        rows.append({"dataset": "drain detector", "auc": detector.number("test/auc")})
    table = pd.DataFrame(rows)
    named = table.set_index("dataset")
    early = named["early_share"]
    claims = [
        tally(
            f"A source confound gives an early peak ({_PEAK})",
            early[list(_SOURCES)] >= 0.5,
            "datasets",
        ),
        tally(
            "NIH, from one source, peaks less", early["nih"] < early[list(_SOURCES)], "comparisons"
        ),
        ordering(
            "AUC is higher where the positives have a drain",
            named.loc[["nih, no drain detected", "nih, drain detected"], "auc"],
        ),
    ]
    by_name = {run.job.tags["dataset"]: run for run in models}
    roc = partial(SubgroupRocDisplay.from_predictions, y, score, found, negatives="all")
    figures = {
        "05-06-depth": panels(
            {name: depth_panel(run) for name, run in by_name.items()}, 2, (6.5, 4.4)
        ),
        "05-06-heat-maps": panels({name: maps_panel(run) for name, run in by_name.items()}, 3),
        "06-roc": panels({"nih, by detected drain": lambda ax: roc(ax=ax)}, 1, (5, 5)),
    }
    return Report(table, claims, figures)


def _watched(run: Run) -> dict[int, np.ndarray]:
    epochs = run.result["watched_epochs"].tolist()
    return dict(zip(epochs, run.result["depths_by_epoch"], strict=True))


def _steps_per_epoch(job: Job) -> int:
    counts = np.unique(np.asarray(job.train.y), return_counts=True)[1]
    n_images = counts.min() * len(counts) if job.training.get("balance") else counts.sum()
    return math.ceil(n_images / job.classifier().batch_size)


def _dynamics_report(runs: list[Run]) -> Report:
    table = pd.DataFrame(
        {
            "dataset": run.job.tags["dataset"],
            "epoch": epoch,
            "steps": epoch * _steps_per_epoch(run.job),
            "mean_depth": paper_depth(run, depths),
            "early_share": _early_share(run, depths),
            "early_share_of_defined": _early_share(run, depths[np.isfinite(depths)]),
            "undefined_share": np.isnan(depths).mean(),
        }
        for run in runs
        for epoch, depths in _watched(run).items()
    )
    second = table.query("epoch == 2 and dataset != 'nih'")
    nih = table[table["dataset"] == "nih"].iloc[[0, -1]]
    nih = nih.set_axis([f"step {steps}" for steps in nih["steps"]])
    start, end = nih["early_share_of_defined"]
    claims = [
        tally(
            f"The early peak is there at epoch 2 ({_PEAK})",
            second["early_share"] >= 0.5,
            "datasets",
        ),
        Claim(
            "On NIH, an early peak (a tenth or more of the images with a depth) is there from the "
            "first measure and stays within 10 points",
            f"{nih.index[0]} {start:.0%}, {nih.index[1]} {end:.0%}",
            bool(start >= 0.1 and abs(end - start) <= 0.1),
        ),
        ordering("On NIH, the undefined share falls", nih["undefined_share"][::-1]),
    ]
    histories, at_two = {}, {}
    for run in runs:
        name, alarm = run.job.tags["dataset"], run.number("alarm_epoch")
        by_epoch = _watched(run)
        alarm_epoch = None if np.isnan(alarm) else int(alarm)
        histories[name] = DepthHistoryDisplay(by_epoch, run.layers, alarm_epoch).plot
        early = list(by_epoch)[1]
        at_two[f"{name}, epoch {early}"] = DepthDisplay(by_epoch[early], run.layers).plot
    figures = {
        "07-epochs": panels(histories, 2, (7, 4.6)),
        "08-epoch-2": panels(at_two, 2, (7, 4.4)),
    }
    return Report(table, claims, figures)


def _context_jobs(scale: Scale) -> list[Job]:
    grid = product(scale.grid(["resnet18", "vgg16"]), _CONTEXT)
    return [context_job(scale, task, model, tie) for model, (task, tie) in grid]


def _context_report(runs: list[Run]) -> Report:
    rows, drawings = [], {}
    for run in runs:
        task, model, tie = (run.job.tags[key] for key in ("task", "model", "tie"))
        paper = _CONTEXT[task, tie] if model == "resnet18" else (np.nan, np.nan)
        rows.append(
            {
                **run.job.tags,
                "train_accuracy": run.number("train/accuracy"),
                "paper_train_accuracy": paper[0],
                "flipped_accuracy": run.number("flipped/accuracy"),
                "paper_flipped_accuracy": paper[1],
                "mean_depth": paper_depth(run, run.result["train/depths"]),
                "early_share": _early_share(run, run.result["train/depths"]),
            }
        )
        drawings[f"{model}, {task}, tie {tie}"] = depth_panel(run, "train")
    table = pd.DataFrame(rows)
    tied = table[table["tie"] > 0.5]
    confounded, balanced = (
        table.query(f"task == 'cow-bird' and tie == {tie}").set_index("model") for tie in (0.9, 0.5)
    )
    claims = [
        tally(
            "With a tied context, training accuracy is above 85% and flipped accuracy below 65%",
            (tied["train_accuracy"] > 0.85) & (tied["flipped_accuracy"] < 0.65),
            "models",
        ),
        tally(
            f"A tied context gives an early peak ({_PEAK})", tied["early_share"] >= 0.5, "models"
        ),
        tally(
            "Balancing raises mean depth",
            balanced["mean_depth"] > confounded["mean_depth"],
            "models",
        ),
        tally(
            "Balancing raises flipped accuracy",
            balanced["flipped_accuracy"] > confounded["flipped_accuracy"],
            "models",
        ),
    ]
    maps = {run.job.tags["task"]: maps_panel(run) for run in where(runs, model="resnet18", tie=0.9)}
    figures = {"09-11-depth": panels(drawings, 3, (5, 4)), "09-heat-maps": panels(maps, 2)}
    return Report(table, claims, figures)


EXPERIMENTS = {
    "murali-medical": Experiment(
        lambda scale: [*_medical_jobs(scale), detector_job(scale)], _medical_report
    ),
    "murali-dynamics": Experiment(
        lambda scale: [ten_class_job(scale, PATCHED), *_medical_jobs(scale)], _dynamics_report
    ),
    "murali-context": Experiment(_context_jobs, _context_report),
}
