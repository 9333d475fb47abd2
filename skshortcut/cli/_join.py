"""Reading the columns that the flags name, from the main table and from that of ``--join``.

The main table is called ``left``, and that of ``--join`` is called ``right``. Their cells are text,
and they are indexed by line.

A score and a label may have the same name: a table of labels and a table of predictions often both
have a column ``Edema``. Such a pair is *split* if one table holds the labels and the other the
scores, which are recognised by their fractions.
"""

import argparse
import posixpath
from typing import NamedTuple

import pandas as pd

from skshortcut._utils.validation import listing
from skshortcut.cli._errors import prefix_errors
from skshortcut.cli._flags import require
from skshortcut.cli._folder import files_of_other_parts
from skshortcut.cli._keys import IMAGE_KEY, contents_half, name_half, name_keys, warn_of_names_alone
from skshortcut.cli._origin import Origin
from skshortcut.datasets._internal import cells_differ, is_blank, name_key, plain_path, read_table
from skshortcut.exceptions import InputError

# Holds the hash of each file's contents, if the table of --join has an IMAGE_KEY column.
CONTENTS_COLUMN = "_contents"


class Columns(NamedTuple):
    """The cells that a command reads.

    Attributes
    ----------
    frame : DataFrame
        The columns, with a row for each line of the first table that is used.
    scores : DataFrame
        The scores for those rows. They are kept apart, since one may have a label's name.
    joined_scores : list of str
        The scores that came from the second table.
    """

    frame: pd.DataFrame
    scores: pd.DataFrame
    joined_scores: list[str]


def read_columns(
    arguments: argparse.Namespace, origin: Origin, columns: list[str], scores: list[str]
) -> Columns:
    """Read some columns and some scores, from a table or a folder and from ``--join``."""
    path = origin.path
    scores = list(dict.fromkeys(scores))
    names = list(dict.fromkeys([*columns, *scores]))
    if origin.listed is not None:
        left = origin.listed
        missing = [name for name in names if name not in left]
        if missing and arguments.join is None:
            raise InputError(
                f"A folder gives only each image's file and class. Pass --join with a table that "
                f"has {listing(missing)}, and the files' names in a column {arguments.image!r}."
            )
    elif arguments.join is None:
        frame = read_table(path, names, encoding=arguments.encoding)
        _check_scores_are_not_labels(frame, _same_named_labels(arguments, scores))
        return Columns(frame, frame[scores], joined_scores=[])
    else:
        require(arguments, "image")
        left = read_table(path, [arguments.image], optional=names, encoding=arguments.encoding)

    if path != arguments.table and all(name in left for name in names):
        # This is a folder, or a training or test table, whose images --join need not list.
        return Columns(left, left[scores], joined_scores=[])
    return _join(arguments, origin, left, names, scores)


def _join(
    arguments: argparse.Namespace,
    origin: Origin,
    left: pd.DataFrame,
    names: list[str],
    scores: list[str],
) -> Columns:
    """Complete the left table from ``--join``. ``names`` are all the columns, scores included."""
    missing = [name for name in names if name not in left]
    label_by_score = _same_named_labels(arguments, scores)
    with prefix_errors("--join"):
        right, join_column = _read_right(arguments, names, missing)
        split_pairs = {
            score: label
            for score, label in label_by_score.items()
            if _is_split_pair(left, right, score, label)
        }
        joined_scores = [
            score
            for score in scores
            if score in missing or (score in split_pairs and _has_fractions(right[score]))
        ]
        left, right = _align_rows(
            arguments, origin, left, right, join_column, names, right_has_scores=bool(joined_scores)
        )
        if CONTENTS_COLUMN in right:
            keys = origin.keys(left[arguments.image])
            _check_same_images(arguments, contents_half(keys), right[CONTENTS_COLUMN])

        frame = left.join(right[missing])
        may_differ = {join_column, *split_pairs.keys(), *split_pairs.values()}
        for name in names:
            if name in left and name in right and name not in may_differ:
                frame[name] = _merge_column(left[name], right[name], left[arguments.image])

    other_pairs = {
        score: label for score, label in label_by_score.items() if score not in split_pairs
    }
    _check_scores_are_not_labels(frame, other_pairs)

    # So far both halves of a split pair come from the left. Take one of them from the right.
    score_cells = frame[scores].copy()
    for score, label in split_pairs.items():
        if score in joined_scores:
            score_cells[score] = right[score]
        else:
            frame[label] = right[label]
    return Columns(frame, score_cells, joined_scores)


def _same_named_labels(arguments: argparse.Namespace, scores: list[str]) -> dict[str, str]:
    """Map scores to the labels that have the same name, apart from case, spaces and underscores."""
    labels = list(arguments.labels or [])
    if arguments.label:
        labels.append(arguments.label)
    label_by_key = {name_key(label): label for label in labels}
    return {
        score: label_by_key[name_key(score)] for score in scores if name_key(score) in label_by_key
    }


def _check_scores_are_not_labels(frame: pd.DataFrame, label_by_score: dict[str, str]) -> None:
    copies = [score for score, label in label_by_score.items() if frame[score].equals(frame[label])]
    if copies:
        raise InputError(f"--scores names {listing(copies)}, which holds the labels themselves.")


def _has_fractions(cells: pd.Series) -> bool:
    """Say whether some cell has a digit other than 0 after a decimal point or comma."""
    return bool(cells.str.contains(r"[.,]\d*[1-9]").any())


def _is_split_pair(left: pd.DataFrame, right: pd.DataFrame, score: str, label: str) -> bool:
    """Say whether both tables have this score's column, but only one has fractions in it."""
    if score not in left or score not in right:
        return False
    if not left[score].equals(left[label]):  # The left has two columns, as Edema and edema.
        return False
    return _has_fractions(left[score]) != _has_fractions(right[score])


def _read_right(
    arguments: argparse.Namespace, names: list[str], required: list[str]
) -> tuple[pd.DataFrame, str]:
    """Read the ``names`` that ``--join`` has. Also return the name of the column to join by."""
    right = read_table(
        arguments.join, required, optional=[*names, IMAGE_KEY], encoding=arguments.encoding
    )
    join_column = arguments.image if arguments.image in right else IMAGE_KEY
    if join_column not in right:
        raise InputError(
            f"{arguments.join} has no column {arguments.image!r} to join by; it has "
            f"{listing(right, 30)}. Give the images' column one name in both tables."
        )
    others = [name for name in (*names, IMAGE_KEY) if name in right and name != join_column]
    # The commands put a quote before a cell that a spreadsheet would run as a formula. Take it off.
    right = right[[join_column, *others]].replace(r"^'([-+=@])", r"\1", regex=True)
    return right, join_column


def _align_rows(
    arguments: argparse.Namespace,
    origin: Origin,
    left: pd.DataFrame,
    right: pd.DataFrame,
    join_column: str,
    names: list[str],
    *,
    right_has_scores: bool,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the two tables with the same images in the same rows, indexed by the left's lines.

    Each image on the left needs a row on the right. The exception is a right table that has the
    scores of only some of those images, and of no others. Images without a score are then left out.
    """
    images = left[arguments.image]
    if join_column == IMAGE_KEY:
        left_keys = name_keys(images)
        right_keys = name_half(right[IMAGE_KEY])
    else:
        left_keys, right_keys = _comparable_file_names(images, right[join_column], arguments.suffix)
        if origin.listed is not None:
            _check_names_tell_parts_apart(arguments, origin.listed, left_keys)

    if IMAGE_KEY in right:
        right = right.assign(**{CONTENTS_COLUMN: contents_half(right[IMAGE_KEY])})
    right = _index_by_image(right.assign(**{join_column: right_keys}), join_column, left_keys)

    is_matched = left_keys.isin(right.index)
    unmatched = images[~is_matched]
    if len(unmatched) > 0:
        only_right = right.index.difference(left_keys)
        if len(only_right) > 0 or not right_has_scores:
            message = f"{arguments.join} has no row for {listing(unmatched, 3)} of {origin.path}"
            if len(only_right) > 0:
                message += f", and has rows for {listing(only_right, 3)}"
            raise InputError(
                f"{message}. Write each file name in the same way in both tables. If one of them "
                "lacks the names' ending, pass it as --suffix."
            )
        print(
            f"{len(unmatched):,} of the {len(left):,} rows of {origin.path.name} have no score, "
            "and are left out."
        )

    is_used = is_matched
    if right_has_scores:
        # A table of labels may list an image several times, as for each of its lesions.
        is_repeat = left.filter(names).assign(**{join_column: left_keys}).duplicated()
        is_used = is_matched & ~is_repeat
    left = left[is_used]
    return left, right.loc[left_keys[is_used]].set_axis(left.index)


def _check_names_tell_parts_apart(
    arguments: argparse.Namespace, listed: pd.DataFrame, join_names: pd.Series
) -> None:
    """Refuse to join by names such as ``0.png``, if both train and test have such a file."""
    others = files_of_other_parts(arguments, listed)
    if others.empty:
        return
    others = _normalise_paths(others, arguments.suffix)
    n_components = 1 + join_names.str.count("/").max()
    ambiguous = join_names[join_names.isin(_last_components(others, n_components))]
    if len(ambiguous) > 0:
        raise InputError(
            f"Several parts of {arguments.folder} have a file {listing(ambiguous, 3)}. Write each "
            f"file's path within that folder, as in {listed[arguments.image].iloc[0]!r}."
        )


def _check_same_images(arguments: argparse.Namespace, left: pd.Series, right: pd.Series) -> None:
    """Refuse a table that was made from other files of these names, given both sides' hashes."""
    is_known = (left != "") & (right != "")
    n_mismatched = (is_known & (left != right)).sum()
    if n_mismatched > 0:
        raise InputError(
            f"{n_mismatched:,} rows of {arguments.join} are about other images, whose files have "
            "the same names as these. Make that table again, from these images."
        )
    warn_of_names_alone((~is_known).sum(), arguments.join)


def _index_by_image(right: pd.DataFrame, join_column: str, left_keys: pd.Series) -> pd.DataFrame:
    """Index the right table by image. Refuse conflicting rows for an image that the left has."""
    right = right.drop_duplicates().set_index(join_column, drop=False)
    ambiguous = right.index[right.index.duplicated()].intersection(left_keys)
    if len(ambiguous) > 0:
        raise InputError(
            f"{listing(ambiguous)} has several rows that differ. Keep one for each image."
        )
    return right


def _normalise_paths(names: pd.Series, suffix: str) -> pd.Series:
    names = names.str.normalize("NFC").str.replace("\\", "/")
    if suffix:
        names = names.str.removesuffix(suffix)
    return names.map(posixpath.normpath)


def _last_components(paths: pd.Series, n_components: int) -> pd.Series:
    return paths.str.split("/").str[-n_components:].str.join("/")


def _comparable_file_names(
    left: pd.Series, right: pd.Series, suffix: str
) -> tuple[pd.Series, pd.Series]:
    """Rewrite two columns of file names so that they match, changing as little as possible.

    Three steps are tried in turn, until some names match. Their spelling is normalised. URLs become
    the paths that they stand for. Leading folders that only one column gives are dropped. If the
    last two steps would give two files the same name, they are not used.
    """
    normalised_left = _normalise_paths(left, suffix)
    normalised_right = _normalise_paths(right, suffix)
    if normalised_left.isin(normalised_right).any():
        return normalised_left, normalised_right

    shortened_left = _normalise_paths(left.map(plain_path), suffix)
    shortened_right = _normalise_paths(right.map(plain_path), suffix)
    if not shortened_left.isin(shortened_right).any():
        n_components = 1 + pd.concat([shortened_left, shortened_right]).str.count("/").min()
        shortened_left = _last_components(shortened_left, n_components)
        shortened_right = _last_components(shortened_right, n_components)
    merges_files = (
        shortened_left.nunique() < normalised_left.nunique()
        or shortened_right.nunique() < normalised_right.nunique()
    )
    if merges_files:
        return normalised_left, normalised_right
    return shortened_left, shortened_right


def _merge_column(left: pd.Series, right: pd.Series, images: pd.Series) -> pd.Series:
    """Merge a column that both tables have. They must agree, and each fills the other's blanks."""
    conflicts = cells_differ(left, right) & ~is_blank(left) & ~is_blank(right)
    if conflicts.any():
        line = conflicts.idxmax()
        raise InputError(
            f"Both tables have the column {left.name!r}, and differ on {conflicts.sum()} images: "
            f"{images[line]!r} has {left[line]!r} and {right[line]!r}. Rename it in one of them."
        )
    return left.mask(is_blank(left) & ~is_blank(right), right)
