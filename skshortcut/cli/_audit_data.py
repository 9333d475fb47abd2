"""Audit a folder, or a table with its images or embeddings, before any model is trained on it."""

import argparse

import pandas as pd

from skshortcut._utils.files import write_csv
from skshortcut.cli._auditing import EXIT_CODES
from skshortcut.cli._errors import Faults
from skshortcut.cli._flags import (
    add_bags_flag,
    add_channels_flag,
    add_report_flags,
    add_table_flags,
)
from skshortcut.cli._folder import PART_COLUMN, folder_parts
from skshortcut.cli._model import bags_option
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._table import attribute_columns, attribute_names, load_rows, read_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Without --image or --embeddings, the table alone is audited. Exit codes: 0, clear; 2, bad "
        "input; 3, flagged; 5, open."
    )
    add = add_table_flags(parser)
    add("--labels", nargs="+", metavar="COLUMN", help="a column of 0 and 1 for each finding")
    add("--split", metavar="COLUMN", help="has each image's part, such as train or test")
    add_channels_flag(add)
    add_bags_flag(add)
    add = add_report_flags(parser, "audit-data")
    add("--identifiers", action="store_true", help="put the files in copies.csv")
    add("--require", nargs="+", default=[], metavar="ATTRIBUTE", help="only these must be low")


def run(arguments: argparse.Namespace) -> int:
    from skshortcut.audit import DatasetAudit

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
    table = audit.risks_[["auc_alone", "auc_visible", "risk"]]
    if len(table):
        print(table.to_string(float_format="{:.2f}".format, na_rep=""))
    page = audit.summary(**names)["first_page"]
    print(page["headline"], *page["next"][:1], sep="\n")
    if len(audit.copies_) > 0:
        print(f"Copies: {arguments.out / 'copies.csv'}")
    print(f"Report: {arguments.out / 'report.html'}")
    return EXIT_CODES[audit.decision_]


def copies_by_line(
    arguments: argparse.Namespace, cells: pd.DataFrame, copies: pd.DataFrame
) -> pd.DataFrame:
    """Name the two images of each pair by their lines in the table and, if asked, their files.

    A folder's lines count its images in sorted order.
    """
    for column in ("row", "other"):
        if arguments.folder:
            copies[f"{column} part"] = cells[PART_COLUMN].to_numpy()[copies[column]]
        if arguments.identifiers and arguments.image:
            copies[f"{column} file"] = cells[arguments.image].to_numpy()[copies[column]]
        copies[column] = cells.index[copies[column]]
    return copies.rename(columns={"row": "line"}).set_index("line")
