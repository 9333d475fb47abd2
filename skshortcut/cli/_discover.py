"""Look for cues that nobody named, and write their galleries and each image's strengths."""

import argparse

import pandas as pd

from skshortcut._utils.attributes import read_columns
from skshortcut._utils.files import plain, write_csv, write_text
from skshortcut._utils.validation import class_codes
from skshortcut.audit._internal import provenance, records, with_matches
from skshortcut.cli._flags import add_model_flags, add_report_flags, add_table_flags
from skshortcut.cli._join import IMAGE_KEY, image_keys
from skshortcut.cli._model import meaning_options, read_model, running_options
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._table import attribute_names, columns_of, read_data
from skshortcut.discovery._internal import DEFAULT_ENCODER
from skshortcut.reports._internal import Wording, leads_page


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    add_table_flags(parser)
    add = add_report_flags(parser, "discover")
    add("--n-cues", type=int, default=5, help="the most leads; default: %(default)s")
    add("--encoder", metavar="NAME", help=f"also look in this network, such as {DEFAULT_ENCODER}")
    add("--thumbnails", action="store_true", help="show each lead's images in report.html")
    add("--identifiers", action="store_true", help="put patients and files in cues.csv")


def run(arguments: argparse.Namespace) -> int:
    from skshortcut.discovery import ShortcutFinder

    output = Output(arguments, "report.html", "leads.csv", "cues.csv")
    options, model = running_options(arguments), read_model(arguments)
    data, named = read_data(arguments), attribute_names(arguments)
    names = report_names(arguments, data.y, named)
    finder = ShortcutFinder(
        model,
        arguments.n_cues,
        encoder=arguments.encoder,
        **meaning_options(arguments, data.y),
        **options,
    )
    strengths = finder.fit_transform(data.X, data.y, data.groups)
    galleries = finder.gallery(data.X, data.y) if arguments.thumbnails else {}
    columns = read_columns(columns_of(arguments, data, named), len(data.y), "attribute")
    codes = {name: values.in_bands(3).codes for name, values in columns.items()}
    leads = with_matches(
        finder.cues_, strengths.to_numpy(), codes, class_codes(data.y, finder.classes_)
    )
    title, summary = names.pop("title"), plain(provenance() | {"leads": records(leads)})
    page = leads_page(summary, galleries, Wording(finder.classes_, **names), title)

    kept = [arguments.label, *([arguments.image, arguments.group] if arguments.identifiers else [])]
    known = data.text[list(filter(None, kept))].assign(
        **{IMAGE_KEY: image_keys(data.text[arguments.image])}
    )
    present = (strengths > 0).astype(int).add_suffix(" present")
    table = pd.concat([known.reset_index(drop=True), strengths.round(4), present], axis=1)
    with output.writing() as folder:
        write_text(page, folder / "report.html")
        write_csv(leads, folder / "leads.csv")
        write_csv(table.rename_axis("row"), folder / "cues.csv")
    shown = leads[["layer", "prevalence", "score_auc", "priority", "matches"]]
    print(shown.to_string(float_format="{:.2f}".format) if len(shown) else "No lead was found.")
    print("A lead is not a verdict: it may be the disease. Look at its images, with --thumbnails.")
    print(f"Report: {arguments.out / 'report.html'}")
    return 0
