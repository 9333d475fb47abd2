"""What ``teach`` keeps between its runs: a person's answers, and the images' descriptions."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from skshortcut._utils.archives import read_npz
from skshortcut._utils.validation import listing
from skshortcut.cli._join import IMAGE_KEY
from skshortcut.datasets._internal import read_table
from skshortcut.exceptions import InputError

if TYPE_CHECKING:
    from skshortcut.discovery._internal import Descriptions

VERSION = 1
CODES = {"yes": 1, "no": 0, "skip": -1}
COLUMNS = [IMAGE_KEY, "cue", "answer", "time", "format_version"]


def read_answers(paths: Iterable[Path], given: pd.DataFrame, cue: str) -> pd.DataFrame:
    """Return the latest answer for each image, from some files and from those ``given``."""
    tables = [given]
    for path in paths:
        table = read_table(path, COLUMNS)[COLUMNS]
        table["answer"] = table["answer"].str.strip().str.casefold()
        for column in ("time", "format_version"):
            numbers = pd.to_numeric(table[column], errors="coerce")
            if len(lines := table.index[~np.isfinite(numbers)]):
                raise InputError(
                    f"{path} needs a plain number as {column} in lines {listing(lines)}."
                )
            table[column] = numbers
        if set(table["format_version"]) - {VERSION}:
            raise InputError(f"{path} was written by a later skshortcut. Upgrade it.")
        if other := sorted(set(table["cue"]) - {cue}):
            raise InputError(
                f"{path} has answers about {listing(other)}. Give each cue its own --out."
            )
        if odd := sorted(set(table["answer"]) - set(CODES)):
            raise InputError(f"{path} has the answers {listing(odd)}. Write yes, no or skip.")
        tables.append(table)
    merged = pd.concat(tables).sort_values("time", kind="stable")
    return merged.drop_duplicates(IMAGE_KEY, keep="last").set_index(IMAGE_KEY)


def write_descriptions(known: Descriptions, encoder: str, path: Path) -> None:
    """Keep the images' features, so that the next run need not encode them."""
    arrays = known.vocabulary.arrays() | {"ids": known.ids, "rows": known.rows}
    np.savez(path, **arrays, encoder=encoder, version=VERSION)  # type: ignore[arg-type]


def read_descriptions(path: Path, encoder: str) -> Descriptions | None:
    """Return those that an earlier run made with this encoder, if there are any."""
    arrays = read_npz(path)[1] if path.is_file() else {}
    if (arrays.get("version"), arrays.get("encoder")) != (VERSION, encoder):
        return None
    from skshortcut.discovery._internal import Descriptions, Vocabulary

    return Descriptions(Vocabulary.from_arrays(arrays), arrays["ids"], arrays["rows"])
