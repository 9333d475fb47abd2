"""Look for cues that nobody named, and write their galleries and each image's strengths."""

import argparse
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.columns import read_columns
from skshortcut._utils.files import to_jsonable, write_csv, write_text
from skshortcut._utils.validation import class_codes
from skshortcut.audit._internal import provenance, records, with_matches
from skshortcut.cli._flags import add_model_flags, add_report_flags, add_table_flags
from skshortcut.cli._join import IMAGE_KEY, image_keys
from skshortcut.cli._model import meaning_options, read_model, running_options
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._table import attribute_columns, attribute_names, read_data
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
    from skshortcut.discovery import ShortcutFinder  # which imports torch

    output = Output(arguments, "report.html", "leads.csv", "cues.csv")
    if arguments.thumbnails and arguments.embeddings:
        raise ValueError("--thumbnails needs the images, and --embeddings reads none.")
    options = running_options(arguments)
    model = read_model(arguments)
    data = read_data(arguments)
    names = report_names(arguments, data.y, attribute_names(arguments))
    options |= meaning_options(arguments, data.y)
    finder = ShortcutFinder(model, arguments.n_cues, encoder=arguments.encoder, **options)
    strengths = finder.fit_transform(data.X, data.y, data.groups)
    galleries = finder.gallery(data.X, data.y) if arguments.thumbnails else {}
    leads = _leads_with_matches(arguments, data, finder, strengths)

    title = names.pop("title")
    summary = to_jsonable(provenance() | {"leads": records(leads)})
    page = leads_page(summary, galleries, Wording(finder.classes_, **names), title)
    with output.writing() as folder:
        write_text(page, folder / "report.html")
        write_csv(leads, folder / "leads.csv")
        write_csv(_cues_by_image(arguments, data, strengths), folder / "cues.csv")

    table = leads[["layer", "prevalence", "score_auc", "priority", "matches"]]
    print(table.to_string(float_format="{:.2f}".format) if len(table) else "No lead was found.")
    how = "which cues.csv lists" if arguments.embeddings else "with --thumbnails"
    print(f"A lead is not a verdict: it may be the disease. Look at its images, {how}.")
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


def _cues_by_image(
    arguments: argparse.Namespace, data: Bunch, strengths: pd.DataFrame
) -> pd.DataFrame:
    """Return each image's label and key, and each lead's strength and presence in it.

    Embeddings may come without file names. Their lines in the table then take the keys' place.
    """
    columns = [arguments.label]
    if arguments.identifiers:
        columns += [arguments.image, arguments.group]
    images = data.text[[column for column in columns if column]]
    if arguments.image:
        images = images.assign(**{IMAGE_KEY: image_keys(data.text[arguments.image])})
    else:
        images = images.assign(line=data.text.index)
    presence = (strengths > 0).astype(int).add_suffix(" present")
    table = pd.concat([images.reset_index(drop=True), strengths.round(4), presence], axis=1)
    return table.rename_axis("row")
