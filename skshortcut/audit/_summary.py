"""A finished audit as plain data, from which its JSON and its page are made."""

import platform
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator

from skshortcut._stats import depth_counts
from skshortcut._utils.files import to_jsonable
from skshortcut.audit._description import wording_of
from skshortcut.audit._group_comparisons import recall_name
from skshortcut.audit._groupings import for_tables
from skshortcut.audit._observations import Observations
from skshortcut.audit._pipeline import AuditResult
from skshortcut.audit._records import OUTSIDE_ANATOMY, Examination, Subject
from skshortcut.audit._settings import named_injectors
from skshortcut.reports._internal import Exhibits, Wording, narrate, presences_among

FORMAT_VERSION = 2
# Any other object's repr may hold a path, so only its type is named.
_SHOWN_BY_REPR = {("skshortcut", "Preprocess"), ("skshortcut", "Published"), ("torch", "device")}


def provenance() -> dict[str, Any]:
    """Return the entries that every summary has."""
    versions = {"python": platform.python_version()}
    for package in ("skshortcut", "torch", "scikit-learn", "numpy"):
        versions[package] = metadata.version(package)
    return {
        "format_version": FORMAT_VERSION,
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions,
    }


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a table's rows, with its index if that has a name."""
    if any(table.index.names):
        table = table.reset_index()
    return table.to_dict("records")


def plain_parameters(parameters: Mapping[str, Any], subject: Subject) -> dict[str, Any]:
    """Copy an audit's parameters as plain data, with the model by its name."""
    shown = {
        **parameters,
        "model": subject.name,
        "weights_xxh3": subject.weights,
        "preprocess": subject.preprocess,
        "encoder": _name_of_encoder(parameters["encoder"]),
        "injectors": list(named_injectors(parameters["injectors"])) or None,
    }
    for name, value in shown.items():
        package = type(value).__module__.partition(".")[0]
        if (package, type(value).__name__) in _SHOWN_BY_REPR:
            shown[name] = repr(value)
        elif isinstance(value, pd.Series):
            shown[name] = value.to_dict()
        elif isinstance(value, pd.Index):
            shown[name] = value.tolist()
    return to_jsonable(shown)


def _name_of_encoder(encoder: Any) -> str | None:
    """Name it by its type, or by the last part of its name, since that may be a path."""
    if isinstance(encoder, BaseEstimator):  # a segmenter
        encoder = encoder.get_params(deep=False)["encoder"]
    if encoder is None:
        return None
    return PurePath(encoder).name if isinstance(encoder, str) else type(encoder).__name__


def describe_threshold(observations: Observations) -> dict[str, Any]:
    """Say by which ``rule`` the predictions were made, and give the threshold's ``value``."""
    if observations.task.threshold is not None:
        return {"rule": "given", "value": float(observations.task.threshold)}
    if observations.predicted is None:
        return {"rule": "none", "value": None}
    if observations.cut is None:
        return {"rule": "own", "value": None}
    if not observations.cases.is_binary:
        return {"rule": "likeliest", "value": None}
    return {"rule": "default", "value": float(special.expit(observations.cut))}


def summarise(
    result: AuditResult,
    parameters: Mapping[str, Any],
    title: str | None = None,
    class_names: Any = None,
    attribute_names: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Gather a result's figures, and add the sentences that go with them."""
    figures = to_jsonable(provenance() | _figures(result) | {"settings": dict(parameters)})
    words = wording_of(result.evidence, class_names, attribute_names, bags=parameters["bags"])
    return narrate(figures, words, title)


def wording_of_summary(result: AuditResult, summary: Mapping[str, Any]) -> Wording:
    """Return the words in which a result's summary was written."""
    names = (summary["class_names"], summary["attribute_names"])
    return wording_of(result.evidence, *names, bags=summary["settings"]["bags"])


def _recalls(observations: Observations) -> list[dict[str, Any]]:
    """Give the share of each class that is predicted right, the positive class first."""
    if observations.predicted is None:
        return []
    cases = observations.cases
    return [
        {
            "label": cases.classes[code].item(),
            "measure": recall_name(observations, code),
            "recall": observations.is_correct[cases.codes == code].mean(),
        }
        for code in np.unique(cases.codes)[::-1]
    ]


def _sample_sizes(examination: Examination) -> dict[str, Any]:
    """Count the images on which each part of the examination rests."""
    regions = [*examination.regions.tested.values(), *examination.regions.segmented.values()]
    return {
        "layers": len(examination.layers.rows) if examination.layers else 0,
        "swaps": max((swaps.moves.size for swaps in regions), default=0),
        "edits": {name: len(transfer.rows) for name, transfer in examination.transfers.items()},
    }


def _figures(result: AuditResult) -> dict[str, Any]:
    evidence = result.evidence
    observations = evidence.observations
    description = result.description
    classes = observations.task.classes
    layers = evidence.examination.layers
    tables = result.checked.tables
    problems = [asdict(problem) for problem in description.checks.problems]
    traces = {
        name: {"deciding_layer": trace.deciding_layer, "layers": records(trace.table)}
        for name, trace in evidence.examination.traces.items()
    }
    return {
        "source": result.subject.kind,
        "left_out": result.subject.left_out,
        "found_in_data": result.subject.found_in_data,
        "decision": description.reasons,
        "findings": records(description.findings.assign(remarks=description.remarks)),
        "performance": asdict(result.performance),
        "checks": {**description.checks, "problems": problems},
        **{name: records(table) for name, table in tables.items()},
        "encoding": tables["encoding"].to_dict("list"),  # by cue, in the order of the layers
        "pairs": {name: pair.names for name, pair in evidence.pairs.items()},
        "presences": presences_among(evidence.attributes),
        "covariates": list(observations.cases.covariates),
        "classes": classes.labels,
        "positive": None if classes.positive is None else classes.labels[classes.positive],
        "scale": observations.meaning.scale,
        "has_threshold": observations.predicted is not None,
        "threshold": describe_threshold(observations),
        "recalls": _recalls(observations),
        "sample_sizes": _sample_sizes(evidence.examination),
        "has_pixels": bool(evidence.examination.regions.tested),
        "has_masks": OUTSIDE_ANATOMY in evidence.examination.regions.tested,
        "traces": traces,
        "layers": layers.names if layers else [],
        "depth_counts": depth_counts(layers.depths, len(layers.names)) if layers else [],
        "depth_note": layers.note if layers else "",
    }


def exhibits(result: AuditResult) -> Exhibits:
    """Gather what the report's figures need besides the summary."""
    evidence = result.evidence
    observations = evidence.observations
    # A score in its own units became a normal score, and is drawn by its rank.
    to_unit_range = special.expit if observations.meaning.knots is None else special.ndtr
    transfers = evidence.examination.transfers
    return Exhibits(
        classes=observations.cases.classes,
        codes=observations.cases.codes,
        scores=observations.score,
        probabilities=to_unit_range(observations.score),
        threshold=None if observations.cut is None else float(to_unit_range(observations.cut)),
        values={name: for_tables(attribute) for name, attribute in evidence.attributes.items()},
        layers=evidence.examination.layers,
        regions=evidence.examination.regions.pictures,
        examples={name: transfer.examples for name, transfer in transfers.items()},
    )
