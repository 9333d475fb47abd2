"""Models of MNIST, CIFAR-10 and the like, which several experiments share."""

import numpy as np

from skshortcut import datasets
from skshortcut.experiments._experiment import Scale
from skshortcut.experiments._job import Job, Split
from skshortcut.experiments._standins import load
from skshortcut.images import open_images, to_bytes
from skshortcut.images._internal import with_channels

PATCHED_KMNIST = "kmnist with patch"

# The small preset's training set, and the number of images that a model sees over all its epochs.
_SMALL_TRAIN_PER_CLASS = 800
_SMALL_IMAGES_SEEN = 24_000


def ten_class_splits(
    scale: Scale, name: str, small_test_per_class: int
) -> tuple[Split, dict[str, Split]]:
    """Return a dataset's training set and its test sets, in grey.

    The ``paper`` preset takes all the images. Patched KMNIST has a second test set,
    ``"original"``, without the patch.
    """
    train_per_class = scale.pick(small=_SMALL_TRAIN_PER_CLASS, paper=None)
    if name == PATCHED_KMNIST:
        data = datasets.make_patched_kmnist(per_class=train_per_class, data_home=scale.data_home)
        n_test = scale.pick(small=10 * small_test_per_class, paper=None)
        tests = {
            "test": Split(data.X_test[:n_test], data.y_test[:n_test]),
            "original": Split(data.X_original[:n_test], data.y_test[:n_test]),
        }
        return Split(data.X_train, data.y_train), tests

    test_per_class = scale.pick(small=small_test_per_class, paper=None)
    train = _load_in_grey(scale, name, "train", train_per_class)
    test = _load_in_grey(scale, name, "test", test_per_class)
    return train, {"test": test}


def _load_in_grey(scale: Scale, name: str, split: str, per_class: int | None) -> Split:
    data = datasets.sample_classes(load(scale, name, split), per_class)
    grey_images = []
    for batch in open_images(data.X).batches(1):
        grey_image = with_channels(batch.pixels[0], 1)
        grey_images.append(grey_image[0])
    return Split(to_bytes(np.stack(grey_images)), data.y, groups=data.groups)


def ten_class_job(scale: Scale, name: str) -> Job:
    """Return the job of a VGG16 with the paper's optimizer."""
    train, tests = ten_class_splits(scale, name, small_test_per_class=100)
    small_epochs = round(_SMALL_IMAGES_SEEN / len(train.X))
    training = scale.training(
        "vgg16",
        small={"lr": 5e-4, "batch_size": 64, "max_epochs": small_epochs},
        paper={"lr": 0.01, "max_epochs": 10},
    )
    return Job(
        tags={"dataset": name},
        train=train,
        tests=tests,
        training=training,
        size=scale.size(32, 32),
        paper="murali",
        watch=name == PATCHED_KMNIST,
        maps=name == PATCHED_KMNIST,
        # Every image then has a depth, as in the authors' notebook for these datasets.
        probe={"delta": 0.0},
    )
