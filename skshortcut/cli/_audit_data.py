"""Audit a table, with its images or embeddings, before any model is trained on it."""

import argparse

import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.files import write_csv
from skshortcut.cli._auditing import EXIT_CODES
from skshortcut.cli._flags import add_report_flags, add_table_flags
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._table import attribute_columns, attribute_names, read_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Without --image or --embeddings, the table alone is audited. Exit codes: 0, clear; 2, bad "
        "input; 3, flagged; 5, open."
    )
    add = add_table_flags(parser)
    add("--labels", nargs="+", metavar="COLUMN", help="a column of 0 and 1 for each finding")
    add("--split", metavar="COLUMN", help="each image's part, such as train or test")
    add("--channels", type=int, choices=(1, 3), help="to read the files with")
    add = add_report_flags(parser, "audit-data")
    add("--identifiers", action="store_true", help="put the files in copies.csv")
    add("--require", nargs="+", default=[], metavar="ATTRIBUTE", help="only these must be low")


def run(arguments: argparse.Namespace) -> int:
    from skshortcut.audit import DatasetAudit

    output = Output(arguments, "report.html", "report.json", "copies.csv")
    data = read_data(arguments, needs_images=False)
    attributes = attribute_names(arguments)
    names = report_names(arguments, data.y, attributes)
    split = data.text[arguments.split].to_numpy() if arguments.split else None
    audit = DatasetAudit(require=arguments.require)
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
        write_csv(_copies_by_line(arguments, data, audit.copies_), folder / "copies.csv")
    table = audit.risks_[["auc_alone", "auc_visible", "risk"]]
    if len(table):
        print(table.to_string(float_format="{:.2f}".format, na_rep=""))
    page = audit.summary(**names)["first_page"]
    print(page["headline"], *page["next"][:1], sep="\n")
    print(f"Report: {arguments.out / 'report.html'}")
    return EXIT_CODES[audit.decision_]


def _copies_by_line(
    arguments: argparse.Namespace, data: Bunch, copies: pd.DataFrame
) -> pd.DataFrame:
    """Name the two images of each pair by their lines in the table and, if asked, their files."""
    for column in ("row", "other"):
        if arguments.identifiers and arguments.image:
            copies[f"{column} file"] = data.text[arguments.image].to_numpy()[copies[column]]
        copies[column] = data.text.index[copies[column]]
    return copies.rename(columns={"row": "line"}).set_index("line")
