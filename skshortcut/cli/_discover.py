"""Look for cues that nobody named, and write their galleries and each image's strengths."""

import argparse

import pandas as pd

from skshortcut._utils.files import write_csv, write_text
from skshortcut.audit._page import leads_page
from skshortcut.cli._flags import add_model_flags, add_report_flags, add_table_flags
from skshortcut.cli._model import classes_of, read_model, running_options
from skshortcut.cli._output import check_writable, report_names, writing
from skshortcut.cli._table import attribute_names, columns_of, read_data
from skshortcut.discovery import ShortcutFinder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    add_table_flags(parser)
    add = add_report_flags(parser, "discover")
    add("--n-cues", type=int, default=5, help="the most leads; default: %(default)s")
    add("--thumbnails", action="store_true", help="show each lead's images in report.html")


def run(arguments: argparse.Namespace) -> int:
    check_writable(arguments.out)
    options, model = running_options(arguments), read_model(arguments)
    data, named = read_data(arguments), attribute_names(arguments)
    names = report_names(arguments, data.y, named)
    finder = ShortcutFinder(
        model, arguments.n_cues, classes=classes_of(arguments, data.y), **options
    )
    strengths = finder.fit_transform(data.X, data.y, data.groups)
    galleries = finder.gallery(data.X, data.y) if arguments.thumbnails else {}
    page, leads = leads_page(
        finder, strengths, data.y, columns_of(arguments, data, named), galleries, **names
    )
    present = (strengths > 0).astype(int).add_suffix(" present")
    kept = list(dict.fromkeys(filter(None, [arguments.image, arguments.label, arguments.group])))
    with writing(arguments, arguments.out) as folder:
        write_text(page, folder / "report.html")
        write_csv(leads, folder / "leads.csv")
        table = pd.concat(
            [data.text[kept].reset_index(drop=True), strengths.round(4), present], axis=1
        )
        write_csv(table.rename_axis("row"), folder / "cues.csv")
    shown = leads[["layer", "prevalence", "score_auc", "priority", "matches"]]
    print(shown.to_string(float_format="{:.2f}".format) if len(shown) else "No lead was found.")
    print("A lead is not a verdict: it may be the disease. Look at its images, with --thumbnails.")
    print(f"Report: {arguments.out / 'report.html'}")
    return 0
