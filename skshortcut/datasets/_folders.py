"""Loading images from a tree of folders whose names are the labels."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.files import PathLike
from skshortcut._utils.validation import listing
from skshortcut.datasets._files import keep_values, load_listed_images
from skshortcut.datasets._masks import is_called_a_mask, is_in_series_of_masks
from skshortcut.exceptions import DataWarning, InputError

# Files that often lie beside images. They are ignored without a warning.
IGNORED_ENDINGS = (".db", ".ini", ".txt", ".csv", ".json", ".xml", ".md", "dicomdir")
HIDDEN_FOLDER_PREFIXES = (".", "__")  # the second is for __MACOSX

# What to do if the files of a class only seem to be masks.
RENAME_ADVICE = "rename them, or list the images in a table"
SILHOUETTE_ADVICE = "such as silhouettes, pass silhouettes=True"

# The splits of a dataset, here called parts, and the words that mark each in a folder's name. A
# folder that names two, as ``train_val`` does, counts as the one that is listed first.
PART_WORDS = {
    "train": {"train", "training"},
    "test": {"test", "testing"},
    "val": {"val", "valid", "validation"},
}


def load_image_folder(
    root: PathLike,
    *,
    classes: Sequence[str] | None = None,
    silhouettes: bool = False,
    **options: Any,
) -> Bunch:
    """Load images from a folder with a subfolder for each class, as in ``root/melanoma/a.jpg``.

    Hidden files and notes are ignored. Files of unknown formats are left out with a warning, and so
    are segmentation masks that lie among the images. A mask is recognised by its name, such as
    ``NAME_mask.png``, or by its content: flat regions on black. If that would leave out a whole
    class, the folder is refused.

    Parameters
    ----------
    root : path
        The folder that holds the classes' folders.
    classes : sequence of str, default=None
        The names of the folders to read. By default, all are read.
    silhouettes : bool, default=False
        Pass ``True`` if some of the images are flat shapes on black. Masks are then recognised by
        their names only. It is not needed if all the images are such shapes.
    **options
        The options for reading files that :func:`load_image_table` takes.

    Returns
    -------
    Bunch
        The same entries as from :func:`load_image_table`. ``y`` holds the folders' names.
    """
    root = Path(root).expanduser()
    if classes is None:
        _check_not_parts(root)
    bags = options.get("bags", False)
    frame = list_classes(root, classes, bags=bags, silhouettes=silhouettes)
    return load_listed_images(frame, frame["label"], root, "file", **options)


def find_parts(root: Path) -> dict[str, str]:
    """Return the folder's name for each of train, val and test that is present.

    A single such name among other folders is a class, as ``train`` is beside ``bus``. If two
    folders match one part, as ``test`` and ``test_masks`` do, the shorter name is taken.
    """
    names = visible_folders(root)
    parts: dict[str, str] = {}
    for part, part_words in PART_WORDS.items():
        matches = [name for name in names if part_words & set(re.split(r"[\W_]", name.casefold()))]
        matches = [name for name in matches if name not in parts.values()]
        if matches:
            parts[part] = min(matches, key=len)
    if len(parts) == 1 and len(names) > 1:
        return {}
    return {part: parts[part] for part in ("train", "val", "test") if part in parts}


def visible_folders(root: Path) -> list[str]:
    """Return the names of the folders in a folder, without the hidden ones."""
    if not root.is_dir():
        raise FileNotFoundError(f"There is no folder {root}.")
    names = [path.name for path in root.iterdir() if path.is_dir()]
    return sorted(name for name in names if not name.startswith(HIDDEN_FOLDER_PREFIXES))


def list_classes(
    root: Path,
    classes: Sequence[str] | None = None,
    *,
    bags: bool = False,
    silhouettes: bool = False,
) -> pd.DataFrame:
    """List the ``file`` and the ``label`` of the images in a folder of classes, without masks."""
    frame = list_images(root, levels=["label"], bags=bags)
    if classes is not None:
        frame = keep_values(frame, "label", classes)
    if bags:
        return frame

    is_mask = is_called_a_mask(frame["file"])
    _check_every_class_remains(root, frame, is_mask, "are named as masks", RENAME_ADVICE)
    if not silhouettes:
        is_or_looks_like_mask = is_mask | is_in_series_of_masks(root, frame["file"])
        # If all files look like masks, there are no other images that they could be the masks of.
        if not is_or_looks_like_mask.all():
            is_mask = is_or_looks_like_mask
            _check_every_class_remains(root, frame, is_mask, "look like masks", SILHOUETTE_ADVICE)

    if is_mask.any():
        example = frame["file"][is_mask].iloc[0]
        warnings.warn(
            f"Left out {is_mask.sum()} files that are named as masks or look like masks, such as "
            f"{example}. To keep them, list the images in a table.",
            DataWarning,
            stacklevel=3,
        )
    return frame[~is_mask]


def _check_every_class_remains(
    root: Path, frame: pd.DataFrame, is_mask: pd.Series, reason: str, advice: str
) -> None:
    """Refuse a class that has only masks. Keeping it and dropping it could both be wrong."""
    has_only_masks = is_mask.groupby(frame["label"]).all()
    if has_only_masks.any():
        classes = has_only_masks.index[has_only_masks]
        raise InputError(
            f"All files of the class {listing(classes)} {reason}. If they are masks, move them out "
            f"of {root}. If they are the class's images, {advice}.",
            "silhouettes",
        )


def list_images(root: Path, levels: Sequence[str], *, bags: bool = False) -> pd.DataFrame:
    """List the images below a folder.

    Parameters
    ----------
    root : Path
        The top of the tree.
    levels : sequence of str
        What each level of folders stands for: ``["context", "label"]`` for ``grass/cow/1.jpg``.
        Files above the last level are ignored.
    bags : bool, default=False
        List files of tile embeddings, in place of images.

    Returns
    -------
    DataFrame
        The ``file``, relative to ``root``, and a column of folder names for each level.
    """
    from skshortcut.images._internal import is_bag_file, is_image_file  # slow: it imports torch

    if not root.is_dir():
        raise FileNotFoundError(f"There is no folder {root}.")
    is_wanted = is_bag_file if bags else is_image_file
    rows = []
    other_files = []
    for file in _visible_files(root):
        folders = file.parts[:-1]
        if len(folders) < len(levels) or file.name.lower().endswith(IGNORED_ENDINGS):
            continue
        if is_wanted(root / file):
            rows.append([str(file), *folders[: len(levels)]])
        else:
            other_files.append(str(file))

    if other_files:
        warnings.warn(
            f"Left out {len(other_files)} files of unknown format: {listing(other_files)}.",
            DataWarning,
            stacklevel=4,
        )
    if not rows:
        layout = "/".join(f"<{level}>" for level in levels)
        raise ValueError(f"There are no images at {root}/{layout}/.")
    return pd.DataFrame(rows, columns=["file", *levels], dtype=str)


def _visible_files(root: Path) -> Iterator[PurePosixPath]:
    """Yield the files below a folder that are not hidden, sorted, and relative to it."""
    for folder, subfolders, file_names in os.walk(root, followlinks=True):
        # os.walk enters only the subfolders that are left in this list.
        subfolders[:] = sorted(
            name for name in subfolders if not name.startswith(HIDDEN_FOLDER_PREFIXES)
        )
        relative_folder = PurePosixPath(*Path(folder).relative_to(root).parts)
        for name in sorted(file_names):
            if not name.startswith("."):
                yield relative_folder / name


def _check_not_parts(root: Path) -> None:
    parts = find_parts(root)
    if len(parts) > 1:
        raise ValueError(
            f"The folders {listing(parts.values())} of {root} look like splits, not classes. Load "
            "each of them in turn, or name them in classes=."
        )
