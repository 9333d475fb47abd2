"""Audit one model, or its saved scores, on a folder or a table of images, and write a report."""

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.cluster import on_cluster
from skshortcut._utils.files import write_csv
from skshortcut.audit import ShortcutAudit
from skshortcut.audit._internal import Verdict
from skshortcut.cli._auditing import (
    EXIT_CODES,
    add_decision_flags,
    audit_with_source,
    check_classes,
    check_flags,
    try_model,
)
from skshortcut.cli._cues import CUES_FILE, cues_table, read_val
from skshortcut.cli._errors import Faults, prefix_errors
from skshortcut.cli._flags import add_bags_flag, add_model_flags, add_report_flags, add_table_flags
from skshortcut.cli._folder import folder_parts, held_out_part
from skshortcut.cli._folder_audit import audit_folder
from skshortcut.cli._model import read_model
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._regions import (
    add_encoder_flag,
    check_region_flags,
    fitted_segmenter,
    segmenter_if_possible,
)
from skshortcut.cli._table import Rows, attribute_names, load_rows, read_rows

FILES = ("report.html", "report.json", "images.csv", "review.csv", CUES_FILE, "copies.csv")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit codes: 0, clear; 2, bad input; 3, flagged; 4, no verdict, since the model does not "
        "perform; 5, open: nothing is shown, and something is not ruled out."
    )
    add_model_flags(parser)
    add = add_table_flags(parser)
    add_bags_flag(add)
    add("--labels", nargs="+", metavar="COLUMN", help="a column of 0 and 1 for each finding")
    add("--scores", nargs="+", metavar="COLUMN", help="saved outputs, in place of model and images")
    add("--covariates", nargs="+", default=[], metavar="COLUMN", help="stage, lesion size, ...")
    add("--masks", metavar="COLUMN", help="files that are non-zero on the anatomy")
    add(
        "--train-table",
        type=Path,
        metavar="FILE",
        help="the training images, to leave out any that are here too; default: FOLDER's train",
    )
    add("--scheduler", metavar="ADDRESS", help="share the images among this Dask cluster's workers")

    add = parser.add_argument_group(
        "the regions, which are examined by default if there are no --attributes"
    ).add_argument
    add_encoder_flag(add)
    add(
        "--anatomy",
        nargs="+",
        type=int,
        metavar="REGION",
        help="the numbers of a report's regions that are the anatomy; all else must not be read",
    )

    add = add_report_flags(parser, "audit")
    add_decision_flags(add)
    add("--thumbnails", action="store_true", help="show images in report.html")
    add("--identifiers", action="store_true", help="put patients and files in the .csv files")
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
    faults = Faults()
    _check_combinations(arguments, faults)
    with faults:
        check_region_flags(arguments, arguments.anatomy or [], "--anatomy")
    with faults:
        output = Output(arguments, *FILES)
    with faults:
        check_flags(arguments)
    with faults:
        model = read_model(arguments) if arguments.model else None
    with faults:
        rows = read_rows(arguments)
        with faults:
            names = report_names(arguments, rows.y, attribute_names(arguments))
        with faults:
            check_classes(arguments, rows.y)
        training_rows = _training_rows(arguments)
    faults.raise_any()

    data = load_rows(arguments, rows)
    if model is not None:
        try_model(arguments, model, data)
    train = None if training_rows is None else load_rows(arguments, training_rows)
    may_have_leads = model is not None and not arguments.labels
    val = read_val(arguments, data) if may_have_leads else None

    segmenter = _find_regions(arguments, data)
    tables = {}
    found_in_data: list[str] = []
    if arguments.folder and rows.reads_images and not arguments.train_table:
        found_in_data, tables["copies.csv"], X_train = audit_folder(arguments, data, train, names)
        if train is not None:
            train.X = X_train

    with ExitStack() as cluster:
        with prefix_errors("--scheduler"):
            cluster.enter_context(on_cluster(arguments.scheduler))
        audited = data.scores if model is None else model
        audit, source = audit_with_source(
            arguments, audited, data, train, segmenter=segmenter, found_in_data=found_in_data
        )
        if may_have_leads and source.subject.kind == "module":
            tables[CUES_FILE] = _cues(arguments, data, val, audit, source)

    with output.writing() as folder:
        audit.to_html(folder / "report.html", thumbnails=arguments.thumbnails, **names)
        if isinstance(audit, ShortcutAudit):
            write_csv(audit.review_list(), folder / "review.csv")
        audit.to_json(folder / "report.json", **names)
        audit.to_csv(folder / "images.csv", identifiers=arguments.identifiers)
        for name, table in tables.items():
            write_csv(table, folder / name)
    for sentence in found_in_data:
        print(sentence)
    _print_result(audit, names)
    print(f"Report: {arguments.out / 'report.html'}")
    return EXIT_CODES[audit.decision_]


def _check_combinations(arguments: argparse.Namespace, faults: Faults) -> None:
    if bool(arguments.scores) == bool(arguments.model):
        faults.add("Pass --model with its images, or --scores with a column of its outputs.")
    if arguments.scores and (arguments.masks or arguments.thumbnails):
        faults.add("--masks and --thumbnails need --model, since --scores reads no images.")
    if arguments.anatomy and arguments.masks:
        faults.add("Pass the anatomy as regions with --anatomy, or as files with --masks.")
    if arguments.bags and arguments.masks:
        faults.add("--masks needs pixels, and --bags has none.")


def _find_regions(arguments: argparse.Namespace, data: Bunch) -> Any:
    """Return a fitted segmenter if regions are wanted. With ``--anatomy``, set ``data.masks``."""
    if arguments.anatomy:
        from skshortcut.discovery._internal import RegionMasks  # which imports torch

        segmenter: Any = fitted_segmenter(arguments, data)
        data.masks = RegionMasks(segmenter, data.X, arguments.anatomy)
        return segmenter
    if arguments.encoder is None and attribute_names(arguments):
        return None
    return segmenter_if_possible(arguments, data)


def _training_rows(arguments: argparse.Namespace) -> Rows | None:
    """Read ``--train-table`` or else a folder's train, if there is either."""
    if arguments.train_table:
        return read_rows(arguments, "train_table", is_training_table=True)
    if "train" in folder_parts(arguments):
        print(f"Auditing on {held_out_part(arguments)}, and checking it against train for copies.")
        return read_rows(arguments, parts=["train"], is_training_table=True)
    return None


def _cues(
    arguments: argparse.Namespace, data: Bunch, val: Bunch | None, audit: ShortcutAudit, source: Any
) -> pd.DataFrame:
    from skshortcut.audit._internal import lead_strengths  # which imports torch

    measure = partial(lead_strengths, audit._result, source)
    return cues_table(arguments, data, measure(), val, measure)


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
