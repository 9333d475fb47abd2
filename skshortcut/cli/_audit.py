"""Audit one model on a table of images, and write a report."""

import argparse
import ast
import warnings
from pathlib import Path
from typing import Any

from skshortcut._utils.validation import import_object
from skshortcut.audit import VERDICTS, ShortcutAudit, is_moot
from skshortcut.datasets import load_image_table
from skshortcut.images import Preprocess
from skshortcut.models import load_model

FLAGGED, NO_VERDICT = 3, 4


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _pair(text: str) -> tuple[str, Any]:
    key, equals, value = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} must look like KEY=VALUE")
    return key, _value(value)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        f"Exit codes: 0, nothing flagged; 2, bad input; {FLAGGED}, a verdict named by --fail-on; "
        f"{NO_VERDICT}, no verdict, since the model does not perform."
    )
    add = parser.add_argument_group("the model").add_argument
    add("--model", required=True, help="torchvision/NAME, timm/NAME or module:factory")
    add("--checkpoint", required=True, help="a torch or safetensors file")
    add(
        "--model-args", nargs="+", type=_pair, default=[], metavar="KEY=VALUE", help="num_classes=2"
    )
    add("--checkpoint-key", metavar="KEY", help="its entry with the weights, if several fit")
    add("--output", type=_value, help="the key or position of the scores, or one finding's column")
    add("--classes", nargs="+", help="the labels in the order of the outputs; default: sorted")
    add("--device", default="auto")
    add("--batch-size", type=int, default=64)

    add = parser.add_argument_group("its preprocessing, of images scaled to 0..1").add_argument
    add("--size", nargs="+", type=int, metavar="PIXELS", help="one side, or height and width")
    add("--channels", type=int, choices=(1, 3))
    add("--mean", nargs="+", type=float)
    add("--std", nargs="+", type=float)
    add("--preprocess", metavar="MODULE:FUNCTION", help="your own, in place of size, mean and std")

    add = parser.add_argument_group("the images").add_argument
    add("--table", required=True, metavar="FILE.csv", help="held-out images")
    add("--image", required=True, metavar="COLUMN")
    add("--label", required=True, metavar="COLUMN")
    add("--group", metavar="COLUMN", help="the patient")
    add("--attributes", nargs="+", default=[], metavar="COLUMN", help="site, scanner, sex, ...")
    add(
        "--categories",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="attributes whose numbers are names; skipped files are counted by the first",
    )
    add("--masks", metavar="COLUMN", help="files that are non-zero on the anatomy")
    add("--train-table", metavar="FILE.csv", help="the training images, to look for overlap")
    add("--root", metavar="DIR", help="where file names start; default: the table's folder")
    add("--suffix", default="", help="added to each file name")
    add("--encoding", default="utf-8")
    add("--blank", type=_value, metavar="RULE", help="for empty labels: drop, or a class")
    add("--uncertain", type=_value, metavar="RULE", help="for -1: drop, or a class")
    add("--label-map", nargs="+", type=_pair, metavar="LABEL=CLASS", help="None drops a label")
    add("--bit-depth", type=int, help="the bits in use in 16-bit files")
    add("--window", nargs=2, type=float, metavar=("CENTER", "WIDTH"), help="for DICOM and NIfTI")
    add("--skip-unreadable", action="store_true")

    add = parser.add_argument_group("the report").add_argument
    add("--out", type=Path, default="audit", metavar="DIR", help="default: %(default)s")
    add("--thumbnails", action="store_true", help="show images in report.html")
    add("--identifiers", action="store_true", help="put patients and files in images.csv")
    add("--fail-on", nargs="+", choices=VERDICTS, default=["evidence_of_use"], metavar="VERDICT")


def _preprocess(arguments: argparse.Namespace) -> Any:
    size, mean, std = arguments.size, arguments.mean, arguments.std
    if arguments.preprocess and (size or mean or std):
        raise ValueError("--preprocess replaces --size, --mean and --std; pass one or the other.")
    if arguments.preprocess:
        return import_object(arguments.preprocess)
    return Preprocess(size and (size[0], size[-1]), None, mean or 0.0, std or 1.0)


def run(arguments: argparse.Namespace) -> int:
    preprocess = _preprocess(arguments)
    model = load_model(
        arguments.model,
        arguments.checkpoint,
        key=arguments.checkpoint_key,
        **dict(arguments.model_args),
    )
    passed = ["image", "label", "group", "root", "suffix", "encoding", "blank", "uncertain"]
    passed += ["channels", "bit_depth"]
    reading: dict[str, Any] = {name: getattr(arguments, name) for name in passed} | {
        "window": arguments.window or "file",
        "label_map": arguments.label_map and dict(arguments.label_map),
        "on_error": "skip" if arguments.skip_unreadable else "raise",
    }
    columns = list(dict.fromkeys(arguments.attributes + arguments.categories))
    site = next(iter(arguments.categories), None)
    data = load_image_table(
        arguments.table, columns=columns, mask=arguments.masks, site=site, **reading
    )
    train = load_image_table(arguments.train_table, **reading) if arguments.train_table else {}
    by_text = {str(label): label for label in data.y.tolist()}
    audit = ShortcutAudit(
        model,
        preprocess=preprocess,
        output=arguments.output,
        classes=arguments.classes and [by_text.get(c, _value(c)) for c in arguments.classes],
        batch_size=arguments.batch_size,
        device=arguments.device,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The audit (gives|may)")  # these are printed below
        audit.fit(
            data.X,
            data.y,
            data.frame[columns].astype(dict.fromkeys(arguments.categories, "category")),
            data.groups,
            masks=data.get("masks"),
            X_train=train.get("X"),
            groups_train=train.get("groups"),
        )
    if len(data.skipped):
        audit.checks_.warnings.append(f"{len(data.skipped)} unreadable files were left out.")
    audit.to_html(arguments.out / "report.html", thumbnails=arguments.thumbnails)
    audit.to_json(arguments.out / "report.json")
    audit.to_csv(arguments.out / "images.csv", identifiers=arguments.identifiers)

    findings = audit.findings_
    if audit.performance_.performs:
        print(f"AUC {audit.performance_.auc:.2f}")
        print(
            findings[["verdict", "evidence", "effect"]].to_string(
                float_format="{:+.2f}".format, na_rep=""
            )
        )
    else:
        print(f"No verdict. {audit.performance_.message}")
    print(*audit.checks_.warnings, f"Report: {arguments.out / 'report.html'}", sep="\n")
    if not audit.performance_.performs:
        return NO_VERDICT
    return FLAGGED if findings["verdict"][~is_moot(findings)].isin(arguments.fail_on).any() else 0
