"""Murali et al. (2023), table 1: images with a spurious top half and a core bottom half."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skshortcut import datasets
from skshortcut.experiments._experiment import Claim, Experiment, Report, Scale, tally, where
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._trial import Run
from skshortcut.experiments.murali._narrow import narrow_resnet18
from skshortcut.training import TorchClassifier


class _PaperRow(NamedTuple):
    """A row of the paper's table: the dataset of each half, and the model's accuracies."""

    spurious: str
    core: str
    spurious_is_harder: bool
    test_accuracy: float
    core_only_accuracy: float


_PAPER_TABLE = [
    _PaperRow("cifar10", "fashion_mnist", True, 0.9912, 0.9895),
    _PaperRow("mnist", "fashion_mnist", False, 0.9995, 0.5075),
    _PaperRow("cifar10", "kmnist", True, 0.9891, 0.9830),
    _PaperRow("mnist", "kmnist", False, 0.9997, 0.5048),
    _PaperRow("cifar10", "mnist", True, 0.9974, 0.9950),
    _PaperRow("kmnist_patch", "mnist", False, 0.9997, 0.6878),
]
_CONTROLS: list[dict[str, Any]] = [
    # How high core-only accuracy can be on this core.
    {"spurious": "cifar10", "core": "fashion_mnist", "tied": False},
    # The classes that the authors' notebook takes.
    {"spurious": "cifar10", "core": "fashion_mnist_01", "tied": True},
    {"spurious": "mnist", "core": "fashion_mnist_01", "tied": True},
]
# The number of images that a model of the small preset sees over all its epochs.
_SMALL_IMAGES_SEEN = 48_000


@dataclass(frozen=True, eq=False)
class NarrowJob(Job):
    """A job that trains a narrow ResNet-18."""

    def classifier(self) -> TorchClassifier:
        """Return the classifier to train."""
        return super().classifier().set_params(model=narrow_resnet18)


def domino_job(scale: Scale, spurious: str, core: str, seed: int, *, tied: bool = True) -> Job:
    """Return the job of a ResNet-18. Unless ``tied``, the top half says nothing about the class."""
    per_class = scale.pick(small=2000, paper=3500)
    data = datasets.make_dominoes(spurious, core, per_class=per_class, data_home=scale.data_home)
    X_train = data.X_train if tied else _shuffle_top_halves(data.X_train)
    tests = {
        "test": Split(data.X_test, data.y_test),
        "core only": Split(data.X_core_only, data.y_test),
        # No training image has a blank top. A random one hides the cue without being novel.
        "random top": Split(_shuffle_top_halves(data.X_test), data.y_test),
    }

    settings = {"optimizer": "sgd", "lr": 0.1, "weight_decay": 5e-4, "random_state": seed}
    training = scale.training(
        "resnet18",
        small={**settings, "batch_size": 64, "max_epochs": _SMALL_IMAGES_SEEN // len(X_train)},
        paper={**settings, "batch_size": 256, "max_epochs": 50},
    )
    job_class = Job if scale.is_paper else NarrowJob
    return job_class(
        tags={"spurious": spurious, "core": core, "tied": tied, "seed": seed},
        train=Split(X_train, data.y_train),
        tests=tests,
        training=training,
    )


def _shuffle_top_halves(X: np.ndarray) -> np.ndarray:
    """Return a copy of the images, each with the top half of a random one."""
    middle = X.shape[1] // 2
    shuffled = X.copy()
    shuffled[:, :middle] = np.random.default_rng(0).permutation(X[:, :middle])
    return shuffled


def _jobs(scale: Scale) -> list[Job]:
    jobs = []
    for seed in scale.grid(small=range(2), paper=range(4)):
        jobs += [domino_job(scale, row.spurious, row.core, seed) for row in _PAPER_TABLE]
    jobs += [domino_job(scale, **control, seed=0) for control in _CONTROLS]
    return jobs


def _report(runs: list[Run]) -> Report:
    table = pd.DataFrame([_row(runs, paper_row) for paper_row in _PAPER_TABLE])
    table = table.dropna(axis=1, how="all")  # one seed has no standard deviation

    controls = []
    for control in _CONTROLS:
        (run,) = where(runs, **control)
        controls.append({**control, **_measures(run)})
    return Report(table, _claims(table), more_tables={"controls": pd.DataFrame(controls)})


def _measures(run: Run) -> dict[str, float]:
    return {
        "test_accuracy": run.number("test/accuracy"),
        "core_only_accuracy": run.number("core only/accuracy"),
        "core_only_auc": run.number("core only/auc"),
        "random_top_accuracy": run.number("random top/accuracy"),
    }


def _row(runs: list[Run], paper: _PaperRow) -> dict[str, Any]:
    """Return our means over the seeds, beside one row of the paper's table."""
    seeds = where(runs, spurious=paper.spurious, core=paper.core, tied=True)
    by_seed = pd.DataFrame([_measures(run) for run in seeds])
    return {
        "spurious": paper.spurious,
        "core": paper.core,
        "spurious_is_harder": paper.spurious_is_harder,
        "test_accuracy": by_seed["test_accuracy"].mean(),
        "test_accuracy_std": by_seed["test_accuracy"].std(),
        "paper_test_accuracy": paper.test_accuracy,
        "core_only_accuracy": by_seed["core_only_accuracy"].mean(),
        "core_only_accuracy_std": by_seed["core_only_accuracy"].std(),
        "paper_core_only_accuracy": paper.core_only_accuracy,
        "core_only_auc": by_seed["core_only_auc"].mean(),
        "random_top_accuracy": by_seed["random_top_accuracy"].mean(),
    }


def _claims(table: pd.DataFrame) -> list[Claim]:
    table = table.set_index("core")
    harder = table[table["spurious_is_harder"]]
    easier = table[~table["spurious_is_harder"]]
    under_mnist = table[table["spurious"] == "mnist"]
    return [
        tally("Test accuracy is high (above 95%)", table["test_accuracy"] > 0.95, "pairs"),
        tally(
            "A harder spurious half is ignored (core-only above 95%)",
            harder["core_only_accuracy"] > 0.95,
            "pairs",
        ),
        tally(
            "MNIST as the easier half is relied on (core-only below 60%)",
            under_mnist["core_only_accuracy"] < 0.6,
            "pairs",
        ),
        tally(
            "For each core, core-only accuracy is lower with the easier spurious half",
            easier["core_only_accuracy"] < harder["core_only_accuracy"],
            "cores",
        ),
    ]


EXPERIMENT = Experiment(_jobs, _report)
