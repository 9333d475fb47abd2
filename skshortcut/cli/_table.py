"""From flags to a table's images, labels, scores and attributes."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.names import mentioned
from skshortcut._utils.validation import listing
from skshortcut.cli._errors import prefix_errors
from skshortcut.cli._flags import dict_of, require, value_of
from skshortcut.cli._join import read_columns
from skshortcut.datasets._internal import (
    file_paths,
    from_frame,
    is_blank,
    parse_labels,
    with_decimal_points,
    without_images,
)
from skshortcut.exceptions import InputError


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
    arguments: argparse.Namespace,
    flag: str = "table",
    *,
    is_bare: bool = False,
    needs_images: bool = True,
    needs_label: bool = True,
) -> Bunch:
    """Load the table that a flag names; ``is_bare`` leaves out all but images, labels and patients.

    With ``--labels``, ``y`` is a DataFrame. With ``--scores``, ``scores`` takes the place of ``X``.
    """
    given = vars(arguments)
    findings, scores = given.get("labels") or [], given.get("scores") or []
    has_files = not (scores or arguments.embeddings) and bool(needs_images or arguments.image)
    require(arguments, flag, *["image"] * has_files, *["label"] * (needs_label and not findings))
    if arguments.embeddings and (scores or (flag != "table" and not is_bare)):
        raise ValueError("--embeddings belongs to --table, and takes no --scores or --test-table.")
    if findings and arguments.label:
        raise ValueError(
            "Pass --label for one column of classes, or --labels for several findings."
        )
    mask, group, path = None if is_bare else given.get("masks"), arguments.group, given[flag]
    named = [] if is_bare else [*attribute_names(arguments), *given.get("covariates", ())]
    with prefix_errors(f"--{flag.replace('_', '-')}"):
        wanted = list(
            filter(
                None,
                [
                    arguments.image,
                    arguments.label,
                    *findings,
                    group,
                    mask,
                    given.get("split"),
                    *named,
                ],
            )
        )
        frame, outputs, joined = read_columns(arguments, path, wanted, [] if is_bare else scores)
        if len(findings) == 1 and frame[findings[0]].str.contains("|", regex=False).any():
            frame, findings = _with_listed_findings(frame, findings[0], arguments.classes or scores)
        labels = (
            _labels(arguments, frame[arguments.label])
            if arguments.label
            else pd.Series(0, frame.index)
        )
        folder = (arguments.root or path.parent).expanduser()
        if not has_files:
            image = [arguments.image] if arguments.image else []
            data = without_images(frame, labels, group=group, identifiers=image, filled=image)
            data.files = None
            if image:
                names = frame.loc[labels.index, arguments.image] + arguments.suffix
                data.files = list(map(str, file_paths(folder.resolve(), names)))
            data.X = None
            if arguments.embeddings and not is_bare:
                data.X = _embeddings(arguments.embeddings, frame.index, labels.index)
            if scores and not is_bare:
                answers = frame[arguments.label or findings[0]]
                numbers = outputs.loc[labels.index, scores].apply(_numbers, answers=answers)
                data.scores = numbers.reset_index(drop=True)
        else:
            data = from_frame(
                frame.assign(_line=frame.index.astype(str)),
                labels,
                folder,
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


def _embeddings(path: Path, lines: pd.Index, kept: pd.Index) -> np.ndarray:
    """Read a row for each of a table's ``lines``, and return those that are ``kept``."""
    with prefix_errors("--embeddings"):
        table = np.load(path.expanduser(), allow_pickle=False)
        if getattr(table, "ndim", 0) != 2 or len(table) != len(lines):
            raise InputError(
                f"{path} must hold one array with a row for each of the table's {len(lines)} rows; "
                f"its shape is {getattr(table, 'shape', 'unknown')}."
            )
        return table[lines.get_indexer(kept)].astype(np.float32)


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


def _numbers(cells: pd.Series, answers: pd.Series) -> pd.Series:
    """Read a column of scores; ``answers`` has the labels as they were typed."""
    text = with_decimal_points(cells).str.casefold().replace({"true": "1", "false": "0"})
    numbers = pd.to_numeric(text.str.removesuffix("%"), errors="coerce").astype(float)
    if not len(bad := cells[~np.isfinite(numbers)]):
        return numbers.mask(text.str.endswith("%"), numbers / 100)
    if bad[~is_blank(bad)].str.casefold().isin(answers.str.casefold()).sum() > len(cells) / 2:
        raise InputError(
            f"Column {cells.name!r} of --scores holds predicted classes, such as "
            f"{listing(bad.unique(), 3)}, which do not rank the images. Pass a score for each "
            "class, or for one of two."
        )
    raise InputError(
        f"Column {cells.name!r} of --scores needs a number in every row, and has "
        f"{listing(bad, 3)} in lines {listing(bad.index, 3)}. Write them as 1234.5, and remove "
        "the rows of images that were not scored."
    )


def _reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("suffix", "channels", "bit_depth")} | {
        "window": arguments.window or "file",
        "orient": arguments.orient and arguments.orient == "yes",
        "on_error": "skip" if arguments.skip_unreadable else "raise",
    }
