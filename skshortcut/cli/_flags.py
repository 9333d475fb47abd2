"""The flags that the commands share. Values stay as typed, so that a config can repeat them."""

import argparse
import ast
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from skshortcut._runtime import SCALES


def value_of(text: str | None) -> Any:
    """Read a number, a list, True or None; anything else is text."""
    try:
        return text and ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def pair(text: str) -> str:
    """Accept KEY=VALUE."""
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"{text!r} must look like KEY=VALUE")
    return text


def dict_of(pairs: Iterable[str]) -> dict[str, Any]:
    """Read each KEY=VALUE."""
    return {key: value_of(value) for key, _, value in (text.rpartition("=") for text in pairs)}


def require(arguments: argparse.Namespace, *names: str) -> None:
    """Refuse a run that has some flags neither on its command line nor in its config."""
    if missing := [f"--{name.replace('_', '-')}" for name in names if not getattr(arguments, name)]:
        raise ValueError(f"the following arguments are required: {', '.join(missing)}")


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        help="torchvision/NAME, timm/NAME, transformers/FOLDER, module:factory or FILE.onnx",
    )
    add("--checkpoint", type=Path, help="a torch or safetensors file")
    add("--model-args", nargs="+", type=pair, default=[], metavar="KEY=VALUE", help="num_classes=2")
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


def add_table_flags(parser: argparse.ArgumentParser) -> Any:
    """Add them, and return the function that adds more to their group."""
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
    add("--label-map", nargs="+", type=pair, metavar="LABEL=CLASS", help="None drops a label")
    add("--bit-depth", type=int, help="the bits in use in 16-bit files")
    add("--window", nargs=2, type=float, metavar=("CENTER", "WIDTH"), help="for DICOM and NIfTI")
    add("--orient", choices=("yes", "no"), help="turn files by EXIF and NIfTI tags; default: yes")
    add("--skip-unreadable", action="store_true")
    return add


def add_report_flags(parser: argparse.ArgumentParser, out: str) -> Any:
    """Add them, and return the function that adds more to their group."""
    add = parser.add_argument_group("the report").add_argument
    add("--out", type=Path, default=out, metavar="DIR", help="default: %(default)s")
    add("--title")
    add(
        "--names",
        nargs="+",
        type=pair,
        default=[],
        metavar="KEY=TEXT",
        help="words for labels and columns, such as 1=melanoma",
    )
    return add
