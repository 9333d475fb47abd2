"""The columns that the flags name, from ``--table`` and ``--join``."""

import argparse
import posixpath
from pathlib import Path

import pandas as pd
import xxhash

from skshortcut._utils.validation import listing
from skshortcut.cli._errors import prefix_errors
from skshortcut.cli._flags import require
from skshortcut.datasets._internal import differ, is_blank, name_key, read_table
from skshortcut.exceptions import InputError

IMAGE_KEY = "image key"


def image_keys(names: pd.Series) -> pd.Series:
    """Hash each file's name, so that a table can be joined by it without holding it."""
    return names.map(lambda name: f"k{xxhash.xxh3_64_hexdigest(name.encode())}")


def read_columns(
    arguments: argparse.Namespace, path: Path, wanted: list[str], scores: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return the columns, the scores, and the names of the scores that were joined.

    The scores come apart, since a column of them may have the name of its finding.
    """
    names = list(dict.fromkeys([*wanted, *scores]))
    labels = [name for name in [arguments.label, *(vars(arguments).get("labels") or ())] if name]
    namesakes = {s: label for s in scores for label in labels if name_key(s) == name_key(label)}
    if arguments.join is None:
        frame = read_table(path, names, encoding=arguments.encoding)
        return frame, _scores(frame, scores, namesakes), []
    require(arguments, "image")
    own = read_table(path, [arguments.image], optional=names, encoding=arguments.encoding)
    lacking = [name for name in names if name not in own]
    if not lacking and path != arguments.table:
        return own, own[scores], []  # the second table need not know the training images
    with prefix_errors("--join"):
        optional = [*names, IMAGE_KEY]
        other = read_table(arguments.join, lacking, optional=optional, encoding=arguments.encoding)
        key = arguments.image if arguments.image in other else IMAGE_KEY
        if key not in other:
            raise InputError(
                f"{arguments.join} has no column {arguments.image!r} to join by; it has "
                f"{listing(other, 30)}. Give the images' column one name in both tables."
            )
        other = other[list(dict.fromkeys([key, *(name for name in names if name in other)]))]
        # In the commands' own tables, a quote keeps a spreadsheet from running a cell as a formula.
        other = other.replace(r"^'([-+=@])", r"\1", regex=True)
        # Where both tables have a finding's column, the one with fractions has its scores.
        split = {
            score: label
            for score, label in namesakes.items()
            if score in own and score in other and own[score].equals(own[label])
            if _has_fractions(own[score]) != _has_fractions(other[score])
        }
        joined = [s for s in scores if s in lacking or (s in split and _has_fractions(other[s]))]
        own, other = _matched(arguments, path, own, other, key, names, has_scores=bool(joined))
        frame = own.join(other[lacking])
        for name in names:
            if name in own and name in other and name not in (key, *split, *split.values()):
                frame[name] = _merged(own[name], other[name], own[arguments.image])
    outputs = _scores(frame, scores, {s: n for s, n in namesakes.items() if s not in split})
    for score, label in split.items():
        outputs[score], frame[label] = (
            (other[score], own[label]) if score in joined else (own[score], other[label])
        )
    return frame, outputs, joined


def _has_fractions(cells: pd.Series) -> bool:
    return bool(cells.str.contains(r"[.,]\d*[1-9]").any())


def _scores(frame: pd.DataFrame, scores: list[str], namesakes: dict[str, str]) -> pd.DataFrame:
    if same := [score for score, label in namesakes.items() if frame[score].equals(frame[label])]:
        raise InputError(f"--scores names {listing(same)}, which holds the labels themselves.")
    return frame[list(dict.fromkeys(scores))].copy()


def _matched(
    arguments: argparse.Namespace,
    path: Path,
    own: pd.DataFrame,
    other: pd.DataFrame,
    key: str,
    names: list[str],
    *,
    has_scores: bool,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give both tables the same rows. If the second ``has_scores``, the unscored are left out."""
    images = own[arguments.image]
    if key == IMAGE_KEY:
        keys, others = image_keys(images), other[key]
    else:
        keys, others = _comparable(images, other[key], arguments.suffix)
    other = other.assign(**{key: others}).drop_duplicates().set_index(key, drop=False)
    if len(twice := other.index[other.index.duplicated()].intersection(keys)):
        raise InputError(f"{listing(twice)} has several rows that differ. Keep one for each image.")
    is_there, unknown = keys.isin(other.index), other.index.difference(keys)
    if not is_there.all() and (len(unknown) or not has_scores):
        spelled = f", and has rows for {listing(unknown, 3)}" if len(unknown) else ""
        raise InputError(
            f"{arguments.join} has no row for {listing(images[~is_there], 3)} of {path}{spelled}. "
            "Write each image alike in both; --suffix is the ending that one of them lacks."
        )
    if n_left_out := (~is_there).sum():
        print(
            f"{n_left_out:,} of the {len(own):,} rows of {path.name} have no score, and are left "
            "out."
        )
    if has_scores:  # a table of all images may list one several times, as for each of its lesions
        is_there &= ~own.filter(names).assign(**{key: keys}).duplicated()
    return own[is_there], other.loc[keys[is_there]].set_axis(own.index[is_there])


def _comparable(one: pd.Series, other: pd.Series, suffix: str) -> tuple[pd.Series, pd.Series]:
    """Spell two columns of files alike, without the folders that only one of them gives."""
    one, other = (
        names.str.normalize("NFC")
        .str.replace("\\", "/")
        .str.removesuffix(suffix or "/")
        .map(posixpath.normpath)
        for names in (one, other)
    )
    if one.isin(other).any():
        return one, other
    depth = 1 + min(names.str.count("/").min() for names in (one, other))
    short = [names.str.split("/").str[-depth:].str.join("/") for names in (one, other)]
    is_distinct = [ends.nunique() for ends in short] == [one.nunique(), other.nunique()]
    return (short[0], short[1]) if is_distinct else (one, other)


def _merged(own: pd.Series, other: pd.Series, images: pd.Series) -> pd.Series:
    """Make one of a column that both tables have."""
    if (is_disputed := differ(own, other) & ~is_blank(own) & ~is_blank(other)).any():
        line = is_disputed.idxmax()
        raise InputError(
            f"Both tables have the column {own.name!r}, and differ on {is_disputed.sum()} images: "
            f"{images[line]!r} has {own[line]!r} and {other[line]!r}. Rename it in one of them."
        )
    return own.mask(is_blank(own) & ~is_blank(other), other)
