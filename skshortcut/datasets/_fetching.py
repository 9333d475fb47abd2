"""Small public datasets, downloaded once through torchvision and kept as ``.npz``."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skshortcut._utils.atomic import PathLike, atomic_path
from skshortcut._utils.validation import check_choice
from skshortcut.datasets._home import get_data_home
from skshortcut.datasets._npz import load_npz

_DOCSTRING = """Load {title}, downloading it the first time.

    It is kept as ``{name}.npz`` in the data folder. A file of that name that is already there is
    used as it is, even if it holds a subset. {credit}

    Parameters
    ----------
    split : {{"train", "test"}}, default="train"
        The part to load.
    classes : sequence, default=None
        The classes to keep, by label or by name.
    data_home : path, default=None
        See :func:`get_data_home`.
    download_if_missing : bool, default=True
        Otherwise a missing file is an error.

    Returns
    -------
    Bunch
        As from :func:`load_npz`, with uint8 images.
    """


def _download(source: str, target: Path) -> None:
    import torchvision

    target.parent.mkdir(parents=True, exist_ok=True)
    arrays: dict[str, Any] = {}
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".download-") as scratch:
        for split in ("train", "test"):
            which = {"split": split} if source == "SVHN" else {"train": split == "train"}
            try:
                part = getattr(torchvision.datasets, source)(scratch, download=True, **which)
            except (OSError, RuntimeError) as error:
                raise OSError(
                    f"{source} could not be downloaded: {error}\nFetch it on another machine and "
                    f"copy {target.name} to {target.parent}."
                ) from error
            images = np.asarray(part.data)
            arrays[f"x_{split}"] = images.transpose(0, 2, 3, 1) if source == "SVHN" else images
            arrays[f"y_{split}"] = np.asarray(
                part.labels if source == "SVHN" else part.targets, "u1"
            )
    names = range(10) if source in ("SVHN", "MNIST") else part.classes
    with atomic_path(target) as scratch_file:
        np.savez_compressed(scratch_file, class_names=[str(name) for name in names], **arrays)


def _fetcher(name: str, source: str, title: str, credit: str) -> Callable[..., Bunch]:
    def fetch(
        split: str = "train",
        *,
        classes: Sequence[Any] | None = None,
        data_home: PathLike | None = None,
        download_if_missing: bool = True,
    ) -> Bunch:
        check_choice("split", split, ("train", "test"))
        path = get_data_home(data_home) / f"{name}.npz"
        if not path.exists():
            if not download_if_missing:
                raise FileNotFoundError(f"There is no {path}. download_if_missing=True fetches it.")
            _download(source, path)
        return load_npz(path, split, classes=classes)

    fetch.__name__ = fetch.__qualname__ = f"fetch_{name}"
    fetch.__doc__ = _DOCSTRING.format(name=name, title=title, credit=credit)
    FETCHERS[name] = fetch
    return fetch


FETCHERS: dict[str, Callable[..., Bunch]] = {}
fetch_mnist = _fetcher("mnist", "MNIST", "MNIST", "By LeCun, Cortes and Burges.")
fetch_fashion_mnist = _fetcher(
    "fashion_mnist", "FashionMNIST", "Fashion-MNIST", "By Xiao, Rasul and Vollgraf."
)
fetch_kmnist = _fetcher("kmnist", "KMNIST", "Kuzushiji-MNIST", "By Clanuwat et al. and the CODH.")
fetch_svhn = _fetcher("svhn", "SVHN", "SVHN", "By Netzer et al.; for non-commercial use.")
fetch_cifar10 = _fetcher("cifar10", "CIFAR10", "CIFAR-10", "By Krizhevsky, Nair and Hinton.")
