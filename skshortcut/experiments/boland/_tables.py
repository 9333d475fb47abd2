"""The two tables of Boland et al. (2024), and their figures."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

from skshortcut._stats import depth_counts, divergence_terms, divergent_positions, welch_test
from skshortcut.displays import CorrelationDisplay, DepthDisplay, DivergenceDisplay
from skshortcut.experiments._experiment import Claim, Experiment, Report, Scale, tally, where
from skshortcut.experiments._figures import maps_panel, panels
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run
from skshortcut.experiments.boland._jobs import PLANTED, ShortRun, comparison
from skshortcut.injectors import CurveInjector

_MODELS = ("resnet34", "densenet121", "vgg16", "inception_v3")
_DATASETS = ("waterbirds", "isic", "chexpert")
_OPTIMIZERS = ("sgd", "adamw")
_RATES = (0.01, 0.001, 0.0001)
# The paper gives no sizes. Its curve is learned in part, and the default one almost outright.
_TABLE2_CUES = PLANTED | {"complex object": CurveInjector(thickness=0.015, opacity=0.4)}
# Chosen for the clean model's AUC, by cross-validation within the training images.
_TABLE2_RUNS = {
    ("sgd", 0.01): ShortRun(12, batch_size=100, image_size=128),
    ("sgd", 0.001): ShortRun(10, batch_size=16, image_size=128),
    ("sgd", 0.0001): ShortRun(16, batch_size=4, image_size=128),
    ("adamw", 0.001): ShortRun(6, image_size=128),
}
_CONTROL, _CONTROL_SETTING = "bold complex object", ("sgd", 0.001)
_LEAST_GAIN = 0.05  # for a cue to count as learned
_PAPER_P_VALUES = {
    "background": (6.021e-20, 4.869e-13, 2.600e-8, 1.089e-11),
    "square (constant)": (0.0, 0.0, 0.0, 6.497e-54),
    "square (random)": (2.242e-11, 2.791e-5, 0.0, 0.0),
    "complex object": (7.807e-144, 1.532e-123, 2.005e-121, 0.103),
}
_MEASURES = ["auc", "auc_drop", "divergence", "mean_depth"]
# Their table 2: those measures for each planted cue, by learning rate.
_PAPER_MEANS = {
    0.01: [
        (0.551, 0.146, 2.728, 7.334),
        (0.579, 0.116, 1.179, 14.076),
        (0.621, 0.069, 0.142, 22.755),
    ],
    0.001: [
        (0.627, 0.11, 0.538, 19.797),
        (0.665, 0.07, 0.278, 23.949),
        (0.701, 0.027, 0.102, 23.55),
    ],
    0.0001: [
        (0.609, 0.132, 0.787, 19.037),
        (0.645, 0.092, 0.369, 24.5),
        (0.688, 0.048, 0.092, 23.796),
    ],
}


def cue_gain(run: Run) -> float:
    """How much the balanced accuracy rises where the cue follows the label, on all test images."""
    cue = run.job.tags["cue"]
    test, predicted = run.job.tests[cue], run.result[f"{cue}/score"] > 0.5
    y, codes = np.asarray(test.y), np.asarray(test.cue)
    follows = (codes if cue == "background" else codes >= 0) == y
    tied = balanced_accuracy_score(y[follows], predicted[follows])
    return float(tied - balanced_accuracy_score(y, predicted))


def _tally_learned(claim: str, outcomes: Any, learned: Any, unit: str) -> Claim:
    """Count a comparison only if its cues were learned. One that does not count cannot hold."""
    learned = np.asarray(learned, dtype=bool)
    found = tally(claim, np.asarray(outcomes, dtype=bool) & learned, unit)
    unlearned = f"; in {(~learned).sum()}, a cue was not learned" * (not learned.all())
    return found._replace(measured=found.measured + unlearned)


def _against_clean(runs: list[Run], run: Run) -> tuple[dict[str, Any], DivergenceDisplay]:
    """Compare a shortcut model with its clean twin, on the test set that has its cue."""
    cue, layers = run.job.tags["cue"], run.layers
    (twin,) = where(runs, **{**run.job.tags, "cue": "none"})
    clean, own = (r.result[f"{cue}/depths"] for r in (twin, run))
    terms = divergence_terms(depth_counts(clean, len(layers)), depth_counts(own, len(layers)))
    positions = divergent_positions(terms)
    row = {
        **run.job.tags,
        "cue_gain": cue_gain(run),
        "auc": run.number(f"{cue}/auc"),
        "clean_auc": twin.number(f"{cue}/auc"),
        "auc_drop": twin.number(f"{cue}/auc") - run.number(f"{cue}/auc"),
        "divergence": terms.sum(),
        "mean_depth": own.mean(),
        "clean_mean_depth": clean.mean(),
        "mean_depth_with_cue": own[np.asarray(run.job.tests[cue].cue) >= 0].mean(),
        # The paper puts the early members of the set down to the images without the cue.
        "deepest_divergent_layer": max(positions, default=np.nan),
        "p_value": welch_test(clean, own).pvalue,
    }
    divergent = [layers[i] for i in positions]
    return row, DivergenceDisplay(clean, own, pd.Series(terms, layers), divergent)


def _with_cue(runs: list[Run]) -> list[Run]:
    return [run for run in runs if run.job.tags["cue"] != "none"]


def _table1_jobs(scale: Scale) -> list[Job]:
    everything = list(product(_DATASETS, _MODELS, _OPTIMIZERS))
    some = [("waterbirds", model, "sgd") for model in _MODELS]
    some += [
        choice for choice in product(_DATASETS, ["resnet34"], _OPTIMIZERS) if choice not in some
    ]
    # AdamW at the paper's rate wrecks pretrained weights, and a short run then misses faint cues.
    rates = {"sgd": 0.01, "adamw": scale.pick(0.001, 0.01)}
    # The paper names no momentum. With it, a short run at this rate leaves Inception near chance.
    momentum = scale.pick(0.0, 0.9)
    jobs = []
    for dataset, model, optimizer in scale.grid(some, everything):
        jobs += comparison(scale, dataset, model, optimizer, rates[optimizer], momentum=momentum)
    return jobs


def _table1_report(runs: list[Run]) -> Report:
    compared = [(run, *_against_clean(runs, run)) for run in _with_cue(runs)]
    table = pd.DataFrame([row for _, row, _ in compared]).drop(columns="seed")
    table.insert(6, "cue_learned", table["cue_gain"] >= _LEAST_GAIN)
    in_paper = (table["dataset"] == "waterbirds") & (table["optimizer"] == "sgd")
    table.loc[in_paper, "paper_p_value"] = [
        _PAPER_P_VALUES[cue][_MODELS.index(model)]
        for cue, model in table[in_paper][["cue", "model"]].to_numpy()
    ]
    main = table[in_paper]
    significant = main[main["paper_p_value"] < 0.05]
    resnet = table.query("model == 'resnet34' and optimizer == 'sgd'")
    layers, learned = (
        resnet.pivot(index="dataset", columns="cue", values=column)[list(PLANTED)]
        for column in ("deepest_divergent_layer", "cue_learned")
    )
    claims = [
        _tally_learned(
            "A shortcut changes mean depth (p < 0.05 wherever the paper found that)",
            significant["p_value"] < 0.05,
            significant["cue_learned"],
            "pairs",
        ),
        _tally_learned(
            "A shortcut lowers mean depth",
            main["mean_depth"] < main["clean_mean_depth"],
            main["cue_learned"],
            "pairs",
        ),
        _tally_learned(
            "In ResNet-34, the random square and the complex object diverge deeper than the "
            "constant square",
            layers.iloc[:, 1:].gt(layers.iloc[:, 0], axis=0),
            learned.to_numpy(bool)[:, 1:] & learned.to_numpy(bool)[:, :1],
            "cases",
        ),
    ]

    figures = {}
    for dataset, optimizer in table[["dataset", "optimizer"]].drop_duplicates().to_numpy():
        number = 6 + _DATASETS.index(dataset) + 3 * _OPTIMIZERS.index(optimizer)
        histograms = {
            f"{run.job.tags['model']}: {row['cue']}": DepthDisplay(
                {"clean": display.clean_depths, "shortcut": display.shortcut_depths}, run.layers
            ).plot
            for run, row, display in compared
            if (row["dataset"], row["optimizer"]) == (dataset, optimizer)
        }
        n_cues = 3 + (dataset == "waterbirds")
        figures[f"{number:02}-depth-{dataset}-{optimizer}"] = panels(histograms, n_cues)
    shown = {
        f"{row['dataset']}: {row['cue']}": (run, d) for run, row, d in compared if run.job.maps
    }
    run, display = shown["waterbirds: square (constant)"]
    pair = {"clean": display.clean_depths, "constant square": display.shortcut_depths}
    figures["03-depth"] = panels({"waterbirds": DepthDisplay(pair, run.layers).plot}, 1, (8, 4))
    maps = {
        name: maps_panel(run, display.divergent_layers) for name, (run, display) in shown.items()
    }
    figures["01-heat-maps"] = panels(maps, 3)
    figures["04-05-divergence"] = panels(
        {name: d.plot for name, (_, d) in shown.items()}, 3, (5, 5)
    )
    by_cue = {}
    for name, (run, display) in shown.items():
        (split,) = run.job.tests.values()
        has_cue = np.asarray(split.cue) >= 0
        if not has_cue.all():
            depths = {
                "cue": display.shortcut_depths[has_cue],
                "no cue": display.shortcut_depths[~has_cue],
            }
            by_cue[name] = DepthDisplay(depths, run.layers).plot
    figures["12-13-depth-by-cue"] = panels(by_cue, 3)
    return Report(table, claims, figures)


def _table2_jobs(scale: Scale) -> list[Job]:
    tasks = [("chexpert", "resnet34"), ("isic", "resnet34"), ("isic", "densenet121")]
    grid = product(
        scale.grid([("chexpert", "resnet18")], tasks),
        scale.grid(list(_TABLE2_RUNS), list(product(_OPTIMIZERS, _RATES))),
        scale.grid(range(3), range(5)),
    )
    jobs = []
    for task, setting, seed in grid:
        control = {_CONTROL: PLANTED["complex object"]} if setting == _CONTROL_SETTING else {}
        cues, short = _TABLE2_CUES | control, _TABLE2_RUNS.get(setting)
        jobs += comparison(scale, *task, *setting, seed, planted=cues, short=short)
    return jobs


def _table2_report(runs: list[Run]) -> Report:
    models = pd.DataFrame([_against_clean(runs, run)[0] for run in _with_cue(runs)])
    grouped = models.groupby(["dataset", "model", "optimizer", "lr", "cue"], sort=False)
    table = grouped[[*_MEASURES, "clean_auc", "cue_gain"]].agg(["mean", "std"])
    table.columns = [name if kind == "mean" else f"{name}_std" for name, kind in table.columns]
    table = table.drop(columns=["clean_auc_std", "cue_gain_std"]).reset_index()
    table["cue_learned"] = table["cue_gain"] >= _LEAST_GAIN
    is_control = table["cue"] == _CONTROL
    control, table = table[is_control], table[~is_control].reset_index(drop=True)
    models = models[models["cue"] != _CONTROL]
    in_paper = (table["dataset"] == "chexpert") & (table["optimizer"] == "sgd")
    table.loc[in_paper, [f"paper_{name}" for name in _MEASURES]] = [
        _PAPER_MEANS[lr][list(PLANTED).index(cue)]
        for lr, cue in table[in_paper][["lr", "cue"]].to_numpy()
    ]

    def by_rate(measure: str) -> pd.DataFrame:
        wide = table[in_paper].pivot(index="lr", columns="cue", values=measure)
        return wide[list(PLANTED)]

    def falls(measure: str) -> pd.Series:
        return (by_rate(measure).diff(axis=1).iloc[:, 1:] < 0).all(axis=1)

    with_sgd = models[models["optimizer"] == "sgd"].groupby(["dataset", "model", "lr"], sort=False)
    matrices = {key: part[_MEASURES].corr() for key, part in with_sgd}
    order = "falls from constant square to random square to complex object (SGD)"
    auc = by_rate("auc").reindex(_RATES[:2])
    learned = by_rate("cue_learned").astype(bool)
    all_learned = learned.all(axis=1)
    claims = [
        _tally_learned(
            f"The drop in AUC {order}", falls("auc_drop"), all_learned, "learning rates"
        ),
        _tally_learned(f"Divergence {order}", falls("divergence"), all_learned, "learning rates"),
        _tally_learned(
            "No optimizer or learning rate removes the harm",
            table["auc_drop"] > 0,
            table["cue_learned"],
            "settings",
        ),
        _tally_learned(
            "SGD at 0.001 gives a higher AUC than at 0.01",
            auc.iloc[1] > auc.iloc[0],
            learned.reindex(_RATES[:2], fill_value=False).all(),
            "cues",
        ),
        tally(
            "AUC rises with mean depth (SGD)",
            [matrix.loc["auc", "mean_depth"] > 0 for matrix in matrices.values()],
            "matrices",
        ),
        tally(
            "AUC falls with divergence (SGD)",
            [matrix.loc["auc", "divergence"] < 0 for matrix in matrices.values()],
            "matrices",
        ),
    ]
    drawings = {
        f"{dataset}, {model}, SGD at {lr:g}": CorrelationDisplay(matrix).plot
        for (dataset, model, lr), matrix in matrices.items()
    }
    figures = {"14-15-correlation": panels(drawings, 3, (4.6, 4))}
    return Report(table, claims, figures, {"controls": control})


EXPERIMENTS = {
    "boland-table1": Experiment(_table1_jobs, _table1_report),
    "boland-table2": Experiment(_table2_jobs, _table2_report),
}
