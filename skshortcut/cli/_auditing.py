"""From flags and a table to a fitted audit."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from skshortcut.audit import MultiLabelAudit, ShortcutAudit
from skshortcut.audit._internal import SavedScores, Source, fit_source
from skshortcut.cli._errors import prefix_errors
from skshortcut.cli._model import meaning_options, running_options
from skshortcut.cli._table import attribute_columns, attribute_names
from skshortcut.exceptions import Code, Problem
from skshortcut.reports._internal import name_scores

EXIT_CODES = {"clear": 0, "flagged": 3, "no_verdict": 4, "open": 5}
# These flags have the names of an audit's parameters. Not every command has each.
_DECISION_FLAGS = ("max_gap", "label_noise", "require", "fail_on")


def add_decision_flags(add: Any) -> None:
    """Add the flags of every command that audits a model."""
    add(
        "--threshold",
        nargs="+",
        metavar="P",
        help="the probability, or the score, in use; with --labels, also FINDING=P",
    )
    add(
        "--label-noise",
        type=float,
        default=0.05,
        metavar="SHARE",
        help="of wrong labels to allow for; 0 if they are confirmed; default: %(default)s",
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
    threshold_of(arguments)
    running_options(arguments)


def fitted_audit(
    arguments: argparse.Namespace,
    model: Any,
    data: Bunch,
    train: Bunch | None = None,
    checkpoint: Path | None = None,
) -> Any:
    """Audit a model, or a DataFrame of its scores. The commands print the warnings."""
    flags = vars(arguments)
    audit_class = MultiLabelAudit if isinstance(data.y, pd.DataFrame) else ShortcutAudit
    parameters = meaning_options(arguments, data.y)
    parameters["threshold"] = threshold_of(arguments)
    parameters |= {name: flags[name] for name in _DECISION_FLAGS if name in flags}

    source: Source
    if isinstance(model, pd.DataFrame):
        audit = audit_class(None, **parameters)
        source = SavedScores(audit, model, data.files, train and train.files)
        table = arguments.join if model.columns[0] in data.joined_scores else arguments.table
        name = name_scores(source.output_names, table.name)
    else:
        from skshortcut.audit._internal import ModelSource  # which imports torch

        audit = audit_class(model, **parameters, **running_options(arguments))
        source = ModelSource(audit, data.X, data.get("masks"), train and train.X)
        name = source.subject.name
        checkpoint = checkpoint or arguments.checkpoint
        if checkpoint and source.subject.kind == "module":
            name += f" from {checkpoint.name}"
    source.subject = replace(source.subject, name=name)

    n_skipped = len(data.get("skipped", ()))
    if n_skipped:
        source.problems.append(Problem(Code.FILES_SKIPPED, {"n_images": n_skipped}))
    attributes = attribute_columns(arguments, data, attribute_names(arguments))
    covariates = attribute_columns(arguments, data, flags.get("covariates", []))
    fit_source(audit, source, data.y, attributes, data.groups, covariates, train and train.groups)
    return audit
