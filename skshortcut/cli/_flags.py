"""The flags that the commands share. Values stay as typed, so that a config can repeat them."""

import argparse
import ast
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from skshortcut._runtime import SCALES
from skshortcut.cli._errors import flag_of
from skshortcut.cli._help import AddFlag, CommandParser

TRANSFORMERS_PREFIX = "transformers/"

# The titles of the groups in the help to which several modules add flags.
TABLE_GROUP = "the table and its columns"
FILES_GROUP = "reading the files"
DECISION_GROUP = "the decision"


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


def parse_label_map(pairs: Iterable[str]) -> dict[str, Any]:
    """Read each LABEL=CLASS. A label may hold an equals sign, as ``>=50`` does."""
    split_pairs = (pair.rsplit("=", 1) for pair in pairs)
    return {label: parse_literal(text) for label, text in split_pairs}


def parse_model_arguments(pairs: Iterable[str]) -> dict[str, Any]:
    """Read each KEY=VALUE. A value may hold an equals sign, as a prompt might."""
    split_pairs = (pair.split("=", 1) for pair in pairs)
    return {key: parse_literal(text) for key, text in split_pairs}


def require(arguments: argparse.Namespace, *names: str) -> None:
    """Refuse a run that has these flags neither on its command line nor in its config."""
    missing = [flag_of(name) for name in names if not getattr(arguments, name)]
    if missing:
        raise ValueError(f"the following arguments are required: {', '.join(missing)}")


def add_model_flags(parser: CommandParser) -> None:
    """Add the flags that name a model, say what its outputs mean, and preprocess its images."""
    add = parser.group("the model")
    add(
        "--model",
        help="The model: torchvision/NAME, timm/NAME, transformers/FOLDER, MODULE:FUNCTION or "
        "FILE.onnx.",
    )
    add(
        "--checkpoint",
        type=Path,
        metavar="FILE",
        help="The model's weights, saved by torch or safetensors.",
    )
    add(
        "--model-args",
        nargs="+",
        type=check_pair,
        default=[],
        metavar="KEY=VALUE",
        help="Arguments for the model's constructor, such as in_chans=1. The number of classes is "
        "read from the checkpoint.",
    )
    add(
        "--checkpoint-key",
        metavar="KEY",
        help="The entry of the checkpoint that holds the weights, if several entries could.",
    )
    add_device_flag(add)
    add(
        "--batch-size",
        type=int,
        default=64,
        metavar="N",
        help="The largest number of images to run at once. Default: %(default)s.",
    )

    add = parser.group("what the model's outputs mean")
    add(
        "--classes",
        nargs="+",
        metavar="LABEL",
        help="The labels, in the order of the model's outputs. Default: the model's names for "
        "them, or else sorted order.",
    )
    add(
        "--positive",
        metavar="LABEL",
        help="The label of the positive class, such as the disease. A single output is read as "
        "its score. For two outputs, check --classes too. Default: the label 1 or True.",
    )
    add(
        "--output",
        metavar="KEY",
        help="The part of the model's output to use. For a dict or a tuple, give a key or a "
        "position. For a tensor with several findings, give the number of one column.",
    )
    add(
        "--scale",
        choices=SCALES,
        help="The kind of number that the model returns. Default: inferred from their range.",
    )

    add = parser.group("preprocessing, after the images are scaled to 0..1")
    add(
        "--preprocess",
        metavar="HOW",
        help="The preprocessing that the model was trained with: published (that of the "
        "architecture's published weights), none, or MODULE:FUNCTION. Or give its steps with "
        "--size, --mean and --std.",
    )
    add(
        "--size",
        nargs="+",
        type=int,
        metavar="PIXELS",
        help="Resize the images to a square with this side, or to this height and width.",
    )
    add(
        "--mean",
        nargs="+",
        type=float,
        help="Subtract this mean: one value, or one for each channel.",
    )
    add(
        "--std",
        nargs="+",
        type=float,
        help="Then divide by this standard deviation: one value, or one for each channel.",
    )
    add_channels_flag(add)


def add_device_flag(add: AddFlag) -> None:
    """Add ``--device`` to a group of flags."""
    add(
        "--device",
        default="auto",
        help="The device to run on, such as cpu or cuda:1. Default: a GPU if there is one.",
    )


def add_channels_flag(add: AddFlag) -> None:
    """Add ``--channels`` to a group of flags."""
    add(
        "--channels",
        type=int,
        choices=(1, 3),
        help="Read the files as grey (1) or as colour (3). Default: colour if any file has it.",
    )


def add_bags_flag(add: AddFlag) -> None:
    """Add ``--bags`` to a group of flags."""
    add(
        "--bags",
        action="store_true",
        help="Read each file as a slide's tile embeddings (.h5, .pt or .npy), and not as an image.",
    )


def add_findings_flag(add: AddFlag) -> None:
    """Add ``--labels`` to a group of flags."""
    add(
        "--labels",
        nargs="+",
        metavar="COLUMN",
        help="In place of --label, for several findings: a column of 0 and 1 for each finding, or "
        "one column of lists such as Mass|Edema.",
    )


def add_covariates_flag(add: AddFlag) -> None:
    """Add ``--covariates`` to a group of flags."""
    add(
        "--covariates",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="Columns with legitimate causes of the score, such as the stage or lesion size.",
    )


def add_table_flags(parser: CommandParser) -> AddFlag:
    """Add the flags that ``read_data`` reads. Return a function that adds more about the table."""
    # Only some commands add these flags. The other commands treat them as not passed.
    parser.set_defaults(labels=None, scores=None, covariates=[], masks=None, split=None, bags=False)
    _add_column_flags(parser.group(TABLE_GROUP))
    _add_label_flags(parser.group("reading the labels"))
    _add_file_flags(parser.group(FILES_GROUP))
    return parser.group(TABLE_GROUP)


def _add_column_flags(add: AddFlag) -> None:
    add(
        "folder",
        nargs="?",
        type=Path,
        metavar="FOLDER",
        help="A folder of images with a subfolder for each class. The classes may lie under "
        "train, val and test.",
    )
    add(
        "--table",
        type=Path,
        metavar="FILE",
        help="In place of FOLDER: a CSV, .xlsx or .parquet file with a row for each image.",
    )
    add("--image", metavar="COLUMN", help="The column of file names, in --table or --join.")
    add("--label", metavar="COLUMN", help="The column with each image's class.")
    add(
        "--group",
        metavar="COLUMN",
        help="The column with each image's patient. Without it, images count as independent.",
    )
    add(
        "--attributes",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="Columns that a model should not rely on, such as site, scanner or sex.",
    )
    add(
        "--join",
        type=Path,
        metavar="FILE",
        help="A table of more columns, whose rows are matched to the images by file name.",
    )
    add(
        "--categories",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="Attributes to read as categories even if they look like numbers, such as site codes.",
    )
    add(
        "--embeddings",
        type=Path,
        metavar="FILE",
        help="In place of images: a matrix with a row for each row of --table, in .npy, .npz, .pt "
        "or .safetensors.",
    )
    add(
        "--encoding",
        default="utf-8",
        help="The text encoding of CSV files, such as cp1252. Default: %(default)s.",
    )


def _add_label_flags(add: AddFlag) -> None:
    add(
        "--blank",
        metavar="RULE",
        help="Give a class for the images whose label is empty, or 'drop' to leave them out.",
    )
    add(
        "--uncertain",
        metavar="RULE",
        help="Give a class for the images whose label is -1, or 'drop' to leave them out.",
    )
    add(
        "--label-map",
        nargs="+",
        type=check_pair,
        metavar="LABEL=CLASS",
        help="The class that each label stands for. LABEL=None leaves that label's images out.",
    )


def _add_file_flags(add: AddFlag) -> None:
    add(
        "--root",
        type=Path,
        metavar="DIR",
        help="The folder that the table's file names are relative to. Default: the table's folder.",
    )
    add("--suffix", default="", help="An ending to add to the table's file names, such as .png.")
    add(
        "--bit-depth",
        type=int,
        metavar="BITS",
        help="The number of bits in use in 16-bit PNG and TIFF files, such as 12.",
    )
    add(
        "--window",
        nargs=2,
        type=float,
        metavar=("CENTER", "WIDTH"),
        help="One intensity window for all DICOM and NIfTI files. Default: each DICOM file's own.",
    )
    add(
        "--orient",
        choices=("yes", "no"),
        help="Whether to rotate images as their EXIF or NIfTI orientation says. Default: yes.",
    )
    add(
        "--silhouettes",
        action="store_true",
        help="Treat flat shapes on black as images. By default, such files are taken for "
        "segmentation masks if FOLDER also holds other images.",
    )
    add(
        "--skip-unreadable",
        action="store_true",
        help="Leave out missing and damaged files, and count them. By default they are an error.",
    )


def add_out_flag(add: AddFlag, default: str) -> None:
    """Add ``--out`` to a group of flags."""
    add(
        "--out",
        type=Path,
        default=default,
        metavar="DIR",
        help="The folder to write the results into. Default: %(default)s.",
    )


def add_report_flags(parser: CommandParser, default_out: str) -> AddFlag:
    """Add the flags of a report, and return the function that adds more to their group."""
    add = parser.group("the report")
    add_out_flag(add, default_out)
    add("--title", metavar="TEXT", help="The heading of the report.")
    add(
        "--names",
        nargs="+",
        type=check_pair,
        default=[],
        metavar="KEY=TEXT",
        help="The names to show for labels and attributes, such as 1=melanoma.",
    )
    return add
