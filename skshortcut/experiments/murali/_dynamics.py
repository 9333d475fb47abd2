"""Murali et al. (2023), figures 7 and 8: the early peak of depth appears early in training."""

import math
from typing import Any

import numpy as np
import pandas as pd

from skshortcut.displays import DepthDisplay, DepthHistoryDisplay
from skshortcut.experiments._experiment import Claim, Experiment, Report, Scale, ordering, tally
from skshortcut.experiments._figures import panel_grid
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run
from skshortcut.experiments.murali._measures import (
    MIN_PEAK_SHARE,
    PEAK_DEFINITION,
    early_share,
    paper_mean_depth,
)
from skshortcut.experiments.murali._ten_class_jobs import PATCHED_KMNIST, ten_class_job
from skshortcut.experiments.murali._xray_jobs import SOURCE_CONFOUNDS, nih_job, source_confound_job


def _jobs(scale: Scale) -> list[Job]:
    confounded = [source_confound_job(scale, name) for name in SOURCE_CONFOUNDS]
    return [ten_class_job(scale, PATCHED_KMNIST), *confounded, nih_job(scale)]


def _report(runs: list[Run]) -> Report:
    rows = []
    for run in runs:
        for epoch, depths in _depths_by_epoch(run).items():
            rows.append(
                {
                    "dataset": run.job.tags["dataset"],
                    "epoch": epoch,
                    "steps": epoch * _steps_per_epoch(run.job),
                    "mean_depth": paper_mean_depth(run, depths),
                    "early_share": early_share(run, depths),
                    "early_share_of_defined": early_share(run, depths[np.isfinite(depths)]),
                    "undefined_share": np.isnan(depths).mean(),
                }
            )
    table = pd.DataFrame(rows)

    second_epoch = table.query("epoch == 2 and dataset != 'nih'")
    peak_claim = tally(
        f"The early peak is there at epoch 2 ({PEAK_DEFINITION})",
        second_epoch["early_share"] >= MIN_PEAK_SHARE,
        "datasets",
    )
    claims = [peak_claim, *_nih_claims(table[table["dataset"] == "nih"])]
    return Report(table, claims, _figures(runs))


def _depths_by_epoch(run: Run) -> dict[int, np.ndarray]:
    epochs = run.result["watched_epochs"].tolist()
    return dict(zip(epochs, run.result["depths_by_epoch"], strict=True))


def _steps_per_epoch(job: Job) -> int:
    _, class_sizes = np.unique(np.asarray(job.train.y), return_counts=True)
    if job.training.get("balance"):
        n_images = class_sizes.min() * len(class_sizes)
    else:
        n_images = class_sizes.sum()
    return math.ceil(n_images / job.classifier().batch_size)


def _nih_claims(table: pd.DataFrame) -> list[Claim]:
    """Compare the first and the last measure of the NIH model."""
    table = table.set_axis([f"step {steps}" for steps in table["steps"]])
    first_step = table.index[0]
    last_step = table.index[-1]
    first_share = table.loc[first_step, "early_share_of_defined"]
    last_share = table.loc[last_step, "early_share_of_defined"]
    return [
        Claim(
            "On NIH, an early peak (a tenth or more of the images with a depth) is there from the "
            "first measure and stays within 10 points",
            f"{first_step} {first_share:.0%}, {last_step} {last_share:.0%}",
            bool(first_share >= 0.1 and abs(last_share - first_share) <= 0.1),
        ),
        ordering(
            "On NIH, the undefined share falls",
            table.loc[[last_step, first_step], "undefined_share"],
        ),
    ]


def _figures(runs: list[Run]) -> dict[str, Any]:
    histories = {}
    early_histograms = {}
    for run in runs:
        name = run.job.tags["dataset"]
        depths_by_epoch = _depths_by_epoch(run)
        alarm = run.number("alarm_epoch")
        alarm_epoch = None if np.isnan(alarm) else int(alarm)
        histories[name] = DepthHistoryDisplay(depths_by_epoch, run.layers, alarm_epoch).plot

        epoch = list(depths_by_epoch)[1]  # the second at which depth was measured
        display = DepthDisplay(depths_by_epoch[epoch], run.layers)
        early_histograms[f"{name}, epoch {epoch}"] = display.plot
    return {
        "07-epochs": panel_grid(histories, n_columns=2, panel_size=(7, 4.6)),
        "08-epoch-2": panel_grid(early_histograms, n_columns=2, panel_size=(7, 4.4)),
    }


EXPERIMENT = Experiment(_jobs, _report)
