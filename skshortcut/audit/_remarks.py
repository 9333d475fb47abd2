"""What there is to say of each finding, as codes with their details."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._stats import MIN_UNITS, Agreement
from skshortcut._utils.attributes import MISSING
from skshortcut.audit._associations import Association, scored_classes
from skshortcut.audit._explained import ALL, Cause
from skshortcut.audit._observations import Observations
from skshortcut.audit._shifts import FEWEST_EDITED, Shift
from skshortcut.audit._verdicts import Finding
from skshortcut.reports._internal import Remark

# So many patients of each of two values rule the default effect out four times in five.
_ENOUGH_A_SIDE = 165
_WORTH_NAMING = 0.2  # an aspect's share of a gap


def remark(code: str, **details: Any) -> Remark:
    """Make one."""
    return {"code": code} | details


def rounded_up(number: float) -> int:
    """Round a count to collect up to two figures, and to a multiple of five."""
    step = max(5, 10 ** (int(np.log10(max(number, 1))) - 1))
    return step * max(1, int(np.ceil(number / step)))


class Remarks:
    """Remarks on the findings in some observations."""

    def __init__(self, observations: Observations) -> None:
        self.observations, self.classes = observations, observations.cases.classes
        self.present = np.unique(observations.cases.codes)

    def on(self, finding: Finding) -> list[Remark]:
        """List what was seen, what else may explain it, what to collect and what was left out."""
        basis, unit = (
            finding.basis,
            "image" if self.observations.cases.groups is None else "patient",
        )
        is_open = finding.verdict == "cannot_tell" and finding.kind != "property"
        parts: dict[str, list[Any]]
        if isinstance(basis, Shift):
            parts = {
                "seen": [_of_shift(basis)],
                "collect": [_to_edit(basis)] * is_open,
                "left_out": [remark("unusable_masks", n_images=basis.n_unusable)]
                * bool(basis.n_unusable),
            }
        else:
            parts = {
                "seen": [self._seen(finding, basis)],
                "doubt": [self._doubt(finding, basis) if basis.alone.effect else None],
                "edit": [_of_transfer(finding)] if basis.adjusted.is_shown else [],
                "collect": [_to_collect(basis)] if is_open else [],
                "left_out": list(self._left_out(basis)) if finding.kind == "attribute" else [],
            }
        return [{**r, "part": part, "unit": unit} for part, own in parts.items() for r in own if r]

    def _among(self, code: str, labels: Any, **details: Any) -> Remark:
        return remark(code, among=self.classes[list(labels)].tolist(), **details)

    def _seen(self, finding: Finding, basis: Association) -> Remark | None:
        if basis.alone.effect is None:
            return remark("constant" if finding.kind == "property" else "same_as_label")
        study = basis.adjusted
        if finding.verdict == "associated" and not study.is_shown:
            study = basis.alone
        if (effect := study.effect) is None or not study.is_significant:
            return None
        labels, values = study.labels, basis.values.values
        if study.is_shown and study.agreement in (Agreement.DIFFERENT, Agreement.UNCONFIRMED):
            labels = study.fits[study.leader].labels
        code = scored_classes(self.observations)[effect.score]
        scores = None if code is None else self.classes[code].item()
        labels = labels if len(labels) == 1 else ()
        if effect.value_code is None:
            order = np.argsort(study.value_shifts())
            return self._among(
                "differs", labels, scores=scores, highest=values[order[-1]], lowest=values[order[0]]
            )
        direction = "higher" if effect.value > 0 else "lower"
        return self._among(direction, labels, scores=scores, value=values[effect.value_code])

    def _doubt(self, finding: Finding, basis: Association) -> Remark | None:
        study, is_property = basis.adjusted, finding.kind == "property"
        if finding.is_read:
            return None
        if study.is_shown:
            return remark("may_be_disease") if is_property else self._of_agreement(basis)
        if basis.alone.is_shown:
            code = "inseparable" if study.effect is None else "rivals_explain"
            return remark(
                "rivals_may_explain" if is_property else code,
                rivals=basis.explained_by or basis.rivals,
            )
        if study.is_significant and study.is_ruled_out:
            return remark("small")
        if study.effect is not None and study.doubtful_labels:
            return self._among("hint", study.doubtful_labels)
        if study.is_ruled_out and not (
            is_property or basis.is_ruled_out_in_every_label or basis.blanks_matter
        ):
            return remark("not_in_every_label")
        return remark("borderline") if study.is_significant else None

    def _of_agreement(self, basis: Association) -> Remark | None:
        study = basis.adjusted
        leading = study.fits[study.leader].labels
        if study.has_opposite_labels:
            return remark("opposite_labels")
        if basis.coarse_covariates:
            return remark("coarse_covariate", rivals=basis.coarse_covariates)
        code = {
            Agreement.UNTESTED: "others_tied"
            if basis.has_tied_label
            else "one_label" * (len(leading) == 1),
            Agreement.DIFFERENT: "others_differ",
            Agreement.UNCONFIRMED: "others_open",
        }.get(study.agreement)
        return self._among(code, leading) if code else None

    def _left_out(self, basis: Association) -> Iterator[Remark]:
        values = basis.values
        if values.n_missing == len(values.codes):
            yield remark("all_blank")
            return
        if values.n_missing:
            yield remark("blanks", n_images=values.n_missing)
        if basis.blanks_matter:
            yield remark("blanks_differ")
        if basis.adjusted.effect and (n := basis.alone.n_images - basis.adjusted.n_images):
            yield remark("blank_rivals", rivals=basis.rivals, n_images=n)
        known, units = np.flatnonzero(values.codes != MISSING), self.observations.units
        patients = (
            pd.Series(known if units is None else units[known])
            .groupby(values.codes[known])
            .nunique()
        )
        if len(small := patients[patients < MIN_UNITS]):
            yield remark(
                "small_values", sizes={values.values[code]: n for code, n in small.items()}
            )
        is_seen = np.zeros((len(values.values), len(self.classes)), dtype=bool)
        is_seen[values.codes[known], self.observations.cases.codes[known]] = True
        if len(empty := np.argwhere(~is_seen[:, self.present])):
            labels = self.classes[self.present].tolist()
            yield remark("empty_cells", cells=[(values.values[v], labels[y]) for v, y in empty])
        tested = sorted({label for fit in basis.alone.fits for label in fit.labels})
        if 0 < len(tested) < len(self.present):
            yield self._among("some_labels", tested, n_images=len(known) - basis.alone.n_images)
        if basis.may_be_codes and not basis.adjusted.is_shown:
            yield remark("may_be_codes")


def _of_transfer(finding: Finding) -> Remark | None:
    if (explained := finding.explained) is None:
        return None
    if explained.cause is not Cause.READ:
        return remark(f"look_{explained.cause.name.lower()}")
    shares = {name: own.value for name, own in explained.shares.items() if name != ALL}
    if not max(shares.values()) > 0:
        return remark("look_moves")
    ranked = sorted(shares, key=lambda name: -shares[name])
    named = ranked[:1] + [name for name in ranked[1:] if shares[name] >= _WORTH_NAMING]
    share = shares[named[0]] if len(named) == 1 else explained.shares[ALL].value
    if explained.transferred.is_grey:
        named = ["tone" if name == "colour" else name for name in named]
    return remark("look_read", share=share, aspects=named)


def _of_shift(shift: Shift) -> Remark | None:
    if shift.effect is None:
        return remark("few_edited", fewest=FEWEST_EDITED)
    if shift.is_shown:
        return remark("masking_moves" if shift.is_masked else "planting_moves")
    if shift.is_matched:
        return remark("control_moves_too")
    if shift.is_masked and shift.effect.value < 0:
        return remark("control_moves_more") if shift.is_significant else None
    return remark("small") if shift.is_significant and shift.is_ruled_out else None


def _to_edit(shift: Shift) -> Remark:
    more = max(FEWEST_EDITED - shift.n_units, 3 * shift.n_units * (shift.effect is not None))
    return remark("give_masks") if shift.is_matched else remark("collect", number=rounded_up(more))


def _to_collect(basis: Association) -> Remark:
    """Say which further images would settle an open verdict, and about how many."""
    values, study = basis.values.values, basis.adjusted
    if len(values) < 2 or (basis.blanks_matter and study.is_ruled_out):
        return remark(
            "fill_blanks" if basis.values.n_missing else "collect_other_value",
            number=_ENOUGH_A_SIDE,
        )
    if study.effect is None:
        code = "collect_alike" if basis.rivals else "collect_in_a_label"
        return remark(code, number=_ENOUGH_A_SIDE, rivals=basis.rivals)
    needed = study.needed()
    if len(values) == 2 or not len(study.open_values):
        return remark("collect_evenly", number=rounded_up(4 * needed.max()))
    # A value's patients count for little more than the share of all others.
    shares = study.pooled.fit.sizes / study.pooled.fit.sizes.sum()
    more = needed / (1 - shares).clip(0.25)
    wanted = sorted(study.open_values, key=lambda code: -more[code])
    return remark(
        "collect_by_value", sizes={values[code]: rounded_up(more[code]) for code in wanted}
    )
