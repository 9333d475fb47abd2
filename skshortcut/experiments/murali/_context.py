"""Murali et al. (2023), figures 9 to 11: objects whose context gives their class away."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skshortcut import datasets
from skshortcut.experiments._experiment import Claim, Experiment, Report, Scale, tally
from skshortcut.experiments._figures import depth_panel, heat_map_panel, panel_grid
from skshortcut.experiments._job import Job
from skshortcut.experiments._standins import as_split, objects_in_scenes
from skshortcut.experiments._trial import Run
from skshortcut.experiments.murali._measures import (
    MIN_PEAK_SHARE,
    PEAK_DEFINITION,
    early_share,
    paper_mean_depth,
)


class _Task(NamedTuple):
    """Two classes of NICO++ with their usual contexts, and the small preset's stand-in."""

    classes: tuple[str, str]
    contexts: tuple[str, str]
    stand_in: str


_TASKS = {
    "cow-bird": _Task(("cow", "bird"), ("grass", "water"), stand_in="pullover-coat"),
    "dog-lizard": _Task(("dog", "lizard"), ("outdoor", "rock"), stand_in="tshirt-shirt"),
}

# Values of ``tie``, the share of each class's images that are in its usual context.
_CONFOUNDED = 0.9
_BALANCED = 0.5
_FLIPPED = 0.1

# By task and tie: the accuracy of the paper's ResNet-18 on the training set and on the flipped set.
_PAPER_ACCURACIES = {
    ("cow-bird", _CONFOUNDED): (0.972, 0.599),
    ("cow-bird", _BALANCED): (np.nan, 0.802),
    ("dog-lizard", _CONFOUNDED): (0.872, 0.639),
}


def _jobs(scale: Scale) -> list[Job]:
    return [
        _job(scale, task, model, tie)
        for model in scale.grid(["resnet18", "vgg16"])
        for task, tie in _PAPER_ACCURACIES
    ]


def _job(scale: Scale, task_name: str, model: str, tie: float) -> Job:
    """Return a job that is tested on its training set, and on images with the contexts flipped."""
    task = _TASKS[task_name]
    if scale.is_paper:
        data = datasets.make_nico_contexts(
            scale.data_home / "nico",
            classes=task.classes,
            contexts=task.contexts,
            strength=tie,
            test_strength=_FLIPPED,
        )
        train = as_split(data.train)
        flipped = as_split(data.test)
    else:
        train = objects_in_scenes(scale, task.stand_in, "train", per_class=300, tie=tie)
        flipped = objects_in_scenes(scale, task.stand_in, "test", per_class=150, tie=_FLIPPED)
    training = scale.training(
        model,
        small={"lr": 5e-4, "max_epochs": 5},
        paper={"lr": 0.01, "max_epochs": 30, "early_stopping": True},
    )
    return Job(
        tags={"task": task_name, "model": model, "tie": tie},
        train=train,
        tests={"train": train, "flipped": flipped},
        training=training,
        paper="murali",
        maps=tie == _CONFOUNDED,
    )


def _report(runs: list[Run]) -> Report:
    table = pd.DataFrame([_row(run) for run in runs])
    depths = {}
    heat_maps = {}
    for run in runs:
        tags = run.job.tags
        depths[f"{tags['model']}, {tags['task']}, tie {tags['tie']}"] = depth_panel(run, "train")
        if tags["model"] == "resnet18" and tags["tie"] == _CONFOUNDED:
            heat_maps[tags["task"]] = heat_map_panel(run)
    figures = {
        "09-11-depth": panel_grid(depths, n_columns=3, panel_size=(5, 4)),
        "09-heat-maps": panel_grid(heat_maps, n_columns=2),
    }
    return Report(table, _claims(table), figures)


def _row(run: Run) -> dict[str, Any]:
    tags = run.job.tags
    if tags["model"] == "resnet18":
        paper_train, paper_flipped = _PAPER_ACCURACIES[tags["task"], tags["tie"]]
    else:
        paper_train = paper_flipped = np.nan
    depths = run.result["train/depths"]
    return {
        **tags,
        "train_accuracy": run.number("train/accuracy"),
        "paper_train_accuracy": paper_train,
        "flipped_accuracy": run.number("flipped/accuracy"),
        "paper_flipped_accuracy": paper_flipped,
        "mean_depth": paper_mean_depth(run, depths),
        "early_share": early_share(run, depths),
    }


def _claims(table: pd.DataFrame) -> list[Claim]:
    confounded = table[table["tie"] == _CONFOUNDED]
    # Only this task is trained both ways.
    cow_bird = table[table["task"] == "cow-bird"].set_index("model")
    before_balancing = cow_bird[cow_bird["tie"] == _CONFOUNDED]
    after_balancing = cow_bird[cow_bird["tie"] == _BALANCED]
    return [
        tally(
            "With a tied context, training accuracy is above 85% and flipped accuracy below 65%",
            (confounded["train_accuracy"] > 0.85) & (confounded["flipped_accuracy"] < 0.65),
            "models",
        ),
        tally(
            f"A tied context gives an early peak ({PEAK_DEFINITION})",
            confounded["early_share"] >= MIN_PEAK_SHARE,
            "models",
        ),
        tally(
            "Balancing raises mean depth",
            after_balancing["mean_depth"] > before_balancing["mean_depth"],
            "models",
        ),
        tally(
            "Balancing raises flipped accuracy",
            after_balancing["flipped_accuracy"] > before_balancing["flipped_accuracy"],
            "models",
        ),
    ]


EXPERIMENT = Experiment(_jobs, _report)
