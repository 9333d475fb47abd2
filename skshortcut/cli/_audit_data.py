"""Audit a folder, or a table with its images or embeddings, before any model is trained on it."""

import argparse

import pandas as pd

from skshortcut._utils.files import write_csv
from skshortcut.cli._auditing import EXIT_CODES
from skshortcut.cli._errors import Faults
from skshortcut.cli._flags import (
    DECISION_GROUP,
    FILES_GROUP,
    add_bags_flag,
    add_channels_flag,
    add_findings_flag,
    add_report_flags,
    add_table_flags,
)
from skshortcut.cli._folder import PART_COLUMN, folder_parts
from skshortcut.cli._help import CommandParser
from skshortcut.cli._model import bags_option
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._table import attribute_columns, attribute_names, load_rows, read_rows
from skshortcut.reports._internal import page_as_text


def add_arguments(parser: CommandParser) -> None:
    """Add the flags of ``audit-data``."""
    parser.introduce(
        examples=[
            "xrays/",
            "--table all.csv --image file --label finding\n"
            "--group patient --attributes site sex --split split",
        ],
        usual_flags=[
            *("folder", "--table", "--image", "--label", "--group", "--attributes"),
            *("--split", "--out"),
        ],
        notes="Without --image or --embeddings, only the table's columns are audited. The exit "
        "code is 0 if the data are clear, 2 if the input is at fault, 3 if the data are flagged, "
        "and 5 if the decision is open.",
    )
    add = add_table_flags(parser)
    add_findings_flag(add)
    add(
        "--split",
        metavar="COLUMN",
        help="The column with each image's split, such as train or test. The audit then looks for "
        "patients and images that are in more than one.",
    )

    add = parser.group(FILES_GROUP)
    add_channels_flag(add)
    add_bags_flag(add)

    add = parser.group(DECISION_GROUP)
    add(
        "--require",
        nargs="+",
        default=[],
        metavar="ATTRIBUTE",
        help="The attributes whose risk must be low for the data to be clear. Default: all.",
    )

    add = add_report_flags(parser, "audit-data")
    add("--identifiers", action="store_true", help="Include file names in copies.csv.")


def run(arguments: argparse.Namespace) -> int:
    """Audit the data, write the report, and return the exit code of the decision."""
    from skshortcut.audit import DatasetAudit  # which imports torch

    attributes = attribute_names(arguments)
    faults = Faults()
    with faults:
        output = Output(arguments, "report.html", "report.json", "copies.csv")
    with faults:
        parts = list(folder_parts(arguments))
        rows = read_rows(arguments, parts=parts, needs_images=False)
        names = report_names(arguments, rows.y, attributes)
    faults.raise_any()

    data = load_rows(arguments, rows)
    split_column = arguments.split or (PART_COLUMN if len(parts) > 1 else None)
    split = data.text[split_column].to_numpy() if split_column else None
    audit = DatasetAudit(require=arguments.require, **bags_option(arguments))
    audit.fit(
        data.get("X"),
        data.y,
        attribute_columns(arguments, data, attributes),
        data.groups,
        split=split,
    )

    with output.writing() as folder:
        audit.to_html(folder / "report.html", **names)
        audit.to_json(folder / "report.json", **names)
        write_csv(copies_by_line(arguments, data.text, audit.copies_), folder / "copies.csv")
    print(page_as_text(audit.summary(**names)["first_page"]), end="\n\n")
    if len(audit.copies_) > 0:
        print(f"Copies: {arguments.out / 'copies.csv'}")
    print(f"Report: {arguments.out / 'report.html'}")
    return EXIT_CODES[audit.decision_]


def copies_by_line(
    arguments: argparse.Namespace, cells: pd.DataFrame, copies: pd.DataFrame
) -> pd.DataFrame:
    """Name the two images of each pair by their lines in the table and, if asked, their files.

    A folder's lines count its images in sorted order. ``copies`` is changed in place.
    """
    for column in ("row", "other"):
        if arguments.folder:
            copies[f"{column} part"] = cells[PART_COLUMN].to_numpy()[copies[column]]
        if arguments.identifiers and arguments.image:
            copies[f"{column} file"] = cells[arguments.image].to_numpy()[copies[column]]
        copies[column] = cells.index[copies[column]]
    return copies.rename(columns={"row": "line"}).set_index("line")
