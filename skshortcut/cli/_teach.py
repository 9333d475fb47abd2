"""Learn from a few examples which images have a cue, such as a ruler."""

from __future__ import annotations

import argparse
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.files import write_csv, write_text
from skshortcut._utils.validation import check_number, listing
from skshortcut.cli._answers import (
    ANSWER_CODES,
    FORMAT_VERSION,
    NO,
    UNANSWERED,
    YES,
    Task,
    examples_as_answers,
    is_example,
    read_answers,
    read_descriptions,
    read_task,
    write_descriptions,
    write_task,
)
from skshortcut.cli._errors import Faults, prefix_errors
from skshortcut.cli._flags import (
    FILES_GROUP,
    add_channels_flag,
    add_device_flag,
    add_out_flag,
    add_table_flags,
    require,
)
from skshortcut.cli._folder import folder_parts
from skshortcut.cli._help import CommandParser
from skshortcut.cli._keys import IMAGE_KEY, complete_keys
from skshortcut.cli._output import Output
from skshortcut.cli._table import load_rows, read_rows
from skshortcut.datasets._internal import read_table, with_decimal_points
from skshortcut.discovery._internal import DEFAULT_ENCODER, MIN_EXAMPLES
from skshortcut.exceptions import DataWarning

if TYPE_CHECKING:
    from skshortcut.discovery import CueDetector

# Every answer so far. It merges the files that the page saves, which are named answers-*.csv.
TAUGHT_FILE = "taught.csv"
FEATURES_FILE = "features.npz"
QUESTIONS_FILE = "questions.html"
CUE_FILE = "cue.csv"
TASK_FILE = "task.json"
OUTPUT_FILES = (TAUGHT_FILE, FEATURES_FILE, QUESTIONS_FILE, CUE_FILE, TASK_FILE)


def add_arguments(parser: CommandParser) -> None:
    """Add the flags of ``teach``."""
    parser.introduce(
        examples=[
            "lesions/ --name ruler\n--examples benign/12.jpg benign/40.jpg melanoma/7.jpg ...",
            "--config audit/config.toml --name ruler\n--leads audit/cues.csv --lead 'cue 1'",
        ],
        usual_flags=[
            "folder",
            "--table",
            "--image",
            "--name",
            "--examples",
            "--leads",
            "--lead",
            "--answers",
            "--out",
        ],
        notes="Open questions.html, answer the questions, and press Save. Move the file that the "
        "browser downloads into --out. Then run the same command again, as often as you like.",
    )
    add_table_flags(parser)
    add_channels_flag(parser.group(FILES_GROUP))

    add = parser.group("teaching")
    add("--name", help="The name of the cue, such as ruler.")
    add(
        "--examples",
        nargs="+",
        default=[],
        metavar="FILE",
        help=f"{MIN_EXAMPLES} or more images that have the cue. They replace the examples of "
        "earlier runs.",
    )
    add(
        "--leads",
        type=Path,
        metavar="FILE",
        help="In place of --examples: the cues.csv that audit or discover wrote, to start from one "
        "of its leads.",
    )
    add("--lead", default="cue 1", help="The lead to start from. Default: %(default)s.")
    add(
        "--answers",
        type=Path,
        metavar="PATH",
        help="Saved answers that are not in --out: a file, or a folder such as ~/Downloads. From a "
        "folder, only the files that this cue's pages saved are read.",
    )
    add(
        "--encoder",
        default=DEFAULT_ENCODER,
        metavar="NAME",
        help="The pretrained network that extracts the images' features. Default: %(default)s.",
    )
    add(
        "--n-questions",
        type=int,
        default=20,
        metavar="N",
        help="The number of images to ask about on each page. Default: %(default)s.",
    )
    add_device_flag(add)
    add_out_flag(add, "teach")


def run(arguments: argparse.Namespace) -> int:
    """Learn the cue from the answers so far, and write the next page of questions."""
    faults = Faults()
    _check_flags(arguments, faults)
    with faults:
        output = Output(arguments, *OUTPUT_FILES)
    with faults:
        table_rows = read_rows(arguments, parts=list(folder_parts(arguments)), needs_label=False)
    faults.raise_any()

    folder = output.files.folder
    data = load_rows(arguments, table_rows)
    keys = pd.Index(data.origin.keys(data.text[arguments.image]))

    task = read_task(folder / TASK_FILE, arguments.name, folder / TAUGHT_FILE)
    answers = _collect_answers(arguments, data, keys, folder, task)
    _warn_of_missing_answers(task, answers, keys, folder)
    code_by_key = answers["answer"].map(ANSWER_CODES)
    answer_codes = code_by_key.reindex(keys, fill_value=UNANSWERED).to_numpy()
    n_yes = np.sum(answer_codes == YES)
    n_no = np.sum(answer_codes == NO)

    # A skipped image is not asked about again, and one that is listed twice is shown once.
    was_asked = keys.isin(answers.index)
    asked_rows = np.flatnonzero(was_asked & ~keys.duplicated())
    unasked_rows = np.flatnonzero(~was_asked & ~keys.duplicated())
    if n_yes >= MIN_EXAMPLES:
        detector = _fit_detector(arguments, data, answer_codes, folder / FEATURES_FILE)
        question_rows = _questions_from_detector(arguments, detector, data, unasked_rows)
    elif arguments.leads is not None:
        detector = None
        question_rows = _questions_from_lead(arguments, keys, unasked_rows)
    else:
        raise ValueError(
            f"The cue needs {MIN_EXAMPLES} or more images with a yes, and has {n_yes}. Pass more "
            "--examples, or --leads to find some."
        )

    task = replace(
        task,
        round=task.round + 1,
        questions=keys[question_rows].tolist(),
        has_answers=len(answers) > 0,
    )
    shown_rows = np.concatenate([question_rows, _latest_first(asked_rows, keys, answers)])
    page = _questions_page(task, folder, data, keys, shown_rows, answers)

    with output.writing() as scratch:
        write_text(page, scratch / QUESTIONS_FILE)
        write_task(task, scratch / TASK_FILE)
        if task.has_answers:
            write_csv(answers, scratch / TAUGHT_FILE)
        if detector is not None:
            write_descriptions(detector._descriptions, arguments.encoder, scratch / FEATURES_FILE)
            if detector.has_skill_:
                cue_table = _cue_table(arguments.name, detector, data, answer_codes, keys)
                write_csv(cue_table, scratch / CUE_FILE)

    print(f"Answers so far: {n_yes} yes, {n_no} no.")
    if detector is not None and detector.has_skill_:
        cue_path = arguments.out / CUE_FILE
        print(f"The detector's AUC is about {detector.auc_:.2f}. Column, for --join: {cue_path}")
    print(f"Questions: {arguments.out / QUESTIONS_FILE}")
    return 0


def _check_flags(arguments: argparse.Namespace, faults: Faults) -> None:
    with faults:
        require(arguments, "name")
        # The page saves the name as it is, and a spreadsheet would run one such as "=ruler".
        if not arguments.name[0].isalnum():
            raise ValueError("--name must start with a letter or a digit.")
    with faults:
        check_number("--n-questions", arguments.n_questions, 1, integer=True)
    if arguments.embeddings:
        faults.add("teach asks about images. Pass --image in place of --embeddings.")


def _collect_answers(
    arguments: argparse.Namespace, data: Bunch, keys: pd.Index, folder: Path, task: Task
) -> pd.DataFrame:
    """Merge the answers of earlier runs, ``--examples``, and those saved from the page since."""
    cue = arguments.name
    example_keys = keys[_example_rows(arguments, data)]
    examples = examples_as_answers(example_keys, cue)

    no_answers = examples.iloc[:0]
    taught_files = folder.glob(TAUGHT_FILE)  # none in the first run
    taught = read_answers(taught_files, no_answers, cue, keys.to_series())
    # --examples replaces only the earlier examples that are among this run's images.
    is_earlier_example = is_example(taught) & taught.index.isin(keys)
    if arguments.examples:
        taught = taught[~is_earlier_example]
    elif is_earlier_example.any():
        print("The examples of an earlier run are kept. Pass --examples to replace them.")

    earlier = pd.concat([taught.reset_index(), examples])
    answers = read_answers(_saved_files(arguments, folder, task), earlier, cue, keys.to_series())

    is_overruled = answers.loc[example_keys, "answer"] != "yes"
    if is_overruled.any():
        print(
            f"The page's answer is no or skip for {is_overruled.sum():,} of the --examples, and "
            "that answer counts."
        )
    n_unused = (~answers.index.isin(keys)).sum()
    if n_unused > 0:
        print(
            f"Some answers ({n_unused:,}) are about images that are not in this run, or whose "
            "files have changed. They are kept, and not used."
        )
    return answers


def _saved_files(arguments: argparse.Namespace, folder: Path, task: Task) -> list[Path]:
    """List the files of answers that a person has put in ``--out``, or named by ``--answers``."""
    paths = sorted(folder.glob("answers*.csv"))
    if arguments.answers is None:
        return paths
    source = arguments.answers.expanduser()
    if source.is_dir():
        return [*paths, *sorted(source.glob(f"{task.file_prefix}*.csv"))]
    return [*paths, source]


def _warn_of_missing_answers(
    task: Task, answers: pd.DataFrame, keys: pd.Index, folder: Path
) -> None:
    """Say if answers to the last page have not arrived, as when their file is still in Downloads.

    The command knows only what it asked. The next page also knows what was answered in its
    browser, so it notices a correction that was left behind too.
    """
    questions = keys.intersection(task.questions)
    n_missing = len(questions.difference(answers.index))
    if n_missing > 0:
        warnings.warn(
            f"No answer has arrived for {n_missing} of the last page's {len(questions)} questions. "
            f"If you saved answers, move {task.file_prefix}*.csv from your browser's downloads "
            f"folder into {folder}, or pass that downloads folder as --answers. Then run the "
            "command again.",
            DataWarning,
            stacklevel=2,
        )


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
            f"--examples names {listing(missing)}, which cannot be found among the images. Those "
            f"have names such as {listing(names, 2)}."
        )
    return [row for row in rows.values() if row is not None]


def _fit_detector(
    arguments: argparse.Namespace, data: Bunch, answer_codes: np.ndarray, features_path: Path
) -> CueDetector:
    """Fit a detector to the answers, on the features of an earlier run if there are any."""
    from skshortcut.discovery import CueDetector

    detector = CueDetector(arguments.encoder, device=arguments.device)
    descriptions = read_descriptions(features_path, arguments.encoder)
    if descriptions is not None:
        detector._descriptions = descriptions
    detector.fit(data.X, answer_codes, data.groups, labels=data.y)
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
    with prefix_errors("--leads"):
        leads = read_table(arguments.leads, [IMAGE_KEY, arguments.lead]).drop_duplicates(IMAGE_KEY)
        strengths = pd.to_numeric(with_decimal_points(leads[arguments.lead]))
        lead_keys = complete_keys(leads[IMAGE_KEY], keys.to_series(), arguments.leads)
        strengths = strengths.set_axis(lead_keys).reindex(keys)
        if strengths.isna().all():
            raise ValueError("it has none of these images.")
    strongest_first = np.argsort(-strengths.to_numpy()[unasked_rows], kind="stable")
    return unasked_rows[strongest_first[: arguments.n_questions]]


def _latest_first(rows: np.ndarray, keys: pd.Index, answers: pd.DataFrame) -> np.ndarray:
    """Sort the rows of answered images, so that the last round comes first and examples last."""
    times = answers.loc[keys[rows], "time"].to_numpy()
    return rows[np.argsort(-times, kind="stable")]


def _questions_page(
    task: Task, folder: Path, data: Bunch, keys: pd.Index, rows: np.ndarray, answers: pd.DataFrame
) -> str:
    """Return the HTML of a page that shows the images of these rows, and any answers about them."""
    from skshortcut.images import open_images
    from skshortcut.reports._internal import questions_page

    return questions_page(
        task.cue,
        keys[rows].tolist(),
        open_images(data.X).take(rows),
        answers,
        round_number=task.round,
        folder_name=folder.resolve().name,  # not its path, since the page may be sent to others
        file_prefix=task.file_prefix,
        format_version=FORMAT_VERSION,
    )


def _cue_table(
    cue: str, detector: CueDetector, data: Bunch, answer_codes: np.ndarray, keys: pd.Index
) -> pd.DataFrame:
    """Say of each image whether it has the cue. A person's answer overrules the detector."""
    scores = detector.decision_function(data.X)
    detected = np.where(scores > 0, YES, NO)
    has_cue = np.where(answer_codes == UNANSWERED, detected, answer_codes)
    columns = {cue: has_cue, f"{cue} score": scores.round(4)}
    return pd.DataFrame(columns, index=keys.rename(IMAGE_KEY))
