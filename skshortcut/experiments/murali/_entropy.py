"""Murali et al. (2023), table 2 and figure 12: prediction depth beside conditional V-entropy."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skshortcut.displays import DepthEntropyDisplay
from skshortcut.experiments._experiment import Experiment, Report, Scale, ordering, tally, where
from skshortcut.experiments._figures import panel_grid
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run
from skshortcut.experiments.murali._measures import paper_mean_depth
from skshortcut.experiments.murali._ten_class_jobs import PATCHED_KMNIST, ten_class_job
from skshortcut.experiments.murali._xray_jobs import nih_subset_job

# The paper's table 2: the mean depth and the conditional V-entropy.
_PAPER_RESULTS = {
    "nih with drains": (53.43, 0.1171),
    "nih without drains": (75.33, 0.2321),
    PATCHED_KMNIST: (1.06, 0.0024),
    "kmnist": (5.25, 0.0585),
}
_WITH_AND_WITHOUT_CUE = [["nih with drains", "nih without drains"], [PATCHED_KMNIST, "kmnist"]]
_FIGURE_12_DATASETS = ["kmnist", "fashion_mnist", "svhn", "cifar10"]


def _jobs(scale: Scale) -> list[Job]:
    jobs = [nih_subset_job(scale, with_drains=True), nih_subset_job(scale, with_drains=False)]
    for name in [PATCHED_KMNIST, *_FIGURE_12_DATASETS]:
        jobs.append(ten_class_job(scale, name))
    return jobs


def _report(runs: list[Run]) -> Report:
    table = pd.DataFrame([_row(run) for run in runs])

    by_dataset = table.set_index("dataset")
    claims = []
    for names in _WITH_AND_WITHOUT_CUE:
        pair = by_dataset.loc[names]
        claims.append(ordering("With the cue, mean depth is lower", pair["mean_depth"]))
        claims.append(
            ordering("With the cue, conditional V-entropy is lower", pair["conditional_entropy"])
        )
    correlations = by_dataset.loc[_FIGURE_12_DATASETS, "rank_correlation"]
    claims.append(tally("V-entropy rises with depth", correlations > 0, "datasets"))

    panels = {}
    for name in _FIGURE_12_DATASETS:
        (run,) = where(runs, dataset=name)
        panels[name] = DepthEntropyDisplay(
            run.result["test/depths"], run.result["test/entropy"], len(run.layers)
        ).plot
    return Report(table, claims, {"12-entropy": panel_grid(panels, n_columns=2)})


def _row(run: Run) -> dict[str, Any]:
    name = run.job.tags["dataset"]
    depths = run.result["test/depths"]
    entropies = run.result["test/entropy"]
    published_depth, published_entropy = _PAPER_RESULTS.get(name, (np.nan, np.nan))
    return {
        "dataset": name,
        "accuracy": run.number("test/accuracy"),
        "undefined_share": np.isnan(depths).mean(),
        "mean_depth": paper_mean_depth(run, depths),
        "paper_mean_depth": published_depth,
        "conditional_entropy": entropies.mean(),
        "paper_conditional_entropy": published_entropy,
        "rank_correlation": _rank_correlation(depths, entropies),
    }


def _rank_correlation(depths: np.ndarray, entropies: np.ndarray) -> float:
    """Return Spearman's correlation over the images with a depth, or NaN if either is constant."""
    has_depth = np.isfinite(depths)
    depths = depths[has_depth]
    entropies = entropies[has_depth]
    if len(np.unique(depths)) < 2 or len(np.unique(entropies)) < 2:
        return np.nan
    return stats.spearmanr(depths, entropies).statistic


EXPERIMENT = Experiment(_jobs, _report)
