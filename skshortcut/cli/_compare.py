"""Compare two models, or two columns of scores, on the same images."""

import argparse
from pathlib import Path
from typing import Any

from skshortcut.audit import AuditComparison, compare_audits
from skshortcut.cli._auditing import add_decision_flags, check_classes, check_flags, fitted_audit
from skshortcut.cli._errors import Faults, prefix_errors
from skshortcut.cli._flags import (
    DECISION_GROUP,
    FILES_GROUP,
    add_bags_flag,
    add_covariates_flag,
    add_model_flags,
    add_report_flags,
    add_table_flags,
)
from skshortcut.cli._help import CommandParser
from skshortcut.cli._model import read_model
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._table import attribute_names, load_rows, read_rows
from skshortcut.reports._internal import comparison_page, page_as_text


def add_arguments(parser: CommandParser) -> None:
    """Add the flags of ``compare``."""
    parser.introduce(
        examples=[
            "--config audit/config.toml --other-checkpoint new.pt",
            "--table test.csv --scores old new --label finding\n--group patient --attributes site",
        ],
        usual_flags=[
            *("folder", "--table", "--image", "--label", "--group", "--attributes", "--scores"),
            *("--model", "--checkpoint", "--preprocess", "--other-checkpoint"),
            *("--threshold", "--other-threshold", "--out", "--config"),
        ],
    )
    add = add_table_flags(parser)
    add(
        "--scores",
        nargs=2,
        metavar=("FIRST", "SECOND"),
        help="In place of the models and the images: the two columns with their saved outputs.",
    )
    add_covariates_flag(add)
    add_bags_flag(parser.group(FILES_GROUP))
    add_model_flags(parser)

    add = parser.group("the second model")
    add(
        "--other-model",
        metavar="MODEL",
        help="The second model, written as for --model. Default: the same as --model.",
    )
    add("--other-checkpoint", type=Path, metavar="FILE", help="The second model's weights.")
    add(
        "--other-threshold",
        type=float,
        metavar="P",
        help="The second model's threshold. Default: the same as --threshold.",
    )
    add_decision_flags(parser.group(DECISION_GROUP))
    add_report_flags(parser, "compare")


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
        with prefix_errors("--other-threshold"):
            check_classes(_with_other_threshold(arguments), rows.y)
    faults.raise_any()

    data = load_rows(arguments, rows)
    first, second = models or (data.scores.iloc[:, [0]], data.scores.iloc[:, [1]])
    before = fitted_audit(arguments, first, data)
    after = fitted_audit(
        _with_other_threshold(arguments), second, data, checkpoint=arguments.other_checkpoint
    )

    with output.writing() as folder:
        message = write_comparison(compare_audits(before, after), folder, names)
    print(message)
    print(f"Report: {arguments.out / 'comparison.html'}")
    return 0


def _with_other_threshold(arguments: argparse.Namespace) -> argparse.Namespace:
    """Return the flags of the second model's audit."""
    if arguments.other_threshold is None:
        return arguments
    return argparse.Namespace(**vars(arguments) | {"threshold": [str(arguments.other_threshold)]})


def _read_both_models(arguments: argparse.Namespace) -> tuple[Any, Any]:
    first = read_model(arguments)
    other_model = arguments.other_model or arguments.model
    # read_model returns an ONNX model as its path, and any other model as an object.
    is_same_onnx_file = first == other_model
    if is_same_onnx_file:
        raise ValueError("An ONNX file has no checkpoint. Pass another file as --other-model.")
    other_flags = vars(arguments) | {"model": other_model, "checkpoint": arguments.other_checkpoint}
    with prefix_errors("--other-model or --other-checkpoint"):
        second = read_model(argparse.Namespace(**other_flags))
    return first, second


def write_comparison(comparison: AuditComparison, folder: Path, names: dict[str, Any]) -> str:
    """Write the page and its JSON, and return what to print."""
    comparison.to_html(folder / "comparison.html", **names)
    comparison.to_json(folder / "comparison.json", **names)
    return page_as_text(comparison_page(comparison.summary(**names))) + "\n"
