"""Your own copy of Waterbirds, ISIC 2017 and NICO++."""

from collections.abc import Sequence
from typing import Any

from sklearn.utils import Bunch

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.validation import check_choice
from skshortcut.datasets._files import from_frame, keep_values, list_tree
from skshortcut.datasets._home import locate
from skshortcut.datasets._labels import parse_labels
from skshortcut.datasets._table import read_table

_WATERBIRDS_SPLITS = {"train": "0", "validation": "1", "test": "2"}
_RGB: dict[str, Any] = {"channels": 3}
_ISIC_SPLITS = {"train": "Training", "validation": "Validation", "test": "Test_v2"}


def load_waterbirds(root: PathLike | None = None, *, split: str = "train", **options: Any) -> Bunch:
    """Load Waterbirds (Sagawa et al., 2020): 1 is a waterbird, and ``frame.place`` 1 is water.

    Parameters
    ----------
    root : path, default=None
        Holds ``metadata.csv``, with the official or SubpopBench's columns, and the species'
        folders. By default ``waterbirds`` in the data folder.
    split : {"train", "validation", "test"}, default="train"
        The authors' split.
    **options
        As for :func:`load_image_table`.
    """
    check_choice("split", split, _WATERBIRDS_SPLITS)
    path = locate(root, "waterbirds", "https://github.com/kohpangwei/group_DRO", "metadata.csv")
    frame = read_table(path, ["y", "split"], optional=["img_filename", "place"])
    frame = frame.rename(columns={"filename": "img_filename", "a": "place"})
    if not {"img_filename", "place"} <= set(frame):
        raise ValueError(f"{path} lacks Waterbirds' columns img_filename and place.")
    frame = keep_values(frame, "split", _WATERBIRDS_SPLITS[split])
    labels = parse_labels(frame["y"])
    return from_frame(frame, labels, path.parent, "img_filename", **_RGB | options)


def load_isic2017(root: PathLike | None = None, *, split: str = "train", **options: Any) -> Bunch:
    """Load ISIC 2017 (Codella et al., 2018): 1 is melanoma, and 0 a nevus or a keratosis.

    Parameters
    ----------
    root : path, default=None
        Holds ``ISIC-2017_Training_Part3_GroundTruth.csv``, ``ISIC-2017_Training_Data`` and so on.
        By default ``isic2017`` in the data folder. The images differ in size, so pass ``size``.
    split : {"train", "validation", "test"}, default="train"
        The authors' split.
    **options
        As for :func:`load_image_table`.
    """
    check_choice("split", split, _ISIC_SPLITS)
    stem = f"ISIC-2017_{_ISIC_SPLITS[split]}"
    source = "https://challenge.isic-archive.com/data/"
    path = locate(root, "isic2017", source, f"{stem}_Part3_GroundTruth.csv")
    frame = read_table(path, ["image_id", "melanoma"])
    options = {"suffix": ".jpg", **_RGB, **options}
    folder = path.parent / f"{stem}_Data"
    return from_frame(frame, parse_labels(frame["melanoma"]), folder, "image_id", **options)


def load_nico(
    root: PathLike | None = None,
    *,
    classes: Sequence[str] | None = None,
    contexts: Sequence[str] | None = None,
    **options: Any,
) -> Bunch:
    """Load NICO++ (Zhang et al., 2022): ``y`` names the object, and ``frame.context`` the setting.

    Parameters
    ----------
    root : path, default=None
        Holds ``NICO_DG`` or ``public_dg_0416``. By default ``nico`` in the data folder.
    classes, contexts : sequence of str, default=None
        Those to keep, such as ``["cow", "bird"]`` and ``["grass", "water"]``; by default all.
    **options
        As for :func:`load_image_table`.
    """
    source = "https://github.com/xxgege/NICO-plus"
    tree = locate(root, "nico", source, "NICO_DG", "public_dg_0416/train", "train", "grass")
    tree = tree.parent if tree.name == "grass" else tree  # root is the tree of contexts itself
    frame = list_tree(tree, ["context", "label"])
    for column, values in (("label", classes), ("context", contexts)):
        frame = frame if values is None else keep_values(frame, column, values)
    options = {"site": "context", **_RGB, **options}
    return from_frame(frame, frame["label"], tree, "file", **options)
