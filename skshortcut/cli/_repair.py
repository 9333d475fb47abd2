"""Repair a model, and write its checkpoint with a comparison on other images."""

import argparse
from pathlib import Path
from typing import Any

import joblib
from sklearn.utils import Bunch

from skshortcut._utils.files import write_csv
from skshortcut._utils.validation import check_choice
from skshortcut.cli._auditing import EXIT_CODES, add_decision_flags, check_flags, fitted_audit
from skshortcut.cli._compare import write_comparison
from skshortcut.cli._errors import prefix_errors
from skshortcut.cli._flags import add_model_flags, add_report_flags, add_table_flags
from skshortcut.cli._model import meaning_options, read_model, running_options
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._table import attribute_columns, attribute_names, read_data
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
    add_decision_flags(add_report_flags(parser, "repair"))


def run(arguments: argparse.Namespace) -> int:
    reports = ["methods.csv", "original.html", "comparison.html", "comparison.json"]
    output = Output(arguments, "model.pt", "model.joblib", *reports)
    check_flags(arguments)

    model = read_model(arguments)
    data, test = _read_both_sets(arguments)
    names = report_names(arguments, data.y, attribute_names(arguments))
    repair = _fitted_repair(arguments, model, data)
    _print_methods(repair)
    if repair.method_ == UNCHANGED:
        with output.writing() as folder:
            write_csv(repair.results_, folder / "methods.csv")
        print("No repair helps, so no checkpoint was written.")
        return EXIT_CODES["open"]

    before = fitted_audit(arguments, model, test)
    after = fitted_audit(arguments, repair, test)
    with output.writing() as folder:
        checkpoint_name = _save_model(repair.model_, folder)
        write_csv(repair.results_, folder / "methods.csv")
        before.to_html(folder / "original.html", **names)
        message = write_comparison(before, after, folder, names)
    print(f"Kept: {repair.method_}")
    print(message)
    print(f"Checkpoint: {arguments.out / checkpoint_name}")
    print(f"Report: {arguments.out / 'comparison.html'}")
    return 0


def _read_both_sets(arguments: argparse.Namespace) -> tuple[Bunch, Bunch]:
    """Return the images to repair on, and those to compare on."""
    data = read_data(arguments)
    if arguments.test_table:
        return data, read_data(arguments, "test_table")
    with prefix_errors("--table"):
        return split_by_group(data, _TEST_FRACTION)


def _fitted_repair(arguments: argparse.Namespace, model: Any, data: Bunch) -> Any:
    from skshortcut.repair import ShortcutRepair  # which imports torch

    attributes = attribute_names(arguments)
    to_remove = arguments.remove or attributes[:1]
    for name in to_remove:
        check_choice("--remove", name, attributes)
    repair = ShortcutRepair(
        model,
        arguments.method,
        prevalence=arguments.prevalence,
        layer=arguments.layer,
        lr=arguments.lr,
        max_epochs=arguments.max_epochs,
        **meaning_options(arguments, data.y),
        **running_options(arguments),
    )
    columns = attribute_columns(arguments, data, to_remove) if to_remove else None
    return repair.fit(data.X, data.y, columns, data.groups)


def _print_methods(repair: Any) -> None:
    table = repair.results_[["auc_balanced", "worst_group", "mean_of_groups", "clearly_better"]]
    print(table.to_string(float_format="{:.2f}".format))
    for method, reason in repair.skipped_.items():
        print(f"Not tried: {method}, since {reason}.")


def _save_model(model: Any, folder: Path) -> str:
    """Write a torch module's weights, or a whole scikit-learn model; return the file's name."""
    import torch

    if isinstance(model, torch.nn.Module):
        torch.save(model.state_dict(), folder / "model.pt")
        return "model.pt"
    joblib.dump(model, folder / "model.joblib")
    return "model.joblib"
