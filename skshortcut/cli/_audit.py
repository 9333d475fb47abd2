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
from skshortcut.cli._flags import (
    DECISION_GROUP,
    FILES_GROUP,
    add_bags_flag,
    add_covariates_flag,
    add_findings_flag,
    add_model_flags,
    add_report_flags,
    add_table_flags,
)
from skshortcut.cli._folder import folder_parts, held_out_part
from skshortcut.cli._folder_audit import audit_folder
from skshortcut.cli._help import AddFlag, CommandParser
from skshortcut.cli._model import read_model
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._regions import (
    add_encoder_flag,
    check_region_flags,
    fitted_segmenter,
    segmenter_if_possible,
)
from skshortcut.cli._table import Rows, attribute_names, load_rows, read_rows
from skshortcut.reports._internal import page_as_text

OUTPUT_FILES = ("report.html", "report.json", "images.csv", "review.csv", CUES_FILE, "copies.csv")


def add_arguments(parser: CommandParser) -> None:
    """Add the flags of ``audit``."""
    parser.introduce(
        examples=[
            "xrays/ --model timm/resnet18 --checkpoint best.pt\n--preprocess published",
            "--table test.csv --image file --label finding\n"
            "--group patient --attributes site sex --model model.onnx\n"
            "--size 224 --mean 0.5 --std 0.25",
            "--table test.csv --scores score --label finding\n--group patient --attributes site",
        ],
        usual_flags=[
            *("folder", "--table", "--image", "--label", "--group", "--attributes", "--scores"),
            *("--model", "--checkpoint", "--preprocess", "--positive", "--threshold"),
            *("--out", "--thumbnails"),
        ],
        notes="The exit code is 0 if the model is clear, 2 if the input is at fault, and 3 if the "
        "model is flagged. It is 4 if there is no verdict, because the model is not shown to beat "
        "chance. It is 5 if the decision is open: no shortcut or harm is shown, but one is not "
        "ruled out.",
    )
    _add_data_flags(add_table_flags(parser))
    add_bags_flag(parser.group(FILES_GROUP))
    add_model_flags(parser)

    add = parser.group("numbered regions, which are found by default if there are no --attributes")
    add_encoder_flag(add)
    add(
        "--anatomy",
        nargs="+",
        type=int,
        metavar="REGION",
        help="The numbers of the regions that are the anatomy, from an earlier report. The model "
        "is flagged if it relies on what lies outside them.",
    )

    add_decision_flags(parser.group(DECISION_GROUP))
    _add_gate_flags(parser.group(DECISION_GROUP))

    add = add_report_flags(parser, "audit")
    add("--thumbnails", action="store_true", help="Show some of the images in report.html.")
    add(
        "--identifiers",
        action="store_true",
        help="Include patient identifiers and file names in the .csv files.",
    )
    parser.group("other flags")(
        "--scheduler",
        metavar="ADDRESS",
        help="Divide the images among the workers of the Dask cluster at this address.",
    )


def _add_data_flags(add: AddFlag) -> None:
    add_findings_flag(add)
    add(
        "--scores",
        nargs="+",
        metavar="COLUMN",
        help="In place of --model and the images: the columns with the model's saved outputs.",
    )
    add_covariates_flag(add)
    add(
        "--masks",
        metavar="COLUMN",
        help="The column of mask files, which are non-zero on the anatomy. The model is flagged if "
        "it relies on what lies outside them.",
    )
    add(
        "--train-table",
        type=Path,
        metavar="FILE",
        help="A table of the training images, so that the audit can leave out any that it shares "
        "with them. Default: FOLDER's train.",
    )


def _add_gate_flags(add: AddFlag) -> None:
    """Add the flags that make the decision stricter or more lenient."""
    add(
        "--max-gap",
        type=float,
        default=0.1,
        metavar="GAP",
        help="Flag the model if a group's AUC, sensitivity or specificity is this far below that "
        "of the other groups. Default: %(default)s.",
    )
    add(
        "--require",
        nargs="+",
        default=[],
        metavar="ATTRIBUTE",
        help="Clear the model if no shortcut or harm is possible for these attributes, even if "
        "others remain open. Default: all attributes.",
    )
    add(
        "--fail-on",
        nargs="+",
        choices=[verdict.value for verdict in Verdict],
        default=[],
        metavar="VERDICT",
        help="More verdicts that flag the model, such as associated. The verdicts are %(choices)s.",
    )


def run(arguments: argparse.Namespace) -> int:
    """Audit the model, write the report, and return the exit code of the decision."""
    faults = Faults()
    _check_combinations(arguments, faults)
    with faults:
        check_region_flags(arguments, arguments.anatomy or [], "--anatomy")
    with faults:
        output = Output(arguments, *OUTPUT_FILES)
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
    table_by_file = {}
    found_in_data: list[str] = []
    if arguments.folder and rows.reads_images and not arguments.train_table:
        folder_audit = audit_folder(arguments, data, train, names)
        found_in_data = folder_audit.sentences
        table_by_file["copies.csv"] = folder_audit.copies
        if train is not None:
            train.X = folder_audit.X_train

    with ExitStack() as cluster:
        with prefix_errors("--scheduler"):
            cluster.enter_context(on_cluster(arguments.scheduler))
        model_or_scores = data.scores if model is None else model
        audit, source = audit_with_source(
            arguments,
            model_or_scores,
            data,
            train,
            segmenter=segmenter,
            found_in_data=found_in_data,
        )
        if may_have_leads and source.subject.kind == "module":
            table_by_file[CUES_FILE] = _cues(arguments, data, val, audit, source)

    with output.writing() as folder:
        audit.to_html(folder / "report.html", thumbnails=arguments.thumbnails, **names)
        if isinstance(audit, ShortcutAudit):
            write_csv(audit.review_list(), folder / "review.csv")
        audit.to_json(folder / "report.json", **names)
        audit.to_csv(folder / "images.csv", identifiers=arguments.identifiers)
        for name, table in table_by_file.items():
            write_csv(table, folder / name)
    print(page_as_text(audit.summary(**names)["first_page"]), end="\n\n")
    if found_in_data:
        print("What was found in the data, apart from the model", *found_in_data, sep="\n  ")
        print()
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
        return None  # With attributes to audit, regions are examined only on request.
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
