"""A plain summary of an audit, and that summary as JSON, HTML and CSV."""

import base64
import io
import json
import platform
import re
from datetime import UTC, datetime
from importlib import metadata, resources
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skshortcut._utils.atomic import PathLike, atomic_path
from skshortcut._utils.modules import unwrap
from skshortcut.audit._findings import VERDICTS
from skshortcut.displays import DepthDisplay, EncodingDisplay, HeatMapDisplay
from skshortcut.images import open_images
from skshortcut.probes import MIN_UNITS, depth_counts

FORMAT_VERSION = 1
LIMITS = [
    "Only the cues listed here were examined. The model may rely on others.",
    (
        "An association is not proof of cause. A site may also see milder or graver cases of one "
        "label, and the score would rightly follow."
    ),
    (
        "An intervention shows what the score responds to. Changed images can be unlike any that "
        "the model will meet."
    ),
    (
        "A masked region is flagged only if it matters more than a control region of that size. A "
        "cue that is used alongside the anatomy, or in few images only, can be missed."
    ),
    (
        "The results hold for images like these. Intervals cover the choice of patients, not "
        "errors in labels or attributes."
    ),
    (
        "Depth and heat maps describe the model; no verdict rests on them. An easy task is also "
        "decided early."
    ),
]


def join_groups(cells: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Stack the attributes' tables, and mark each one's worst group among those large enough."""
    tables = []
    for name, table in cells.items():
        if len(table):
            correct = table["correct"].where(table["groups"] >= MIN_UNITS)
            worst = (correct == correct.min()) & (correct.min() < correct.max())
            tables.append(table.assign(attribute=name, worst=worst).set_index("attribute"))
    return pd.concat(tables).reset_index() if tables else pd.DataFrame()


def _plain(value: Any) -> Any:
    """Reduce to what JSON holds, with ``None`` for NaN."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def summarise(audit: Any, inside: Bunch, weights: str) -> dict[str, Any]:
    """Gather a fitted audit's results."""
    model, depths = unwrap(audit.model), audit.images_["depth"].to_numpy()
    settings = audit.get_params(deep=False) | {"model": type(model).__name__}
    packages = ("skshortcut", "torch", "scikit-learn", "numpy")
    return _plain(
        {
            "format_version": FORMAT_VERSION,
            "written": datetime.now(UTC).isoformat(timespec="seconds"),
            "findings": audit.findings_.reset_index().to_dict("records"),
            "performance": audit.performance_,
            "checks": audit.checks_,
            "classes": audit.classes_,
            "groups": audit.group_performance_.to_dict("records"),
            "layers": inside.layers,
            "encoding": audit.encoding_.to_dict("list"),
            "depth_counts": depth_counts(depths, len(inside.layers)),
            "depth_note": inside.get("note", ""),
            "limits": LIMITS,
            "settings": settings | {"weights_xxh3": weights},
            "versions": {"python": platform.python_version()}
            | {p: metadata.version(p) for p in packages},
        }
    )


def _write_text(text: str, path: PathLike, encoding: str = "utf-8") -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding, newline="")


def write_json(summary: dict[str, Any], path: PathLike) -> None:
    """Write strict JSON."""
    _write_text(json.dumps(summary, indent=1, allow_nan=False), path)


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table whose text a spreadsheet will not run as a formula."""

    def as_text(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    text = table.map(as_text).rename(columns=as_text).to_csv(lineterminator="\r\n")
    _write_text(text, path, "utf-8-sig")  # without the mark, Excel misreads accents


def _picture(display: Any, size: tuple[float, float], grid: tuple[int, int] = (1, 1)) -> str:
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    display.plot(figure.subplots(*grid))
    figure.savefig(file := io.BytesIO(), format="png", dpi=110)
    return base64.b64encode(file.getvalue()).decode()


def _pictures(summary: dict[str, Any], inside: Bunch, thumbnails: bool) -> dict[str, str]:
    pictures, layers = {}, summary["layers"]
    if summary["encoding"]:
        encoding = pd.DataFrame(summary["encoding"], layers, dtype=float)
        pictures["encoding"] = _picture(
            EncodingDisplay(encoding), (8.5, 2.4 + 0.25 * encoding.shape[1])
        )
    if sum(summary["depth_counts"]):
        depths = np.repeat(range(len(layers)), summary["depth_counts"])
        pictures["depth"] = _picture(DepthDisplay(depths, layers), (8.5, 4))
    if inside.maps:
        maps = HeatMapDisplay(
            open_images(inside.pictures, 1), inside.maps, inside.titles, show_images=thumbnails
        )
        pictures["maps"] = _picture(
            maps, (8.5, 0.3 + 1.6 * (1 + thumbnails)), (1 + thumbnails, len(inside.maps))
        )
    return pictures


def write_html(summary: dict[str, Any], inside: Bunch, path: PathLike, *, thumbnails: bool) -> None:
    """Write one file with no script and no link to anything outside it."""
    import jinja2

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["number"] = lambda value, spec=".2f": (
        "" if value is None else format(value, spec)
    )
    source = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    page = environment.from_string(source).render(
        **summary,
        meanings=VERDICTS,
        pictures=_pictures(summary, inside, thumbnails),
        thumbnails=thumbnails,
    )
    _write_text(page, path)
