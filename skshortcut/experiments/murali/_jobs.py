"""The datasets and training of Murali et al. (2023). Several experiments share these models."""

from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skshortcut import datasets
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._standins import as_split, load, objects_in_scenes, resized
from skshortcut.images import open_images, to_bytes
from skshortcut.images._internal import with_channels
from skshortcut.injectors import CurveInjector

PATCHED = "kmnist with patch"
_CONTEXTS = {
    "cow-bird": (("cow", "bird"), ("grass", "water"), "pullover-coat"),
    "dog-lizard": (("dog", "lizard"), ("outdoor", "rock"), "tshirt-shirt"),
}


def ten_class_splits(
    scale: Scale, name: str, tested_per_class: int
) -> tuple[Split, dict[str, Split]]:
    """The training and test sets of one of the small public datasets, in grey."""
    if name != PATCHED:
        train, test = (
            as_split(
                _grey(datasets.sample_classes(load(scale, name, split), scale.pick(most, None)))
            )
            for split, most in (("train", 800), ("test", tested_per_class))
        )
        return train, {"test": test}
    made = datasets.make_patched_kmnist(per_class=scale.pick(800, None), data_home=scale.data_home)
    most = scale.pick(10 * tested_per_class, None)
    tests = {"test": made.X_test, "original": made.X_original}
    y = made.y_test[:most]
    return Split(made.X_train, made.y_train), {key: Split(X[:most], y) for key, X in tests.items()}


def ten_class_job(scale: Scale, name: str) -> Job:
    """A VGG16 with the paper's optimizer, with every depth defined."""
    train, tests = ten_class_splits(scale, name, tested_per_class=100)
    small = {"lr": 5e-4, "batch_size": 64, "max_epochs": round(24_000 / len(train.X))}
    return Job(
        {"dataset": name},
        train,
        tests,
        scale.training("vgg16", small, paper={"lr": 0.01, "max_epochs": 10}),
        size=scale.size(32, 32),
        paper="murali",
        watch=name == PATCHED,
        maps=name == PATCHED,
        probe={"delta": 0.0},  # as in the authors' notebook for these datasets
    )


def _grey(data: Bunch) -> Bunch:
    pictures = (batch.pixels[0] for batch in open_images(data.X).batches(1))
    grey = np.stack([with_channels(picture, 1)[0] for picture in pictures])
    return Bunch(**{**data, "X": to_bytes(grey)})


def _densenet(
    scale: Scale, name: str, train: Split, test: Split, epochs: int, **options: Any
) -> Job:
    training = scale.training(
        "densenet121",
        small={"max_epochs": epochs, "balance": True},
        paper={"max_epochs": 30, "balance": True, "early_stopping": True, "lr": 1e-4},
    )
    return Job({"dataset": name}, train, {"test": test}, training, **options)


def _sized(scale: Scale, data: Bunch) -> Bunch:
    return resized(data, scale.size(64, 64))


def source_job(scale: Scale, name: str) -> Job:
    """A DenseNet-121 on ``"covid"`` or ``"chex-mimic"``, tested with the tie that it trained on."""
    home = scale.data_home
    if scale.is_paper and name == "covid":
        data = datasets.make_nih_covid(home / "nih", home / "covid-chestxray-dataset")
    elif scale.is_paper:
        data = datasets.make_chex_mimic(
            home / "chexpert", home / "mimic-cxr-jpg", test_strength=0.9
        )
    elif name == "covid":
        parts = {s: _sized(scale, load(scale, "covid_vs_nih", s)) for s in ("train", "test")}
        tied = {s: (p.y == 1) | (p.frame["source"] == "nih").to_numpy() for s, p in parts.items()}
        data = Bunch(**{s: datasets.select(part, tied[s]) for s, part in parts.items()})
    else:
        adults = _sized(scale, load(scale, "nih_pneumothorax", "train"))
        findings = adults.frame["findings"]
        adults.y = findings.str.contains("Infiltration|Consolidation|Pneumonia").to_numpy(int)
        adults = datasets.select(adults, (adults.y == 1) | (findings == "No Finding").to_numpy())
        children = _sized(scale, load(scale, "pneumoniamnist", "train"))
        both = datasets.combine_sources({"nih": adults, "children": children})
        pairing = {1: "children", 0: "nih"}
        data = datasets.make_source_confound(both, pairing, test_strength=0.9, per_class=250)
    train, test = as_split(data.train), as_split(data.test)
    return _densenet(scale, name, train, test, 6, paper="murali", watch=True, maps=True)


def _with_drains(data: Bunch, has_drain: np.ndarray) -> Split:
    planted = CurveInjector().fit(data.X, data.y).inject(data.X, cue=has_drain)
    return Split(planted.images, data.y, planted.cue, data.groups)


@lru_cache(maxsize=2)
def _whole_nih(scale: Scale, split: str) -> Bunch:
    root = scale.data_home / "nih"
    return datasets.load_nih(
        root, split=split, drains=root / "drains.csv", size=128, check="exists"
    )


@lru_cache(maxsize=8)
def _nih(scale: Scale, split: str, drains: str) -> Split:
    """Pneumothorax, where ``drains`` says whether ``"all"``, ``"none"`` or ``"some"`` have one."""
    if scale.is_paper:
        data = _whole_nih(scale, split)
        if drains != "some":
            wanted = (data.frame["drain"] == (drains == "all")).to_numpy()
            data = datasets.select(data, (data.y == 0) | wanted)
        return as_split(datasets.sample_classes(data) if split == "test" else data)
    data = _sized(scale, load(scale, "nih_pneumothorax", split))
    data = datasets.sample_classes(data) if split == "test" else data
    share = {"all": 1, "none": 0, "some": 0.6}[drains]
    return _with_drains(
        data, (data.y == 1) & (np.random.default_rng(0).random(len(data.y)) < share)
    )


def nih_job(scale: Scale, drains: str) -> Job:
    """A DenseNet-121 that detects pneumothorax."""
    train, test = (_nih(scale, split, drains) for split in ("train", "test"))
    is_real = drains == "some"
    name = "nih" if is_real else {"all": "nih with drains", "none": "nih without drains"}[drains]
    # An epoch of the small preset is ten steps, and the paper's is over a thousand.
    options = {"probe": {"every": 10}} if scale.preset == "small" and is_real else {}
    return _densenet(
        scale,
        name,
        train,
        test,
        50 if is_real else 12,
        paper="murali",
        watch=is_real,
        maps=is_real,
        **options,
    )


def detector_job(scale: Scale) -> Job:
    """Appendix A.5: learn drains from one labelled set, and label the NIH test images."""
    if scale.is_paper:
        data = _whole_nih(scale, "train")
        data = datasets.select(data, data.frame["drain"].isin([0, 1]).to_numpy())
        labelled = Split(data.X, data.frame["drain"].to_numpy(int), groups=data.groups)
    else:
        data = _sized(scale, load(scale, "covid_vs_nih", "train"))
        has_drain = np.arange(len(data.y)) % 2 == 0
        labelled = Split(_with_drains(data, has_drain).X, has_drain.astype(int), groups=data.groups)
    target = _nih(scale, "test", "some")
    truth = None if target.cue is None else (target.cue >= 0).astype(int)
    return _densenet(scale, "drain detector", labelled, Split(target.X, truth), 8)


def context_job(scale: Scale, task: str, model: str, tie: float) -> Job:
    """A model whose classes have their own context with chance ``tie``; flipped at test time."""
    classes, contexts, stand_in = _CONTEXTS[task]
    if scale.is_paper:
        data = datasets.make_nico_contexts(
            scale.data_home / "nico",
            classes=classes,
            contexts=contexts,
            strength=tie,
            test_strength=0.1,
        )
        train, flipped = as_split(data.train), as_split(data.test)
    else:
        train = objects_in_scenes(scale, stand_in, "train", 300, tie)
        flipped = objects_in_scenes(scale, stand_in, "test", 150, 0.1)
    training = scale.training(
        model,
        small={"lr": 5e-4, "max_epochs": 5},
        paper={"lr": 0.01, "max_epochs": 30, "early_stopping": True},
    )
    tags = {"task": task, "model": model, "tie": tie}
    tests = {"train": train, "flipped": flipped}
    return Job(tags, train, tests, training, paper="murali", maps=tie > 0.5)
