"""Audit a table, with its images or embeddings, before any model is trained on it."""

import argparse

from skshortcut._utils.files import write_csv
from skshortcut.cli._auditing import EXIT_CODES
from skshortcut.cli._flags import add_report_flags, add_table_flags
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._table import attribute_names, columns_of, read_data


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
    data, named = read_data(arguments, needs_images=False), attribute_names(arguments)
    names = report_names(arguments, data.y, named)
    audit = DatasetAudit(require=arguments.require).fit(
        data.get("X"),
        data.y,
        columns_of(arguments, data, named),
        data.groups,
        split=arguments.split and data.text[arguments.split].to_numpy(),
    )
    copies = audit.copies_.copy()
    for side in ("row", "other"):
        if arguments.identifiers and arguments.image:
            copies[f"{side} file"] = data.text[arguments.image].to_numpy()[copies[side]]
        copies[side] = data.text.index[copies[side]]
    with output.writing() as folder:
        audit.to_html(folder / "report.html", **names)
        audit.to_json(folder / "report.json", **names)
        write_csv(copies.rename(columns={"row": "line"}).set_index("line"), folder / "copies.csv")
    if len(table := audit.risks_[["auc_alone", "auc_visible", "risk"]]):
        print(table.to_string(float_format="{:.2f}".format, na_rep=""))
    page = audit.summary(**names)["first_page"]
    print(page["headline"], *page["next"][:1], f"Report: {arguments.out / 'report.html'}", sep="\n")
    return EXIT_CODES[audit.decision_]
