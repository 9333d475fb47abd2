"""Loading the image files that a table lists."""

import posixpath
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.files import PathLike
from skshortcut._utils.progress import Verbose
from skshortcut._utils.validation import as_groups, check_choice, listing
from skshortcut.datasets._bunch import select
from skshortcut.datasets._cells import convert_numeric_columns, is_blank
from skshortcut.datasets._labels import LabelMap, parse_labels
from skshortcut.datasets._paths import file_paths
from skshortcut.datasets._table import read_table
from skshortcut.datasets._table_formats import EmbeddedColumn, embedded_files
from skshortcut.exceptions import DataWarning, UnreadableFilesError
from skshortcut.images._internal import Window

if TYPE_CHECKING:
    from skshortcut.images import ImageFiles
    from skshortcut.images._internal import MaskFiles

# How a spreadsheet shows a long number, as in 1.23E+11.
ROUNDED_NUMBER_PATTERN = r"\d([.,]\d+)?[eE]\+\d+"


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
    """Load the images that a table lists, with their labels and metadata.

    The table's separator, title rows, empty rows, a byte-order mark and the case of its column
    names make no difference. An ambiguous label or row is refused, with its line number.

    Parameters
    ----------
    path : path
        The table: CSV text, which may be gzipped, an Excel workbook (``.xlsx``), or ``.parquet``.
        In a workbook, the sheet that has the named columns is read.
    image : str
        The column with each image's file name. In Parquet, it may hold the files themselves, as
        Hugging Face writes them.
    label : str
        The column with each image's class.
    group : str, default=None
        The column with each image's patient. It is read as text, so ``007`` is not ``7``.
    root : path, default=None
        The folder that the file names are relative to. By default, it is the table's folder.
    site : str, default=None
        The column with each image's site. Skipped files are counted by label and by this column.
    mask : str, default=None
        A column of mask files, which are returned as ``masks``. With ``on_error="skip"``, an image
        whose mask is missing or unreadable is kept, with an empty mask.
    columns : sequence of str, default=()
        Further columns that the table must have. ``frame`` spells them as they are spelled here.
    suffix : str, default=""
        An ending to add to each file name, such as ``".jpg"``.
    encoding : str, default="utf-8"
        The text encoding of a CSV file.
    blank : "drop" or a class, default=None
        The class of images whose label is empty or ``NA``, or ``"drop"`` to leave them out. It is
        required if there are any.
    uncertain : "drop" or a class, default=None
        The same for images whose label is -1, unless the labels are just -1 and 1.
    label_map : dict or callable, default=None
        Maps each label to its class, or to ``None`` to leave its images out.
    **options
        Options for reading the files:

        - ``channels``, ``size``, ``bit_depth``, ``window`` and ``orient`` are those of
          :func:`~skshortcut.images.read_image`. If grey and colour files are mixed, ``channels``
          is 3 by default. If a file is rotated and ``orient`` was not given, there is a warning.
        - ``check="decode"``, the default, reads every file now. ``"exists"`` only checks that each
          file is there.
        - ``on_error="raise"``, the default, lists all unreadable files in one error. ``"skip"``
          leaves them out, with a warning.
        - ``bags=True`` reads each file as a slide's tile embeddings.
        - ``verbose`` says whether to show progress.

    Returns
    -------
    Bunch
        ``X`` has the images, which are read when they are needed, and which every estimator
        accepts. ``y`` has their classes, ``groups`` their patients or ``None``, and ``frame`` their
        rows of the table. ``skipped`` has the rows of any files that were left out.
    """
    required = [name for name in (image, label, group, site, mask, *columns) if name is not None]
    frame = read_table(path, required, encoding=encoding)
    labels = parse_labels(frame[label], blank=blank, uncertain=uncertain, label_map=label_map)
    folder = Path(root).expanduser() if root else Path(path).expanduser().parent
    options |= {"suffix": suffix, "group": group, "site": site, "mask": mask}
    embedded = embedded_files(Path(path), image)
    return load_listed_images(frame, labels, folder, image, embedded=embedded, **options)


def load_listed_images(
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
    bags: bool = False,
    embedded: EmbeddedColumn | None = None,
    verbose: Verbose = "auto",
) -> Bunch:
    """Check the image files of a table's labelled rows, and return them as a Bunch.

    ``frame`` holds text, as from ``read_table``. Only its rows in ``labels.index`` are used. File
    names start from ``folder``, unless the table has the files ``embedded``. The other
    parameters are those of :func:`load_image_table`.
    """
    check_choice("check", check, ("decode", "exists"))
    check_choice("on_error", on_error, ("raise", "skip"))
    decode = check == "decode"
    may_skip = on_error == "skip"

    data = labelled_rows(
        frame, labels, group=group, identifiers=[image, site, mask], filled=[image]
    )
    frame = frame.loc[labels.index]
    images = _open_files(
        folder,
        frame[image] + suffix,
        labels,
        embedded,
        bags,
        channels=channels,
        bit_depth=bit_depth,
        window=window,
        orient=orient,
    )
    report = images.inspect(decode=decode, verbose=verbose)
    images.size = size  # set only now, so that the inspection does not spend time on resizing
    if report["channels"].nunique() > 1 and not bags:  # grey and colour files are mixed
        images.channels = 3
    data.X = images

    is_unreadable = (report["fault"] != "").to_numpy()
    if is_unreadable.all():
        raise UnreadableFilesError(report, "Check root= and suffix=.")
    if is_unreadable.any():
        if not may_skip:
            raise UnreadableFilesError(report, "Pass on_error='skip' to leave them out.")
        _warn_of_skipped_files(data, is_unreadable, site)
    data.skipped = data.frame[is_unreadable].assign(fault=report["fault"][is_unreadable])

    if mask is not None:
        data.masks, mask_report = _open_masks(folder, frame[mask], images, decode, verbose)
        _check_missing_masks(mask_report[~is_unreadable], mask, may_skip)
    return select(data, ~is_unreadable)


def labelled_rows(
    frame: pd.DataFrame,
    labels: pd.Series,
    *,
    group: str | None,
    identifiers: Sequence[str | None],
    filled: Sequence[str] = (),
) -> Bunch:
    """Check a table's labelled rows, and return them as a Bunch whose ``X`` is ``None``.

    Parameters
    ----------
    frame : DataFrame of str
        A table from ``read_table``.
    labels : Series
        The classes of the rows to use, indexed like ``frame``.
    group : str or None
        The column with the patients.
    identifiers : sequence of str or None
        Columns that stay text, even if they look like numbers.
    filled : sequence of str, default=()
        Columns that may have no blank cell.
    """
    frame = frame.loc[labels.index]
    if frame.empty:
        raise ValueError("No row of the table is left after filtering.")
    for column in filled:
        _check_no_blanks(frame[column])

    groups = None
    if group is not None:
        _check_no_blanks(frame[group])
        _check_patient_ids(frame[group])
        groups = frame[group].to_numpy(dtype=str)

    # "label" is the column of a folder's class names, which stay text.
    metadata = convert_numeric_columns(frame, identifiers=[*identifiers, group, "label"])
    return Bunch(
        X=None, y=np.array(labels.tolist()), groups=groups, frame=metadata.reset_index(drop=True)
    )


def _open_files(
    folder: Path,
    file_names: pd.Series,
    labels: pd.Series,
    embedded: EmbeddedColumn | None,
    bags: bool,
    **options: Any,
) -> "ImageFiles":
    """Return the files of some rows, from the disk or from the table itself, unread."""
    from skshortcut.images import ImageFiles  # slow, because it imports torch
    from skshortcut.images._internal import BagFiles, EmbeddedFiles

    if embedded is not None:
        paths = [embedded.path / f"line {line}" for line in file_names.index]
        return EmbeddedFiles(paths, embedded.contents[file_names.index].tolist(), **options)
    _check_repeated_files(file_names, labels)
    kind_of_files = BagFiles if bags else ImageFiles
    return kind_of_files(file_paths(folder, file_names), **options)


def join_files(parts: Sequence["ImageFiles"]) -> "ImageFiles":
    """Concatenate sets of files that were loaded, and checked, with the same options.

    If one set is in colour, all are read as colour.
    """
    first = parts[0]
    has_colour = any(len(part.first().pixels[0]) == 3 for part in parts)
    return type(first)(
        [path for part in parts for path in part.paths],
        channels=3 if has_colour else first.channels,
        size=first.size,
        bit_depth=first.bit_depth,
        window=first.window,
        orient=first.orient,
    )


def keep_values(frame: pd.DataFrame, column: str, values: Sequence[str] | str) -> pd.DataFrame:
    """Keep the rows that have one of ``values`` in a column. Each value must occur."""
    if isinstance(values, str):
        values = [values]
    absent = [value for value in values if not (frame[column] == value).any()]
    if absent:
        present = frame[column].unique()
        raise ValueError(
            f"No image has {column} {listing(absent)}; there are {listing(present, 20)}."
        )
    return frame[frame[column].isin(values)]


def _check_no_blanks(cells: pd.Series) -> None:
    lines = cells.index[is_blank(cells)]
    if len(lines) > 0:
        raise ValueError(f"Column {cells.name!r} is blank in lines {listing(lines)}. Fill them in.")


def _check_patient_ids(cells: pd.Series) -> None:
    """Refuse identifiers that a spreadsheet has rounded, or that are written in two ways."""
    ids = cells.drop_duplicates()
    rounded_ids = ids[ids.str.fullmatch(ROUNDED_NUMBER_PATTERN)]
    if len(rounded_ids) > 0:
        raise ValueError(
            f"Column {cells.name!r} holds {listing(rounded_ids, 3)}: a spreadsheet has rounded "
            "these identifiers, which merges patients. Export the column again, as text."
        )
    as_groups(ids, len(ids), f"Column {cells.name!r}")  # raises for two spellings of one patient


def _check_repeated_files(file_names: pd.Series, labels: pd.Series) -> None:
    """Refuse a file that has two labels, and warn of one that is listed twice."""
    file_names = file_names.str.replace("\\", "/").map(posixpath.normpath)
    is_repeated = file_names.duplicated(keep=False)
    if not is_repeated.any():
        return
    n_labels = labels[is_repeated].groupby(file_names[is_repeated]).nunique()
    conflicting_files = n_labels.index[n_labels > 1]
    if len(conflicting_files) > 0:
        raise ValueError(
            f"{listing(conflicting_files)} are listed more than once, with different labels. "
            "Keep one row for each image."
        )
    warnings.warn(
        f"{listing(n_labels.index)} are listed more than once.", DataWarning, stacklevel=5
    )


def _warn_of_skipped_files(data: Bunch, is_skipped: np.ndarray, site: str | None) -> None:
    """Warn with the number of skipped files for each label and site."""
    files = pd.DataFrame({"label": data.y, "skipped": is_skipped})
    strata = ["label"]
    if site:
        files["site"] = data.frame[site]
        strata.append("site")
    counts = files.groupby(strata, dropna=False)["skipped"].agg(skipped="sum", of="size")
    warnings.warn(
        f"Skipped {is_skipped.sum()} unreadable files. If the losses are uneven, they can make a "
        f"site correlate with the label:\n{counts.to_string()}",
        DataWarning,
        stacklevel=4,
    )


def _open_masks(
    folder: Path, file_names: pd.Series, images: "ImageFiles", decode: bool, verbose: Verbose
) -> tuple["MaskFiles", pd.DataFrame]:
    """Return the lazy masks, and a report with the ``path`` and any ``fault`` of each."""
    from skshortcut.images._internal import MaskFiles

    masks = MaskFiles(file_paths(folder, file_names), images)
    report = masks.inspect(decode=decode, verbose=verbose)
    is_blank_cell = is_blank(file_names).to_numpy()
    blank_lines = file_names.index[is_blank_cell]
    report.loc[is_blank_cell, "path"] = "line " + blank_lines.astype(str)
    report.loc[is_blank_cell, "fault"] = "the cell is blank"
    masks.is_absent = (report["fault"] != "").to_numpy()
    return masks, report


def _check_missing_masks(report: pd.DataFrame, column: str, may_skip: bool) -> None:
    """Accept missing masks only on request, because one site may lack all of its masks."""
    is_missing = report["fault"] != ""
    if not is_missing.any():
        return
    subject = f"masks of column {column!r}"
    if is_missing.all():
        raise UnreadableFilesError(report, f"They are the {subject}. Check root=.")
    if not may_skip:
        raise UnreadableFilesError(
            report, f"They are the {subject}. Pass on_error='skip' to go on without them."
        )
    warnings.warn(
        f"{is_missing.sum()} {subject} are blank or unreadable, and count as empty.",
        DataWarning,
        stacklevel=4,
    )
