"""How often a heat map peaks on a mark that the model uses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skshortcut.experiments._experiment import Claim, Scale
from skshortcut.experiments._job import Job, Result, Split
from skshortcut.experiments._trial import Run, Trial, columns_of
from skshortcut.experiments.benchmarks._known_truth import CUES, images_of
from skshortcut.experiments.benchmarks._looks import look_job
from skshortcut.experiments.benchmarks._models import fitted_extractor
from skshortcut.explain import layer_maps

_DATASET = "cifar10"
_LOOK = "moving mark"
_N_IMAGES = 100

_DEFAULT = "default"
_DEFAULT_AT_MIDDLE = "default, middle layer"
# The parameters of layer_maps for each method. All but one explain the last layer.
_METHODS: dict[str, dict[str, Any]] = {
    _DEFAULT: {},
    _DEFAULT_AT_MIDDLE: {},
    "gradcam": {"method": "gradcam"},
    "soft_knn": {"head": "soft_knn"},
    "output": {"head": "output"},
}


def peak_jobs(scale: Scale) -> list[Job]:
    """Return, for each network, three jobs with a mark on every positive, and one with no mark."""
    jobs = []
    for network in scale.grid(["plain", "residual", "pretrained"]):
        for seed in scale.grid(range(3)):
            jobs.append(look_job(scale, _DATASET, network, _LOOK, tie=1.0, seed=seed))
        jobs.append(look_job(scale, _DATASET, network, "none", tie=0.5, seed=0))
    return jobs


def peak_trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    """Return a trial for each run of ``peak_jobs``, on test images of the class without marks."""
    test = images_of(scale, _DATASET)["test"]
    negative_rows = np.flatnonzero(np.asarray(test.y) == 0)
    negatives = test.take(negative_rows[:_N_IMAGES])
    return [
        Trial({"part": "peaks", **run.job.tags}, count_peaks, {"run": run, "test": negatives})
        for run in runs
        if "look" in run.job.tags
    ]


def count_peaks(tags: Mapping[str, Any], run: Run, test: Split) -> Result:
    """Plant the mark on every image, and return each method's share of maps that peak inside it."""
    injector = clone(CUES["square"]).fit(run.job.train.X, run.job.train.y)
    planted = injector.inject(test.X, cue=0)  # the injector's first and only cue, on all images
    mark_masks = planted.masks[:]
    extractor = fitted_extractor(run)
    layers = [name for name, grid in extractor.layer_table_["grid"].items() if grid]
    all_rows = np.arange(len(test.X))

    rows = []
    for method, parameters in _METHODS.items():
        layer = layers[len(layers) // 2] if method == _DEFAULT_AT_MIDDLE else layers[-1]
        explained = layer_maps(extractor, planted.images, {layer: all_rows}, **parameters)
        hits = [
            heat_map.any() and mask.flat[heat_map.argmax()]
            for heat_map, mask in zip(explained.maps, mark_masks, strict=True)
        ]
        rows.append({"method": method, "hits": np.mean(hits)})
    return columns_of(rows)


def peak_table(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Claim]]:
    """Return each network's share of hits, and whether the default method meets its target."""
    table = rows.groupby(["look", "network", "method"], sort=False)["hits"].mean().reset_index()
    uses_mark = table["look"] == _LOOK
    is_default = table["method"].isin([_DEFAULT, _DEFAULT_AT_MIDDLE])
    hits = table.loc[uses_mark & is_default, "hits"]
    return table, [Claim.at_least("The default map peaks on a used mark", hits, 0.9)]
