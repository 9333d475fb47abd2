"""Murali et al.'s synthetic datasets: Dominoes and patched KMNIST."""

from collections.abc import Callable
from typing import NamedTuple

from sklearn.utils import Bunch

from skshortcut._utils.files import PathLike
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import check_choice
from skshortcut.datasets._bunch import sample_classes
from skshortcut.datasets._fetching import (
    fetch_cifar10,
    fetch_fashion_mnist,
    fetch_kmnist,
    fetch_mnist,
    fetch_svhn,
)
from skshortcut.images import to_bytes
from skshortcut.injectors import ClassPatchInjector, DominoInjector

# Sides in pixels: of half a domino, and of the patch in "kmnist_patch" before it is resized.
HALF_SIZE = 32
PATCH_SIZE = 5


class DominoHalf(NamedTuple):
    """Where the images for one half of the dominoes come from."""

    fetch: Callable[..., Bunch]
    classes: tuple[int, int]
    has_patch: bool = False


DOMINO_HALVES = {
    "mnist": DominoHalf(fetch_mnist, (0, 1)),
    "fashion_mnist": DominoHalf(fetch_fashion_mnist, (3, 4)),  # dress and coat
    "fashion_mnist_01": DominoHalf(fetch_fashion_mnist, (0, 1)),  # T-shirt and trouser
    "kmnist": DominoHalf(fetch_kmnist, (0, 1)),
    "kmnist_patch": DominoHalf(fetch_kmnist, (0, 1), has_patch=True),
    "svhn": DominoHalf(fetch_svhn, (0, 1)),
    "cifar10": DominoHalf(fetch_cifar10, (0, 1)),  # airplane and automobile
}


def make_dominoes(
    spurious: str,
    core: str,
    *,
    per_class: int | None = 3500,
    data_home: PathLike | None = None,
    random_state: RandomStateLike = 0,
) -> Bunch:
    """Build Dominoes: a spurious image above a core image, either of which gives the class.

    Parameters
    ----------
    spurious, core : str
        The datasets for the top half and the bottom half. Each is one of:

        - ``"mnist"``, ``"kmnist"`` or ``"svhn"``: classes 0 and 1.
        - ``"kmnist_patch"``: KMNIST, with a white 5 x 5 patch in the top left corner of class 1.
        - ``"cifar10"``: airplane and automobile.
        - ``"fashion_mnist"``: dress and coat.
        - ``"fashion_mnist_01"``: T-shirt and trouser. The notebook of Murali et al. uses this
          easier pair in place of their paper's.
    per_class : int or None, default=3500
        The largest number of images of a class in each split.
    data_home : path, default=None
        The data folder. See :func:`get_data_home` for the default.
    random_state : int, RandomState or None, default=0
        Seeds the choice and the pairing of the halves.

    Returns
    -------
    Bunch
        ``X_train``, ``y_train``, ``X_test`` and ``y_test``, with uint8 images of 64 x 32 x 3.
        ``X_core_only`` has the test images with a black top half. No half is in both splits.
    """
    check_choice("spurious", spurious, DOMINO_HALVES)
    check_choice("core", core, DOMINO_HALVES)
    seed = as_seed(random_state)

    dominoes = Bunch()
    for split in ("train", "test"):
        top = _load_half(spurious, split, per_class, data_home, seed)
        bottom = _load_half(core, split, per_class, data_home, seed)
        injector = DominoInjector(top.X, top.y, random_state=seed)
        dominoes[f"X_{split}"] = injector.fit_transform(bottom.X, bottom.y)
        dominoes[f"y_{split}"] = bottom.y
        if split == "test":
            dominoes.X_core_only = injector.inject(bottom.X, cue=-1).images  # -1 is no cue
    return dominoes


def _load_half(
    name: str, split: str, per_class: int | None, data_home: PathLike | None, seed: int
) -> Bunch:
    """Return a balanced sample of two classes, as RGB images with the labels 0 and 1."""
    half = DOMINO_HALVES[name]
    data = half.fetch(split, data_home=data_home)
    data = sample_classes(data, per_class, classes=half.classes, random_state=seed)
    is_second_class = data.y == half.classes[1]
    if half.has_patch:
        data.X[is_second_class, :PATCH_SIZE, :PATCH_SIZE] = 255
    return Bunch(X=to_bytes(data.X, size=HALF_SIZE, channels=3), y=is_second_class.astype(int))


def make_patched_kmnist(
    *,
    per_class: int | None = None,
    data_home: PathLike | None = None,
    random_state: RandomStateLike = 0,
) -> Bunch:
    """Build ten-class KMNIST with a white 4 x 4 patch whose position gives the class.

    Parameters
    ----------
    per_class : int, default=None
        The largest number of images of a class in each split.
    data_home : path, default=None
        The data folder. See :func:`get_data_home` for the default.
    random_state : int, RandomState or None, default=0
        Seeds the choice of images.

    Returns
    -------
    Bunch
        ``X_train``, ``y_train``, ``X_test`` and ``y_test``, with patched images of 28 x 28 pixels.
        ``X_original`` has the test images without their patches.
    """
    patched = Bunch()
    for split in ("train", "test"):
        data = fetch_kmnist(split, data_home=data_home)
        data = sample_classes(data, per_class, random_state=random_state)
        patched[f"X_{split}"] = ClassPatchInjector().fit_transform(data.X, data.y)
        patched[f"y_{split}"] = data.y
        if split == "test":
            patched.X_original = data.X
    return patched
