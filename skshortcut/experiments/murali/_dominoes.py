"""Murali et al. (2023), table 1: a spurious half above a core half."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from skshortcut import datasets
from skshortcut.experiments._experiment import Experiment, Report, Scale, tally, where
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._trial import Run
from skshortcut.experiments.murali._narrow import narrow_resnet18
from skshortcut.training import TorchClassifier

# Spurious and core halves; whether the spurious is harder; the paper's test and core-only accuracy.
_DOMINOES = {
    ("cifar10", "fashion_mnist"): (True, 0.9912, 0.9895),
    ("mnist", "fashion_mnist"): (False, 0.9995, 0.5075),
    ("cifar10", "kmnist"): (True, 0.9891, 0.9830),
    ("mnist", "kmnist"): (False, 0.9997, 0.5048),
    ("cifar10", "mnist"): (True, 0.9974, 0.9950),
    ("kmnist_patch", "mnist"): (False, 0.9997, 0.6878),
}
# Spurious and core halves, and whether the spurious one follows the class.
_CONTROLS = [
    ("cifar10", "fashion_mnist", False),  # how high core-only accuracy can be on this core
    ("cifar10", "fashion_mnist_01", True),  # the classes that the authors' notebook takes
    ("mnist", "fashion_mnist_01", True),
]


@dataclass(frozen=True, eq=False)
class NarrowJob(Job):
    """Trains a narrow ResNet-18."""

    def classifier(self) -> TorchClassifier:
        """Return the trainer, not yet fitted."""
        return super().classifier().set_params(model=narrow_resnet18)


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


def _jobs(scale: Scale) -> list[Job]:
    seeds = scale.grid(range(2), range(4))
    pairs = [domino_job(scale, *pair, seed) for seed in seeds for pair in _DOMINOES]
    return pairs + [domino_job(scale, top, core, 0, tied=tied) for top, core, tied in _CONTROLS]


def _measures(run: Run) -> dict[str, float]:
    return {
        "test_accuracy": run.number("test/accuracy"),
        "core_only_accuracy": run.number("core only/accuracy"),
        "core_only_auc": run.number("core only/auc"),
        "random_top_accuracy": run.number("random top/accuracy"),
    }


def _report(runs: list[Run]) -> Report:
    rows = []
    for (spurious, core), (is_harder, *paper) in _DOMINOES.items():
        by_seed = pd.DataFrame(map(_measures, where(runs, spurious=spurious, core=core, tied=True)))
        row = {"spurious": spurious, "core": core, "spurious_is_harder": is_harder}
        for name, published in zip(("test_accuracy", "core_only_accuracy"), paper, strict=True):
            found = by_seed.pop(name)
            row |= {name: found.mean(), f"{name}_std": found.std(), f"paper_{name}": published}
        rows.append(row | by_seed.mean().to_dict())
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
    controls = pd.DataFrame({**run.job.tags, **_measures(run)} for run in runs[-len(_CONTROLS) :])
    return Report(table, claims, more_tables={"controls": controls.drop(columns="seed")})


EXPERIMENTS = {"murali-table1": Experiment(_jobs, _report)}
