"""Murali et al. (2023), figures 5 and 6: early peaks of depth in models of chest X-rays."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from skshortcut.displays import SubgroupRocDisplay
from skshortcut.experiments._experiment import Claim, Experiment, Report, Scale, ordering, tally
from skshortcut.experiments._figures import depth_panel, heat_map_panel, panel_grid
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run
from skshortcut.experiments.murali._measures import (
    MIN_PEAK_SHARE,
    PEAK_DEFINITION,
    early_share,
    paper_mean_depth,
)
from skshortcut.experiments.murali._xray_jobs import (
    SOURCE_CONFOUNDS,
    drain_detector_job,
    nih_job,
    source_confound_job,
)

# The paper's early share under a source confound, and its AUC on NIH for each kind of positive.
_PAPER_EARLY_SHARE = 0.8
_PAPER_AUCS = {"no drain": 0.74, "drain": 0.94}


def _jobs(scale: Scale) -> list[Job]:
    confounded = [source_confound_job(scale, name) for name in SOURCE_CONFOUNDS]
    return [*confounded, nih_job(scale), drain_detector_job(scale)]


def _report(runs: list[Run]) -> Report:
    models = {run.job.tags["dataset"]: run for run in runs}
    detector = models.pop("drain detector")
    y = np.asarray(models["nih"].job.tests["test"].y)
    scores = models["nih"].result["test/score"]
    subgroups = np.where(detector.result["test/score"] > 0.5, "drain", "no drain")

    rows = [_depth_row(name, run) for name, run in models.items()]
    for subgroup, paper_auc in _PAPER_AUCS.items():
        auc = _auc_of_subgroup(y, scores, subgroups == subgroup)
        rows.append({"dataset": f"nih, {subgroup} detected", "auc": auc, "paper_auc": paper_auc})
    if "test/auc" in detector.result:  # the paper preset's test images have no labels of drains
        rows.append({"dataset": "drain detector", "auc": detector.number("test/auc")})
    table = pd.DataFrame(rows)

    def draw_roc(ax: Any) -> None:
        SubgroupRocDisplay.from_predictions(y, scores, subgroups, negatives="all", ax=ax)

    depths = {name: depth_panel(run) for name, run in models.items()}
    heat_maps = {name: heat_map_panel(run) for name, run in models.items()}
    figures = {
        "05-06-depth": panel_grid(depths, n_columns=2, panel_size=(6.5, 4.4)),
        "05-06-heat-maps": panel_grid(heat_maps, n_columns=3),
        "06-roc": panel_grid({"nih, by detected drain": draw_roc}, n_columns=1, panel_size=(5, 5)),
    }
    return Report(table, _claims(table), figures)


def _depth_row(name: str, run: Run) -> dict[str, Any]:
    depths = run.result["test/depths"]
    return {
        "dataset": name,
        "auc": run.number("test/auc"),
        "mean_depth": paper_mean_depth(run, depths),
        "early_share": early_share(run, depths),
        "paper_early_share": _PAPER_EARLY_SHARE if name in SOURCE_CONFOUNDS else np.nan,
    }


def _auc_of_subgroup(y: np.ndarray, scores: np.ndarray, in_subgroup: np.ndarray) -> float:
    """Return the AUC of a subgroup's positives against all negatives, or NaN if it has none."""
    is_included = (y == 0) | in_subgroup
    if not y[is_included].any():
        return np.nan
    return roc_auc_score(y[is_included], scores[is_included])


def _claims(table: pd.DataFrame) -> list[Claim]:
    by_dataset = table.set_index("dataset")
    confounded_shares = by_dataset.loc[list(SOURCE_CONFOUNDS), "early_share"]
    nih_share = by_dataset.loc["nih", "early_share"]
    return [
        tally(
            f"A source confound gives an early peak ({PEAK_DEFINITION})",
            confounded_shares >= MIN_PEAK_SHARE,
            "datasets",
        ),
        tally("NIH, from one source, peaks less", nih_share < confounded_shares, "comparisons"),
        ordering(
            "AUC is higher where the positives have a drain",
            by_dataset.loc[["nih, no drain detected", "nih, drain detected"], "auc"],
        ),
    ]


EXPERIMENT = Experiment(_jobs, _report)
