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
    add("--checkpoint", type=Path, metavar="FILE", help="its weights, from torch or safetensors")
    add(
        "--model-args",
        nargs="+",
        type=check_pair,
        default=[],
        metavar="KEY=VALUE",
        help="for its constructor, such as in_chans=1; the checkpoint gives the number of classes",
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
    add_device_flag(add)
    add("--batch-size", type=int, default=64, help="the most images at once; default: %(default)s")

    add = parser.add_argument_group("its preprocessing, of images scaled to 0..1").add_argument
    add(
        "--size",
        nargs="+",
        type=int,
        metavar="PIXELS",
        help="resize to this: one side, or height and width",
    )
    add_channels_flag(add)
    add("--mean", nargs="+", type=float, help="subtract this: one value, or one for each channel")
    add("--std", nargs="+", type=float, help="then divide by this")
    add("--preprocess", help="published, none or MODULE:FUNCTION, in place of size, mean and std")


def add_device_flag(add: AddFlag) -> None:
    """Add ``--device`` to a group of flags."""
    add("--device", default="auto", help="such as cpu or cuda:1; default: a GPU if there is one")


def add_channels_flag(add: AddFlag) -> None:
    """Add ``--channels`` to a group of flags."""
    add(
        "--channels",
        type=int,
        choices=(1, 3),
        help="read the files as grey or as colour; default: colour if any has it",
    )


def add_bags_flag(add: AddFlag) -> None:
    """Add ``--bags`` to a group of flags."""
    add(
        "--bags",
        action="store_true",
        help="each file is a slide's tile embeddings, in .h5, .pt or .npy, and not an image",
    )


def add_table_flags(parser: argparse.ArgumentParser) -> AddFlag:
    """Add the flags that ``read_data`` reads; return the function that adds more to their group."""
    # Only some commands add these. To the others, they are flags that were not passed.
    parser.set_defaults(labels=None, scores=None, covariates=[], masks=None, split=None, bags=False)

    add = parser.add_argument_group("the images").add_argument
    add(
        "folder",
        nargs="?",
        type=Path,
        metavar="FOLDER",
        help="has a folder for each class, under train, val and test if it has those",
    )
    add(
        "--table",
        type=Path,
        metavar="FILE",
        help="in place of FOLDER: a row for each image, in CSV, .xlsx or .parquet",
    )
    add("--image", metavar="COLUMN", help="has each image's file; with FOLDER, that of --join")
    add(
        "--embeddings",
        type=Path,
        metavar="FILE",
        help="in place of images: .npy, .npz, .pt or .safetensors, with a row for each table row",
    )
    add("--label", metavar="COLUMN", help="has each image's class")
    add("--group", metavar="COLUMN", help="has each image's patient")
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
    add("--suffix", default="", help="the ending that the table's file names lack, such as .png")
    add("--encoding", default="utf-8", help="of CSV files, such as cp1252; default: %(default)s")
    add("--blank", metavar="RULE", help="for empty labels: drop, or a class")
    add("--uncertain", metavar="RULE", help="for -1: drop, or a class")
    add(
        "--label-map",
        nargs="+",
        type=check_pair,
        metavar="LABEL=CLASS",
        help="the class that each label stands for; None leaves its images out",
    )
    add("--bit-depth", type=int, help="the bits in use in 16-bit files")
    add("--window", nargs=2, type=float, metavar=("CENTER", "WIDTH"), help="for DICOM and NIfTI")
    add("--orient", choices=("yes", "no"), help="turn files by EXIF and NIfTI tags; default: yes")
    add("--skip-unreadable", action="store_true", help="leave out, and count, missing or bad files")
    return add


def add_report_flags(parser: argparse.ArgumentParser, out: str) -> AddFlag:
    """Add the flags of a report, and return the function that adds more to their group."""
    add = parser.add_argument_group("the report").add_argument
    add("--out", type=Path, default=out, metavar="DIR", help="write here; default: %(default)s")
    add("--title", help="the report's heading")
    add(
        "--names",
        nargs="+",
        type=check_pair,
        default=[],
        metavar="KEY=TEXT",
        help="words for labels and columns, such as 1=melanoma",
    )
    return add
