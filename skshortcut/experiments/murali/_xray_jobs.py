"""DenseNet-121 models of chest X-rays, which several experiments share."""

from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skshortcut import datasets
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._standins import as_split, load, resized
from skshortcut.injectors import CurveInjector

# The datasets whose classes come from different hospitals.
SOURCE_CONFOUNDS = ("chex-mimic", "covid")

# The share of the images with pneumothorax on which the small preset draws a drain.
_DRAIN_SHARES = {"all": 1.0, "none": 0.0, "some": 0.6}


def source_confound_job(scale: Scale, name: str) -> Job:
    """Return the job for one of ``SOURCE_CONFOUNDS``. Its test set is confounded too."""
    data = _covid(scale) if name == "covid" else _chex_mimic(scale)
    return Job(
        tags={"dataset": name},
        train=as_split(data.train),
        tests={"test": as_split(data.test)},
        training=_training(scale, small_epochs=6),
        paper="murali",
        watch=True,
        maps=True,
    )


def nih_job(scale: Scale) -> Job:
    """Return the job that detects pneumothorax, where some of the positives have a chest drain."""
    return Job(
        tags={"dataset": "nih"},
        train=_nih(scale, "train", drains="some"),
        tests={"test": _nih(scale, "test", drains="some")},
        training=_training(scale, small_epochs=50),
        paper="murali",
        watch=True,
        maps=True,
        # An epoch of the small preset is ten steps, and the paper's is over a thousand.
        probe={"every": 10} if scale.is_small else {},
    )


def nih_subset_job(scale: Scale, *, with_drains: bool) -> Job:
    """Return the job that detects pneumothorax, where every positive has a drain, or none does."""
    drains = "all" if with_drains else "none"
    return Job(
        tags={"dataset": "nih with drains" if with_drains else "nih without drains"},
        train=_nih(scale, "train", drains),
        tests={"test": _nih(scale, "test", drains)},
        training=_training(scale, small_epochs=12),
        paper="murali",
    )


def drain_detector_job(scale: Scale) -> Job:
    """Return the job of appendix A.5, which learns drains and scores ``nih_job``'s test images."""
    nih_test = _nih(scale, "test", drains="some")
    if scale.is_paper:
        data = _whole_nih(scale, "train")
        is_annotated = data.frame["drain"].isin([0, 1]).to_numpy()
        data = datasets.select(data, is_annotated)
        train = Split(data.X, data.frame["drain"].to_numpy(int), groups=data.groups)
        test = Split(nih_test.X, y=None)
    else:
        data = _load_stand_in(scale, "covid_vs_nih", "train")
        has_drain = np.arange(len(data.y)) % 2 == 0
        train = Split(_draw_drains(data, has_drain).X, has_drain.astype(int), groups=data.groups)
        test_has_drain = np.asarray(nih_test.cue) >= 0
        test = Split(nih_test.X, test_has_drain.astype(int))
    return Job(
        tags={"dataset": "drain detector"},
        train=train,
        tests={"test": test},
        training=_training(scale, small_epochs=8),
    )


def _training(scale: Scale, small_epochs: int) -> dict[str, Any]:
    return scale.training(
        "densenet121",
        small={"max_epochs": small_epochs, "balance": True},
        paper={"max_epochs": 30, "balance": True, "early_stopping": True, "lr": 1e-4},
    )


def _load_stand_in(scale: Scale, name: str, split: str) -> Bunch:
    return resized(load(scale, name, split), scale.size(64, 64))


def _covid(scale: Scale) -> Bunch:
    """Return ``train`` and ``test`` sets of COVID-19 X-rays, with every negative from NIH."""
    if scale.is_paper:
        return datasets.make_nih_covid(
            scale.data_home / "nih", scale.data_home / "covid-chestxray-dataset"
        )
    splits = Bunch()
    for split in ("train", "test"):
        data = _load_stand_in(scale, "covid_vs_nih", split)
        is_from_nih = (data.frame["source"] == "nih").to_numpy()
        splits[split] = datasets.select(data, (data.y == 1) | is_from_nih)
    return splits


def _chex_mimic(scale: Scale) -> Bunch:
    """Return ``train`` and ``test`` sets for pneumonia, with each class mostly from one source."""
    if scale.is_paper:
        return datasets.make_chex_mimic(
            scale.data_home / "chexpert", scale.data_home / "mimic-cxr-jpg", test_strength=0.9
        )
    adults = _load_stand_in(scale, "nih_pneumothorax", "train")
    findings = adults.frame["findings"]
    resembles_pneumonia = findings.str.contains("Infiltration|Consolidation|Pneumonia")
    is_healthy = findings == "No Finding"
    adults.y = resembles_pneumonia.to_numpy(int)
    adults = datasets.select(adults, (resembles_pneumonia | is_healthy).to_numpy(bool))

    children = _load_stand_in(scale, "pneumoniamnist", "train")
    combined = datasets.combine_sources({"nih": adults, "children": children})
    source_of_class = {1: "children", 0: "nih"}
    return datasets.make_source_confound(
        combined, source_of_class, test_strength=0.9, per_class=250
    )


@lru_cache(maxsize=2)
def _whole_nih(scale: Scale, split: str) -> Bunch:
    root = scale.data_home / "nih"
    return datasets.load_nih(
        root, split=split, drains=root / "drains.csv", size=128, check="exists"
    )


@lru_cache(maxsize=8)
def _nih(scale: Scale, split: str, drains: str) -> Split:
    """Return X-rays in which ``"all"``, ``"none"`` or ``"some"`` of the positives have a drain.

    The paper preset selects images by their real drains, and the others draw curves as drains.
    """
    if scale.is_paper:
        data = _whole_nih(scale, split)
        if drains != "some":
            wanted_value = 1 if drains == "all" else 0
            is_wanted = (data.frame["drain"] == wanted_value).to_numpy()
            data = datasets.select(data, (data.y == 0) | is_wanted)
    else:
        data = _load_stand_in(scale, "nih_pneumothorax", split)

    if split == "test":
        data = datasets.sample_classes(data)  # equally many of each class
    if scale.is_paper:
        return as_split(data)
    is_chosen = np.random.default_rng(0).random(len(data.y)) < _DRAIN_SHARES[drains]
    return _draw_drains(data, has_drain=(data.y == 1) & is_chosen)


def _draw_drains(data: Bunch, has_drain: np.ndarray) -> Split:
    planted = CurveInjector().fit(data.X, data.y).inject(data.X, cue=has_drain)
    return Split(planted.images, data.y, planted.cue, data.groups)
