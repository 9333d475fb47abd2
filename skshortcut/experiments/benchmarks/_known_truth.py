"""Small models that are known to have a shortcut, or known to have none, and their images."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from skshortcut.datasets import sample_classes
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job, JobWithWeights, Split
from skshortcut.experiments._standins import every_other_image, load, rank_within_class
from skshortcut.injectors import AcquisitionInjector, SquareInjector, TextInjector


class BinaryTask(NamedTuple):
    """Two classes of a dataset, and the half of the benchmarks that it belongs to.

    The library's rules are chosen on the ``"tuning"`` half, and their error rates are measured on
    the ``"reporting"`` half.
    """

    classes: tuple[int, int]
    half: str


DATASETS = {
    "fashion_mnist": BinaryTask(classes=(0, 6), half="tuning"),
    "svhn": BinaryTask(classes=(1, 2), half="tuning"),
    "cifar10": BinaryTask(classes=(0, 1), half="reporting"),
    "kmnist": BinaryTask(classes=(1, 2), half="reporting"),
}
CUES = {
    "text": TextInjector(),
    "square": SquareInjector("random"),
    "noise": AcquisitionInjector("noise", strength=0.1),
}
# The values of the injectors' ``correlation`` in the shortcut models' training sets.
CORRELATIONS = (1.0, 0.8)
# A model that trains this long on half of the images memorises them.
OVERFIT_EPOCHS = 30
# A cue counts as harmful if it costs this much AUC or more.
MIN_HARMFUL_AUC_DROP = 0.1

_EPOCHS = 6
_TRAIN_PER_CLASS = 300
_TEST_PER_CLASS = 200


def datasets_at(scale: Scale) -> Sequence[str]:
    """Name the datasets of the reporting half. The ``paper`` preset adds the tuning half."""
    return scale.grid(small=["kmnist", "cifar10"], paper=list(DATASETS))


def load_two_classes(scale: Scale, dataset: str, split: str) -> Split:
    """Return equally many images of a dataset's two classes, labelled 0 and 1."""
    classes = DATASETS[dataset].classes
    data = sample_classes(load(scale, dataset, split), classes=classes)
    return Split(data.X, (data.y == classes[1]).astype(int))


@lru_cache(maxsize=4)
def images_of(scale: Scale, dataset: str) -> dict[str, Split]:
    """Return a dataset's images, with no cue.

    ``"train"`` and ``"test"`` are for the models. ``"unused"`` holds the rest of the dataset's
    training images. ``"spare"`` is all that no model trains on: ``"unused"``, and then ``"test"``.
    """
    pool = load_two_classes(scale, dataset, "train")
    y = np.asarray(pool.y)
    # At least half of the images are left unused.
    train_per_class = min(_TRAIN_PER_CLASS, len(y) // 4)
    is_train = rank_within_class(y) < train_per_class
    unused = pool.take(~is_train)

    classes = DATASETS[dataset].classes
    test_data = sample_classes(load(scale, dataset, "test"), classes=classes)
    test_data = sample_classes(test_data, _TEST_PER_CLASS)
    y_test = (test_data.y == classes[1]).astype(int)
    return {
        "train": pool.take(is_train),
        "test": Split(test_data.X, y_test),
        "unused": unused,
        "spare": Split(
            np.concatenate([unused.X, test_data.X]), np.concatenate([y[~is_train], y_test])
        ),
    }


def known_truth_jobs(scale: Scale, dataset: str) -> list[Job]:
    """Return ten clean models, three for each cue and correlation, and three overfitted ones.

    Each cue has a test set, in which it is on half of each class. A shortcut model is tested on
    that of its own cue, and the others on all of them.
    """
    images = images_of(scale, dataset)
    train = images["train"]
    test = images["test"]

    injectors = {}
    tests = {}
    for cue in scale.grid(list(CUES)):
        injectors[cue] = clone(CUES[cue]).fit(train.X, train.y)
        planted = injectors[cue].inject(test.X, cue=every_other_image(test.y))
        tests[cue] = Split(planted.images, test.y)

    def make_job(data: Split, cue: str, correlation: float, seed: int, epochs: int) -> Job:
        settings: dict[str, Any] = {"lr": 3e-3, "max_epochs": epochs, "random_state": seed}
        paper_settings = {**settings, "schedule": "cosine", "batch_size": 32}
        return JobWithWeights(
            tags={
                "dataset": dataset,
                "cue": cue,
                "correlation": correlation,
                "seed": seed,
                "epochs": epochs,
            },
            train=data,
            tests=tests if cue == "none" else {cue: tests[cue]},
            training=scale.training("small_resnet", small=settings, paper=paper_settings),
        )

    # Seven is the fewest that the localizer's benchmark can split into four seeds and three.
    n_clean = 7 if scale.is_smoke else 10
    jobs = [make_job(train, "none", 0.0, seed, _EPOCHS) for seed in range(n_clean)]

    for cue, correlation in product(injectors, scale.grid(CORRELATIONS)):
        injector = clone(injectors[cue]).set_params(correlation=correlation)
        with_cue = Split(injector.fit_transform(train.X, train.y), train.y)
        jobs += [make_job(with_cue, cue, correlation, seed, _EPOCHS) for seed in (10, 11, 12)]

    half = train.take(np.arange(0, len(train.X), 2))
    jobs += [make_job(half, "none", 0.0, seed, OVERFIT_EPOCHS) for seed in (20, 21, 22)]
    return jobs
