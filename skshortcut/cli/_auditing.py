"""From flags and a table to a fitted audit."""

from __future__ import annotations

import argparse
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.utils import Bunch

from skshortcut.audit import MultiLabelAudit, ShortcutAudit
from skshortcut.audit._internal import SavedScores
from skshortcut.cli._errors import prefix_errors
from skshortcut.cli._model import meaning_options, running_options
from skshortcut.cli._table import attribute_names, columns_of
from skshortcut.exceptions import Code, Problem, ResultWarning
from skshortcut.reports._internal import name_scores

if TYPE_CHECKING:
    from skshortcut.audit._internal import Recording

EXIT_CODES = {"clear": 0, "flagged": 3, "no_verdict": 4, "open": 5}


def add_threshold_flag(add: Any) -> None:
    add(
        "--threshold",
        nargs="+",
        metavar="P",
        help="the probability, or the score, in use; with --labels, also FINDING=P",
    )


def threshold_of(arguments: argparse.Namespace) -> Any:
    """Read one threshold, or one for each finding."""
    given = arguments.threshold or []
    with prefix_errors("--threshold"):
        if len(given) == 1 and "=" not in given[0]:
            return float(given[0])
        if given and not (vars(arguments).get("labels") and all("=" in text for text in given)):
            raise ValueError("it takes one number or, with --labels, FINDING=P for each.")
        return {name: float(p) for name, _, p in (text.rpartition("=") for text in given)} or None


def fitted_audit(
    arguments: argparse.Namespace,
    model: Any,
    data: Bunch,
    train: Bunch | None = None,
    checkpoint: Path | None = None,
) -> Any:
    """Audit a model, or a DataFrame of its scores."""
    kind: Any = MultiLabelAudit if isinstance(data.y, pd.DataFrame) else ShortcutAudit
    params = meaning_options(arguments, data.y) | {"threshold": threshold_of(arguments)}
    params |= {
        name: vars(arguments)[name]
        for name in ("max_gap", "require", "fail_on")
        if name in arguments
    }
    source: Recording | SavedScores
    if isinstance(model, pd.DataFrame):
        audit = kind(None, **params)
        source = SavedScores(audit, model, data.files, train and train.files)
        file = arguments.join if model.columns[0] in data.joined else arguments.table
        name = name_scores(source.names, file.name)
    else:
        from skshortcut.audit._internal import Recording

        audit = kind(model, **params, **running_options(arguments))
        source = Recording(audit, data.X, data.get("masks"), train and train.X)
        file = checkpoint or arguments.checkpoint
        name = source.subject.name + (
            f" from {file.name}" if file and source.subject.kind == "module" else ""
        )
    source.subject = replace(source.subject, name=name)
    if n_skipped := len(data.get("skipped", ())):
        source.problems.append(Problem(Code.FILES_SKIPPED, {"n_images": n_skipped}))
    attributes = columns_of(arguments, data, attribute_names(arguments))
    covariates = columns_of(arguments, data, vars(arguments).get("covariates", []))
    with warnings.catch_warnings(
        action="ignore", category=ResultWarning
    ):  # the commands print them
        return audit._run(
            source, data.y, attributes, data.groups, covariates, train and train.groups
        )
