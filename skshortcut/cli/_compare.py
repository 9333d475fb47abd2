"""Compare two models, or two columns of scores, on the same images."""

import argparse
from pathlib import Path
from typing import Any

from skshortcut.audit import AuditComparison, compare_audits
from skshortcut.cli._auditing import add_decision_flags, check_classes, check_flags, fitted_audit
from skshortcut.cli._errors import Faults, prefix_errors
from skshortcut.cli._flags import add_bags_flag, add_model_flags, add_report_flags, add_table_flags
from skshortcut.cli._model import read_model
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._table import attribute_names, load_rows, read_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    second = parser.add_argument_group("the second model, where it differs from the first")
    second.add_argument("--other-model", metavar="MODEL")
    second.add_argument("--other-checkpoint", type=Path, metavar="FILE")
    add = add_table_flags(parser)
    add_bags_flag(add)
    add("--scores", nargs=2, metavar=("FIRST", "SECOND"), help="two columns, in place of models")
    add("--covariates", nargs="+", default=[], metavar="COLUMN", help="stage, lesion size, ...")
    add_decision_flags(add_report_flags(parser, "compare"))


def run(arguments: argparse.Namespace) -> int:
    faults = Faults()
    with faults:
        output = Output(arguments, "comparison.html", "comparison.json")
    with faults:
        check_flags(arguments)
    with faults:
        if bool(arguments.scores) == bool(arguments.other_model or arguments.other_checkpoint):
            raise ValueError(
                "Pass --scores with two columns, or --model with --other-checkpoint or "
                "--other-model."
            )
        models = None if arguments.scores else _read_both_models(arguments)
    with faults:
        rows = read_rows(arguments)
        names = report_names(arguments, rows.y, attribute_names(arguments))
        check_classes(arguments, rows.y)
    faults.raise_any()

    data = load_rows(arguments, rows)
    first, second = models or (data.scores.iloc[:, [0]], data.scores.iloc[:, [1]])
    before = fitted_audit(arguments, first, data)
    after = fitted_audit(arguments, second, data, checkpoint=arguments.other_checkpoint)

    with output.writing() as folder:
        message = write_comparison(compare_audits(before, after), folder, names)
    print(message)
    print(f"Report: {arguments.out / 'comparison.html'}")
    return 0


def _read_both_models(arguments: argparse.Namespace) -> tuple[Any, Any]:
    first = read_model(arguments)
    other_model = arguments.other_model or arguments.model
    if first == other_model:  # an ONNX model is its path
        raise ValueError("An ONNX file has no checkpoint. Pass another file as --other-model.")
    other_flags = vars(arguments) | {"model": other_model, "checkpoint": arguments.other_checkpoint}
    with prefix_errors("--other-model or --other-checkpoint"):
        second = read_model(argparse.Namespace(**other_flags))
    return first, second


def write_comparison(comparison: AuditComparison, folder: Path, names: dict[str, Any]) -> str:
    """Write the page and its JSON, and return what to print."""
    comparison.to_html(folder / "comparison.html", **names)
    comparison.to_json(folder / "comparison.json", **names)
    summary = comparison.summary(**names)
    lines = [summary["headline"], *summary["details"], *summary["warnings"], *summary["next"]]
    return "\n".join(lines)
