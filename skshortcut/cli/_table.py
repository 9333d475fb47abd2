"""From flags to a table's images, labels, scores and attributes."""

import argparse
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash
from sklearn.utils import Bunch

from skshortcut._utils.names import mentioned
from skshortcut._utils.validation import listing
from skshortcut.cli._errors import prefix_errors
from skshortcut.cli._flags import dict_of, require, value_of
from skshortcut.datasets._files import from_frame, without_images
from skshortcut.datasets._labels import is_blank, parse_labels
from skshortcut.datasets._table import read_table

IMAGE_KEY = "image key"


def image_keys(names: pd.Series) -> pd.Series:
    """Hash each file's name, so that a table can be joined by it without holding it."""
    return names.map(lambda name: f"k{xxhash.xxh3_64_hexdigest(name.encode())}")


def attribute_names(arguments: argparse.Namespace) -> list[str]:
    """Return every column that a flag names as an attribute."""
    given = vars(arguments)
    categories = [name for name in arguments.categories if name not in given.get("covariates", ())]
    return list(dict.fromkeys([*arguments.attributes, *categories, *given.get("require", ())]))


def columns_of(arguments: argparse.Namespace, data: Bunch, names: list[str]) -> pd.DataFrame:
    """Return some columns, with those of ``--categories`` as they were typed."""
    typed = data.text[[name for name in names if name in arguments.categories]].reset_index(
        drop=True
    )
    return data.frame[names].assign(**typed.mask(typed.apply(is_blank)).astype("category"))


def read_data(
    arguments: argparse.Namespace, flag: str = "table", *, is_bare: bool = False
) -> Bunch:
    """Load the table that a flag names; ``is_bare`` leaves out all but images, labels and patients.

    With ``--labels``, ``y`` is a DataFrame. With ``--scores``, ``scores`` takes the place of ``X``.
    """
    given = vars(arguments)
    findings, scores = given.get("labels") or [], given.get("scores") or []
    require(arguments, flag, *([] if scores else ["image"]), *([] if findings else ["label"]))
    if findings and arguments.label:
        raise ValueError(
            "Pass --label for one column of classes, or --labels for several findings."
        )
    mask, group, path = None if is_bare else given.get("masks"), arguments.group, given[flag]
    named = [] if is_bare else [*attribute_names(arguments), *given.get("covariates", ()), *scores]
    with prefix_errors(f"--{flag.replace('_', '-')}"):
        wanted = list(
            filter(None, [arguments.image, arguments.label, *findings, group, mask, *named])
        )
        frame, joined = _read_columns(arguments, path, wanted, scores * (not is_bare))
        if len(findings) == 1 and frame[findings[0]].str.contains("|", regex=False).any():
            frame, findings = _with_listed_findings(frame, findings[0], arguments.classes or scores)
        labels = (
            _labels(arguments, frame[arguments.label])
            if arguments.label
            else pd.Series(0, frame.index)
        )
        if scores:
            data = without_images(frame, labels, group=group, identifiers=[arguments.image])
            folder, names = (
                (arguments.root or path.parent).expanduser().resolve(),
                frame.get(arguments.image),
            )
            data.files = None if names is None else [str(folder / n) for n in names[labels.index]]
            if not is_bare:
                data.scores = frame.loc[labels.index, scores].apply(_numbers).reset_index(drop=True)
        else:
            data = from_frame(
                frame.assign(_line=frame.index.astype(str)),
                labels,
                (arguments.root or path.parent).expanduser(),
                arguments.image,
                group=group,
                mask=mask,
                site=None if is_bare else next(iter(arguments.categories), None),
                **_reading_options(arguments),
            )
            frame = frame.loc[data.frame.pop("_line")]
        data.text = frame.loc[labels.index.intersection(frame.index)].copy()
        data.joined = joined
        if findings:
            found = {
                name.strip(): _labels(arguments, data.text[name], blank="drop") for name in findings
            }
            data.y = pd.DataFrame(found, data.text.index).reset_index(drop=True)
    return data


def _read_columns(
    arguments: argparse.Namespace, path: Path, wanted: list[str], scores: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Read the columns, and name those that were joined. Rows without a score are left out."""
    if arguments.join is None:
        return read_table(path, wanted, encoding=arguments.encoding), []
    require(arguments, "image")
    frame = read_table(path, [arguments.image], optional=wanted, encoding=arguments.encoding)
    if not (lacking := [name for name in dict.fromkeys(wanted) if name not in frame]):
        return frame, []
    with prefix_errors("--join"):
        extra = read_table(
            arguments.join, lacking, optional=[arguments.image], encoding=arguments.encoding
        )
        own, key = (
            frame[arguments.image],
            arguments.image if arguments.image in extra else IMAGE_KEY,
        )
        if key not in extra:
            raise ValueError(f"{arguments.join} has no column {arguments.image!r}.")
        # A quote in front keeps a spreadsheet from running a name as a formula.
        extra = (
            extra[[key, *lacking]]
            .drop_duplicates()
            .set_index(key)
            .rename(lambda n: re.sub(r"^'(?=[-+=@])", "", n))
        )
        keys = image_keys(own) if key == IMAGE_KEY else own
        if len(twice := extra.index[extra.index.duplicated()].intersection(keys)):
            raise ValueError(f"{listing(twice)} has several rows.")
        is_there = keys.isin(extra.index)
        if set(scores) & set(lacking):
            if len(unknown := extra.index.difference(keys)):
                raise ValueError(f"{listing(unknown, 3)} has a score, but no row in {path}.")
            if n := (~is_there).sum():
                print(
                    f"{n:,} of the {len(own):,} rows of {path.name} have no score, and are left "
                    "out."
                )
        elif not is_there.all():
            raise ValueError(f"{arguments.join} has no row for {listing(own[~is_there], 3)}.")
    return frame[is_there].join(extra.loc[keys[is_there]].set_axis(frame.index[is_there])), lacking


def _with_listed_findings(
    frame: pd.DataFrame, column: str, outputs: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Spread cells such as ``Mass|Nodule`` over a column for each finding that has an output."""
    listed = frame[column].str.replace(r"\s*\|\s*", "|", regex=True).str.get_dummies("|")
    found = [mentioned(output, list(listed)) for output in outputs]
    if not (findings := [listed.columns[at] for at in found if at is not None]):
        raise ValueError(
            f"Name the findings of {column!r} in --classes, or in the columns of --scores."
        )
    cells = listed[findings].astype(str).mask(is_blank(frame[column]), "")
    cells = cells.add_suffix(" ")  # a column of scores may have a finding's very name
    return frame.join(cells), list(cells)


def _labels(arguments: argparse.Namespace, cells: pd.Series, blank: Any = None) -> pd.Series:
    return parse_labels(
        cells,
        blank=blank if arguments.blank is None else value_of(arguments.blank),
        uncertain=value_of(arguments.uncertain),
        label_map=arguments.label_map and dict_of(arguments.label_map),
        may_be_empty=blank is not None,
    )


def _numbers(cells: pd.Series) -> pd.Series:
    text = cells.str.normalize("NFKC").str.replace(",", ".").str.replace("\u2212", "-")
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    if len(bad := cells[~np.isfinite(numbers)]):
        raise ValueError(
            f"Column {cells.name!r} of --scores needs a number in every row, and has "
            f"{listing(bad, 3)} in lines {listing(bad.index, 3)}."
        )
    return numbers


def _reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("suffix", "channels", "bit_depth")} | {
        "window": arguments.window or "file",
        "orient": arguments.orient and arguments.orient == "yes",
        "on_error": "skip" if arguments.skip_unreadable else "raise",
    }
