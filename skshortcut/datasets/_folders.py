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
from skshortcut.datasets._masks import holds_a_mask, is_called_a_mask
from skshortcut.exceptions import DataWarning

# Files that often lie beside images. They are ignored without a warning.
IGNORED_ENDINGS = (".db", ".ini", ".txt", ".csv", ".json", ".xml", ".md", "dicomdir")
HIDDEN_FOLDER_PREFIXES = (".", "__")  # the second is for __MACOSX

# The parts of a dataset, and the words by which the name of a folder says that it is one. A
# folder that names two, as ``train_val`` does, is the first of them.
PART_WORDS = {
    "train": {"train", "training"},
    "test": {"test", "testing"},
    "val": {"val", "valid", "validation"},
}


def load_image_folder(
    root: PathLike, *, classes: Sequence[str] | None = None, **options: Any
) -> Bunch:
    """Load a tree with one folder for each class, such as ``root/melanoma/a.jpg``.

    Parameters
    ----------
    root : path
        Hidden files and notes are passed over; so, with a warning, are files of unknown kinds and
        masks, which are known by their flat regions or by a name such as ``NAME_mask.png``.
    classes : sequence of str, default=None
        The folders to read; by default all.
    **options
        As for :func:`load_image_table`.

    Returns
    -------
    Bunch
        As from :func:`load_image_table`; ``y`` holds the folders' names.
    """
    root = Path(root).expanduser()
    if classes is None:
        _check_not_parts(root)
    frame = list_classes(root, classes, bags=options.get("bags", False))
    return load_listed_images(frame, frame["label"], root, "file", **options)


def find_parts(root: Path) -> dict[str, str]:
    """Return the name of the folder of each part that there is: train, val and test.

    One such name among other folders is a class, as ``train`` is beside ``bus``. Of two folders for
    one part, as ``test`` and ``test_masks``, the one with the shorter name is taken.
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
    root: Path, classes: Sequence[str] | None = None, *, bags: bool = False
) -> pd.DataFrame:
    """List the ``file`` and the ``label`` of the images in a folder of classes, without masks."""
    frame = list_images(root, levels=["label"], bags=bags)
    if classes is not None:
        frame = keep_values(frame, "label", classes)
    return frame if bags else _without_masks(root, frame)


def _without_masks(root: Path, frame: pd.DataFrame) -> pd.DataFrame:
    looks_like_mask = holds_a_mask(root, frame["file"])
    # Where a class has nothing else, these are its images: silhouettes, say.
    is_whole_class = looks_like_mask.groupby(frame["label"]).transform("all")
    if is_whole_class.any() and not is_whole_class.all():
        names = frame["label"][is_whole_class].unique()
        warnings.warn(
            f"The files of the class {listing(names)} all look like masks, and are kept. If they "
            f"are masks, move them out of {root}.",
            DataWarning,
            stacklevel=4,
        )

    is_mask = (looks_like_mask & ~is_whole_class) | is_called_a_mask(frame["file"])
    if is_mask.any():
        example = frame["file"][is_mask].iloc[0]
        warnings.warn(
            f"Passed over {is_mask.sum()} files in folders of masks, named as masks or looking "
            f"like them, such as {example}. To keep them, list them in a table.",
            DataWarning,
            stacklevel=4,
        )
    return frame[~is_mask]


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
            f"Passed over {len(other_files)} files of unknown kind: {listing(other_files)}.",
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
