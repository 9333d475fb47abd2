"""Small models whose shortcuts, or lack of them, are known: the material for calibration."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import numpy as np
from sklearn.base import clone

from skshortcut.datasets import sample_classes
from skshortcut.experiments._experiment import Scale, where
from skshortcut.experiments._job import Job, KeptJob, Split
from skshortcut.experiments._standins import load
from skshortcut.experiments._trial import Run
from skshortcut.injectors import AcquisitionInjector, SquareInjector, TextInjector

# Each dataset's two classes, and whether rules are chosen on it or reported on it.
DATASETS = {
    "fashion_mnist": ((0, 6), "tuning"),
    "svhn": ((1, 2), "tuning"),
    "cifar10": ((0, 1), "reporting"),
    "kmnist": ((1, 2), "reporting"),
}
CUES = {
    "text": TextInjector(),
    "square": SquareInjector("random"),
    "noise": AcquisitionInjector("noise", strength=0.1),
}
CORRELATIONS = (1.0, 0.8)
OVERFIT_EPOCHS = 30  # on half of the images, which the model then knows by heart
HARMFUL = 0.1  # a drop in AUC


def datasets_at(scale: Scale) -> Sequence[str]:
    """Name the reporting half; the ``paper`` preset adds the half on which rules are chosen."""
    reported = [name for name, (_, half) in DATASETS.items() if half == "reporting"]
    return scale.grid(reported[::-1], list(DATASETS))


@lru_cache(maxsize=4)
def images_of(scale: Scale, dataset: str) -> dict[str, Split]:
    """Return disjoint ``train`` and ``test`` images, and ``spare`` ones to audit with."""
    classes = DATASETS[dataset][0]
    train, test = (
        sample_classes(load(scale, dataset, s), classes=classes) for s in ("train", "test")
    )
    train.y, test.y = ((part.y == classes[1]).astype(int) for part in (train, test))
    rank = np.where(train.y, train.y.cumsum(), (1 - train.y).cumsum())
    used = rank <= min(300, len(rank) // 4)
    test = sample_classes(test, 200)
    return {
        "train": Split(train.X[used], train.y[used]),
        "test": Split(test.X, test.y),
        "spare": Split(np.concatenate([train.X[~used], test.X]), np.r_[train.y[~used], test.y]),
    }


def known_truth_jobs(scale: Scale, dataset: str) -> list[Job]:
    """Return ten clean models, three for each cue and correlation, and three overfitted ones."""
    train, test = (images_of(scale, dataset)[name] for name in ("train", "test"))
    y = np.asarray(test.y)
    balanced = np.where(y, y.cumsum(), (1 - y).cumsum()) % 2 == 0
    cues = {name: clone(CUES[name]).fit(train.X, train.y) for name in scale.grid(list(CUES))}
    tests = {name: Split(cue.inject(test.X, cue=balanced).images, y) for name, cue in cues.items()}

    def job(cue: str, correlation: float, seed: int, data: Split, epochs: int = 6) -> Job:
        settings = {"lr": 3e-3, "max_epochs": epochs, "random_state": seed}
        return KeptJob(
            {
                "dataset": dataset,
                "cue": cue,
                "correlation": correlation,
                "seed": seed,
                "epochs": epochs,
            },
            data,
            tests if cue == "none" else {cue: tests[cue]},
            scale.training(
                "small_resnet", settings, settings | {"schedule": "cosine", "batch_size": 32}
            ),
        )

    jobs = [job("none", 0.0, seed, train) for seed in range(7 if scale.preset == "smoke" else 10)]
    for cue, correlation in product(cues, scale.grid(CORRELATIONS)):
        X = clone(cues[cue]).set_params(correlation=correlation).fit_transform(train.X, train.y)
        data = Split(X, train.y)
        jobs += [job(cue, correlation, seed, data) for seed in range(10, 13)]
    half = Split(train.X[::2], np.asarray(train.y)[::2])
    return jobs + [job("none", 0.0, seed, half, OVERFIT_EPOCHS) for seed in range(20, 23)]


def harm(clean: list[Run], shortcut: list[Run]) -> float:
    """Return the AUC that a cue costs, on test images where it is balanced."""
    key = f"{shortcut[0].job.tags['cue']}/auc"
    return float(
        np.mean([r.number(key) for r in clean]) - np.mean([r.number(key) for r in shortcut])
    )


def families(runs: list[Run], dataset: str) -> tuple[list[Run], list[Run], list[Run]]:
    """Return a dataset's clean, overfitted and cued models."""
    own = where(runs, dataset=dataset)
    without = where(own, cue="none")
    overfit = where(without, epochs=OVERFIT_EPOCHS)
    return without[: -len(overfit)], overfit, [run for run in own if run.job.tags["cue"] != "none"]
