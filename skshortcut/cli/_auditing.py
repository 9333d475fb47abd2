"""From flags and a table to a fitted audit."""

import argparse
import warnings
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from skshortcut.audit import MultiLabelAudit, ShortcutAudit
from skshortcut.cli._errors import blaming
from skshortcut.cli._model import classes_of, running_options
from skshortcut.cli._table import attribute_names, columns_of


def add_threshold_flag(add: Any) -> None:
    add(
        "--threshold",
        nargs="+",
        metavar="P",
        help="the probability in use; with --labels, also FINDING=P",
    )


def threshold_of(arguments: argparse.Namespace) -> Any:
    """Read one probability, or one for each finding."""
    given = arguments.threshold or []
    with blaming("--threshold"):
        if len(given) == 1 and "=" not in given[0]:
            return float(given[0])
        if given and not (vars(arguments).get("labels") and all("=" in text for text in given)):
            raise ValueError("it takes one probability or, with --labels, FINDING=P for each.")
        return {name: float(p) for name, _, p in (text.rpartition("=") for text in given)} or None


def fitted_audit(
    arguments: argparse.Namespace, model: Any, data: Bunch, train: Bunch | None = None
) -> Any:
    """Audit a model, or a DataFrame of its scores."""
    is_multilabel = isinstance(data.y, pd.DataFrame)
    kind: Any = MultiLabelAudit if is_multilabel else ShortcutAudit
    params = {
        "classes": arguments.classes if is_multilabel else classes_of(arguments, data.y),
        "threshold": threshold_of(arguments),
    }
    known = data.y, columns_of(arguments, data, attribute_names(arguments)), data.groups
    more = {
        "covariates": columns_of(arguments, data, vars(arguments).get("covariates", [])),
        "groups_train": train and train.groups,
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The audit (gives|may)")  # the commands print these
        if isinstance(model, pd.DataFrame):
            audit = kind.from_predictions(model.to_numpy(), *known, **more, **params)
        else:
            audit = kind(model, **params, **running_options(arguments))
            audit.fit(data.X, *known, masks=data.get("masks"), X_train=train and train.X, **more)
    for own in audit.audits_.values() if is_multilabel else [audit]:
        if n_skipped := len(data.get("skipped", ())):
            own.checks_.warnings.append(f"{n_skipped} unreadable files were left out.")
    return audit
