"""A folder of classes, read as the table that would list its images.

A folder's *parts* are its splits: whichever of train, val and test it has. A folder that has none
of them is a single part, ``WHOLE``.
"""

import argparse
import warnings
from collections.abc import Sequence

import pandas as pd

from skshortcut._utils.validation import listing
from skshortcut.datasets._internal import find_parts, list_classes, visible_folders
from skshortcut.exceptions import DataWarning, InputError

WHOLE = ""

# The column that has each image's part.
PART_COLUMN = "_part"


def name_folder_columns(arguments: argparse.Namespace) -> None:
    """Name a folder's columns ``file`` and ``label``, unless flags name them for ``--join``."""
    if getattr(arguments, "folder", None) is None:
        return
    arguments.image = arguments.image or "file"
    if not arguments.labels:
        arguments.label = arguments.label or "label"


def folder_parts(arguments: argparse.Namespace) -> dict[str, str]:
    """Return the folder's name for each part that has classes. For a table, there are none."""
    if arguments.folder is None:
        return {}
    root = arguments.folder.expanduser()
    parts = find_parts(root)
    # Leave out a part without class folders, such as a competition's unlabelled test images.
    labelled = {part: name for part, name in parts.items() if len(visible_folders(root / name)) > 1}
    return labelled or {WHOLE: ""}


def held_out_part(arguments: argparse.Namespace) -> str:
    """Return the part to judge a model on: test, else val, else the whole of a plain folder."""
    parts = folder_parts(arguments)
    for part in ("test", "val", WHOLE):
        if part in parts:
            return part
    raise InputError(
        f"{arguments.folder} has classes only under {parts['train']!r}, but a model must be "
        "audited on images that it was not trained on. Add a folder named test. If this model was "
        f"not trained on these images, pass {arguments.folder / parts['train']}."
    )


def list_folder(arguments: argparse.Namespace, parts: Sequence[str]) -> pd.DataFrame:
    """Return a row for each image of some parts, with its file, its label and its part."""
    root = arguments.folder.expanduser()
    name_by_part = folder_parts(arguments)
    _check_layout(arguments, name_by_part)

    tables = []
    for part in parts:
        name = name_by_part[part]
        table = list_classes(root / name, bags=arguments.bags, silhouettes=arguments.silhouettes)
        if part != WHOLE:
            table["file"] = f"{name}/" + table["file"]
        tables.append(table.assign(**{PART_COLUMN: part}))
    table = pd.concat(tables, ignore_index=True).rename_axis("line")
    return table.rename(columns={"file": arguments.image, "label": arguments.label or "label"})


def files_of_other_parts(arguments: argparse.Namespace, listed: pd.DataFrame) -> pd.Series:
    """Return the path within the folder of each file in the parts that are not ``listed``."""
    root = arguments.folder.expanduser()
    listed_parts = set(listed[PART_COLUMN])
    names = [name for part, name in folder_parts(arguments).items() if part not in listed_parts]
    paths = [path for name in names for path in (root / name).rglob("*")]
    return pd.Series([path.relative_to(root).as_posix() for path in paths], dtype=str)


def _check_layout(arguments: argparse.Namespace, name_by_part: dict[str, str]) -> None:
    """Refuse a folder without classes, or whose parts name their classes differently."""
    root = arguments.folder.expanduser()
    folders = visible_folders(root)
    if WHOLE in name_by_part:
        if len(folders) < 2 or find_parts(root):
            raise InputError(
                f"{arguments.folder} needs a folder for each class, either directly or under "
                f"train, val and test. It has {listing(folders) or 'no folders'}. Pass the folder "
                "that holds the classes, or list the images in a --table."
            )
        return

    others = [name for name in folders if name not in name_by_part.values()]
    if others:
        warnings.warn(
            f"Ignored {listing(others)} in {arguments.folder}. Only the classes under "
            f"{listing(name_by_part.values())} are read.",
            DataWarning,
            stacklevel=2,
        )
    if "train" not in name_by_part or arguments.label_map:
        return
    training_classes = visible_folders(root / name_by_part["train"])
    for name in name_by_part.values():
        new = [label for label in visible_folders(root / name) if label not in training_classes]
        if new:
            raise InputError(
                f"{arguments.folder / name} has the classes {listing(new)}, and the training "
                f"images have {listing(training_classes)}. Give each class the same name in both, "
                "or pass --label-map."
            )
