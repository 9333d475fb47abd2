"""A fitted audit as plain data, from which its JSON and its page are made."""

import platform
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats import depth_counts
from skshortcut._utils.files import plain
from skshortcut.audit._inputs import named_injectors
from skshortcut.audit._result import Result
from skshortcut.reports._internal import Exhibits, presences_among

FORMAT_VERSION = 2
_SAFE_TO_SHOW = (  # any other object's repr may hold a path
    "skshortcut.images._preprocess.Preprocess",
    "skshortcut._runtime._published.Published",
    "torch.device",
)


def provenance() -> dict[str, Any]:
    """Return the entries that every summary has."""
    packages = ("skshortcut", "torch", "scikit-learn", "numpy")
    return {
        "format_version": FORMAT_VERSION,
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version()}
        | {p: metadata.version(p) for p in packages},
    }


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a table's rows, with its index if that has a name."""
    return (table.reset_index() if any(table.index.names) else table).to_dict("records")


def shown_settings(result: Result, parameters: dict[str, Any]) -> dict[str, Any]:
    """Return an audit's parameters."""
    subject = result.subject
    shown = parameters | {
        "model": subject.name,
        "weights_xxh3": subject.weights,
        "preprocess": subject.preprocess,
    }
    shown["injectors"] = list(named_injectors(parameters["injectors"])) or None
    for name, value in shown.items():
        if f"{type(value).__module__}.{type(value).__name__}" in _SAFE_TO_SHOW:
            shown[name] = repr(value)
        elif isinstance(value, pd.Series | pd.Index):
            shown[name] = value.to_dict() if isinstance(value, pd.Series) else value.tolist()
    return shown


def summarise(result: Result, parameters: dict[str, Any]) -> dict[str, Any]:
    """Gather a result's figures."""
    seen, checks = result.observations, result.checks
    layers, classes = seen.layers.names if seen.layers else [], seen.task.classes
    summary = provenance() | {
        "source": result.subject.kind,
        "findings": records(result.findings.assign(remarks=result.remarks)),
        "decision": asdict(result.decision),
        "pairs": {name: pair.names for name, pair in result.pairs.items()},
        "presences": presences_among(result.attributes),
        "explained": records(result.explained),
        "traces": {
            name: {"deciding_layer": own.deciding_layer, "layers": records(own.table)}
            for name, own in seen.traces.items()
        },
        "gaps": records(result.gaps),
        "calibration": records(result.calibration),
        "performance": result.performance,
        "checks": checks | {"problems": list(map(asdict, checks.problems))},
        "classes": classes.labels,
        "positive": None if classes.positive is None else classes.labels[classes.positive],
        "scale": seen.meaning.scale,
        "has_threshold": seen.cut is not None,
        "covariates": list(seen.cases.covariates),
        "harm": records(result.harm),
        "groups": records(result.group_performance),
        "operating_points": records(result.operating_points),
        "leads": records(result.leads),
        "layers": layers,
        "encoding": result.encoding.to_dict("list"),
        "depth_counts": depth_counts(seen.layers.depths, len(layers)) if seen.layers else [],
        "depth_note": seen.layers.note if seen.layers else "",
        "settings": shown_settings(result, parameters),
    }
    return plain(summary)


def exhibits(result: Result) -> Exhibits:
    """Gather what the figures need besides the summary."""
    seen = result.observations
    # A score in its own units is drawn by its rank.
    squash = special.expit if seen.meaning.knots is None else special.ndtr
    cut = np.nan if seen.cut is None else float(squash(seen.cut))
    return Exhibits(
        seen.cases.classes,
        seen.cases.codes,
        seen.score,
        squash(seen.score),
        cut,
        result.attributes,
        seen.layers,
        {name: own.examples for name, own in seen.transferred.items()},
    )
