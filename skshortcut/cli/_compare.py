"""Compare two models, or two columns of scores, on the same images."""

import argparse
from pathlib import Path
from typing import Any

from skshortcut.audit import compare_audits
from skshortcut.cli._auditing import add_threshold_flag, fitted_audit, threshold_of
from skshortcut.cli._errors import prefix_errors
from skshortcut.cli._flags import add_model_flags, add_report_flags, add_table_flags
from skshortcut.cli._model import read_model, running_options
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._table import attribute_names, read_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    add = parser.add_argument_group(
        "the second model, where it differs from the first"
    ).add_argument
    add("--other-model", metavar="MODEL")
    add("--other-checkpoint", type=Path, metavar="FILE")
    add = add_table_flags(parser)
    add("--scores", nargs=2, metavar=("FIRST", "SECOND"), help="two columns, in place of models")
    add("--covariates", nargs="+", default=[], metavar="COLUMN", help="stage, lesion size, ...")
    add_threshold_flag(add_report_flags(parser, "compare"))


def run(arguments: argparse.Namespace) -> int:
    output = Output(arguments, "comparison.html", "comparison.json")
    if bool(arguments.scores) == bool(arguments.other_model or arguments.other_checkpoint):
        raise ValueError(
            "Pass --scores with two columns, or --model with --other-checkpoint or --other-model."
        )
    threshold_of(arguments), running_options(arguments)  # both fail sooner than the files are read
    models = [] if arguments.scores else _both_models(arguments)
    data = read_data(arguments)
    names = report_names(arguments, data.y, attribute_names(arguments))
    models = models or [data.scores.iloc[:, [side]] for side in range(2)]
    audits = [
        fitted_audit(arguments, model, data, checkpoint=file)
        for model, file in zip(models, (None, arguments.other_checkpoint), strict=True)
    ]
    with output.writing() as folder:
        said = write_comparison(audits, folder, names)
    print(f"{said}\nReport: {arguments.out / 'comparison.html'}")
    return 0


def _both_models(arguments: argparse.Namespace) -> list[Any]:
    first, changes = read_model(arguments), {"checkpoint": arguments.other_checkpoint}
    changes["model"] = arguments.other_model or arguments.model
    if first == changes["model"]:
        raise ValueError("An ONNX file has no checkpoint. Pass another file as --other-model.")
    with prefix_errors("--other-model or --other-checkpoint"):
        return [first, read_model(argparse.Namespace(**vars(arguments) | changes))]


def write_comparison(audits: list[Any], folder: Path, names: dict[str, Any]) -> str:
    """Write the page and its JSON, and return what to print."""
    comparison = compare_audits(*audits)
    comparison.to_html(folder / "comparison.html", **names)
    comparison.to_json(folder / "comparison.json", **names)
    summary = comparison.summary(**names)
    return "\n".join(
        [summary["headline"], *summary["details"], *summary["warnings"], *summary["next"]]
    )
