"""Boland et al. (2024), table 2 and figures 14 and 15: harm and depth by cue and learning rate."""

from itertools import product

import pandas as pd

from skshortcut.displays import CorrelationDisplay
from skshortcut.experiments._experiment import Claim, Experiment, Report, Scale, tally
from skshortcut.experiments._figures import panel_grid
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run
from skshortcut.experiments.boland._jobs import (
    COMPLEX_OBJECT,
    CONSTANT_SQUARE,
    PLANTED_CUES,
    RANDOM_SQUARE,
    ShortRun,
    clean_and_shortcut_jobs,
)
from skshortcut.experiments.boland._pairs import MIN_CUE_GAIN, pair_with_clean_models, tally_learned
from skshortcut.injectors import CurveInjector

# The paper gives no sizes. Its curve is learned only in part, and our default one almost outright,
# so this table has a fainter curve. The default one is a control, at one optimizer setting.
_FAINT_CURVE = CurveInjector(thickness=0.015, opacity=0.4)
_CONTROL_CUE = "bold complex object"
_CONTROL_SETTING = ("sgd", 0.001)

# By optimizer and learning rate. Chosen for the clean model's AUC, by cross-validation within the
# training images.
_SHORT_RUNS = {
    ("sgd", 0.01): ShortRun(epochs=12, batch_size=100, image_size=128),
    ("sgd", 0.001): ShortRun(epochs=10, batch_size=16, image_size=128),
    ("sgd", 0.0001): ShortRun(epochs=16, batch_size=4, image_size=128),
    ("adamw", 0.001): ShortRun(epochs=6, image_size=128),
}

_MEASURES = ["auc", "auc_drop", "divergence", "mean_depth"]
# The paper's table 2, which is for CheXpert and SGD: those measures by learning rate and cue.
_PAPER_MEANS = {
    (0.01, CONSTANT_SQUARE): (0.551, 0.146, 2.728, 7.334),
    (0.01, RANDOM_SQUARE): (0.579, 0.116, 1.179, 14.076),
    (0.01, COMPLEX_OBJECT): (0.621, 0.069, 0.142, 22.755),
    (0.001, CONSTANT_SQUARE): (0.627, 0.11, 0.538, 19.797),
    (0.001, RANDOM_SQUARE): (0.665, 0.07, 0.278, 23.949),
    (0.001, COMPLEX_OBJECT): (0.701, 0.027, 0.102, 23.55),
    (0.0001, CONSTANT_SQUARE): (0.609, 0.132, 0.787, 19.037),
    (0.0001, RANDOM_SQUARE): (0.645, 0.092, 0.369, 24.5),
    (0.0001, COMPLEX_OBJECT): (0.688, 0.048, 0.092, 23.796),
}


def _jobs(scale: Scale) -> list[Job]:
    tasks = scale.grid(
        small=[("chexpert", "resnet18")],
        paper=[("chexpert", "resnet34"), ("isic", "resnet34"), ("isic", "densenet121")],
    )
    settings = scale.grid(
        small=list(_SHORT_RUNS),
        paper=list(product(["sgd", "adamw"], [0.01, 0.001, 0.0001])),
    )
    seeds = scale.grid(small=range(3), paper=range(5))

    jobs = []
    for (dataset, model), (optimizer, lr), seed in product(tasks, settings, seeds):
        injectors = {**PLANTED_CUES, COMPLEX_OBJECT: _FAINT_CURVE}
        if (optimizer, lr) == _CONTROL_SETTING:
            injectors[_CONTROL_CUE] = PLANTED_CUES[COMPLEX_OBJECT]
        short_run = _SHORT_RUNS.get((optimizer, lr))
        jobs += clean_and_shortcut_jobs(
            scale, dataset, model, optimizer, lr, seed, injectors=injectors, short_run=short_run
        )
    return jobs


def _report(runs: list[Run]) -> Report:
    by_seed = pd.DataFrame([pair.measures() for pair in pair_with_clean_models(runs)])
    means = _average_over_seeds(by_seed)
    is_control = means["cue"] == _CONTROL_CUE
    table = means[~is_control].reset_index(drop=True)

    is_in_paper = (table["dataset"] == "chexpert") & (table["optimizer"] == "sgd")
    paper_columns = [f"paper_{measure}" for measure in _MEASURES]
    table.loc[is_in_paper, paper_columns] = [
        _PAPER_MEANS[row.lr, row.cue] for row in table[is_in_paper].itertuples()
    ]

    correlations = _correlations(by_seed[by_seed["cue"] != _CONTROL_CUE])
    claims = [
        _complexity_claim(table[is_in_paper], "auc_drop", "The drop in AUC"),
        _complexity_claim(table[is_in_paper], "divergence", "Divergence"),
        tally_learned(
            "No optimizer or learning rate removes the harm",
            table["auc_drop"] > 0,
            table["cue_learned"],
            "settings",
        ),
        _learning_rate_claim(table[is_in_paper]),
        tally(
            "AUC rises with mean depth (SGD)",
            [matrix.loc["auc", "mean_depth"] > 0 for matrix in correlations.values()],
            "matrices",
        ),
        tally(
            "AUC falls with divergence (SGD)",
            [matrix.loc["auc", "divergence"] < 0 for matrix in correlations.values()],
            "matrices",
        ),
    ]
    panels = {title: CorrelationDisplay(matrix).plot for title, matrix in correlations.items()}
    figures = {"14-15-correlation": panel_grid(panels, n_columns=3, panel_size=(4.6, 4))}
    return Report(table, claims, figures, more_tables={"controls": means[is_control]})


def _average_over_seeds(by_seed: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each setting and cue, with the measures' means and standard deviations."""
    grouped = by_seed.groupby(["dataset", "model", "optimizer", "lr", "cue"], sort=False)
    columns = {}
    for measure in _MEASURES:
        columns[measure] = grouped[measure].mean()
        columns[f"{measure}_std"] = grouped[measure].std()
    columns["clean_auc"] = grouped["clean_auc"].mean()
    columns["cue_gain"] = grouped["cue_gain"].mean()
    columns["cue_learned"] = columns["cue_gain"] >= MIN_CUE_GAIN
    return pd.DataFrame(columns).reset_index()


def _correlations(by_seed: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Correlate the measures across cues and seeds, for each task and each of SGD's rates."""
    sgd = by_seed[by_seed["optimizer"] == "sgd"]
    correlations = {}
    for (dataset, model, lr), rows in sgd.groupby(["dataset", "model", "lr"], sort=False):
        correlations[f"{dataset}, {model}, SGD at {lr:g}"] = rows[_MEASURES].corr()
    return correlations


def _by_rate_and_cue(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table.pivot(index="lr", columns="cue", values=column)


def _complexity_claim(table: pd.DataFrame, measure: str, description: str) -> Claim:
    """Test that a measure falls as the cue gets more complex, at every learning rate."""
    values = _by_rate_and_cue(table, measure)
    falls_first = values[CONSTANT_SQUARE] > values[RANDOM_SQUARE]
    falls_again = values[RANDOM_SQUARE] > values[COMPLEX_OBJECT]
    all_cues_learned = _by_rate_and_cue(table, "cue_learned").all(axis=1)
    return tally_learned(
        f"{description} falls from constant square to random square to complex object (SGD)",
        falls_first & falls_again,
        all_cues_learned,
        "learning rates",
    )


def _learning_rate_claim(table: pd.DataFrame) -> Claim:
    # The smoke preset has only one of these rates, and reindexing fills in the other.
    rates = [0.01, 0.001]
    auc = _by_rate_and_cue(table, "auc").reindex(rates)
    learned = _by_rate_and_cue(table, "cue_learned").reindex(rates, fill_value=False)
    return tally_learned(
        "SGD at 0.001 gives a higher AUC than at 0.01",
        auc.loc[0.001] > auc.loc[0.01],
        learned.all(axis=0),
        "cues",
    )


EXPERIMENT = Experiment(_jobs, _report)
