"""What there is to say of each cue, as codes that ``reports`` turns into sentences.

No verdict depends on anything here. Each remark belongs to a *part* of the cue's note: what was
``seen``, any ``doubt`` about it, what came of an ``edit``, what to ``collect``, or what was
``left_out``.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from skshortcut._stats import MIN_PATIENTS, count_patients
from skshortcut.audit._associations import Association, scored_classes
from skshortcut.audit._checks._explained_shares import explained_shares
from skshortcut.audit._edit_effects import MIN_EDITED_PATIENTS, EditEffect
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._groupings import BLANK, for_tables, rows_by_value
from skshortcut.audit._observations import Observations
from skshortcut.audit._records import ALL_ASPECTS, EditedScores, SwappedScores
from skshortcut.audit._region_shares import RegionEffect, decision_share
from skshortcut.audit._result import WRONG_LABELS, CueKind, Verdict
from skshortcut.reports._internal import Remark

MIN_NAMED_SHARE = 0.2  # of a gap; a note names the largest aspect, and any other with this much


def remarks_on_association(
    evidence: Evidence, cue: str, verdict: Verdict, shown_by: Sequence[str]
) -> tuple[Remark, ...]:
    """Remark on an attribute, a pair or a property. ``shown_by`` names confirming edits."""
    observations = evidence.observations
    association = evidence.associations[cue]
    parts = {"seen": _what_was_seen(observations, association)}
    if verdict is not Verdict.EVIDENCE_OF_USE:
        parts["doubt"] = _doubts(association)
    if cue in evidence.examination.transfers:
        parts["edit"] = _what_the_edits_did(evidence, cue, shown_by)
    if association.kind is CueKind.ATTRIBUTE:
        parts["left_out"] = _what_was_left_out(observations, association)
    return _labelled(parts, observations)


def remarks_on_edit(
    observations: Observations, edit: EditedScores, measured: EditEffect, verdict: Verdict
) -> tuple[Remark, ...]:
    """Remark on a planted cue."""
    parts = {"seen": _what_the_edit_showed(measured)}
    if verdict is Verdict.CANNOT_TELL:
        n_patients = count_patients(observations.patients, edit.rows)
        parts["collect"] = _what_to_edit(measured, n_patients)
    return _labelled(parts, observations)


def remarks_on_region(
    evidence: Evidence, swaps: SwappedScores, measured: RegionEffect
) -> tuple[Remark, ...]:
    """Remark on a swapped region."""
    parts: dict[str, Iterable[Remark]] = {}
    if measured.shown_share is None:
        parts["seen"] = _what_the_swaps_left_open(swaps, measured, evidence.settings.min_effect)
    else:
        share = measured.shown_share
        code = "carries_decision" if measured.carries_decision else "carries_variation"
        parts["edit"] = [_remark(code, fraction=share.value)]
        parts["doubt"] = [_remark("share_interval", low=share.low, high=share.high)]
    if swaps.n_unusable:
        parts["left_out"] = [_remark("unusable_masks", n_images=swaps.n_unusable)]
    return _labelled(parts, evidence.observations)


def _remark(code: str, **details: Any) -> Remark:
    return {"code": code, **details}


def _labelled(
    parts: Mapping[str, Iterable[Remark]], observations: Observations
) -> tuple[Remark, ...]:
    """Add to each remark its part, and the word for what is counted."""
    unit = "image" if observations.cases.patient_names is None else "patient"
    return tuple(
        {**remark, "part": part, "unit": unit}
        for part, remarks in parts.items()
        for remark in remarks
    )


def _class_names(observations: Observations, codes: Sequence[int]) -> list[Any]:
    return observations.cases.classes[list(codes)].tolist()


def _what_was_seen(observations: Observations, association: Association) -> Iterator[Remark]:
    if association.unadjusted is None:
        yield _remark("constant" if association.kind is CueKind.PROPERTY else "same_as_label")
        return
    test = association.showing_test or association.adjusted
    if test is None or not test.is_significant:
        return

    contrast = test.contrast
    values = association.attribute.values
    scored_class = scored_classes(observations)[contrast.score_column]
    details = {
        "among": _class_names(observations, contrast.labels) if len(contrast.labels) == 1 else [],
        "scores": None if scored_class is None else observations.cases.classes[scored_class].item(),
    }
    if contrast.value is None:
        highest = values[contrast.highest]
        yield _remark("differs", **details, highest=highest, lowest=values[contrast.lowest])
    else:
        direction = "higher" if contrast.effect.value > 0 else "lower"
        yield _remark(direction, **details, value=values[contrast.value])


def _doubts(association: Association) -> Iterator[Remark]:
    test = association.adjusted
    is_property = association.kind is CueKind.PROPERTY
    if association.explained_by == WRONG_LABELS:
        yield _remark("wrong_labels")
    elif association.explained_by is not None:
        yield _remark("explained", confounders=[association.explained_by])
    elif association.showing_test is not None:
        if is_property:
            yield _remark("may_be_disease")
    elif test is None:
        if association.is_inseparable:
            yield _remark("inseparable", confounders=association.confounders)
    elif association.sites_score_alike and not test.is_ruled_out_in_each_label:
        yield _remark("sites_alike")
    elif test.is_significant:
        yield _remark("small" if test.is_ruled_out else "borderline")
    elif association.is_ruled_out and not (test.is_ruled_out_in_each_label or is_property):
        yield _remark("not_in_every_label")


def _what_the_edits_did(evidence: Evidence, cue: str, shown_by: Sequence[str]) -> Iterator[Remark]:
    if not shown_by:
        yield _remark("look_unconfirmed")
    if "background" in shown_by:
        share = decision_share(evidence.examination.background_swaps[cue], evidence.settings.alpha)
        if share is None:
            yield _remark("background_moves")
        else:
            yield _remark("look_read", shares={"background": share.value})
    if "look" in shown_by:
        yield from _what_the_look_did(evidence, cue)


def _what_the_look_did(evidence: Evidence, cue: str) -> Iterator[Remark]:
    transfer = evidence.examination.transfers[cue]
    intervals = explained_shares(evidence.observations, transfer, evidence.settings.alpha)
    shares = {aspect: share.value for aspect, share in intervals.items() if share.value > 0}
    shares.pop(ALL_ASPECTS, None)
    if not shares:
        yield _remark("look_moves")
        return

    if transfer.is_grey and "colour" in shares:
        shares["tone"] = shares.pop("colour")
    largest, *others = sorted(shares, key=shares.__getitem__, reverse=True)
    aspects = [largest, *(aspect for aspect in others if shares[aspect] >= MIN_NAMED_SHARE)]
    yield _remark("look_read", shares={aspect: shares[aspect] for aspect in aspects})


def _what_was_left_out(observations: Observations, association: Association) -> Iterator[Remark]:
    attribute = for_tables(association.attribute)
    if attribute.n_missing:
        yield _remark("blanks", n_images=attribute.n_missing)
    if association.blanks_differ:
        yield _remark("blanks_differ")

    cases = observations.cases
    labels = np.unique(cases.codes)
    small_values = {}
    empty_cells = []
    for value, rows in rows_by_value(attribute).items():
        if value == BLANK:
            continue
        n_patients = count_patients(observations.patients, rows)
        if n_patients < MIN_PATIENTS:
            small_values[value] = n_patients
        absent = _class_names(observations, np.setdiff1d(labels, cases.codes[rows]).tolist())
        empty_cells += [(value, label) for label in absent]
    if small_values:
        yield _remark("small_values", sizes=small_values)
    if empty_cells:
        yield _remark("empty_cells", cells=empty_cells)

    test = association.unadjusted
    if test is not None and len(test.pooled.labels) < len(labels):
        among = _class_names(observations, test.pooled.labels)
        n_left_out = int(attribute.is_known.sum()) - test.pooled.n_images
        yield _remark("some_labels", among=among, n_images=n_left_out)


def _what_the_swaps_left_open(
    swaps: SwappedScores, measured: RegionEffect, min_share: float
) -> Iterator[Remark]:
    decision = measured.decision
    if decision is None:
        yield _remark("share_unknown")
    else:
        yield _remark("region_share", fraction=decision.value, low=decision.low, high=decision.high)
        if max(-decision.low, decision.high) < min_share and not measured.is_ruled_out:
            yield _remark("may_vary_with_region")
        elif decision.value >= min_share and not swaps.is_outside_subject:
            yield _remark("may_hold_subject")


def _what_the_edit_showed(measured: EditEffect) -> Iterator[Remark]:
    if measured.effect is None:
        yield _remark("few_edited", fewest=MIN_EDITED_PATIENTS)
    elif measured.is_shown:
        yield _remark("planting_moves")
    elif measured.is_significant and measured.is_small:
        yield _remark("small")


def _what_to_edit(measured: EditEffect, n_patients: int) -> Iterator[Remark]:
    if measured.effect is None:
        yield _remark("collect", number=max(1, MIN_EDITED_PATIENTS - n_patients))
    else:  # four times the patients halve the interval
        yield _remark("collect", number=3 * n_patients)
