"""What ``teach`` keeps between its runs: its task, a person's answers, and the images' features."""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skshortcut._utils.archives import read_npz
from skshortcut._utils.files import write_json
from skshortcut._utils.validation import listing
from skshortcut.cli._keys import IMAGE_KEY, complete_keys
from skshortcut.datasets._internal import read_table
from skshortcut.exceptions import InputError

if TYPE_CHECKING:
    from skshortcut.discovery._internal import Descriptions

# The format of the files of answers. In version 1, an image's key covers only its file's name.
FORMAT_VERSION = 2

# The formats of the other two files: the images' features, and the task.
FEATURES_VERSION = 1
TASK_VERSION = 1

# An answer's time is in milliseconds since 1970, by the clock of the browser that saved it.
COLUMNS = [IMAGE_KEY, "cue", "answer", "time", "format_version"]

# The answers, as ``CueDetector.fit`` takes them.
YES = 1
NO = 0
UNANSWERED = -1
ANSWER_CODES = {"yes": YES, "no": NO, "skip": UNANSWERED}

# An example is a yes at this time, so that any answer from the page is later and overrules it.
EXAMPLE_TIME = 0


@dataclass(frozen=True)
class Task:
    """The teaching of one cue in one folder, as the last run left it.

    Attributes
    ----------
    cue : str
        The cue's name.
    id : str
        Random. The browser stores answers under it, so a new task starts with none.
    round : int
        The number of pages written so far.
    questions : list of str
        The keys of the images that the last page asked about.
    has_answers : bool
        Whether the last run wrote a file of answers.
    """

    cue: str
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    round: int = 0
    questions: list[str] = field(default_factory=list)
    has_answers: bool = False

    @property
    def file_prefix(self) -> str:
        """The start of the name of every file that this task's pages save."""
        return f"answers-{self.id}-"


def read_task(path: Path, cue: str, answers_path: Path) -> Task:
    """Return the saved task, or a new one if it is about another cue or its answers are deleted."""
    if not path.is_file():
        return Task(cue)
    fields = json.loads(path.read_bytes())
    if fields.pop("format_version") > TASK_VERSION:
        raise InputError(f"{path} was written by a later skshortcut. Upgrade it.")
    task = Task(**fields)
    answers_were_deleted = task.has_answers and not answers_path.is_file()
    if task.cue != cue or answers_were_deleted:
        return Task(cue)
    return task


def write_task(task: Task, path: Path) -> None:
    """Save a task for the next run."""
    write_json({"format_version": TASK_VERSION, **asdict(task)}, path)


def examples_as_answers(keys: Iterable[str], cue: str) -> pd.DataFrame:
    """Return a table with a yes for each of these images."""
    rows = [(key, cue, "yes", EXAMPLE_TIME, FORMAT_VERSION) for key in keys]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"time": int})


def is_example(answers: pd.DataFrame) -> pd.Series:
    """Say of each answer whether it comes from ``--examples``."""
    return (answers["answer"] == "yes") & (answers["time"] == EXAMPLE_TIME)


def read_answers(
    paths: Iterable[Path], earlier: pd.DataFrame, cue: str, keys: pd.Series | None = None
) -> pd.DataFrame:
    """Add the answers in some files to a table of ``earlier`` ones. Return the latest by image key.

    Of two answers with the same time, the one that is read last wins.

    An answer of version 1 knows only its file's name. It goes to the image of that name that
    already has an answer or, if there is none, to the image of that name among ``keys``.
    """
    tables = [earlier]
    for path in paths:
        table = _read_answer_file(path, cue)
        if keys is not None:
            answered_keys = [answered[IMAGE_KEY] for answered in tables]
            known_keys = pd.concat([*answered_keys, keys])
            table[IMAGE_KEY] = complete_keys(table[IMAGE_KEY], known_keys, path)
        tables.append(table)
    oldest_first = pd.concat(tables).sort_values("time", kind="stable")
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
    table["format_version"] = FORMAT_VERSION  # the version in which these rows are written again
    # A name such as "+ve" is saved after a quote, so that a spreadsheet does not run it.
    table["cue"] = table["cue"].replace(f"'{cue}", cue)
    other_cues = sorted(set(table["cue"]) - {cue.strip()})  # cells are read without outer spaces
    if other_cues:
        raise InputError(
            f"{path} has answers about {listing(other_cues)}. Give each cue its own --out."
        )
    bad_answers = sorted(set(table["answer"]) - set(ANSWER_CODES))
    if bad_answers:
        raise InputError(f"{path} has the answers {listing(bad_answers)}. Write yes, no or skip.")
    return table


def write_descriptions(descriptions: Descriptions, encoder: str, path: Path) -> None:
    """Save a detector's vocabulary and the images' features, for the next run to reuse."""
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
