"""Loaders for the user's own copy of Waterbirds, ISIC 2017 and NICO++."""

from collections.abc import Sequence
from typing import Any

from sklearn.utils import Bunch

from skshortcut._utils.files import PathLike
from skshortcut._utils.validation import check_choice
from skshortcut.datasets._files import keep_values, load_listed_images
from skshortcut.datasets._folders import list_images
from skshortcut.datasets._home import find_dataset_file
from skshortcut.datasets._labels import parse_labels
from skshortcut.datasets._table import read_table

WATERBIRDS_URL = "https://github.com/kohpangwei/group_DRO"
ISIC_URL = "https://challenge.isic-archive.com/data/"
NICO_URL = "https://github.com/xxgege/NICO-plus"

WATERBIRDS_SPLIT_CODES = {"train": "0", "validation": "1", "test": "2"}
ISIC_SPLIT_NAMES = {"train": "Training", "validation": "Validation", "test": "Test_v2"}


def load_waterbirds(root: PathLike | None = None, *, split: str = "train", **options: Any) -> Bunch:
    """Load your copy of Waterbirds (Sagawa et al., 2020).

    Parameters
    ----------
    root : path, default=None
        The folder with the species' folders and ``metadata.csv``, which may have the official
        columns or SubpopBench's. By default, it is ``waterbirds`` in the data folder.
    split : {"train", "validation", "test"}, default="train"
        The authors' split to load.
    **options
        The options for reading files that :func:`load_image_table` takes.

    Returns
    -------
    Bunch
        The same entries as from :func:`load_image_table`. ``y`` is 1 for a waterbird, and
        ``frame["place"]`` is 1 for a water background.
    """
    check_choice("split", split, WATERBIRDS_SPLIT_CODES)
    path = find_dataset_file(root, "metadata.csv", default_folder="waterbirds", url=WATERBIRDS_URL)
    frame = read_table(path, ["y", "split"], optional=["img_filename", "place"])
    frame = frame.rename(columns={"filename": "img_filename", "a": "place"})  # SubpopBench's names
    if "img_filename" not in frame or "place" not in frame:
        raise ValueError(f"{path} lacks Waterbirds' columns img_filename and place.")

    frame = keep_values(frame, "split", WATERBIRDS_SPLIT_CODES[split])
    labels = parse_labels(frame["y"])
    options.setdefault("channels", 3)
    return load_listed_images(frame, labels, path.parent, "img_filename", **options)


def load_isic2017(root: PathLike | None = None, *, split: str = "train", **options: Any) -> Bunch:
    """Load your copy of ISIC 2017 (Codella et al., 2018).

    Parameters
    ----------
    root : path, default=None
        The folder with ``ISIC-2017_Training_Part3_GroundTruth.csv``, ``ISIC-2017_Training_Data``
        and the other splits' files. By default, it is ``isic2017`` in the data folder.
    split : {"train", "validation", "test"}, default="train"
        The authors' split to load.
    **options
        The options for reading files that :func:`load_image_table` takes. The images differ in
        size, so pass ``size``.

    Returns
    -------
    Bunch
        The same entries as from :func:`load_image_table`. ``y`` is 1 for melanoma, and 0 for a
        nevus or a keratosis.
    """
    check_choice("split", split, ISIC_SPLIT_NAMES)
    prefix = f"ISIC-2017_{ISIC_SPLIT_NAMES[split]}"
    table_name = f"{prefix}_Part3_GroundTruth.csv"
    path = find_dataset_file(root, table_name, default_folder="isic2017", url=ISIC_URL)
    frame = read_table(path, ["image_id", "melanoma"])

    labels = parse_labels(frame["melanoma"])
    options.setdefault("suffix", ".jpg")
    options.setdefault("channels", 3)
    return load_listed_images(frame, labels, path.parent / f"{prefix}_Data", "image_id", **options)


def load_nico(
    root: PathLike | None = None,
    *,
    classes: Sequence[str] | None = None,
    contexts: Sequence[str] | None = None,
    **options: Any,
) -> Bunch:
    """Load your copy of NICO++ (Zhang et al., 2022).

    Parameters
    ----------
    root : path, default=None
        The folder with ``NICO_DG`` or ``public_dg_0416``. By default, it is ``nico`` in the data
        folder.
    classes : sequence of str, default=None
        The objects to keep, such as ``["cow", "bird"]``. By default, all are kept.
    contexts : sequence of str, default=None
        The settings to keep, such as ``["grass", "water"]``. By default, all are kept.
    **options
        The options for reading files that :func:`load_image_table` takes.

    Returns
    -------
    Bunch
        The same entries as from :func:`load_image_table`. ``y`` names the object, and
        ``frame["context"]`` names the setting.
    """
    folder_names = ("NICO_DG", "public_dg_0416/train", "train", "grass")
    folder = find_dataset_file(root, *folder_names, default_folder="nico", url=NICO_URL)
    if folder.name == "grass":  # one of the contexts, so its parent holds them all
        folder = folder.parent

    frame = list_images(folder, levels=["context", "label"])
    if classes is not None:
        frame = keep_values(frame, "label", classes)
    if contexts is not None:
        frame = keep_values(frame, "context", contexts)
    options.setdefault("site", "context")
    options.setdefault("channels", 3)
    return load_listed_images(frame, frame["label"], folder, "file", **options)
