"""Making a fitted audit from the flags and a loaded table, for every command that needs one."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._runtime import Classes
from skshortcut._utils.validation import check_choice
from skshortcut.audit import MultiLabelAudit, ShortcutAudit
from skshortcut.audit._internal import SavedScores, Source, fit_source, read_settings
from skshortcut.cli._errors import Faults, prefix_errors
from skshortcut.cli._help import AddFlag
from skshortcut.cli._model import meaning_options, running_options
from skshortcut.cli._table import attribute_columns, attribute_names
from skshortcut.exceptions import Code, Problem
from skshortcut.reports._internal import name_scores

EXIT_CODES = {"clear": 0, "flagged": 3, "no_verdict": 4, "open": 5}
# These flags have the names of an audit's parameters. Not every command has each.
_DECISION_FLAGS = ("max_gap", "label_noise", "require", "fail_on")


def add_decision_flags(add: AddFlag) -> None:
    """Add the flags of every command that audits a model."""
    add(
        "--threshold",
        nargs="+",
        metavar="P",
        help="A prediction is positive at this probability or score, and above it. With several "
        "findings, it may also be FINDING=P for each. Default: a probability of 0.5, or what a "
        "scikit-learn model predicts.",
    )
    add(
        "--label-noise",
        type=float,
        default=0.05,
        metavar="SHARE",
        help="The share of wrong labels to allow for. Pass 0 if the labels are confirmed. Default: "
        "%(default)s.",
    )
    add(
        "--not-disease",
        nargs="+",
        default=[],
        metavar="ATTRIBUTE",
        help="Say that a pattern from skshortcut discover, such as 'cue 1 present', is not the "
        "disease. Until you do, that pattern cannot flag the model.",
    )


def threshold_of(arguments: argparse.Namespace) -> float | dict[str, float] | None:
    """Read one threshold, or one for each finding."""
    words = arguments.threshold
    if not words:
        return None
    with prefix_errors("--threshold"):
        if len(words) == 1 and "=" not in words[0]:
            return float(words[0])
        has_findings = bool(vars(arguments).get("labels"))
        if not has_findings or not all("=" in word for word in words):
            raise ValueError("it takes one number or, with --labels, FINDING=P for each.")
        pairs = [word.rsplit("=", 1) for word in words]
        return {finding: float(threshold) for finding, threshold in pairs}


def check_flags(arguments: argparse.Namespace) -> None:
    """Raise now for flags that would otherwise fail only after the files are read."""
    faults = Faults()
    with faults:
        threshold_of(arguments)
    with faults:
        running_options(arguments)
    for name, value in _decision_options(arguments).items():
        with faults:
            # An audit with this one setting, so that each flag's fault is reported.
            audit = ShortcutAudit(None, **{name: value})
            read_settings(audit, attribute_names(arguments), n_tasks=1)
    for name in arguments.not_disease:
        with faults:
            check_choice("--not-disease", name, attribute_names(arguments))
    faults.raise_any()


def check_classes(arguments: argparse.Namespace, y: Any) -> None:
    """Raise now if ``--classes``, ``--positive`` or ``--threshold`` does not fit the labels."""
    if isinstance(y, pd.DataFrame):  # Findings are matched to the outputs, which come later.
        return
    options = meaning_options(arguments, y)
    labels = np.array(y.unique().tolist())  # The list lets numpy infer a numeric or string type.
    classes = Classes.read(
        labels,
        n_outputs=len(options["classes"] or labels),
        stated=options["classes"],
        pos_label=options["pos_label"],
    )
    classes.check_threshold(threshold_of(arguments))


def try_model(arguments: argparse.Namespace, model: Any, data: Bunch) -> None:
    """Run the model on a few images, so that it fails before other long work does."""
    from skshortcut.audit._internal import ModelSource  # which imports torch

    options = meaning_options(arguments, data.y) | running_options(arguments)
    source = ModelSource(ShortcutAudit(model, **options), data.X)
    if not isinstance(data.y, pd.DataFrame):
        source.read_classes(data.y)


def _decision_options(arguments: argparse.Namespace) -> dict[str, Any]:
    flags = vars(arguments)
    return {name: flags[name] for name in _DECISION_FLAGS if name in flags}


def fitted_audit(
    arguments: argparse.Namespace,
    model: Any,
    data: Bunch,
    train: Bunch | None = None,
    checkpoint: Path | None = None,
) -> Any:
    """Audit a model, or a DataFrame of its scores. The caller must print the audit's warnings."""
    audit, _ = audit_with_source(arguments, model, data, train, checkpoint)
    return audit


def audit_with_source(
    arguments: argparse.Namespace,
    model: Any,
    data: Bunch,
    train: Bunch | None = None,
    checkpoint: Path | None = None,
    *,
    segmenter: Any = None,
    found_in_data: Sequence[str] = (),
) -> tuple[Any, Any]:
    """Return the :func:`fitted_audit`, and the source that can run its model again."""
    audit_class = MultiLabelAudit if isinstance(data.y, pd.DataFrame) else ShortcutAudit
    parameters = meaning_options(arguments, data.y)
    parameters["threshold"] = threshold_of(arguments)
    parameters |= _decision_options(arguments)

    source: Source
    if isinstance(model, pd.DataFrame):
        audit = audit_class(None, **parameters)
        training_files = None if train is None else train.files
        source = SavedScores(audit, model, data.files, training_files)
        table = arguments.join if model.columns[0] in data.joined_scores else arguments.table
        name = name_scores(source.output_names, table.name)
    else:
        from skshortcut.audit._internal import ModelSource  # which imports torch

        audit = audit_class(model, encoder=segmenter, **parameters, **running_options(arguments))
        X_train = None if train is None else train.X
        source = ModelSource(audit, data.X, data.get("masks"), X_train)
        name = source.subject.name
        checkpoint = checkpoint or arguments.checkpoint
        if checkpoint and source.subject.kind == "module":
            name += f" from {checkpoint.name}"
    source.subject = replace(source.subject, name=name, found_in_data=tuple(found_in_data))

    n_skipped = len(data.get("skipped", ()))
    if n_skipped:
        source.problems.append(Problem(Code.FILES_SKIPPED, {"n_images": n_skipped}))
    fit_source(
        audit,
        source,
        data.y,
        attributes=attribute_columns(arguments, data, attribute_names(arguments)),
        groups=data.groups,
        covariates=attribute_columns(arguments, data, arguments.covariates),
        groups_train=None if train is None else train.groups,
        not_disease=arguments.not_disease,
    )
    return audit, source
