"""From flags to a table's images, labels, scores and attributes."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.validation import listing
from skshortcut.cli._errors import blaming
from skshortcut.cli._flags import dict_of, require, value_of
from skshortcut.datasets._files import from_frame, without_images
from skshortcut.datasets._labels import parse_labels
from skshortcut.datasets._table import read_table


def attribute_names(arguments: argparse.Namespace) -> list[str]:
    """Return every column that a flag names as an attribute."""
    given = vars(arguments)
    categories = [name for name in arguments.categories if name not in given.get("covariates", ())]
    return list(dict.fromkeys([*arguments.attributes, *categories, *given.get("require", ())]))


def columns_of(arguments: argparse.Namespace, data: Bunch, names: list[str]) -> pd.DataFrame:
    """Return some columns, with those of ``--categories`` as such."""
    return data.frame[names].astype({n: "category" for n in names if n in arguments.categories})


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
    with blaming(f"--{flag.replace('_', '-')}"):
        own = [arguments.image, arguments.label, *findings, group, mask]
        frame = _read_columns(arguments, path, [name for name in own if name], named)
        labels = (
            _labels(arguments, frame[arguments.label])
            if arguments.label
            else pd.Series(0, frame.index)
        )
        if scores:
            data = without_images(frame, labels, group=group, identifiers=[arguments.image])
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
        data.text = frame.loc[labels.index.intersection(frame.index)]
        if findings:
            found = {name: _labels(arguments, data.text[name], blank="drop") for name in findings}
            data.y = pd.DataFrame(found, data.text.index).reset_index(drop=True)
    return data


def _read_columns(
    arguments: argparse.Namespace, path: Path, own: list[str], more: Sequence[str]
) -> pd.DataFrame:
    if arguments.join is None or not more:
        return read_table(path, [*own, *more], encoding=arguments.encoding)
    require(arguments, "image")
    frame = read_table(path, own, optional=more, encoding=arguments.encoding)
    lacking = [name for name in dict.fromkeys(more) if name not in frame]
    with blaming("--join"):
        extra = read_table(arguments.join, [arguments.image, *lacking])
        # A quote in front keeps a spreadsheet from running a name as a formula.
        extra.index = pd.Index(extra[arguments.image].str.replace(r"^'(?=[-+=@])", "", regex=True))
        extra = extra[[arguments.image, *lacking]].drop_duplicates()
        if extra.index.has_duplicates:
            raise ValueError(f"{listing(extra.index[extra.index.duplicated()])} has several rows.")
        if len(absent := frame[arguments.image][~frame[arguments.image].isin(extra.index)]):
            raise ValueError(f"{arguments.join} has no row for {listing(absent, 3)}.")
    return frame.join(extra[lacking], on=arguments.image)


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
