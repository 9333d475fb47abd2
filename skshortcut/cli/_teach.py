"""Teach a cue from a few examples: write a page of questions, and a column for --join."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xxhash
from sklearn.utils import Bunch

from skshortcut._utils.files import write_csv, write_text
from skshortcut._utils.validation import check_number, listing
from skshortcut.cli import _answers
from skshortcut.cli._errors import prefix_errors
from skshortcut.cli._flags import add_table_flags, require
from skshortcut.cli._join import IMAGE_KEY, image_keys
from skshortcut.cli._output import Output
from skshortcut.cli._table import read_data
from skshortcut.datasets._internal import read_table, with_decimal_points
from skshortcut.discovery._internal import DEFAULT_ENCODER, FEWEST_EXAMPLES

if TYPE_CHECKING:
    from skshortcut.discovery import CueDetector

_TAUGHT, _FEATURES, _PAGE, _COLUMN = "taught.csv", "features.npz", "questions.html", "cue.csv"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Open questions.html, answer, and save the answers into --out. Then run the same command "
        "again, as often as you like."
    )
    add_table_flags(parser)("--channels", type=int, choices=(1, 3), help="to read the files with")
    add = parser.add_argument_group("the cue").add_argument
    add("--name", help="what it is called, such as ruler")
    add(
        "--examples", nargs="+", default=[], metavar="FILE", help="some that have it, as in --image"
    )
    add("--leads", type=Path, metavar="FILE", help="discover's cues.csv, to start from a lead")
    add("--lead", default="cue 1", help="default: %(default)s")
    add("--answers", type=Path, metavar="FILE", help="saved answers that are not in --out")
    add("--encoder", default=DEFAULT_ENCODER, metavar="NAME", help="default: %(default)s")
    add("--n-questions", type=int, default=20, help="on a page; default: %(default)s")
    add("--device", default="auto")
    add("--out", type=Path, default="teach", metavar="DIR", help="default: %(default)s")


def run(arguments: argparse.Namespace) -> int:
    from skshortcut.images import open_images
    from skshortcut.reports._internal import questions_page

    require(arguments, "name")
    if not arguments.name[0].isalnum():
        raise ValueError("--name must start with a letter or a digit.")
    check_number("--n-questions", arguments.n_questions, 1, integer=True)
    output = Output(arguments, _TAUGHT, _FEATURES, _PAGE, _COLUMN)
    folder, data = output.files.folder, read_data(arguments, needs_label=False)
    keys = pd.Index(image_keys(data.text[arguments.image]))
    saved = [*folder.glob(_TAUGHT), *sorted(folder.glob("answers*.csv")), arguments.answers]
    taught = _answers.read_answers(
        filter(None, saved), _examples(arguments, data, keys), arguments.name
    )
    answers = taught["answer"].map(_answers.CODES).reindex(keys, fill_value=-1).to_numpy()
    detector, column = None, None
    if (answers == 1).sum() >= FEWEST_EXAMPLES:
        from skshortcut.discovery import CueDetector

        detector = CueDetector(arguments.encoder, device=arguments.device)
        if known := _answers.read_descriptions(folder / _FEATURES, arguments.encoder):
            detector._known = known
        detector.fit(data.X, answers, data.groups, labels=data.y)
        # Skipped images have no answer, and are not asked about again either.
        waiting = np.flatnonzero(~keys.isin(taught.index))
        rows = (
            waiting[detector.query(data.X[waiting], arguments.n_questions)]
            if len(waiting)
            else waiting
        )
        column = (
            _column(arguments.name, detector, data, answers, keys) if detector.has_skill_ else None
        )
    else:
        ranked = _by_lead(arguments, keys)
        rows = ranked[~keys[ranked].isin(taught.index)][: arguments.n_questions]
    task = xxhash.xxh3_64_hexdigest(" ".join([arguments.name, str(folder)]).encode())
    page = questions_page(arguments.name, task, keys[rows].tolist(), open_images(data.X).take(rows))
    with output.writing() as scratch:
        if len(taught):
            write_csv(taught, scratch / _TAUGHT)
        write_text(page, scratch / _PAGE)
        if detector is not None:
            _answers.write_descriptions(detector._known, arguments.encoder, scratch / _FEATURES)
        if column is not None:
            write_csv(column, scratch / _COLUMN)
    print(f"Answers so far: {(answers == 1).sum()} yes, {(answers == 0).sum()} no.")
    if column is not None and detector is not None:
        print(
            f"Its AUC is about {detector.auc_:.2f}. Column, for --join: {arguments.out / _COLUMN}"
        )
    print(f"Questions: {arguments.out / _PAGE}")
    return 0


def _examples(arguments: argparse.Namespace, data: Bunch, keys: pd.Index) -> pd.DataFrame:
    """Take each example for a yes, which any later answer overrules."""
    names = data.text[arguments.image]
    if unknown := [name for name in arguments.examples if name not in set(names)]:
        raise ValueError(
            f"--examples names {listing(unknown)}, unlike the table's {listing(names, 2)}."
        )
    found = keys[names.isin(arguments.examples)]
    rows = [(key, arguments.name, "yes", 0, _answers.VERSION) for key in found]
    return pd.DataFrame(rows, columns=_answers.COLUMNS).astype({"time": int})


def _by_lead(arguments: argparse.Namespace, keys: pd.Index) -> np.ndarray:
    """Rank the images by a lead. A person must still say which of them have the cue."""
    if arguments.leads is None:
        raise ValueError(f"Pass {FEWEST_EXAMPLES} or more --examples, or --leads to find some.")
    with prefix_errors("--leads"):
        table = read_table(arguments.leads, [IMAGE_KEY, arguments.lead]).drop_duplicates(IMAGE_KEY)
        strengths = pd.to_numeric(with_decimal_points(table[arguments.lead]))
        strengths = strengths.set_axis(table[IMAGE_KEY]).reindex(keys)
        if strengths.isna().all():
            raise ValueError("it has none of the table's images.")
    return np.argsort(-strengths.to_numpy(), kind="stable")


def _column(
    name: str, detector: CueDetector, data: Bunch, answers: np.ndarray, keys: pd.Index
) -> pd.DataFrame:
    scores = detector.decision_function(data.X)
    columns = {name: np.where(answers < 0, scores > 0, answers), f"{name} score": scores.round(4)}
    return pd.DataFrame(columns, keys.rename(IMAGE_KEY))
