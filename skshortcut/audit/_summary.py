"""A fitted audit as plain data, from which its JSON and its page are made."""

import platform
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import pandas as pd

from skshortcut._stats import depth_counts
from skshortcut._utils.attributes import Attribute
from skshortcut._utils.files import plain
from skshortcut.audit._first_page import first_page
from skshortcut.audit._notes import Notes
from skshortcut.audit._observations import Observations
from skshortcut.audit._verdicts import Finding
from skshortcut.audit._wording import Wording
from skshortcut.features._reader import ModelReader

FORMAT_VERSION = 1
LIMITS = [
    "Only the cues listed here were examined. The model may rely on others.",
    (
        "An association is not proof of cause. If a site sees graver cases of every label, the "
        "score rightly follows it, and that looks the same as use. Only a covariate that measures "
        "the gravity, or an edit of the images, can tell the two apart."
    ),
    (
        "An intervention shows what the score responds to. Changed images can be unlike any that "
        "the model will meet."
    ),
    (
        "A masked region is flagged only if it matters more than a control region of that size. A "
        "cue that is in very few images can be missed."
    ),
    (
        "The results hold for images like these. Intervals cover the choice of patients, not "
        "errors in labels or attributes."
    ),
    (
        "Leads, depth and heat maps describe the model; no verdict rests on them. An easy task is "
        "also decided early."
    ),
]
_LEFT_OUT = {
    "scores": (
        "Only saved scores were audited. So no image was edited or measured, copies were not "
        "looked for, and nothing is known of the model's layers."
    ),
    "opaque": (
        "The model's layers cannot be read, so decoding, depth, heat maps and the search for "
        "unnamed cues were left out."
    ),
    "module": "",
}


@dataclass(frozen=True)
class Source:
    """What was audited: a ``"module"``, an ``"opaque"`` model or saved ``"scores"``."""

    kind: str
    name: str
    weights: str | None = None

    @classmethod
    def of(cls, reader: ModelReader | None) -> "Source":
        """Describe a model that has been started, or the lack of one."""
        if reader is None:
            return cls("scores", "a model's saved scores")
        return cls("opaque" if reader.extractor is None else "module", reader.name, reader.weights)


@dataclass(frozen=True)
class Record:
    """What a fitted audit keeps besides its tables. ``grouped`` has the attributes as tested."""

    source: Source
    seen: Observations
    findings: list[Finding]
    grouped: dict[str, Attribute]
    seed: int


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


def summarise(audit: Any, record: Record, words: Wording, title: str | None) -> dict[str, Any]:
    """Gather a fitted audit's results, in the user's words."""
    inside, source, notes = record.seen.inside, record.source, Notes(record.seen, words)
    layers = inside.layers if inside else []
    settings = audit.get_params(deep=False) | {"model": source.name, "weights_xxh3": source.weights}
    summary = provenance() | {
        "title": title or f"Shortcut audit of {source.name}",
        "findings": records(audit.findings_.assign(note=[notes.of(f) for f in record.findings])),
        "performance": audit.performance_,
        "checks": audit.checks_,
        "classes": audit.classes_,
        "class_names": words.classes,
        "attribute_names": words.attributes,
        "covariates": list(record.seen.cases.covariates),
        "harm": records(audit.harm_),
        "groups": records(audit.group_performance_),
        "operating_points": records(audit.operating_points_),
        "leads": records(audit.leads_),
        "layers": layers,
        "encoding": audit.encoding_.to_dict("list"),
        "depth_counts": depth_counts(inside.depths, len(layers)) if inside else [],
        "depth_note": inside.note if inside else "",
        "left_out": _LEFT_OUT[source.kind],
        "limits": LIMITS,
        "settings": settings,
    }
    summary = plain(summary)
    return summary | {"first_page": first_page(summary, record.findings, notes)}
