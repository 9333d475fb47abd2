"""Repair a model, and write its checkpoint with a comparison on other images."""

import argparse
from pathlib import Path

import joblib
from sklearn.utils import Bunch

from skshortcut._utils.files import write_csv
from skshortcut._utils.validation import check_choice
from skshortcut.cli._auditing import EXIT_CODES, add_threshold_flag, fitted_audit, threshold_of
from skshortcut.cli._compare import write_comparison
from skshortcut.cli._errors import prefix_errors
from skshortcut.cli._flags import add_model_flags, add_report_flags, add_table_flags
from skshortcut.cli._model import meaning_options, read_model, running_options
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._table import attribute_names, columns_of, read_data
from skshortcut.datasets import split_by_group
from skshortcut.repair._internal import METHODS, UNCHANGED

_TEST_FRACTION = 1 / 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The first of --attributes is repaired, unless --remove names others, and all of them are "
        "compared. If no repair helps, no checkpoint is written, and the exit code is 5."
    )
    add_model_flags(parser)
    add = add_table_flags(parser)
    add(
        "--test-table",
        type=Path,
        metavar="FILE",
        help="to compare on; default: a third of the patients",
    )
    add = parser.add_argument_group("the repair").add_argument
    add("--method", choices=("auto", *METHODS), default="auto", help="default: %(default)s")
    add("--remove", nargs="+", default=[], metavar="ATTRIBUTE", help="repair for these at once")
    add("--prevalence", type=float, help="that the probabilities assume; default: as before")
    add("--layer", help="train only this layer and the last")
    add("--lr", type=float, help="default: lower for larger networks")
    add("--max-epochs", type=int, default=5, help="default: %(default)s")
    add_threshold_flag(add_report_flags(parser, "repair"))


def run(arguments: argparse.Namespace) -> int:
    from skshortcut.repair import ShortcutRepair

    reports = "methods.csv", "original.html", "comparison.html", "comparison.json"
    output = Output(arguments, "model.pt", "model.joblib", *reports)
    options, model = running_options(arguments), read_model(arguments)
    threshold_of(arguments)
    data, test = _both_sets(arguments)
    named = attribute_names(arguments)
    removed = arguments.remove or named[:1]
    for name in removed:
        check_choice("--remove", name, named)
    names = report_names(arguments, data.y, named)
    options |= {
        name: getattr(arguments, name) for name in ("prevalence", "layer", "lr", "max_epochs")
    }
    repair = ShortcutRepair(
        model, arguments.method, **meaning_options(arguments, data.y), **options
    )
    attribute = columns_of(arguments, data, removed) if removed else None
    repair.fit(data.X, data.y, attribute, data.groups)
    shown = repair.results_[["auc_balanced", "worst_group", "mean_of_groups", "clearly_better"]]
    print(shown.to_string(float_format="{:.2f}".format))
    for method, why in repair.skipped_.items():
        print(f"Not tried: {method}, since {why}.")
    if repair.method_ == UNCHANGED:
        with output.writing() as folder:
            write_csv(repair.results_, folder / "methods.csv")
        print("No repair helps, so no checkpoint was written.")
        return EXIT_CODES["open"]
    audits = [fitted_audit(arguments, side, test) for side in (model, repair)]
    with output.writing() as folder:
        import torch

        if isinstance(repair.model_, torch.nn.Module):
            torch.save(repair.model_.state_dict(), folder / (saved := "model.pt"))
        else:
            joblib.dump(repair.model_, folder / (saved := "model.joblib"))
        write_csv(repair.results_, folder / "methods.csv")
        audits[0].to_html(folder / "original.html", **names)
        said = write_comparison(audits, folder, names)
    print(f"Kept: {repair.method_}", said, sep="\n")
    print(f"Checkpoint: {arguments.out / saved}\nReport: {arguments.out / 'comparison.html'}")
    return 0


def _both_sets(arguments: argparse.Namespace) -> tuple[Bunch, Bunch]:
    data = read_data(arguments)
    if arguments.test_table:
        return data, read_data(arguments, "test_table")
    with prefix_errors("--table"):
        return split_by_group(data, _TEST_FRACTION)
