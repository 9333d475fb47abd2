"""How often a heat map peaks on a mark that the model uses."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skshortcut.experiments._experiment import Claim, Scale
from skshortcut.experiments._job import Job, Result, Split
from skshortcut.experiments._trial import Run, Trial, columns_of
from skshortcut.experiments.benchmarks._known_truth import CUES, images_of
from skshortcut.experiments.benchmarks._looks import look_job
from skshortcut.explain import layer_maps
from skshortcut.features import LayerFeatureExtractor

_DATASET, _LOOK, _N_MAPS = "cifar10", "moving mark", 100
_DEFAULTS = ("default", "default, middle layer")
_MAPS: dict[str, dict[str, Any]] = {
    **{name: {} for name in _DEFAULTS},
    "gradcam": {"method": "gradcam"},
    "soft_knn": {"head": "soft_knn"},
    "output": {"head": "output"},
}


def peak_jobs(scale: Scale) -> list[Job]:
    """Return three networks that were trained with a mark on one class, and one without."""
    cases = [*((_LOOK, 1.0, seed) for seed in scale.grid(range(3))), ("none", 0.5, 0)]
    return [
        look_job(scale, _DATASET, network, *case)
        for network, case in product(scale.grid(["plain", "residual", "pretrained"]), cases)
    ]


def peak_trials(scale: Scale, runs: list[Run]) -> list[Trial]:
    """Plant the mark on test images of the other class."""
    test = images_of(scale, _DATASET)["test"]
    others = test.take(np.flatnonzero(np.asarray(test.y) == 0)[:_N_MAPS])
    return [
        Trial({"part": "peaks", **run.job.tags}, count_peaks, {"run": run, "test": others})
        for run in runs
        if "look" in run.job.tags
    ]


def count_peaks(tags: Mapping[str, Any], run: Run, test: Split) -> Result:
    """A hit is a peak inside the mark, with no tolerance."""
    (model, preprocess), train, rows = run.model(), run.job.train, []
    planted = clone(CUES["square"]).fit(train.X, train.y).inject(test.X, cue=0)
    extractor = LayerFeatureExtractor(model, preprocess=preprocess or "none", verbose=False)
    layers = extractor.fit(train.X, train.y).layer_names_
    for name, options in _MAPS.items():
        layer = layers[len(layers) // 2 if name == _DEFAULTS[1] else -1]
        found = layer_maps(extractor, planted.images, {layer: np.arange(len(test.X))}, **options)
        pairs = zip(found.maps, planted.masks[:], strict=True)
        hits = [heat.any() and mask.flat[heat.argmax()] for heat, mask in pairs]
        rows.append({"method": name, "hits": np.mean(hits)})
    return columns_of(rows)


def peak_table(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Claim]]:
    """Return each network's share of hits, and whether the default's meets its target."""
    hits = rows.groupby(["look", "network", "method"], sort=False)["hits"].mean()
    used = hits.loc[_LOOK].unstack()[list(_DEFAULTS)].stack()
    return hits.reset_index(), [Claim.at_least("The default map peaks on a used mark", used, 0.9)]
