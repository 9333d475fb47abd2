"""Search for cues that a model follows and that no column records, and write a report on them."""

import argparse
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.columns import read_columns
from skshortcut._utils.files import to_jsonable, write_csv, write_text
from skshortcut._utils.validation import class_codes
from skshortcut.audit._internal import provenance, records, with_matches
from skshortcut.cli._cues import CUES_FILE, cues_table, read_val
from skshortcut.cli._errors import Faults
from skshortcut.cli._flags import (
    FILES_GROUP,
    add_bags_flag,
    add_model_flags,
    add_report_flags,
    add_table_flags,
)
from skshortcut.cli._help import CommandParser
from skshortcut.cli._model import meaning_options, read_model, running_options
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._regions import NO_ENCODER, has_pixels
from skshortcut.cli._table import attribute_columns, attribute_names, load_rows, read_rows
from skshortcut.discovery._internal import DEFAULT_ENCODER
from skshortcut.reports._internal import Wording, leads_page


def add_arguments(parser: CommandParser) -> None:
    """Add the flags of ``discover``."""
    parser.introduce(
        examples=[
            "xrays/ --model timm/resnet18 --checkpoint best.pt\n"
            "--preprocess published --thumbnails",
            "--config audit/config.toml --thumbnails",
        ],
        usual_flags=[
            *("folder", "--table", "--image", "--label", "--group"),
            *("--model", "--checkpoint", "--preprocess", "--out", "--thumbnails", "--config"),
        ],
        notes="Each result is a lead: a pattern that the model's score follows. A lead may be the "
        "disease itself, so look at its images before you act on it.",
    )
    add_table_flags(parser)
    add_bags_flag(parser.group(FILES_GROUP))
    add_model_flags(parser)

    add = parser.group("the search")
    add(
        "--n-cues",
        type=int,
        default=5,
        metavar="N",
        help="The largest number of leads to report. Default: %(default)s.",
    )
    add(
        "--encoder",
        metavar="NAME",
        help=f"Also search the features of this pretrained network, such as {DEFAULT_ENCODER}.",
    )

    add = add_report_flags(parser, "discover")
    add("--thumbnails", action="store_true", help="Show each lead's images in report.html.")
    add(
        "--identifiers",
        action="store_true",
        help="Include patient identifiers and file names in cues.csv.",
    )


def run(arguments: argparse.Namespace) -> int:
    """Search for leads, and write the report, the leads, and each lead's strength by image."""
    from skshortcut.discovery import ShortcutFinder  # which imports torch

    faults = Faults()
    with faults:
        output = Output(arguments, "report.html", "leads.csv", CUES_FILE)
    if arguments.thumbnails and (arguments.embeddings or arguments.bags):
        faults.add("--thumbnails needs the images, and --embeddings and --bags read none.")
    with faults:
        options = running_options(arguments)
    with faults:
        model = read_model(arguments)
    with faults:
        rows = read_rows(arguments)
        with faults:
            names = report_names(arguments, rows.y, attribute_names(arguments))
        output_options = meaning_options(arguments, rows.y)
    faults.raise_any()

    data = load_rows(arguments, rows)
    val = read_val(arguments, data)
    options |= output_options
    encoder = None if arguments.encoder == NO_ENCODER else arguments.encoder
    finder = ShortcutFinder(model, arguments.n_cues, encoder=encoder, **options)
    strengths = finder.fit_transform(data.X, data.y, data.groups)
    galleries = finder.gallery(data.X, data.y) if arguments.thumbnails else {}
    leads = _leads_with_matches(arguments, data, finder, strengths)
    cues = cues_table(arguments, data, strengths, val, finder.transform)

    title = names.pop("title")
    summary = to_jsonable(provenance() | {"leads": records(leads)})
    page = leads_page(summary, galleries, Wording(finder.classes_, **names), title)
    with output.writing() as folder:
        write_text(page, folder / "report.html")
        write_csv(leads, folder / "leads.csv")
        write_csv(cues, folder / CUES_FILE)

    table = leads[["layer", "prevalence", "score_auc", "priority", "matches"]]
    print(table.to_string(float_format="{:.2f}".format) if len(table) else "No lead was found.")
    if has_pixels(arguments):
        advice = "Look at its images, with --thumbnails."
    else:
        advice = "Look at its images, which cues.csv lists."
    print(f"A lead is not a verdict: it may be the disease. {advice}")
    print(f"Report: {arguments.out / 'report.html'}")
    return 0


def _leads_with_matches(
    arguments: argparse.Namespace, data: Bunch, finder: Any, strengths: pd.DataFrame
) -> pd.DataFrame:
    """Return the finder's leads, each with the attribute that it matches."""
    labels = class_codes(data.y, finder.classes_)
    columns = attribute_columns(arguments, data, attribute_names(arguments))
    attributes = read_columns(columns, len(labels), "attribute")
    codes = {name: values.grouped(labels, data.groups).codes for name, values in attributes.items()}
    return with_matches(finder.cues_, strengths.to_numpy(), codes, labels)
