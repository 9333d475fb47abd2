"""From effects to verdicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._stats import Agreement
from skshortcut.audit._associations import Association
from skshortcut.audit._effects import Effects
from skshortcut.audit._explained import Cause, Explained
from skshortcut.audit._pairs import Pair
from skshortcut.audit._shifts import Shift

VERDICTS = ("evidence_of_use", "cannot_tell", "associated", "encoded_only", "not_detected")
COLUMNS = [
    *("verdict", "evidence", "kind", "effect", "effect_low", "effect_high", "p_value"),
    *("tie_to_label", "best_layer", "best_auroc", "note"),
    *("detectable_effect", "images_left_out"),
]


@dataclass(frozen=True)
class Finding:
    """A cue's verdict, with the effects behind it."""

    cue: str
    kind: str
    verdict: str
    basis: Association | Shift
    parts: tuple[str, ...] = ()  # the attributes that it concerns
    explained: Explained | None = None

    @property
    def is_read(self) -> bool:
        """Whether an attribute's verdict rests on an edit."""
        is_moved = self.explained is not None and self.explained.cause is Cause.READ
        return is_moved and self.verdict == "evidence_of_use"

    @property
    def is_unasked(self) -> bool:
        """Whether nobody asked and there is no answer, as for the size of images of one size."""
        return (self.kind, self.verdict) == ("property", "cannot_tell")


def judge(effects: Effects, pairs: dict[str, Pair]) -> list[Finding]:
    """Give every cue its verdict, the gravest first."""
    findings = []
    for kind, associations in (("attribute", effects.attributes), ("property", effects.properties)):
        for name, found in associations.items():
            explained = effects.explained.get(name)
            verdict = (
                _of_attribute(found, explained) if kind == "attribute" else _of_property(found)
            )
            if verdict == "not_detected" and name in effects.encoded:
                verdict = "encoded_only"
            findings.append(Finding(name, kind, verdict, found, (name,), explained))
    for name, found in effects.pairs.items():
        verdict = _of_attribute(found) if found.alone.is_shown else "cannot_tell"
        findings.append(Finding(name, "pair", verdict, found, pairs[name].names))
    for name, shift in effects.shifts.items():
        kind = "masked" if shift.is_masked else "planted"
        findings.append(Finding(name, kind, _of_shift(shift), shift))
    return sorted(
        findings, key=lambda finding: (finding.is_unasked, VERDICTS.index(finding.verdict))
    )


def _of_attribute(found: Association, explained: Explained | None = None) -> str:
    # A bystander's images carry a used site's look too, so the edits do not overrule a rival.
    if found.adjusted.is_shown:
        if explained and (explained.cause is Cause.READ or explained.is_unread):
            return "associated" if explained.is_unread else "evidence_of_use"
        labels_agree = found.adjusted.agreement in (Agreement.SAME, Agreement.UNTESTED)
        is_unconfirmed = found.has_tied_label and found.adjusted.agreement is Agreement.UNTESTED
        return (
            "evidence_of_use"
            if labels_agree and not (is_unconfirmed or found.coarse_covariates)
            else "associated"
        )
    if found.alone.is_shown:
        return "associated"
    is_cleared = found.adjusted.is_ruled_out and not found.blanks_matter
    return "not_detected" if is_cleared else "cannot_tell"


def _of_property(found: Association) -> str:
    studies = [found.adjusted, found.unmediated or found.adjusted]
    if any(study.is_shown for study in studies):
        return "associated"
    return "not_detected" if all(study.is_ruled_out for study in studies) else "cannot_tell"


def _of_shift(shift: Shift) -> str:
    if shift.is_shown:
        return "evidence_of_use"
    return "not_detected" if shift.is_ruled_out else "cannot_tell"


def findings_table(
    findings: list[Finding], effects: Effects, notes: list[str], n_images: int, alpha: float
) -> pd.DataFrame:
    """Lay findings out as ``findings_``, with p-values that are to be compared with ``alpha``."""
    rows = [
        {"verdict": finding.verdict, "kind": finding.kind, "note": note}
        | _numbers(finding, effects, n_images, alpha)
        for finding, note in zip(findings, notes, strict=True)
    ]
    index = pd.Index([finding.cue for finding in findings], name="cue", dtype=object)
    return pd.DataFrame(rows, index, COLUMNS)


def _numbers(finding: Finding, effects: Effects, n_images: int, alpha: float) -> dict[str, Any]:
    basis, row = finding.basis, dict[str, Any]()
    if isinstance(basis, Shift):
        effect, level = basis.effect, effects.shift_level
        row |= {"evidence": "intervention", "images_left_out": basis.n_unusable}
    else:
        study = basis.alone if basis.adjusted.effect is None else basis.adjusted
        effect, level = study.effect, study.level
        row["evidence"] = "intervention" if finding.is_read else "association"
        row["images_left_out"] = n_images - study.n_images
        row["tie_to_label"] = effects.ties[finding.cue]
        if finding.cue in effects.encoding:
            auroc = effects.encoding[finding.cue]
            row |= {"best_layer": auroc.idxmax(), "best_auroc": auroc.max()}
    if effect is None:
        return row
    return row | {
        "effect": effect.value,
        "effect_low": effect.low,
        "effect_high": effect.high,
        "p_value": np.minimum(1.0, effect.p_value * alpha / level),
        "detectable_effect": effect.detectable,
    }
