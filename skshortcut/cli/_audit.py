"""Audit one model, or its saved scores, on a table of images, and write a report."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from skshortcut._utils.cluster import on_cluster
from skshortcut._utils.files import write_csv
from skshortcut.audit import ShortcutAudit
from skshortcut.audit._internal import Verdict
from skshortcut.cli._auditing import EXIT_CODES, add_decision_flags, check_flags, fitted_audit
from skshortcut.cli._errors import prefix_errors
from skshortcut.cli._flags import add_model_flags, add_report_flags, add_table_flags
from skshortcut.cli._model import read_model
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._table import attribute_names, read_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit codes: 0, clear; 2, bad input; 3, flagged; 4, no verdict, since the model does not "
        "perform; 5, open: nothing is shown, and something is not ruled out."
    )
    add_model_flags(parser)
    add = add_table_flags(parser)
    add("--labels", nargs="+", metavar="COLUMN", help="a column of 0 and 1 for each finding")
    add("--scores", nargs="+", metavar="COLUMN", help="saved outputs, in place of model and images")
    add("--covariates", nargs="+", default=[], metavar="COLUMN", help="stage, lesion size, ...")
    add("--masks", metavar="COLUMN", help="files that are non-zero on the anatomy")
    add(
        "--train-table",
        type=Path,
        metavar="FILE",
        help="the training images, to look for overlap",
    )
    add("--scheduler", metavar="ADDRESS", help="share the images among this Dask cluster's workers")

    add = add_report_flags(parser, "audit")
    add_decision_flags(add)
    add("--thumbnails", action="store_true", help="show images in report.html")
    add("--identifiers", action="store_true", help="put patients and files in images.csv")
    add(
        "--fail-on",
        nargs="+",
        choices=[verdict.value for verdict in Verdict],
        default=[],
        metavar="VERDICT",
        help="flag these too",
    )
    add(
        "--require", nargs="+", default=[], metavar="ATTRIBUTE", help="only these must be ruled out"
    )
    add(
        "--max-gap",
        type=float,
        default=0.1,
        help="in AUC, sensitivity or specificity; default: %(default)s",
    )


def run(arguments: argparse.Namespace) -> int:
    output = Output(arguments, "report.html", "report.json", "images.csv", "review.csv")
    if bool(arguments.scores) == bool(arguments.model):
        raise ValueError("Pass --model with its images, or --scores with a column of its outputs.")
    if arguments.scores and (arguments.masks or arguments.thumbnails):
        raise ValueError("--masks and --thumbnails need --model, since --scores reads no images.")
    check_flags(arguments)

    model = read_model(arguments) if arguments.model else None
    data = read_data(arguments)
    train = None
    if arguments.train_table:
        train = read_data(arguments, "train_table", is_training_table=True)
    names = report_names(arguments, data.y, attribute_names(arguments))
    with ExitStack() as cluster:
        with prefix_errors("--scheduler"):
            cluster.enter_context(on_cluster(arguments.scheduler))
        audit = fitted_audit(arguments, data.scores if model is None else model, data, train)

    with output.writing() as folder:
        if isinstance(audit, ShortcutAudit):
            audit.to_html(folder / "report.html", thumbnails=arguments.thumbnails, **names)
            write_csv(audit.review_list(), folder / "review.csv")
        else:
            audit.to_html(folder / "report.html", **names)
        audit.to_json(folder / "report.json", **names)
        audit.to_csv(folder / "images.csv", identifiers=arguments.identifiers)
    _print_result(audit, names)
    print(f"Report: {arguments.out / 'report.html'}")
    return EXIT_CODES[audit.decision_]


def _print_result(audit: Any, names: dict[str, Any]) -> None:
    """Print each finding's verdicts, then the cautions, the headline and the first step."""
    audits = {"": audit} if isinstance(audit, ShortcutAudit) else audit.audits_
    cautions = []
    for finding, finding_audit in audits.items():
        _print_verdicts(finding_audit, heading=f"{finding}: " if finding else "")
        cautions += finding_audit.checks_.warnings
    page = audit.summary(**names)["first_page"]
    print(*dict.fromkeys(cautions), page["headline"], *page["next"][:1], sep="\n")


def _print_verdicts(audit: ShortcutAudit, heading: str) -> None:
    performance = audit.performance_
    if not performance.performs:
        print(f"{heading}No verdict. {performance.message}")
        return
    print(f"{heading}AUC {performance.auc:.2f}")
    table = audit.findings_[["verdict", "evidence", "effect"]]
    if len(table):
        print(table.to_string(float_format="{:+.2f}".format, na_rep=""))
