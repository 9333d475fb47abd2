"""The flags that the commands share. Values stay as typed, so that a config can repeat them."""

import argparse
import ast
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from skshortcut._runtime import SCALES
from skshortcut.cli._errors import flag_of

TRANSFORMERS_PREFIX = "transformers/"

# The ``add_argument`` of a group of flags.
AddFlag = Callable[..., argparse.Action]


def is_onnx_file(model: str) -> bool:
    """Say whether the text of ``--model`` names an ONNX file."""
    return model.lower().endswith(".onnx")


def parse_literal(text: str | None) -> Any:
    """Read a Python literal, such as a number, a list, True or None. Other text stays as it is."""
    if text is None:
        return None
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def check_pair(text: str) -> str:
    """Check that a flag's word looks like KEY=VALUE, and return it unchanged."""
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"{text!r} must look like KEY=VALUE")
    return text


def parse_pairs(pairs: Iterable[str]) -> dict[str, Any]:
    """Read each KEY=VALUE. A key may hold an equals sign, as the label ``>=50`` does."""
    values = {}
    for pair in pairs:
        key, _, value = pair.rpartition("=")
        values[key] = parse_literal(value)
    return values


def require(arguments: argparse.Namespace, *names: str) -> None:
    """Refuse a run that has these flags neither on its command line nor in its config."""
    missing = [flag_of(name) for name in names if not getattr(arguments, name)]
    if missing:
        raise ValueError(f"the following arguments are required: {', '.join(missing)}")


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that name a model, say what its outputs mean, and preprocess its images."""
    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        help="torchvision/NAME, timm/NAME, transformers/FOLDER, module:factory or FILE.onnx",
    )
    add("--checkpoint", type=Path, help="a torch or safetensors file")
    add(
        "--model-args",
        nargs="+",
        type=check_pair,
        default=[],
        metavar="KEY=VALUE",
        help="num_classes=2",
    )
    add("--checkpoint-key", metavar="KEY", help="its entry with the weights, if several fit")
    add("--output", help="the key or position of the scores, or one finding's column")
    add("--classes", nargs="+", help="the labels in the order of the outputs; default: sorted")
    add(
        "--positive",
        metavar="LABEL",
        help="the positive class; default: 1, or the second of --classes",
    )
    add("--scale", choices=SCALES, help="what the outputs are; by default their range says")
    add("--device", default="auto")
    add("--batch-size", type=int, default=64)

    add = parser.add_argument_group("its preprocessing, of images scaled to 0..1").add_argument
    add("--size", nargs="+", type=int, metavar="PIXELS", help="one side, or height and width")
    add("--channels", type=int, choices=(1, 3))
    add("--mean", nargs="+", type=float)
    add("--std", nargs="+", type=float)
    add("--preprocess", help="published, none or MODULE:FUNCTION, in place of size, mean and std")


def add_table_flags(parser: argparse.ArgumentParser) -> AddFlag:
    """Add the flags that ``read_data`` reads; return the function that adds more to their group."""
    # Only some commands add these. To the others, they are flags that were not passed.
    parser.set_defaults(labels=None, scores=None, covariates=[], masks=None, split=None)

    add = parser.add_argument_group("the images").add_argument
    add("--table", type=Path, metavar="FILE", help="held-out images, in CSV, .xlsx or .parquet")
    add("--image", metavar="COLUMN")
    add("--embeddings", type=Path, metavar="FILE.npy", help="a row for each of the table's rows")
    add("--label", metavar="COLUMN")
    add("--group", metavar="COLUMN", help="the patient")
    add("--attributes", nargs="+", default=[], metavar="COLUMN", help="site, scanner, sex, ...")
    add(
        "--categories",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="attributes whose numbers are names; skipped files are counted by the first",
    )
    add("--join", type=Path, metavar="FILE", help="a table of more columns, by image")
    add(
        "--root",
        type=Path,
        metavar="DIR",
        help="where file names start; default: the table's folder",
    )
    add("--suffix", default="", help="added to each file name")
    add("--encoding", default="utf-8")
    add("--blank", metavar="RULE", help="for empty labels: drop, or a class")
    add("--uncertain", metavar="RULE", help="for -1: drop, or a class")
    add("--label-map", nargs="+", type=check_pair, metavar="LABEL=CLASS", help="None drops a label")
    add("--bit-depth", type=int, help="the bits in use in 16-bit files")
    add("--window", nargs=2, type=float, metavar=("CENTER", "WIDTH"), help="for DICOM and NIfTI")
    add("--orient", choices=("yes", "no"), help="turn files by EXIF and NIfTI tags; default: yes")
    add("--skip-unreadable", action="store_true")
    return add


def add_report_flags(parser: argparse.ArgumentParser, out: str) -> AddFlag:
    """Add the flags of a report, and return the function that adds more to their group."""
    add = parser.add_argument_group("the report").add_argument
    add("--out", type=Path, default=out, metavar="DIR", help="default: %(default)s")
    add("--title")
    add(
        "--names",
        nargs="+",
        type=check_pair,
        default=[],
        metavar="KEY=TEXT",
        help="words for labels and columns, such as 1=melanoma",
    )
    return add
