"""Murali et al. (2023) on difficulty: tables 1 and 2, and figures 4 and 12."""

import numpy as np
import pandas as pd
from scipy import stats

from skshortcut.displays import DepthEntropyDisplay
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
    domino_job,
    nih_job,
    patched_at_paper_rate,
    ten_class_job,
)

# Spurious and core halves; whether the spurious is harder; the paper's test and core-only accuracy.
_DOMINOES = {
    ("cifar10", "fashion_mnist"): (True, 0.9912, 0.9895),
    ("mnist", "fashion_mnist"): (False, 0.9995, 0.5075),
    ("cifar10", "kmnist"): (True, 0.9891, 0.9830),
    ("mnist", "kmnist"): (False, 0.9997, 0.5048),
    ("cifar10", "mnist"): (True, 0.9974, 0.9950),
    ("kmnist_patch", "mnist"): (False, 0.9997, 0.6878),
}
_CONTROL = ("cifar10", "fashion_mnist")
_PAPER_DEPTHS = {
    PATCHED: 1.1,
    "mnist": 2.2,
    "fashion_mnist": 3.9,
    "kmnist": 5.0,
    "svhn": 5.9,
    "cifar10": 6.8,
}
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


def _table1_jobs(scale: Scale) -> list[Job]:
    seeds = scale.grid(range(1), range(4))
    pairs = [domino_job(scale, *pair, seed) for pair in _DOMINOES for seed in seeds]
    # The hardest core, learned with no help from the top, shows how high core-only accuracy can be.
    return [*pairs, *(domino_job(scale, *_CONTROL, seed, tied=False) for seed in seeds)]


def _table1_report(runs: list[Run]) -> Report:
    rows = []
    for (spurious, core), (is_harder, *paper) in _DOMINOES.items():
        row = {"spurious": spurious, "core": core, "spurious_is_harder": is_harder}
        own, untied = (where(runs, spurious=spurious, core=core, tied=t) for t in (True, False))
        for test, published in zip(("test", "core only"), paper, strict=True):
            found = pd.Series([run.number(f"{test}/accuracy") for run in own])
            name = f"{test.replace(' ', '_')}_accuracy"
            row |= {name: found.mean(), f"{name}_std": found.std(), f"paper_{name}": published}
        for name, chosen, key in (
            ("core_only_auc", own, "core only/auc"),
            ("random_top_accuracy", own, "random top/accuracy"),
            ("untied_core_only_accuracy", untied, "core only/accuracy"),
        ):
            row[name] = pd.Series([run.number(key) for run in chosen], dtype=float).mean()
        rows.append(row)
    table = pd.DataFrame(rows).dropna(axis=1, how="all")
    core_only, harder = table["core_only_accuracy"], table["spurious_is_harder"]
    claims = [
        tally("Test accuracy is high (above 95%)", table["test_accuracy"] > 0.95, "pairs"),
        tally(
            "A harder spurious half is ignored (core-only above 95%)",
            core_only[harder] > 0.95,
            "pairs",
        ),
        tally(
            "MNIST as the easier half is relied on (core-only below 60%)",
            core_only[table["spurious"] == "mnist"] < 0.6,
            "pairs",
        ),
        tally(
            "For each core, core-only accuracy is lower with the easier spurious half",
            core_only[~harder].to_numpy() < core_only[harder].to_numpy(),
            "cores",
        ),
    ]
    return Report(table, claims)


def _difficulty_jobs(scale: Scale) -> list[Job]:
    return [*(ten_class_job(scale, name) for name in _PAPER_DEPTHS), patched_at_paper_rate(scale)]


def _difficulty_report(runs: list[Run]) -> Report:
    *runs, control = runs
    table = pd.DataFrame(map(_depth_row, runs))
    table["paper_mean_depth"] = table["dataset"].map(_PAPER_DEPTHS)
    (patched,) = where(runs, dataset=PATCHED)
    first = np.mean(patched.result["test/depths"] == 0)
    without = patched.number("original/accuracy")
    claims = [
        ordering(
            "Mean depth puts the datasets in the paper's order",
            table.set_index("dataset")["mean_depth"],
        ),
        Claim(
            "Patched KMNIST is decided at the first layer (80% or more)",
            f"{first:.0%}",
            first >= 0.8,
        ),
        Claim(
            "Its model fails without the patch (below 20%; the paper has 8%)",
            f"{without:.0%}",
            without < 0.2,
        ),
    ]
    drawings = {run.job.tags["dataset"]: depth_panel(run) for run in runs}
    figures = {
        "04-depth": panels(drawings, 3, (5, 4)),
        "04-heat-maps": panels({PATCHED: maps_panel(patched)}, 1),
    }
    rates = pd.DataFrame(
        {
            "lr": run.job.classifier().lr,
            "accuracy": run.number("test/accuracy"),
            "accuracy_without_patch": run.number("original/accuracy"),
        }
        for run in (patched, control)
    )
    return Report(table, claims, figures, {"rates": rates})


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


EXPERIMENTS = {
    "murali-table1": Experiment(_table1_jobs, _table1_report),
    "murali-table2": Experiment(_table2_jobs, _table2_report),
    "murali-difficulty": Experiment(_difficulty_jobs, _difficulty_report),
}
