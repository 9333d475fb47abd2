"""Small public datasets, downloaded once through torchvision and kept as ``.npz`` archives."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skshortcut._utils.files import PathLike, atomic_path
from skshortcut._utils.validation import check_choice
from skshortcut.datasets._home import get_data_home
from skshortcut.datasets._npz import load_npz

SPLITS = ("train", "test")
TORCHVISION_NAMES = {
    "mnist": "MNIST",
    "fashion_mnist": "FashionMNIST",
    "kmnist": "KMNIST",
    "svhn": "SVHN",
    "cifar10": "CIFAR10",
}
DIGIT_NAMES = [str(digit) for digit in range(10)]


def fetch_mnist(
    split: str = "train",
    *,
    classes: Sequence[Any] | None = None,
    data_home: PathLike | None = None,
    download_if_missing: bool = True,
) -> Bunch:
    """Load MNIST, by LeCun, Cortes and Burges, downloading it the first time.

    It is kept as ``mnist.npz`` in the data folder. If a file of that name is already there, it is
    used as it is, even if it holds only a subset.

    Parameters
    ----------
    split : {"train", "test"}, default="train"
        The split to load.
    classes : sequence, default=None
        The classes to keep, by label or by name. By default, all are kept.
    data_home : path, default=None
        The data folder. See :func:`get_data_home` for the default.
    download_if_missing : bool, default=True
        Whether to download the dataset if it is not there. If ``False``, that is an error.

    Returns
    -------
    Bunch
        A dataset of uint8 images, with the same entries as from :func:`load_npz`.
    """
    return _fetch("mnist", split, classes, data_home, download_if_missing)


def fetch_fashion_mnist(
    split: str = "train",
    *,
    classes: Sequence[Any] | None = None,
    data_home: PathLike | None = None,
    download_if_missing: bool = True,
) -> Bunch:
    """Load Fashion-MNIST, by Xiao, Rasul and Vollgraf, downloading it the first time.

    It is kept as ``fashion_mnist.npz`` in the data folder.
    The parameters and the result are those of :func:`fetch_mnist`.
    """
    return _fetch("fashion_mnist", split, classes, data_home, download_if_missing)


def fetch_kmnist(
    split: str = "train",
    *,
    classes: Sequence[Any] | None = None,
    data_home: PathLike | None = None,
    download_if_missing: bool = True,
) -> Bunch:
    """Load Kuzushiji-MNIST, by Clanuwat et al. and the CODH, downloading it the first time.

    It is kept as ``kmnist.npz`` in the data folder.
    The parameters and the result are those of :func:`fetch_mnist`.
    """
    return _fetch("kmnist", split, classes, data_home, download_if_missing)


def fetch_svhn(
    split: str = "train",
    *,
    classes: Sequence[Any] | None = None,
    data_home: PathLike | None = None,
    download_if_missing: bool = True,
) -> Bunch:
    """Load SVHN, by Netzer et al., downloading it the first time.

    It is kept as ``svhn.npz`` in the data folder. It is for non-commercial use only.
    The parameters and the result are those of :func:`fetch_mnist`.
    """
    return _fetch("svhn", split, classes, data_home, download_if_missing)


def fetch_cifar10(
    split: str = "train",
    *,
    classes: Sequence[Any] | None = None,
    data_home: PathLike | None = None,
    download_if_missing: bool = True,
) -> Bunch:
    """Load CIFAR-10, by Krizhevsky, Nair and Hinton, downloading it the first time.

    It is kept as ``cifar10.npz`` in the data folder.
    The parameters and the result are those of :func:`fetch_mnist`.
    """
    return _fetch("cifar10", split, classes, data_home, download_if_missing)


FETCHERS: dict[str, Callable[..., Bunch]] = {
    "mnist": fetch_mnist,
    "fashion_mnist": fetch_fashion_mnist,
    "kmnist": fetch_kmnist,
    "svhn": fetch_svhn,
    "cifar10": fetch_cifar10,
}


def _fetch(
    name: str,
    split: str,
    classes: Sequence[Any] | None,
    data_home: PathLike | None,
    download_if_missing: bool,
) -> Bunch:
    check_choice("split", split, SPLITS)
    path = get_data_home(data_home) / f"{name}.npz"
    if not path.exists():
        if not download_if_missing:
            raise FileNotFoundError(
                f"There is no {path}. Pass download_if_missing=True to fetch it."
            )
        _download_archive(TORCHVISION_NAMES[name], path)
    return load_npz(path, split, classes=classes)


def _download_archive(torchvision_name: str, path: Path) -> None:
    """Download both splits of a dataset, and save them as one archive."""
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays: dict[str, Any] = {}
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".download-") as folder:
        for split in SPLITS:
            try:
                images, labels, class_names = _download_split(torchvision_name, split, folder)
            except (OSError, RuntimeError) as error:
                raise OSError(
                    f"{torchvision_name} could not be downloaded: {error}\nFetch it on another "
                    f"machine and copy {path.name} to {path.parent}."
                ) from error
            arrays[f"x_{split}"] = np.asarray(images)
            arrays[f"y_{split}"] = np.asarray(labels, dtype=np.uint8)
    with atomic_path(path) as temporary_path:
        np.savez_compressed(temporary_path, class_names=class_names, **arrays)


def _download_split(torchvision_name: str, split: str, folder: str) -> tuple[Any, Any, list[str]]:
    """Return a split's images, with any channels last, its labels, and the names of the classes."""
    from torchvision import datasets

    if torchvision_name == "SVHN":  # its interface differs from that of the others
        svhn = datasets.SVHN(folder, split=split, download=True)
        return svhn.data.transpose(0, 2, 3, 1), svhn.labels, DIGIT_NAMES

    dataset = getattr(datasets, torchvision_name)(folder, train=split == "train", download=True)
    if torchvision_name == "MNIST":  # torchvision calls its classes "0 - zero" and so on
        return dataset.data, dataset.targets, DIGIT_NAMES
    return dataset.data, dataset.targets, dataset.classes
