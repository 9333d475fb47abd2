"""The datasets and training of Murali et al. (2023). Several experiments share these models."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from sklearn.utils import Bunch
from torch import nn

from skshortcut import datasets
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._standins import as_split, load, objects_in_scenes, resized
from skshortcut.images import open_images, to_bytes, with_channels
from skshortcut.injectors import CurveInjector
from skshortcut.training import TorchClassifier

PATCHED = "kmnist with patch"
_PAPER_RATE = 0.01
_CONTEXTS = {
    "cow-bird": (("cow", "bird"), ("grass", "water"), "pullover-coat"),
    "dog-lizard": (("dog", "lizard"), ("outdoor", "rock"), "tshirt-shirt"),
}


@dataclass(frozen=True, eq=False)
class NarrowJob(Job):
    """Trains the paper's ResNet-18 with a quarter of the channels, at a sixteenth of the cost."""

    def classifier(self) -> TorchClassifier:
        """Return the trainer, not yet fitted."""
        return super().classifier().set_params(model=_narrow_resnet18)


def _narrow_resnet18(n_classes: int) -> nn.Module:
    from torchvision.models.resnet import BasicBlock  # slow to import

    stages = [nn.Conv2d(3, 16, 3, 1, 1, bias=False), nn.BatchNorm2d(16), nn.ReLU()]
    stages += [BasicBlock(16, 16), BasicBlock(16, 16)]
    for width in (32, 64, 128):
        skip = nn.Sequential(nn.Conv2d(width // 2, width, 1, 2, bias=False), nn.BatchNorm2d(width))
        stages += [BasicBlock(width // 2, width, 2, skip), BasicBlock(width, width)]
    model = nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, n_classes))
    return model.to(memory_format=torch.channels_last)


def _with_random_tops(X: np.ndarray) -> np.ndarray:
    shuffled, half = X.copy(), X.shape[1] // 2
    shuffled[:, :half] = np.random.default_rng(0).permutation(X[:, :half])
    return shuffled


def domino_job(scale: Scale, spurious: str, core: str, seed: int, *, tied: bool = True) -> Job:
    """A ResNet-18 on one pair of halves. Unless ``tied``, the top says nothing of the class."""
    data = datasets.make_dominoes(
        spurious, core, per_class=scale.pick(2000, 3500), data_home=scale.data_home
    )
    shared = {"optimizer": "sgd", "lr": 0.1, "weight_decay": 5e-4, "random_state": seed}
    training = scale.training(
        "resnet18",
        small=shared | {"batch_size": 64, "max_epochs": 48_000 // len(data.y_train)},
        paper=shared | {"batch_size": 256, "max_epochs": 50},
    )
    # No training image has a blank top. A top of either class hides the cue without being novel.
    tests = {
        "test": data.X_test,
        "core only": data.X_core_only,
        "random top": _with_random_tops(data.X_test),
    }
    return (Job if scale.is_paper else NarrowJob)(
        {"spurious": spurious, "core": core, "tied": tied, "seed": seed},
        Split(data.X_train if tied else _with_random_tops(data.X_train), data.y_train),
        {name: Split(X, data.y_test) for name, X in tests.items()},
        training,
    )


def ten_class_job(scale: Scale, name: str) -> Job:
    """A VGG16 on one of the small public datasets, in grey and with every depth defined."""
    train, test = (
        _grey(datasets.sample_classes(load(scale, name.split()[0], split), scale.pick(most, None)))
        for split, most in (("train", 800), ("test", 100))
    )
    splits = [as_split(train), as_split(test)]
    extra = {}
    if name == PATCHED:
        made = datasets.make_patched_kmnist(
            per_class=scale.pick(800, None), data_home=scale.data_home
        )
        most = scale.pick(1000, None)
        splits = [Split(made.X_train, made.y_train), Split(made.X_test[:most], made.y_test[:most])]
        extra = {"original": Split(made.X_original[:most], made.y_test[:most])}
    small = {"lr": 5e-4, "batch_size": 64, "max_epochs": round(24_000 / len(splits[0].X))}
    return Job(
        {"dataset": name},
        splits[0],
        {"test": splits[1]} | extra,
        scale.training("vgg16", small, paper={"lr": _PAPER_RATE, "max_epochs": 10}),
        size=scale.size(32, 32),
        paper="murali",
        watch=name == PATCHED,
        maps=name == PATCHED,
        probe={"delta": 0.0},  # as in the authors' notebook for these datasets
    )


def patched_at_paper_rate(scale: Scale) -> Job:
    """The patched model at the paper's learning rate, which short runs otherwise lower."""
    job = ten_class_job(scale, PATCHED)
    training = {**job.training, "lr": _PAPER_RATE}
    return replace(job, training=training, paper=None, watch=False, maps=False)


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
