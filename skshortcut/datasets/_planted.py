"""Murali et al.'s synthetic datasets: Dominoes and patched KMNIST."""

from sklearn.utils import Bunch

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.seeds import RandomStateLike, as_seed
from skshortcut._utils.validation import check_choice
from skshortcut.datasets._bunch import sample_classes
from skshortcut.datasets._fetching import FETCHERS
from skshortcut.images import to_bytes
from skshortcut.injectors import ClassPatchInjector, DominoInjector

_HALVES = {
    "mnist": (0, 1),
    "fashion_mnist": (3, 4),  # dress and coat
    "fashion_mnist_01": (0, 1),  # T-shirt and trouser
    "kmnist": (0, 1),
    "kmnist_patch": (0, 1),
    "svhn": (0, 1),
    "cifar10": (0, 1),  # airplane and automobile
}


def _half(name: str, split: str, most: int | None, home: PathLike | None, seed: int) -> Bunch:
    data = FETCHERS[name.removesuffix("_patch").removesuffix("_01")](split, data_home=home)
    data = sample_classes(data, most, classes=_HALVES[name], random_state=seed)
    y = (data.y == _HALVES[name][1]).astype(int)
    if name == "kmnist_patch":
        data.X[y == 1, :5, :5] = 255
    return Bunch(X=to_bytes(data.X, size=32, channels=3), y=y)


def make_dominoes(
    spurious: str,
    core: str,
    *,
    per_class: int | None = 3500,
    data_home: PathLike | None = None,
    random_state: RandomStateLike = 0,
) -> Bunch:
    """Build Dominoes: a spurious image above a core image, each of which gives the class.

    Parameters
    ----------
    spurious, core : str
        ``"mnist"``, ``"kmnist"`` or ``"svhn"`` (classes 0 and 1), ``"fashion_mnist"`` (dress and
        coat), ``"cifar10"`` (airplane and automobile), or ``"kmnist_patch"``, whose second class
        has a white 5x5 patch in the top left corner. ``"fashion_mnist_01"`` is T-shirt and
        trouser, an easier pair, which the notebook of Murali et al. takes in place of the paper's.
    per_class : int or None, default=3500
        The most images of a class in each split.
    data_home : path, default=None
        See :func:`get_data_home`.
    random_state : int, RandomState or None, default=0
        Seeds the choice and the pairing of halves.

    Returns
    -------
    Bunch
        ``X_train``, ``y_train``, ``X_test`` and ``y_test``, with uint8 images of 64 x 32 x 3; and
        ``X_core_only``, the test images with a black top. No half is in both splits.
    """
    check_choice("spurious", spurious, _HALVES)
    check_choice("core", core, _HALVES)
    seed, result = as_seed(random_state), Bunch()
    for split in ("train", "test"):
        top, bottom = (_half(name, split, per_class, data_home, seed) for name in (spurious, core))
        injector = DominoInjector(top.X, top.y, random_state=seed)
        result[f"X_{split}"] = injector.fit_transform(bottom.X, bottom.y)
        result[f"y_{split}"] = bottom.y
    result.X_core_only = injector.inject(bottom.X, cue=-1).images
    return result


def make_patched_kmnist(
    *,
    per_class: int | None = None,
    data_home: PathLike | None = None,
    random_state: RandomStateLike = 0,
) -> Bunch:
    """Build ten-class KMNIST with a white 4x4 patch whose place gives the class.

    Parameters
    ----------
    per_class : int, default=None
        The most images of a class in each split.
    data_home : path, default=None
        See :func:`get_data_home`.
    random_state : int, RandomState or None, default=0
        Seeds the choice of images.

    Returns
    -------
    Bunch
        ``X_train``, ``y_train``, ``X_test`` and ``y_test``, all patched and of 28 x 28 pixels; and
        ``X_original``, the test images without their patches.
    """
    result = Bunch()
    for split in ("train", "test"):
        data = FETCHERS["kmnist"](split, data_home=data_home)
        data = sample_classes(data, per_class, random_state=random_state)
        result[f"X_{split}"] = ClassPatchInjector().fit_transform(data.X, data.y)
        result[f"y_{split}"] = data.y
    result.X_original = data.X
    return result
