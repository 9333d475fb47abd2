"""What ``teach`` keeps between its runs: a person's answers, and the images' features."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skshortcut._utils.archives import read_npz
from skshortcut._utils.validation import listing
from skshortcut.cli._keys import IMAGE_KEY, complete_keys
from skshortcut.datasets._internal import read_table
from skshortcut.exceptions import InputError

if TYPE_CHECKING:
    from skshortcut.discovery._internal import Descriptions

# Version 1 of the answers has keys that cover only the files' names.
FORMAT_VERSION = 2
FEATURES_VERSION = 1
COLUMNS = [IMAGE_KEY, "cue", "answer", "time", "format_version"]

# The answers, as ``CueDetector.fit`` takes them.
YES = 1
NO = 0
UNANSWERED = -1
ANSWER_CODES = {"yes": YES, "no": NO, "skip": UNANSWERED}


def examples_as_answers(keys: Iterable[str], cue: str) -> pd.DataFrame:
    """Answer yes for these images, at a time so early that any other answer overrules it."""
    rows = [(key, cue, "yes", 0, FORMAT_VERSION) for key in keys]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"time": int})


def read_answers(
    paths: Iterable[Path], examples: pd.DataFrame, cue: str, keys: pd.Series | None = None
) -> pd.DataFrame:
    """Return the latest answer for each image key, from the examples and from some files.

    An answer that has only a file's name is given to an image of that name: the one that an earlier
    file has an answer about, and else the one among ``keys``.
    """
    tables: list[pd.DataFrame] = []
    for path in paths:
        table = _read_answer_file(path, cue)
        if keys is not None:
            known_keys = pd.concat([*(earlier[IMAGE_KEY] for earlier in tables), keys])
            table[IMAGE_KEY] = complete_keys(table[IMAGE_KEY], known_keys, path)
        tables.append(table)
    oldest_first = pd.concat([examples, *tables]).sort_values("time", kind="stable")
    return oldest_first.drop_duplicates(IMAGE_KEY, keep="last").set_index(IMAGE_KEY)


def _read_answer_file(path: Path, cue: str) -> pd.DataFrame:
    """Read and check one file of answers, which a person may have edited in a spreadsheet."""
    table = read_table(path, COLUMNS)[COLUMNS]
    table["answer"] = table["answer"].str.strip().str.casefold()
    for column in ("time", "format_version"):
        numbers = pd.to_numeric(table[column], errors="coerce")
        bad_lines = table.index[~np.isfinite(numbers)]
        if len(bad_lines) > 0:
            raise InputError(
                f"{path} needs a plain number as {column} in lines {listing(bad_lines)}."
            )
        table[column] = numbers

    if (table["format_version"] > FORMAT_VERSION).any():
        raise InputError(f"{path} was written by a later skshortcut. Upgrade it.")
    table["format_version"] = FORMAT_VERSION
    # A name such as "+ve" is saved after a quote, so that a spreadsheet does not run it.
    table["cue"] = table["cue"].replace(f"'{cue}", cue)
    other_cues = sorted(set(table["cue"]) - {cue})
    if other_cues:
        raise InputError(
            f"{path} has answers about {listing(other_cues)}. Give each cue its own --out."
        )
    bad_answers = sorted(set(table["answer"]) - set(ANSWER_CODES))
    if bad_answers:
        raise InputError(f"{path} has the answers {listing(bad_answers)}. Write yes, no or skip.")
    return table


def write_descriptions(descriptions: Descriptions, encoder: str, path: Path) -> None:
    """Save the images' features, so that the next run need not encode the images again."""
    arrays: dict[str, Any] = {
        **descriptions.vocabulary.arrays(),
        "ids": descriptions.ids,
        "rows": descriptions.rows,
        "encoder": encoder,
        "version": FEATURES_VERSION,
    }
    np.savez(path, **arrays)


def read_descriptions(path: Path, encoder: str) -> Descriptions | None:
    """Return the features that an earlier run saved, or ``None`` if this run cannot use any."""
    from skshortcut.discovery._internal import Descriptions, Vocabulary

    if not path.is_file():
        return None
    _, arrays = read_npz(path)
    if arrays.get("version") != FEATURES_VERSION or arrays.get("encoder") != encoder:
        return None
    return Descriptions(Vocabulary.from_arrays(arrays), arrays["ids"], arrays["rows"])
