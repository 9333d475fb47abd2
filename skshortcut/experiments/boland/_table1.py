"""Boland et al. (2024), table 1 and figures 1 and 3 to 13: a shortcut changes prediction depth."""

from itertools import product
from typing import Any

import pandas as pd

from skshortcut.displays import DepthDisplay, DivergenceDisplay
from skshortcut.experiments._experiment import Claim, Experiment, Report, Scale
from skshortcut.experiments._figures import Panel, heat_map_panel, panel_grid
from skshortcut.experiments._job import Job
from skshortcut.experiments._trial import Run
from skshortcut.experiments.boland._jobs import (
    COMPLEX_OBJECT,
    CONSTANT_SQUARE,
    RANDOM_SQUARE,
    clean_and_shortcut_jobs,
)
from skshortcut.experiments.boland._pairs import (
    MIN_CUE_GAIN,
    ModelPair,
    pair_with_clean_models,
    tally_learned,
)

_MODELS = ("resnet34", "densenet121", "vgg16", "inception_v3")
_DATASETS = ("waterbirds", "isic", "chexpert")
_OPTIMIZERS = ("sgd", "adamw")

# The paper's table 1, which is for Waterbirds and SGD.
_PAPER_P_VALUES = pd.DataFrame(
    {
        "background": [6.021e-20, 4.869e-13, 2.600e-8, 1.089e-11],
        CONSTANT_SQUARE: [0.0, 0.0, 0.0, 6.497e-54],
        RANDOM_SQUARE: [2.242e-11, 2.791e-5, 0.0, 0.0],
        COMPLEX_OBJECT: [7.807e-144, 1.532e-123, 2.005e-121, 0.103],
    },
    index=_MODELS,
)

# The paper's figure of depth histograms for each dataset and optimizer.
_HISTOGRAM_FIGURES = {
    ("waterbirds", "sgd"): 6,
    ("isic", "sgd"): 7,
    ("chexpert", "sgd"): 8,
    ("waterbirds", "adamw"): 9,
    ("isic", "adamw"): 10,
    ("chexpert", "adamw"): 11,
}


def _jobs(scale: Scale) -> list[Job]:
    # The small preset tries every architecture on Waterbirds with SGD, and elsewhere only one.
    small_grid = [("waterbirds", model, "sgd") for model in _MODELS]
    for setting in product(_DATASETS, ["resnet34"], _OPTIMIZERS):
        if setting not in small_grid:
            small_grid.append(setting)
    paper_grid = list(product(_DATASETS, _MODELS, _OPTIMIZERS))

    # AdamW at the paper's rate wrecks pretrained weights, and a short run then misses faint cues.
    learning_rates = {"sgd": 0.01, "adamw": scale.pick(small=0.001, paper=0.01)}
    # The paper names no momentum. With it, a short run at this rate leaves Inception near chance.
    momentum = scale.pick(small=0.0, paper=0.9)

    jobs = []
    for dataset, model, optimizer in scale.grid(small_grid, paper_grid):
        jobs += clean_and_shortcut_jobs(
            scale, dataset, model, optimizer, learning_rates[optimizer], momentum=momentum
        )
    return jobs


def _report(runs: list[Run]) -> Report:
    pairs = pair_with_clean_models(runs)
    table = pd.DataFrame([pair.measures() for pair in pairs]).drop(columns="seed")
    after_gain = table.columns.get_loc("cue_gain") + 1
    table.insert(after_gain, "cue_learned", table["cue_gain"] >= MIN_CUE_GAIN)

    is_in_paper = (table["dataset"] == "waterbirds") & (table["optimizer"] == "sgd")
    table.loc[is_in_paper, "paper_p_value"] = [
        _PAPER_P_VALUES.loc[row.model, row.cue] for row in table[is_in_paper].itertuples()
    ]

    claims = [*_mean_depth_claims(table[is_in_paper]), _divergent_layer_claim(table)]
    figures = {**_histogram_figures(pairs), **_resnet_figures(pairs)}
    return Report(table, claims, figures)


def _mean_depth_claims(table: pd.DataFrame) -> list[Claim]:
    significant_in_paper = table[table["paper_p_value"] < 0.05]
    return [
        tally_learned(
            "A shortcut changes mean depth (p < 0.05 wherever the paper found that)",
            significant_in_paper["p_value"] < 0.05,
            significant_in_paper["cue_learned"],
            "pairs",
        ),
        tally_learned(
            "A shortcut lowers mean depth",
            table["mean_depth"] < table["clean_mean_depth"],
            table["cue_learned"],
            "pairs",
        ),
    ]


def _divergent_layer_claim(table: pd.DataFrame) -> Claim:
    resnet = table.query("model == 'resnet34' and optimizer == 'sgd'").set_index("dataset")
    simplest = resnet[resnet["cue"] == CONSTANT_SQUARE]
    harder = resnet[resnet["cue"].isin([RANDOM_SQUARE, COMPLEX_OBJECT])]
    cases = harder.join(simplest, rsuffix="_of_simplest")
    return tally_learned(
        "In ResNet-34, the random square and the complex object diverge deeper than the "
        "constant square",
        cases["deepest_divergent_layer"] > cases["deepest_divergent_layer_of_simplest"],
        cases["cue_learned"] & cases["cue_learned_of_simplest"],
        "cases",
    )


def _histogram_figures(pairs: list[ModelPair]) -> dict[str, Any]:
    """Return a figure for each dataset and optimizer: a row for each model, a column each cue."""
    panels_by_setting: dict[tuple[str, str], dict[str, Panel]] = {}
    for pair in pairs:
        setting = (pair.tags["dataset"], pair.tags["optimizer"])
        panels = panels_by_setting.setdefault(setting, {})
        depths = {"clean": pair.clean_depths, "shortcut": pair.shortcut_depths}
        title = f"{pair.tags['model']}: {pair.cue}"
        panels[title] = DepthDisplay(depths, pair.shortcut.layers).plot

    figures = {}
    for (dataset, optimizer), panels in panels_by_setting.items():
        number = _HISTOGRAM_FIGURES[dataset, optimizer]
        n_cues = 4 if dataset == "waterbirds" else 3
        figures[f"{number:02}-depth-{dataset}-{optimizer}"] = panel_grid(panels, n_columns=n_cues)
    return figures


def _resnet_figures(pairs: list[ModelPair]) -> dict[str, Any]:
    """Return the figures of ResNet-34 with SGD, whose jobs are those that keep heat maps."""
    pairs_by_title = {
        f"{pair.tags['dataset']}: {pair.cue}": pair for pair in pairs if pair.shortcut.job.maps
    }

    heat_maps = {}
    divergences = {}
    depths_by_cue = {}
    for title, pair in pairs_by_title.items():
        layers = pair.shortcut.layers
        divergent_layers = [layers[position] for position in pair.divergent_positions]
        heat_maps[title] = heat_map_panel(pair.shortcut, divergent_layers)
        terms = pd.Series(pair.divergence_terms, index=layers)
        divergences[title] = DivergenceDisplay(
            pair.clean_depths, pair.shortcut_depths, terms, divergent_layers
        ).plot
        if not pair.has_cue.all():
            depths = {
                "cue": pair.shortcut_depths[pair.has_cue],
                "no cue": pair.shortcut_depths[~pair.has_cue],
            }
            depths_by_cue[title] = DepthDisplay(depths, layers).plot

    example = pairs_by_title[f"waterbirds: {CONSTANT_SQUARE}"]
    example_depths = {"clean": example.clean_depths, "constant square": example.shortcut_depths}
    example_panel = DepthDisplay(example_depths, example.shortcut.layers).plot
    return {
        "03-depth": panel_grid({"waterbirds": example_panel}, n_columns=1, panel_size=(8, 4)),
        "01-heat-maps": panel_grid(heat_maps, n_columns=3),
        "04-05-divergence": panel_grid(divergences, n_columns=3, panel_size=(5, 5)),
        "12-13-depth-by-cue": panel_grid(depths_by_cue, n_columns=3),
    }


EXPERIMENT = Experiment(_jobs, _report)
