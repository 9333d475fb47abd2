"""From flags to a table's, or a folder's, images, labels, scores and attributes."""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.names import find_mentioned_name
from skshortcut._utils.validation import listing
from skshortcut.cli._embeddings import read_embeddings
from skshortcut.cli._errors import Faults, flag_of, prefix_errors
from skshortcut.cli._flags import parse_label_map, parse_literal, require
from skshortcut.cli._folder import held_out_part, list_folder
from skshortcut.cli._join import Columns, read_columns
from skshortcut.cli._origin import Origin
from skshortcut.datasets._internal import (
    embedded_files,
    is_blank,
    labelled_rows,
    load_listed_images,
    parse_labels,
    with_decimal_points,
)
from skshortcut.exceptions import InputError

# Carries each row's line through ``load_listed_images``, which drops the rows of unreadable files.
LINE_COLUMN = "_line"


class Rows(NamedTuple):
    """A table that has been read and checked, before any of its files is opened.

    Attributes
    ----------
    origin : Origin
        The table or the folder that the rows come from.
    columns : Columns
        The cells, indexed by their line in the table.
    y : Series or DataFrame
        The class of each row that has one or, with ``--labels``, a column for each finding.
    reads_images : bool
        Whether the files are to be opened. Scores or embeddings can take their place.
    is_training_table : bool
        Whether the rows serve only to look for overlap with the audited images.
    """

    origin: Origin
    columns: Columns
    y: Any
    reads_images: bool
    is_training_table: bool


def attribute_names(arguments: argparse.Namespace) -> list[str]:
    """Return every column that a flag names as an attribute."""
    # --categories may also name a covariate, which does not make that an attribute.
    categories = [name for name in arguments.categories if name not in arguments.covariates]
    required = getattr(arguments, "require", [])  # Only some commands have --require.
    return list(dict.fromkeys([*arguments.attributes, *categories, *required]))


def attribute_columns(arguments: argparse.Namespace, data: Bunch, names: list[str]) -> pd.DataFrame:
    """Return some attributes or covariates. Those of ``--categories`` keep their typed text."""
    category_names = [name for name in names if name in arguments.categories]
    cells = data.text[category_names].reset_index(drop=True)
    categories = cells.mask(cells.apply(is_blank)).astype("category")
    return data.frame[names].assign(**categories)


def read_data(arguments: argparse.Namespace, table_flag: str = "table", **options: Any) -> Bunch:
    """Read a table with :func:`read_rows`, and return what :func:`load_rows` makes of it."""
    return load_rows(arguments, read_rows(arguments, table_flag, **options))


def read_rows(
    arguments: argparse.Namespace,
    table_flag: str = "table",
    *,
    parts: Sequence[str] | None = None,
    is_training_table: bool = False,
    needs_images: bool = True,
    needs_label: bool = True,
) -> Rows:
    """Read the table that a flag names, or list the folder that takes the place of ``--table``.

    Parameters
    ----------
    arguments : Namespace
        The parsed flags.
    table_flag : str, default="table"
        The entry of ``arguments`` that has the table's path, such as ``"test_table"``.
    parts : sequence of str, default=None
        The parts of a folder to list, from ``folder_parts``; by default the ``held_out_part``.
    is_training_table : bool, default=False
        Read only the images, the labels and the patients, which suffice to look for overlap.
    needs_images : bool, default=True
        Require ``--image``, unless there are scores or embeddings.
    needs_label : bool, default=True
        Require ``--label``, unless there is ``--labels``.
    """
    if arguments.scores or arguments.embeddings:  # These take the place of the images.
        reads_images = False
    else:
        reads_images = needs_images or bool(arguments.image)
    _check_flags(arguments, table_flag, reads_images, needs_label)

    if table_flag == "table" and arguments.folder:
        listed = list_folder(arguments, parts or [held_out_part(arguments)])
        origin = Origin(arguments.folder, arguments.folder.expanduser(), listed=listed)
    else:
        path = getattr(arguments, table_flag)
        root = (arguments.root or path.parent).expanduser()
        origin = Origin(path, root, arguments.suffix, flag_of(table_flag))

    score_names = [] if is_training_table else list(arguments.scores or [])
    with _naming_flag_in_errors(origin):
        names = _column_names(arguments, is_training_table)
        columns = read_columns(arguments, origin, names, score_names)
        y = _read_labels(arguments, columns.frame)
    return Rows(origin, columns, y, reads_images, is_training_table)


def load_rows(arguments: argparse.Namespace, rows: Rows) -> Bunch:
    """Open and check the files of some rows, which may take long.

    Returns
    -------
    Bunch
        As from the loaders of ``skshortcut.datasets``. With ``--labels``, ``y`` is a DataFrame with
        a column for each finding. It also has:

        - ``origin``: the table or the folder;
        - ``text``: the cells of its rows as they were typed, indexed by line;
        - ``scores``: a DataFrame of the columns of ``--scores``, if that is passed;
        - ``joined_scores``: the names of the scores that came from ``--join``;
        - ``files``: if no image is read, the images' paths, or ``None`` without ``--image``.
    """
    frame = rows.columns.frame
    # The loaders need one class for every row, so findings get a stand-in until the end.
    labels = pd.Series(0, index=frame.index) if arguments.labels else rows.y
    with _naming_flag_in_errors(rows.origin):
        if rows.reads_images:
            data, lines = _load_with_images(arguments, rows, labels)
        else:
            data = _load_without_images(arguments, rows, labels)
            lines = labels.index
        data.origin = rows.origin
        data.text = frame.loc[lines]
        data.joined_scores = rows.columns.joined_scores

        if arguments.embeddings and not rows.is_training_table:
            with prefix_errors("--embeddings"):
                embeddings = read_embeddings(arguments.embeddings, frame)
            data.X = embeddings[frame.index.get_indexer(lines)]
        if arguments.scores and not rows.is_training_table:
            label_cells = frame[arguments.label or arguments.labels[0]]
            score_cells = rows.columns.scores.loc[lines, list(arguments.scores)]
            scores = score_cells.apply(_parse_scores, label_cells=label_cells)
            data.scores = scores.reset_index(drop=True)
        if arguments.labels:
            data.y = rows.y.loc[lines].reset_index(drop=True)
    return data


def _naming_flag_in_errors(origin: Origin) -> AbstractContextManager[None]:
    return prefix_errors(origin.flag) if origin.flag else nullcontext()


def _check_flags(
    arguments: argparse.Namespace, table_flag: str, reads_images: bool, needs_label: bool
) -> None:
    if not arguments.folder and not arguments.table:
        raise ValueError("the following arguments are required: --table, or a FOLDER of classes")

    faults = Faults()
    required = []
    if reads_images:
        required.append("image")
    if needs_label and not arguments.labels:
        required.append("label")
    with faults:
        require(arguments, *required)

    if arguments.folder and (arguments.table or arguments.root):
        faults.add("FOLDER takes the place of --table and --root. Add columns to it with --join.")
    is_test_table = table_flag == "test_table"
    if arguments.embeddings and (arguments.scores or is_test_table or arguments.folder):
        faults.add(
            "--embeddings needs --table, and cannot be used with FOLDER, --scores or --test-table."
        )
    if arguments.bags and (arguments.embeddings or arguments.scores):
        faults.add("--bags reads the files of --image, so leave out --embeddings and --scores.")
    if arguments.label and arguments.labels:
        faults.add("Pass --label for one column of classes, or --labels for several findings.")
    faults.raise_any()


def _read_labels(arguments: argparse.Namespace, frame: pd.DataFrame) -> Any:
    """Return the ``y`` of :class:`Rows`."""
    if arguments.labels:
        return _parse_findings(arguments, _finding_cells(arguments, frame))
    if not arguments.label:
        return pd.Series(0, index=frame.index)  # a stand-in, for a command that needs no label
    if arguments.folder and not arguments.label_map:
        # As text, 10 sorts before 2, which is the order that torchvision's ImageFolder trains in.
        return frame[arguments.label]
    return _labels_by_flags(arguments, frame[arguments.label])


def _column_names(arguments: argparse.Namespace, is_training_table: bool) -> list[str]:
    """Return the columns that the flags name, apart from the scores."""
    names = [arguments.image, arguments.label, *(arguments.labels or []), arguments.group]
    if not is_training_table:
        names += [arguments.masks, arguments.split]
        names += [*attribute_names(arguments), *arguments.covariates]
    return [name for name in names if name]


def _load_with_images(
    arguments: argparse.Namespace, rows: Rows, labels: pd.Series
) -> tuple[Bunch, pd.Index]:
    """Check the labelled rows' files. Return the data, and the lines of the rows that it has."""
    frame = rows.columns.frame
    mask = None
    site = None
    if not rows.is_training_table:
        mask = arguments.masks
        # Skipped files are counted by label and by this column.
        site = arguments.categories[0] if arguments.categories else None
    data = load_listed_images(
        frame.assign(**{LINE_COLUMN: frame.index.astype(str)}),
        labels,
        rows.origin.root,
        arguments.image,
        suffix=rows.origin.suffix,
        group=arguments.group,
        site=site,
        mask=mask,
        channels=arguments.channels,
        bit_depth=arguments.bit_depth,
        window=arguments.window or "file",
        orient=None if arguments.orient is None else arguments.orient == "yes",
        on_error="skip" if arguments.skip_unreadable else "raise",
        bags=arguments.bags,
        embedded=embedded_files(rows.origin.path, arguments.image),
    )
    lines = data.frame.pop(LINE_COLUMN)  # The loader has turned their text back into numbers.
    return data, pd.Index(lines, name=frame.index.name)


def _load_without_images(arguments: argparse.Namespace, rows: Rows, labels: pd.Series) -> Bunch:
    """Return the labelled rows. Their files are named, if the table does so, but not opened."""
    frame = rows.columns.frame
    image_columns = [arguments.image] if arguments.image else []
    data = labelled_rows(
        frame, labels, group=arguments.group, identifiers=image_columns, filled=image_columns
    )
    data.files = None
    if arguments.image:
        names = frame.loc[labels.index, arguments.image]
        data.files = [str(path) for path in rows.origin.paths(names)]
    return data


def _finding_cells(arguments: argparse.Namespace, frame: pd.DataFrame) -> pd.DataFrame:
    """Return a column of text for each finding of ``--labels``."""
    names = list(dict.fromkeys(arguments.labels))
    if len(names) == 1 and frame[names[0]].str.contains("|", regex=False).any():
        return _split_listed_findings(arguments, frame[names[0]])
    return frame[names]


def _split_listed_findings(arguments: argparse.Namespace, cells: pd.Series) -> pd.DataFrame:
    """Turn cells such as ``Mass|Nodule`` into a column of ``"0"`` and ``"1"`` for each finding.

    In a command that takes a model, the findings are those that it has outputs for, in their order.
    """
    indicators = cells.str.replace(r"\s*\|\s*", "|", regex=True).str.get_dummies("|")
    listed = list(indicators.columns)
    takes_model = hasattr(arguments, "model")
    if takes_model:
        outputs = arguments.classes or arguments.scores or []
        positions = [find_mentioned_name(output, listed) for output in outputs]
        findings = [listed[position] for position in positions if position is not None]
        if not findings:
            raise ValueError(
                f"Name the findings of {cells.name!r} in --classes, or in the columns of --scores."
            )
    else:
        words_for_blank = set(cells[is_blank(cells)])  # such as NA, which is no finding
        findings = [name for name in listed if name not in words_for_blank]
    return indicators[list(dict.fromkeys(findings))].astype(str).mask(is_blank(cells), "")


def _labels_by_flags(
    arguments: argparse.Namespace, cells: pd.Series, *, is_finding: bool = False
) -> pd.Series:
    """Return the class of each row that has one, by --blank, --uncertain and --label-map.

    For one of several findings, a blank label means unknown, unless ``--blank`` says otherwise.
    """
    blank: Any = parse_literal(arguments.blank)
    if arguments.blank is None and is_finding:
        blank = "drop"
    return parse_labels(
        cells,
        blank=blank,
        uncertain=parse_literal(arguments.uncertain),
        label_map=parse_label_map(arguments.label_map) if arguments.label_map else None,
        may_be_empty=is_finding,
    )


def _parse_findings(arguments: argparse.Namespace, cells: pd.DataFrame) -> pd.DataFrame:
    """Return the labels of each finding, with NaN where they are unknown."""
    labels = {name: _labels_by_flags(arguments, cells[name], is_finding=True) for name in cells}
    return pd.DataFrame(labels, index=cells.index)


def _parse_scores(cells: pd.Series, label_cells: pd.Series) -> pd.Series:
    """Read a column of numbers, percentages, or True and False.

    ``label_cells`` serves only the error message, to recognise a column of predicted classes.
    """
    text = with_decimal_points(cells).str.casefold().replace({"true": "1", "false": "0"})
    numbers = pd.to_numeric(text.str.removesuffix("%"), errors="coerce").astype(float)
    bad_cells = cells[~np.isfinite(numbers)]
    if len(bad_cells) == 0:
        return numbers.mask(text.str.endswith("%"), numbers / 100)

    is_label = bad_cells.str.casefold().isin(label_cells.str.casefold()) & ~is_blank(bad_cells)
    if is_label.sum() > len(cells) / 2:
        raise InputError(
            f"Column {cells.name!r} of --scores holds predicted classes, such as "
            f"{listing(bad_cells.unique(), 3)}, which do not rank the images. Pass a score for "
            "each class, or for one of two."
        )
    raise InputError(
        f"Column {cells.name!r} of --scores needs a number in every row, and has "
        f"{listing(bad_cells, 3)} in lines {listing(bad_cells.index, 3)}. Write them as 1234.5, "
        "and remove the rows of images that were not scored."
    )
