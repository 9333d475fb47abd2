"""Murali et al. (2023), table 2 and figure 12: depth beside V-entropy."""

import numpy as np
import pandas as pd
from scipy import stats

from skshortcut.displays import DepthEntropyDisplay
from skshortcut.experiments._experiment import (
    Experiment,
    Report,
    Scale,
    ordering,
    tally,
)
from skshortcut.experiments._figures import panels
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run
from skshortcut.experiments.murali._jobs import PATCHED, nih_job, ten_class_job

_PAPER_TABLE2 = {
    "nih with drains": (53.43, 0.1171),
    "nih without drains": (75.33, 0.2321),
    PATCHED: (1.06, 0.0024),
    "kmnist": (5.25, 0.0585),
}
_FIGURE_12 = ("kmnist", "fashion_mnist", "svhn", "cifar10")


def paper_depth(run: Run, depths: np.ndarray) -> float:
    """Give a mean depth as the paper counts: from 1, and by fours in a DenseNet."""
    return (pd.Series(depths).mean() + 1) * (4 if run.job.training["model"] == "densenet121" else 1)


def _depth_row(run: Run) -> dict[str, float | str]:
    depths = run.result["test/depths"]
    return {
        "dataset": run.job.tags["dataset"],
        "accuracy": run.number("test/accuracy"),
        "undefined_share": np.isnan(depths).mean(),
        "mean_depth": paper_depth(run, depths),
    }


def _table2_jobs(scale: Scale) -> list[Job]:
    ten_classes = [ten_class_job(scale, name) for name in (PATCHED, *_FIGURE_12)]
    return [nih_job(scale, "all"), nih_job(scale, "none"), *ten_classes]


def _table2_report(runs: list[Run]) -> Report:
    rows, drawings = [], {}
    for run in runs:
        name, depths, entropy = (
            run.job.tags["dataset"],
            run.result["test/depths"],
            run.result["test/entropy"],
        )
        defined = np.isfinite(depths)
        varies = len(set(depths[defined])) > 1 and np.ptp(entropy[defined]) > 0
        paper = _PAPER_TABLE2.get(name, (np.nan, np.nan))
        rows.append(
            _depth_row(run)
            | {
                "paper_mean_depth": paper[0],
                "conditional_entropy": entropy.mean(),
                "paper_conditional_entropy": paper[1],
                "rank_correlation": stats.spearmanr(depths[defined], entropy[defined])[0]
                if varies
                else np.nan,
            }
        )
        if name in _FIGURE_12:
            drawings[name] = DepthEntropyDisplay(depths, entropy, len(run.layers)).plot
    table = pd.DataFrame(rows)
    named = table.set_index("dataset")
    claims = [
        ordering(f"With the cue, {what} is lower", named.loc[pair, column])
        for pair in (["nih with drains", "nih without drains"], [PATCHED, "kmnist"])
        for column, what in (
            ("mean_depth", "mean depth"),
            ("conditional_entropy", "conditional V-entropy"),
        )
    ]
    rises = named.loc[list(_FIGURE_12), "rank_correlation"] > 0
    claims.append(tally("V-entropy rises with depth", rises, "datasets"))
    return Report(table, claims, {"12-entropy": panels(drawings, 2)})


EXPERIMENTS = {"murali-table2": Experiment(_table2_jobs, _table2_report)}
