"""From estimates to verdicts."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skshortcut._utils.validation import listing
from skshortcut.audit._evidence import Effect
from skshortcut.probes import MIN_UNITS

VERDICTS = {
    "evidence_of_use": (
        "The score moves with this attribute among images of one label, or moves when this cue is "
        "masked or planted."
    ),
    "associated": (
        "The score moves with this image property among images of one label. That may be "
        "legitimate, as with a lesion's colour."
    ),
    "encoded_only": (
        "It can be decoded from the model's features, but no effect of the stated size was found."
    ),
    "not_detected": "No effect of the stated size was found. A smaller one may exist.",
    "cannot_tell": "These images cannot answer the question.",
}
COLUMNS = [
    "verdict",
    "evidence",
    "kind",
    "effect",
    "effect_low",
    "effect_high",
    "p_value",
    "sensitivity",
    "tie_to_label",
    "best_layer",
    "best_auroc",
    "note",
]
_DECODABLE = 0.7
_LARGEST_EFFECT = 0.5
_TOO_SMALL = "The score does move with it, but by less than the {:g} that counts."


def _numbers(effect: Effect, least: float) -> dict[str, Any]:
    return {
        "effect": effect.value,
        "effect_low": effect.low,
        "effect_high": effect.high,
        "p_value": effect.p_value,
        "sensitivity": effect.sensitivity(least),
    }


def judge_association(
    kind: str,
    effects: list[Effect],
    decoded: pd.DataFrame | None,
    cells: pd.DataFrame | None,
    *,
    alpha: float,
    least: float,
    n_cues: int,
) -> dict[str, Any]:
    """Judge a user's attribute, or a measured property, by its strongest comparison."""
    row: dict[str, Any] = {"evidence": "association", "kind": kind}
    notes = [] if cells is None else _thin_cells(cells)
    if not effects:
        reason = f"No label has two values of it in {MIN_UNITS} or more patients or images each."
        reason = reason if kind == "attribute" else "It hardly varies among these images."
        return row | {"verdict": "cannot_tell", "note": " ".join([reason, *notes])}
    moving = [e for e in effects if e.p_value < alpha and abs(e.value) >= least]
    effect = (
        max(moving, key=lambda e: abs(e.value)) if moving else min(effects, key=lambda e: e.p_value)
    )
    is_encoded = False
    if decoded is not None:
        auroc, error = decoded.iloc[:, 0], decoded.iloc[:, 1:].std(axis=1)
        margin = stats.norm.isf(alpha / (n_cues * len(decoded))) * error
        is_encoded = bool(((auroc >= _DECODABLE) & (auroc - margin > 0.5)).any())
        row |= {"best_layer": auroc.idxmax(), "best_auroc": auroc.max()}
    if not moving and cells is not None and cells["value"].str.match("above |up to ").all():
        notes.append("It was read as a number and cut in two; pass codes, such as sites, as text.")
    if not moving and min(e.sensitivity(least) for e in effects) > _LARGEST_EFFECT:
        verdict = "cannot_tell"
        notes.insert(0, "Its groups are too small for even the largest effect to be found.")
    elif moving:
        verdict = "evidence_of_use" if kind == "attribute" else "associated"
    else:
        verdict = "encoded_only" if is_encoded else "not_detected"
    row |= _numbers(effect, least)
    if not moving:  # it must hold for every comparison that was made, not only the best
        row["sensitivity"] = max(e.sensitivity(least) for e in effects)
        if effect.p_value < alpha:
            notes.insert(0, _TOO_SMALL.format(least))
    if effect.p_value < alpha:
        notes.insert(0, effect.where)
    return row | {"verdict": verdict, "note": " ".join(notes)}


def _thin_cells(cells: pd.DataFrame) -> list[str]:
    if cells.empty:
        return ["Every value is missing."]
    notes = []
    for kind, rows in (
        ("Empty cells", cells["images"] == 0),
        (f"Cells under {MIN_UNITS}", (cells["images"] > 0) & (cells["groups"] < MIN_UNITS)),
    ):
        if rows.any():
            pairs = cells.loc[rows, ["value", "label"]].to_numpy().tolist()
            notes.append(f"{kind}: " + "; ".join(f"{v!r} with label {y!r}" for v, y in pairs) + ".")
    large = cells[cells["groups"] >= MIN_UNITS].groupby("label").size()
    if notes and 0 < len(tested := large.index[large > 1]) < cells["label"].nunique():
        notes.append(f"So it could be compared within label {listing(tested)} only.")
    return notes


def judge_intervention(
    kind: str, effect: Effect | None, *, alpha: float, least: float
) -> dict[str, Any]:
    """Judge a masked region, which must matter more than its control, or a planted cue."""
    row = {"evidence": "intervention", "kind": kind}
    if effect is None:
        return row | {
            "verdict": "cannot_tell",
            "note": f"It needs {2 * MIN_UNITS} patients or images.",
        }
    size = abs(effect.value) if kind == "planted" else effect.value
    verdict = "evidence_of_use" if effect.p_value < alpha and size >= least else "not_detected"
    note = ""
    if effect.p_value < alpha and size < least:
        note = _TOO_SMALL.format(least) if size > 0 else "Its control region matters more."
    return row | _numbers(effect, least) | {"verdict": verdict, "note": note}


def as_table(rows: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """Put the gravest verdicts first."""
    table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="cue", dtype=object), COLUMNS)
    gravity = ["evidence_of_use", "cannot_tell", "associated", "encoded_only", "not_detected"]
    rank = np.array([gravity.index(verdict) for verdict in table["verdict"]])
    return table.iloc[np.lexsort((rank, is_moot(table)))]


def is_moot(findings: pd.DataFrame) -> pd.Series:
    """Mark what nobody asked about and has no answer, such as the size of images of one size."""
    return (findings["kind"] == "property") & (findings["verdict"] == "cannot_tell")
