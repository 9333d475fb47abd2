"""Loading images from a tree of folders whose names are the labels."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.files import PathLike
from skshortcut._utils.validation import listing
from skshortcut.datasets._files import keep_values, load_listed_images
from skshortcut.exceptions import DataWarning

# Files that often lie beside images. They are ignored without a warning.
IGNORED_ENDINGS = (".db", ".ini", ".txt", ".csv", ".json", ".xml", ".md", "dicomdir")
SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test", "testing"}

EXTENSION_PATTERN = r"\.\w+(\.gz)?$"
MASK_WORD_PATTERN = "(?:masks?|seg|segmentations?|gt)"
MASK_SUFFIX_PATTERN = rf"[-_. ]+{MASK_WORD_PATTERN}([-_ ]?\d+)?$"  # NAME_mask, NAME_mask_2
MASK_PREFIX_PATTERN = rf"(?<=/){MASK_WORD_PATTERN}[-_ ]+"  # mask_NAME


def load_image_folder(
    root: PathLike, *, classes: Sequence[str] | None = None, **options: Any
) -> Bunch:
    """Load a tree with one folder for each class, such as ``root/melanoma/a.jpg``.

    Parameters
    ----------
    root : path
        Hidden files and notes are passed over; so, with a warning, are files of unknown kinds and
        masks: a class's folder of ``masks``, and ``NAME_mask.png`` beside ``NAME.png``.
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
    frame = list_images(root, levels=["label"])
    if classes is None:
        _check_not_splits(root, frame["label"])
    else:
        frame = keep_values(frame, "label", classes)

    is_mask = _is_mask(frame["file"])
    if is_mask.any():
        example = frame["file"][is_mask].iloc[0]
        warnings.warn(
            f"Passed over {is_mask.sum()} files in folders of masks or named as masks, such as "
            f"{example}. To keep them, list them in a table.",
            DataWarning,
            stacklevel=2,
        )
        frame = frame[~is_mask]
    return load_listed_images(frame, frame["label"], root, "file", **options)


def list_images(root: Path, levels: Sequence[str]) -> pd.DataFrame:
    """List the images below a folder.

    Parameters
    ----------
    root : Path
        The top of the tree.
    levels : sequence of str
        What each level of folders stands for: ``["context", "label"]`` for ``grass/cow/1.jpg``.
        Files above the last level are ignored.

    Returns
    -------
    DataFrame
        The ``file``, relative to ``root``, and a column of folder names for each level.
    """
    from skshortcut.images._internal import is_image_file  # slow, because it imports torch

    if not root.is_dir():
        raise FileNotFoundError(f"There is no folder {root}.")
    rows = []
    other_files = []
    for file in _visible_files(root):
        folders = file.parts[:-1]
        if len(folders) < len(levels) or file.name.lower().endswith(IGNORED_ENDINGS):
            continue
        if is_image_file(root / file):
            rows.append([str(file), *folders[: len(levels)]])
        else:
            other_files.append(str(file))

    if other_files:
        warnings.warn(
            f"Passed over {len(other_files)} files of unknown kind: {listing(other_files)}.",
            DataWarning,
            stacklevel=3,
        )
    if not rows:
        layout = "/".join(f"<{level}>" for level in levels)
        raise ValueError(f"There are no images at {root}/{layout}/.")
    return pd.DataFrame(rows, columns=["file", *levels], dtype=str)


def _visible_files(root: Path) -> Iterator[PurePosixPath]:
    """Yield the files below a folder that are not hidden, sorted, and relative to it."""
    for folder, subfolders, file_names in os.walk(root, followlinks=True):
        # os.walk enters only the subfolders that are left in this list. "__" is for __MACOSX.
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__")))
        relative_folder = PurePosixPath(*Path(folder).relative_to(root).parts)
        for name in sorted(file_names):
            if not name.startswith("."):
                yield relative_folder / name


def _check_not_splits(root: Path, folder_names: pd.Series) -> None:
    splits = sorted(set(folder_names.str.casefold()) & SPLIT_NAMES)
    if len(splits) > 1:
        raise ValueError(
            f"The folders {listing(splits)} of {root} look like splits, not classes. Load each of "
            "them in turn, or name them in classes=."
        )


def _is_mask(files: pd.Series) -> pd.Series:
    """Mark the files in a folder of masks, and those named as the mask of another file."""
    stems = files.str.casefold().str.replace(EXTENSION_PATTERN, "", regex=True)
    is_in_mask_folder = stems.str.contains(f"/{MASK_WORD_PATTERN}/")
    image_stems = stems.str.replace(f"{MASK_SUFFIX_PATTERN}|{MASK_PREFIX_PATTERN}", "", regex=True)
    is_named_after_image = (image_stems != stems) & image_stems.isin(stems)
    return is_in_mask_folder | is_named_after_image
