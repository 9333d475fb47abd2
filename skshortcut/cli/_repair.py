"""Repair a model, and write its checkpoint with a comparison on other images."""

import argparse
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from skshortcut._utils.files import write_csv
from skshortcut._utils.validation import check_choice, listing
from skshortcut.audit import AuditComparison, compare_audits
from skshortcut.audit._internal import compare_on_swapped_images
from skshortcut.cli._auditing import (
    EXIT_CODES,
    add_decision_flags,
    audit_with_source,
    check_classes,
    check_flags,
    fitted_audit,
    threshold_of,
    try_model,
)
from skshortcut.cli._compare import write_comparison
from skshortcut.cli._errors import Faults, prefix_errors
from skshortcut.cli._flags import (
    DECISION_GROUP,
    FILES_GROUP,
    add_bags_flag,
    add_model_flags,
    add_report_flags,
    add_table_flags,
)
from skshortcut.cli._folder import folder_parts
from skshortcut.cli._help import CommandParser
from skshortcut.cli._model import meaning_options, read_model, running_options
from skshortcut.cli._output import Output, report_names
from skshortcut.cli._regions import (
    NO_ENCODER,
    add_encoder_flag,
    check_region_flags,
    fitted_segmenter,
    has_pixels,
)
from skshortcut.cli._table import Rows, attribute_columns, attribute_names, load_rows, read_rows
from skshortcut.datasets import split_by_group
from skshortcut.exceptions import InputError

CHECKPOINTS = ("model.pt", "model.joblib")
REPORTS = ("methods.csv", "original.html", "comparison.html", "comparison.json")
BACKGROUND = "background"

# The share of the held-out patients that is kept for the comparison, if there is no other set.
TEST_FRACTION = 1 / 3

# A folder's val is repaired on if it has this share of test's images. Some have only a handful.
MIN_VALIDATION_SHARE = 0.5

# A repair that clearly loses more sensitivity than this on the test images is not ready for use.
MAX_SENSITIVITY_LOSS = 0.05

# A repair that is not shown to help exits as an audit with open questions does.
EXIT_NOT_PROVEN = EXIT_CODES["open"]

PRINTED_COLUMNS = (
    "sensitivity",
    "specificity",
    "reliance",
    "reliance_edited",
    "auc_balanced",
    "worst_group",
    "clearly_better",
)


def add_arguments(parser: CommandParser) -> None:
    """Add the flags of ``repair``."""
    parser.introduce(
        examples=[
            "xrays/ --config audit/config.toml --remove background",
            "--table held_out.csv --image file --label finding\n"
            "--group patient --attributes site --model timm/resnet18\n"
            "--checkpoint best.pt --preprocess published",
        ],
        usual_flags=[
            *("folder", "--table", "--image", "--label", "--group", "--attributes"),
            *("--model", "--checkpoint", "--preprocess", "--positive"),
            *("--remove", "--threshold", "--out", "--config"),
        ],
        notes="The exit code is 0 only if the comparison shows that the repaired model is better, "
        "and not clearly less sensitive. Otherwise it is 5, and an earlier run's model is kept.",
    )
    add = add_table_flags(parser)
    add(
        "--test-table",
        type=Path,
        metavar="FILE",
        help="A table of other images, on which to compare the two models. Default: FOLDER's test "
        "if it also has val, or else a third of the patients.",
    )
    add_bags_flag(parser.group(FILES_GROUP))
    add_model_flags(parser)

    add = parser.group("the repair")
    add(
        "--remove",
        nargs="+",
        default=[],
        metavar="CUE",
        help=f"What the model should stop relying on: some of --attributes, or {BACKGROUND} and "
        "the numbers of regions in the audit's report. Default: the first of --attributes.",
    )
    add_encoder_flag(add)
    add(
        "--method",
        default="auto",
        help="The method of repair: erase, last_layer, edit, fine_tune or distill. Default: auto, "
        "which compares the first four on held-out patients.",
    )
    add(
        "--prevalence",
        type=float,
        metavar="SHARE",
        help="The share of positives that the repaired model's probabilities should assume. By "
        "default, it keeps the original's sensitivity instead.",
    )
    add("--layer", metavar="NAME", help="Train only this layer and the last one. Default: all.")
    add(
        "--lr",
        type=float,
        help="The learning rate to train with. Default: lower for larger networks.",
    )
    add(
        "--max-epochs",
        type=int,
        default=5,
        metavar="N",
        help="The number of passes over the images in training. Default: %(default)s.",
    )
    add_decision_flags(parser.group(DECISION_GROUP))
    add_report_flags(parser, "repair")


def run(arguments: argparse.Namespace) -> int:
    from skshortcut.repair._internal import METHODS, UNCHANGED  # which imports torch

    faults = Faults()
    with faults:
        output = Output(arguments, *CHECKPOINTS, *REPORTS)
    with faults:
        check_flags(arguments)
    with faults:
        check_choice("--method", arguments.method, ("auto", *METHODS))
    with faults:
        attributes, regions = _cues_to_remove(arguments)
    with faults:
        model = read_model(arguments)
    with faults:
        held_out_rows = read_rows(arguments)
        names = report_names(arguments, held_out_rows.y, attribute_names(arguments))
        check_classes(arguments, held_out_rows.y)
        test_rows = read_rows(arguments, "test_table") if arguments.test_table else None
    faults.raise_any()

    held_out = load_rows(arguments, held_out_rows)
    data, test = _both_sets(arguments, held_out, test_rows)
    try_model(arguments, model, data)
    segmenter = _segmenter(arguments, held_out, regions)
    cue = _masks(segmenter, data, regions) if regions else segmenter
    repair = _fitted_repair(arguments, model, data, attributes, cue)
    if repair.method_ == UNCHANGED:
        _print_methods(repair)
        _write_unchanged(arguments, output, repair)
        return EXIT_NOT_PROVEN

    # To ask for a lead to be removed is to say that it is not the disease.
    arguments.not_disease = [*arguments.not_disease, *attributes]
    before, _ = audit_with_source(arguments, model, test, segmenter=segmenter if regions else None)
    after = fitted_audit(arguments, repair, test)
    real = compare_audits(before, after)
    # The comparison that decides. For a region, that is on images in which it is swapped.
    proof = real
    if regions:
        masks = _masks(segmenter, test, regions)
        proof = _compare_with_swaps(before, after, real, test, masks, _region_name(regions))

    objection = _objection(arguments, real, proof)
    if objection and _has_checkpoint(output):
        summary = proof.summary(**names)
        print(summary["headline"], summary["figures"], objection, sep="\n")
        print(f"Nothing was written: {arguments.out} still has an earlier run's model.")
        return EXIT_NOT_PROVEN

    with _writing(output) as folder:
        checkpoint_name = _save_model(repair.model_, folder)
        write_csv(repair.results_, folder / "methods.csv")
        before.to_html(folder / "original.html", **names)
        message = write_comparison(proof, folder, names)

    print(message)
    _print_methods(repair)
    print(f"Kept: {repair.method_}")
    print(f"Checkpoint: {arguments.out / checkpoint_name}")
    print(f"Report: {arguments.out / 'comparison.html'}")
    if objection:
        print(objection)
        return EXIT_NOT_PROVEN
    return 0


def _cues_to_remove(arguments: argparse.Namespace) -> tuple[list[str], list[int | str]]:
    """Read ``--remove`` as attributes, or else as regions. An attribute's name comes first."""
    known = attribute_names(arguments)
    words = [str(word) for word in arguments.remove or known[:1]]
    attributes = [word for word in words if word in known]
    others = [word for word in words if word not in known]
    unknown = [word for word in others if word != BACKGROUND and not word.isdecimal()]
    if unknown:
        raise ValueError(
            f"--remove has {listing(unknown)}. It takes {BACKGROUND}, the numbers of regions, or "
            f"some of --attributes: {listing(known) or 'there are none'}."
        )
    if attributes and others:
        raise ValueError(
            "--remove takes attributes or regions. Repair for one, and then the other."
        )

    numbers = [int(word) for word in others if word != BACKGROUND]
    check_region_flags(arguments, numbers, "--remove")
    if BACKGROUND not in others:
        return attributes, [*numbers]
    if arguments.encoder == NO_ENCODER or not has_pixels(arguments):
        raise ValueError(f"--remove {BACKGROUND} needs images, and an --encoder to divide them.")
    return attributes, [BACKGROUND, *numbers]


def _both_sets(
    arguments: argparse.Namespace, held_out: Bunch, test_rows: Rows | None
) -> tuple[Bunch, Bunch]:
    """Return the images to repair on, and those to compare on.

    A folder's train is never used: the model is more sensitive there than it is in use.
    """
    if test_rows is not None:
        return held_out, load_rows(arguments, test_rows)
    if {"val", "test"} <= folder_parts(arguments).keys():
        validation_rows = read_rows(arguments, parts=["val"])
        if len(validation_rows.y) >= MIN_VALIDATION_SHARE * len(held_out.y):
            return load_rows(arguments, validation_rows), held_out
    with prefix_errors(str(arguments.folder or "--table")):
        return split_by_group(held_out, TEST_FRACTION)


def _segmenter(arguments: argparse.Namespace, held_out: Bunch, regions: list[int | str]) -> Any:
    """Return the segmenter that the audit of these images had.

    It is needed to remove regions. If ``--encoder`` names one, an attribute's cue is looked for in
    its regions too.
    """
    if not regions and not (arguments.encoder and attribute_names(arguments)):
        return None
    segmenter: Any = fitted_segmenter(arguments, held_out)
    if BACKGROUND in regions and not segmenter.has_background_:
        raise InputError(
            "These images have no background. Name regions by their numbers in the audit's report."
        )
    return segmenter


def _masks(segmenter: Any, data: Bunch, regions: list[int | str]) -> Any:
    from skshortcut.discovery._internal import RegionMasks  # which imports torch

    return RegionMasks(segmenter, data.X, regions)


def _region_name(regions: list[int | str]) -> str:
    return " and ".join(
        part if part == BACKGROUND else f"region {part}" for part in map(str, regions)
    )


def _fitted_repair(
    arguments: argparse.Namespace, model: Any, data: Bunch, attributes: list[str], cue: Any
) -> Any:
    from skshortcut.repair import ShortcutRepair  # which imports torch

    threshold: Any = threshold_of(arguments)
    repair = ShortcutRepair(
        model,
        arguments.method,
        threshold=threshold,
        prevalence=arguments.prevalence,
        label_noise=arguments.label_noise,
        layer=arguments.layer,
        lr=arguments.lr,
        max_epochs=arguments.max_epochs,
        **meaning_options(arguments, data.y),
        **running_options(arguments),
    )
    columns = attribute_columns(arguments, data, attributes) if attributes else None
    return repair.fit(data.X, data.y, columns, data.groups, cue=cue)


def _compare_with_swaps(
    before: Any, after: Any, real: AuditComparison, test: Bunch, masks: Any, region_name: str
) -> AuditComparison:
    """Audit both models again, on test images whose region says nothing of the label."""
    from skshortcut.repair._internal import swapped_images  # which imports torch

    repair = after.model
    images, rows, origins = swapped_images(test.X, test.y, masks, repair.sample_ids_)
    patients = rows if test.groups is None else test.groups[rows]
    labels = np.asarray(test.y)[rows]
    first, second = (
        clone(audit).set_params(encoder=None).fit(images, labels, {region_name: origins}, patients)
        for audit in (before, after)
    )
    return compare_on_swapped_images(first, second, real, region_name)


def _objection(
    arguments: argparse.Namespace, real: AuditComparison, proof: AuditComparison
) -> str | None:
    """Say why the repaired model must not replace the original, unless it is proven better."""
    rates = real.overall_
    has_fallen = (rates["difference_high"] < 0) & (rates["difference"] < -MAX_SENSITIVITY_LOSS)
    # With a prevalence, the sensitivity is meant to change.
    fallen = rates.index[has_fallen] if arguments.prevalence is None else []
    if "sensitivity" in fallen:
        return "Do not use this model yet: it clearly finds fewer of the ill patients."
    if any(name.startswith("recall") for name in fallen):
        return (
            "Do not use this model yet: it clearly finds fewer of one class. Name the ill class "
            "with --positive, and its sensitivity is kept."
        )
    if proof.outcome_ in ("worse", "mixed"):
        return "Do not use this model yet: it ranks some images clearly worse."
    if proof.outcome_ != "better":
        return (
            "Do not use this model yet: these test images do not show that it is better. Compare "
            "the two on more images that go against the cue."
        )
    return None


def _has_checkpoint(output: Output) -> bool:
    return any((output.files.folder / name).exists() for name in CHECKPOINTS)


def _print_methods(repair: Any) -> None:
    table = repair.results_.filter(PRINTED_COLUMNS).dropna(axis=1, how="all")
    print(table.to_string(float_format="{:.2f}".format))
    for method, reason in repair.skipped_.items():
        print(f"Not tried: {method}, since {reason}.")


@contextmanager
def _writing(output: Output) -> Iterator[Path]:
    """Yield the folder to write into, and explain a failure such as a full disk."""
    try:
        with output.writing() as folder:
            yield folder
    except OSError as error:
        raise InputError(
            f"The results cannot be written: {error}. They need room in {tempfile.gettempdir()} "
            f"and in {output.files.folder}. Any earlier results are as they were."
        ) from error


def _write_unchanged(arguments: argparse.Namespace, output: Output, repair: Any) -> None:
    """Write the methods and any model at a new prevalence, unless an earlier model would go."""
    if _has_checkpoint(output):
        print(
            f"No repair helps, so nothing was written. {arguments.out} still has an earlier run's "
            "model."
        )
        return

    message = "No repair helps, so no checkpoint was written."
    with _writing(output) as folder:
        write_csv(repair.results_, folder / "methods.csv")
        if arguments.prevalence is not None:
            checkpoint = arguments.out / _save_model(repair.model_, folder)
            message = (
                f"No repair helps. {checkpoint} ranks images as the original does, with its "
                f"probabilities moved to a prevalence of {arguments.prevalence:g}."
            )
    print(message)


def _save_model(model: Any, folder: Path) -> str:
    """Write a torch module's weights, or a whole scikit-learn model; return the file's name."""
    import torch

    if not isinstance(model, torch.nn.Module):
        joblib.dump(model, folder / "model.joblib")
        return "model.joblib"
    # torch reports a full disk as a RuntimeError that does not say so.
    weights = io.BytesIO()
    torch.save(model.state_dict(), weights)
    (folder / "model.pt").write_bytes(weights.getbuffer())
    return "model.pt"
