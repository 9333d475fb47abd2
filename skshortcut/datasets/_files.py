"""A folder and a table, or a folder for each class."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.atomic import PathLike
from skshortcut._utils.progress import Verbose
from skshortcut._utils.validation import check_choice, listing
from skshortcut.datasets._bunch import select
from skshortcut.datasets._checks import (
    check_identifiers,
    check_masks,
    check_repeats,
    warn_of_skipped,
)
from skshortcut.datasets._labels import LabelMap, is_blank, parse_labels
from skshortcut.datasets._table import read_table, with_numbers
from skshortcut.exceptions import DataWarning, UnreadableFilesError
from skshortcut.images._internal import Window

_NEVER_IMAGES = (".db", ".ini", ".txt", ".csv", ".json", ".xml", ".md", "dicomdir")
_MASK = "(?:masks?|seg|segmentations?|gt)"
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def load_image_table(
    path: PathLike,
    *,
    image: str,
    label: str,
    group: str | None = None,
    root: PathLike | None = None,
    site: str | None = None,
    mask: str | None = None,
    columns: Sequence[str] = (),
    suffix: str = "",
    encoding: str = "utf-8",
    blank: Any = None,
    uncertain: Any = None,
    label_map: LabelMap = None,
    **options: Any,
) -> Bunch:
    """Load images that a table lists.

    The separator, title rows, empty rows, a byte-order mark and the case of the column names make
    no difference. Whatever is ambiguous is refused, with the lines that it concerns.

    Parameters
    ----------
    path : path
        CSV text, which may be gzipped; an Excel workbook (``.xlsx``), of which the sheet with these
        columns is read; or ``.parquet``.
    image, label : str
        The columns with each image's file and its class.
    group : str, default=None
        The column with the patient. It is read as text, so ``007`` is not ``7``.
    root : path, default=None
        The folder that file names start from; by default the table's.
    site : str, default=None
        A column by which skipped files are counted, beside the label.
    mask : str, default=None
        A column of mask files, returned as the lazy ``masks``. With ``on_error="skip"``, an image
        whose mask is blank or unreadable stays, with an empty one.
    columns : sequence of str, default=()
        Further columns that must be there; ``frame`` has them under these names.
    suffix : str, default=""
        Added to each file name, such as ``".jpg"``.
    encoding : str, default="utf-8"
        The encoding of CSV text.
    blank, uncertain : "drop" or a class, default=None
        What an empty label (or ``NA``) and a label of -1 mean. Where they occur, you must say.
    label_map : dict or callable, default=None
        From a label to its class, or to ``None`` to leave the row out.
    **options
        ``channels``, ``size``, ``bit_depth``, ``window`` and ``orient``, as for
        :func:`~skshortcut.images.read_image`; unless ``orient`` is given, a turned file brings
        a warning. If grey and colour files are mixed, ``channels`` is 3 by default.
        ``check``: ``"decode"`` (the default) reads every file now, and ``"exists"``
        only looks for it. ``on_error``: ``"raise"`` (the default) lists all unreadable files, and
        ``"skip"`` leaves them out with a warning. ``verbose``.

    Returns
    -------
    Bunch
        ``X``, lazy images that every estimator accepts; ``y``; ``groups``, or ``None``; ``frame``,
        the table's rows; and ``skipped``, the rows of any files that were left out.
    """
    required = [name for name in (image, label, group, site, mask, *columns) if name is not None]
    frame = read_table(path, required, encoding=encoding)
    folder = Path(root).expanduser() if root else Path(path).expanduser().parent
    labels = parse_labels(frame[label], blank=blank, uncertain=uncertain, label_map=label_map)
    return from_frame(
        frame, labels, folder, image, suffix=suffix, group=group, site=site, mask=mask, **options
    )


def file_paths(folder: Path, names: pd.Series) -> list[Path]:
    """Return the files that a column names."""
    return [folder / name.replace("\\", "/") for name in names]  # tables made on Windows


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
    frame = list_tree(root, ["label"])
    if classes is not None:
        frame = keep_values(frame, "label", classes)
    elif len(splits := sorted(set(frame["label"].str.casefold()) & _SPLITS)) > 1:
        raise ValueError(
            f"The folders {listing(splits)} of {root} look like splits, not classes. Load each of "
            "them in turn, or name them in classes=."
        )
    if (is_mask := _are_masks(frame["file"])).any():
        warnings.warn(
            f"Passed over {is_mask.sum()} files in folders of masks or named as masks, such as "
            f"{frame['file'][is_mask].iloc[0]}. To keep them, list them in a table.",
            DataWarning,
            stacklevel=2,
        )
        frame = frame[~is_mask]
    return from_frame(frame, frame["label"], root, "file", **options)


def _are_masks(files: pd.Series) -> pd.Series:
    """Mark files in a folder of masks, and those named as the mask of another file."""
    stems = files.str.casefold().str.replace(r"\.\w+(\.gz)?$", "", regex=True)
    masked = stems.str.replace(rf"[-_. ]+{_MASK}([-_ ]?\d+)?$|(?<=/){_MASK}[-_ ]+", "", regex=True)
    return stems.str.contains(f"/{_MASK}/") | ((masked != stems) & masked.isin(stems))


def list_tree(root: Path, levels: Sequence[str]) -> pd.DataFrame:
    """List the images below a folder, with the names of the first levels of folders."""
    from skshortcut.images._internal import is_image_file

    if not root.is_dir():
        raise FileNotFoundError(f"There is no folder {root}.")
    rows, unknown = [], []
    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__")))
        parts = Path(folder).relative_to(root).parts
        for name in sorted(names) if len(parts) >= len(levels) else ():
            if name.startswith(".") or name.lower().endswith(_NEVER_IMAGES):
                continue
            if is_image_file(Path(folder, name)):
                rows.append(["/".join((*parts, name)), *parts[: len(levels)]])
            else:
                unknown.append("/".join((*parts, name)))
    if unknown:
        warnings.warn(
            f"Passed over {len(unknown)} files of unknown kind: {listing(unknown)}.",
            DataWarning,
            stacklevel=3,
        )
    if not rows:
        raise ValueError(f"There are no images at {root}/<{'>/<'.join(levels)}>/.")
    return pd.DataFrame(rows, columns=["file", *levels], dtype=str)


def keep_values(frame: pd.DataFrame, column: str, values: Sequence[str] | str) -> pd.DataFrame:
    """Keep the rows that have one of some values, each of which must occur."""
    wanted = [values] if isinstance(values, str) else list(values)
    if unknown := [value for value in wanted if not (frame[column] == value).any()]:
        known = listing(frame[column].unique(), 20)
        raise ValueError(f"No image has {column} {listing(unknown)}; there are {known}.")
    return frame[frame[column].isin(wanted)]


def without_images(
    frame: pd.DataFrame,
    labels: pd.Series,
    *,
    group: str | None,
    identifiers: Sequence[str | None],
    filled: Sequence[str] = (),
) -> Bunch:
    """Check the labelled rows of a table of text, and return them as a Bunch with no images."""
    frame = frame.loc[labels.index]
    if frame.empty:
        raise ValueError("No row of the table is left after filtering.")
    for column in filter(None, (*filled, group)):
        if len(lines := frame.index[is_blank(frame[column])]):
            raise ValueError(f"Column {column!r} is blank in lines {listing(lines)}. Fill them in.")
    if group is not None:
        check_identifiers(frame[group])
    return Bunch(
        X=None,
        y=np.array(labels.tolist()),
        groups=None if group is None else frame[group].to_numpy(dtype=str),
        frame=with_numbers(frame, [*identifiers, group, "label"]).reset_index(drop=True),
    )


def from_frame(
    frame: pd.DataFrame,
    labels: pd.Series,
    folder: Path,
    image: str,
    *,
    suffix: str = "",
    group: str | None = None,
    site: str | None = None,
    mask: str | None = None,
    channels: int | None = None,
    size: int | Sequence[int] | None = None,
    bit_depth: int | None = None,
    window: Window = "file",
    orient: bool | None = None,
    check: str = "decode",
    on_error: str = "raise",
    verbose: Verbose = "auto",
) -> Bunch:
    """Turn the labelled rows of a table of text into a Bunch, and check their files."""
    from skshortcut.images import ImageFiles

    check_choice("check", check, ("decode", "exists"))
    check_choice("on_error", on_error, ("raise", "skip"))
    data = without_images(
        frame, labels, group=group, identifiers=[image, site, mask], filled=[image]
    )
    frame = frame.loc[labels.index]
    names = frame[image] + suffix
    check_repeats(names, labels)
    files = ImageFiles(
        file_paths(folder, names),
        channels=channels,
        bit_depth=bit_depth,
        window=window,
        orient=orient,
    )
    report = files.inspect(decode=check == "decode", verbose=verbose)
    files.size = size
    if report["channels"].nunique() > 1:
        files.channels = 3
    data.X = files
    unreadable = (report["fault"] != "").to_numpy()
    if unreadable.all() or (unreadable.any() and on_error == "raise"):
        advice = (
            "Check root= and suffix=." if unreadable.all() else "on_error='skip' leaves them out."
        )
        raise UnreadableFilesError(report, advice)
    data.skipped = data.frame[unreadable].assign(fault=report["fault"][unreadable])
    if unreadable.any():
        warn_of_skipped(data, unreadable, site)
    if mask is not None:
        from skshortcut.images._internal import MaskFiles

        is_blank_cell = is_blank(frame[mask]).to_numpy()
        masks = MaskFiles(file_paths(folder, frame[mask]), files)
        report = masks.inspect(decode=check == "decode", verbose=verbose)
        report.loc[is_blank_cell, "path"] = "line " + frame.index[is_blank_cell].astype(str)
        report.loc[is_blank_cell, "fault"] = "the cell is blank"
        masks.is_absent = (report["fault"] != "").to_numpy()
        check_masks(report[~unreadable], mask, may_skip=on_error == "skip")
        data.masks = masks
    return select(data, ~unreadable)
