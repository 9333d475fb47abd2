"""Images of two classes, and the cues that the benchmarks plant on them to know the truth."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from skshortcut.datasets import sample_classes
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Split
from skshortcut.experiments._standins import load, rank_within_class
from skshortcut.injectors import AcquisitionInjector, SquareInjector, TextInjector

# The two classes that are taken from each dataset.
_CLASSES = {"fashion_mnist": (0, 6), "svhn": (1, 2), "cifar10": (0, 1), "kmnist": (1, 2)}
CUES = {
    "text": TextInjector(),
    "square": SquareInjector("random"),
    "noise": AcquisitionInjector("noise", strength=0.1),
}

_TRAIN_PER_CLASS = 300
_TEST_PER_CLASS = 200


def datasets_at(scale: Scale) -> Sequence[str]:
    """Name the datasets to report on. The ``paper`` preset adds those used for development."""
    return scale.grid(small=["kmnist", "cifar10"], paper=list(_CLASSES))


def load_two_classes(scale: Scale, dataset: str, split: str) -> Split:
    """Return equally many images of a dataset's two classes, labelled 0 and 1."""
    classes = _CLASSES[dataset]
    data = sample_classes(load(scale, dataset, split), classes=classes)
    return Split(data.X, (data.y == classes[1]).astype(int))


@lru_cache(maxsize=4)
def images_of(scale: Scale, dataset: str) -> dict[str, Split]:
    """Return a dataset's images, with no cue.

    ``"train"`` and ``"test"`` are for the models. ``"unused"`` holds the rest of the dataset's
    training images.
    """
    pool = load_two_classes(scale, dataset, "train")
    y = np.asarray(pool.y)
    # At least half of the images are left unused.
    train_per_class = min(_TRAIN_PER_CLASS, len(y) // 4)
    is_train = rank_within_class(y) < train_per_class
    unused = pool.take(~is_train)

    classes = _CLASSES[dataset]
    test_data = sample_classes(load(scale, dataset, "test"), classes=classes)
    test_data = sample_classes(test_data, _TEST_PER_CLASS)
    y_test = (test_data.y == classes[1]).astype(int)
    return {
        "train": pool.take(is_train),
        "test": Split(test_data.X, y_test),
        "unused": unused,
    }
