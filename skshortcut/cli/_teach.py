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
from skshortcut.cli._answers import (
    ANSWER_CODES,
    NO,
    UNANSWERED,
    YES,
    examples_as_answers,
    read_answers,
    read_descriptions,
    write_descriptions,
)
from skshortcut.cli._errors import Faults, prefix_errors
from skshortcut.cli._flags import add_channels_flag, add_device_flag, add_table_flags, require
from skshortcut.cli._folder import folder_parts
from skshortcut.cli._keys import IMAGE_KEY, complete_keys
from skshortcut.cli._output import Output
from skshortcut.cli._table import load_rows, read_rows
from skshortcut.datasets._internal import read_table, with_decimal_points
from skshortcut.discovery._internal import DEFAULT_ENCODER, MIN_EXAMPLES

if TYPE_CHECKING:
    from skshortcut.discovery import CueDetector

ANSWERS_FILE = "taught.csv"
FEATURES_FILE = "features.npz"
QUESTIONS_FILE = "questions.html"
CUE_FILE = "cue.csv"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of ``teach``."""
    parser.epilog = (
        "Open questions.html, answer, and save the answers into --out. Then run the same command "
        "again, as often as you like."
    )
    add = add_table_flags(parser)
    add_channels_flag(add)

    add = parser.add_argument_group("the cue").add_argument
    add("--name", help="what it is called, such as ruler")
    add("--examples", nargs="+", default=[], metavar="FILE", help="some images that have it")
    add("--leads", type=Path, metavar="FILE", help="a cues.csv, to start from a lead")
    add("--lead", default="cue 1", help="the lead to start from; default: %(default)s")
    add("--answers", type=Path, metavar="FILE", help="saved answers that are not in --out")
    add(
        "--encoder",
        default=DEFAULT_ENCODER,
        metavar="NAME",
        help="the network that describes the images; default: %(default)s",
    )
    add("--n-questions", type=int, default=20, help="on a page; default: %(default)s")
    add_device_flag(add)
    add("--out", type=Path, default="teach", metavar="DIR", help="write here; default: %(default)s")


def run(arguments: argparse.Namespace) -> int:
    """Learn the cue from the answers so far, and write the next page of questions."""
    faults = Faults()
    _check_flags(arguments, faults)
    with faults:
        output = Output(arguments, ANSWERS_FILE, FEATURES_FILE, QUESTIONS_FILE, CUE_FILE)
    with faults:
        rows = read_rows(arguments, parts=list(folder_parts(arguments)), needs_label=False)
    faults.raise_any()

    folder = output.files.folder
    data = load_rows(arguments, rows)
    keys = pd.Index(data.origin.keys(data.text[arguments.image]))

    answers = _collect_answers(arguments, data, keys.to_series(), folder)
    codes = answers["answer"].map(ANSWER_CODES).reindex(keys, fill_value=UNANSWERED).to_numpy()
    n_yes = np.sum(codes == YES)
    n_no = np.sum(codes == NO)
    # A skipped image has no answer, and is not asked about again either.
    unasked_rows = np.flatnonzero(~keys.isin(answers.index))

    if n_yes >= MIN_EXAMPLES:
        detector = _fit_detector(arguments, data, codes, folder / FEATURES_FILE)
        question_rows = _questions_from_detector(arguments, detector, data, unasked_rows)
    else:
        detector = None
        question_rows = _questions_from_lead(arguments, keys, unasked_rows)
    page = _questions_page(arguments.name, folder, data, keys, question_rows)

    with output.writing() as scratch:
        write_text(page, scratch / QUESTIONS_FILE)
        if len(answers) > 0:
            write_csv(answers, scratch / ANSWERS_FILE)
        if detector is not None:
            write_descriptions(detector._known, arguments.encoder, scratch / FEATURES_FILE)
            if detector.has_skill_:
                cue_table = _cue_table(arguments.name, detector, data, codes, keys)
                write_csv(cue_table, scratch / CUE_FILE)

    print(f"Answers so far: {n_yes} yes, {n_no} no.")
    if detector is not None and detector.has_skill_:
        cue_path = arguments.out / CUE_FILE
        print(f"Its AUC is about {detector.auc_:.2f}. Column, for --join: {cue_path}")
    print(f"Questions: {arguments.out / QUESTIONS_FILE}")
    return 0


def _check_flags(arguments: argparse.Namespace, faults: Faults) -> None:
    with faults:
        require(arguments, "name")
        if not arguments.name[0].isalnum():
            raise ValueError("--name must start with a letter or a digit.")
    with faults:
        check_number("--n-questions", arguments.n_questions, 1, integer=True)
    if arguments.embeddings:
        faults.add("teach asks about images. Pass --image in place of --embeddings.")


def _collect_answers(
    arguments: argparse.Namespace, data: Bunch, keys: pd.Series, folder: Path
) -> pd.DataFrame:
    """Merge ``--examples``, the answers of earlier runs, and those saved from the page since."""
    examples = examples_as_answers(keys.iloc[_example_rows(arguments, data)], arguments.name)
    paths = [*folder.glob(ANSWERS_FILE), *sorted(folder.glob("answers*.csv"))]
    if arguments.answers:
        paths.append(arguments.answers)
    answers = read_answers(paths, examples, arguments.name, keys)

    n_unused = (~answers.index.isin(keys)).sum()
    if n_unused > 0:
        print(
            f"{n_unused:,} answers are about other images than these, whatever their files' names. "
            "They are kept, and not used."
        )
    return answers


def _example_rows(arguments: argparse.Namespace, data: Bunch) -> list[int]:
    """Find ``--examples`` by their names in the table, or by their paths from here."""
    names = data.text[arguments.image]
    row_by_name = {name: row for row, name in enumerate(names)}
    row_by_path = {path: row for row, path in enumerate(data.origin.paths(names))}
    rows = {
        example: row_by_name.get(example, row_by_path.get(Path(example).resolve()))
        for example in arguments.examples
    }
    missing = [example for example, row in rows.items() if row is None]
    if missing:
        raise ValueError(
            f"--examples names {listing(missing)}, unlike the images' {listing(names, 2)}."
        )
    return [row for row in rows.values() if row is not None]


def _fit_detector(
    arguments: argparse.Namespace, data: Bunch, codes: np.ndarray, features_path: Path
) -> CueDetector:
    """Fit a detector to the answers, on the features of an earlier run if there are any."""
    from skshortcut.discovery import CueDetector

    detector = CueDetector(arguments.encoder, device=arguments.device)
    descriptions = read_descriptions(features_path, arguments.encoder)
    if descriptions is not None:
        detector._known = descriptions
    detector.fit(data.X, codes, data.groups, labels=data.y)
    return detector


def _questions_from_detector(
    arguments: argparse.Namespace, detector: CueDetector, data: Bunch, unasked_rows: np.ndarray
) -> np.ndarray:
    """Return the rows whose answers would teach the detector most."""
    if len(unasked_rows) == 0:
        return unasked_rows
    return unasked_rows[detector.query(data.X[unasked_rows], arguments.n_questions)]


def _questions_from_lead(
    arguments: argparse.Namespace, keys: pd.Index, unasked_rows: np.ndarray
) -> np.ndarray:
    """Return the rows in which ``--lead`` is strongest, for a person to say which have the cue."""
    if arguments.leads is None:
        raise ValueError(f"Pass {MIN_EXAMPLES} or more --examples, or --leads to find some.")
    with prefix_errors("--leads"):
        leads = read_table(arguments.leads, [IMAGE_KEY, arguments.lead]).drop_duplicates(IMAGE_KEY)
        strengths = pd.to_numeric(with_decimal_points(leads[arguments.lead]))
        lead_keys = complete_keys(leads[IMAGE_KEY], keys.to_series(), arguments.leads)
        strengths = strengths.set_axis(lead_keys).reindex(keys)
        if strengths.isna().all():
            raise ValueError("it has none of these images.")
    strongest_first = np.argsort(-strengths.to_numpy()[unasked_rows], kind="stable")
    return unasked_rows[strongest_first[: arguments.n_questions]]


def _questions_page(cue: str, folder: Path, data: Bunch, keys: pd.Index, rows: np.ndarray) -> str:
    """Return the HTML of a page that asks whether the images of these rows have the cue."""
    from skshortcut.images import open_images
    from skshortcut.reports._internal import questions_page

    # The browser stores unsaved answers under this id, apart from those of other cues and folders.
    task_id = xxhash.xxh3_64_hexdigest(f"{cue} {folder}".encode())
    return questions_page(cue, task_id, keys[rows].tolist(), open_images(data.X).take(rows))


def _cue_table(
    cue: str, detector: CueDetector, data: Bunch, codes: np.ndarray, keys: pd.Index
) -> pd.DataFrame:
    """Say of each image whether it has the cue. A person's answer overrules the detector."""
    scores = detector.decision_function(data.X)
    has_cue = np.where(codes == UNANSWERED, scores > 0, codes)
    columns = {cue: has_cue, f"{cue} score": scores.round(4)}
    return pd.DataFrame(columns, index=keys.rename(IMAGE_KEY))
