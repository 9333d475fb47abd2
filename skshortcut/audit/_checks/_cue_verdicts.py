"""The verdict on each attribute, pair of attributes and measured property."""

import numpy as np
import pandas as pd
from scipy import special

from skshortcut._stats import cramers_v
from skshortcut._utils.attributes import median_cut
from skshortcut.audit import _budget
from skshortcut.audit._associations import Association
from skshortcut.audit._checks._remarks import remarks_on_association
from skshortcut.audit._edit_effects import measure_background_swap, measure_transfer
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._result import (
    WRONG_LABELS,
    Answer,
    CheckResult,
    CueKind,
    CueResult,
    Obstacle,
    Outcome,
    Question,
    Verdict,
)
from skshortcut.audit._sites import TOGETHER

MIN_DECODING_AUROC = 0.7  # the conventional mark of a fair classifier


def check_cues(evidence: Evidence) -> CheckResult:
    """Give each cue its verdict, and say whether an association is ruled out.

    A pair is among the cues only if it is associated.
    """
    decoding = evidence.examination.layers.decoding if evidence.examination.layers else {}
    encoding = pd.DataFrame({cue: table["auroc"] for cue, table in decoding.items()})
    decoding_level = evidence.settings.budget.level(_budget.DECODING, encoding.size)

    cue_results = []
    answers = []
    for cue, association in evidence.associations.items():
        shown_by = _confirming_edits(evidence, cue)
        is_encoded = cue in decoding and _is_decodable(decoding[cue], decoding_level)
        is_confirmed = bool(shown_by) and cue not in evidence.may_be_disease
        verdict = _verdict(association, is_confirmed, is_encoded)
        cue_results.append(_cue_result(evidence, cue, verdict, shown_by, encoding))
        # A property may be the disease itself, so it need not be ruled out.
        if association.kind is not CueKind.PROPERTY:
            answers.append(_answer(evidence, cue))
    return CheckResult(tuple(cue_results), tuple(answers), tables={"encoding": encoding})


def _verdict(association: Association, is_confirmed: bool, is_encoded: bool) -> Verdict:
    """An edit can confirm an association. One that does not leaves the association as it was."""
    if is_confirmed:
        return Verdict.EVIDENCE_OF_USE
    if association.showing_test is not None:
        return Verdict.ASSOCIATED
    if not association.is_ruled_out:
        return Verdict.CANNOT_TELL
    if is_encoded:
        return Verdict.ENCODED_ONLY
    return Verdict.NOT_DETECTED


def _answer(evidence: Evidence, cue: str) -> Answer:
    """The decision asks more than the verdict: that each label rules an effect out on its own."""
    association = evidence.associations[cue]
    test = association.adjusted
    outcome = Outcome.OPEN
    figures = {}
    if association.is_ruled_out and test is not None:
        n_labels = len(np.unique(evidence.observations.cases.codes))
        if test.is_ruled_out_in_each_label and len(test.pooled.labels) == n_labels:
            outcome = Outcome.RULED_OUT
        elif association.sites_score_alike:
            outcome = Outcome.RULED_OUT
            figures[TOGETHER] = True
    concerns = evidence.pairs[cue].names if association.kind is CueKind.PAIR else (cue,)
    return Answer(
        Question.ASSOCIATION,
        cue,
        outcome,
        concerns,
        figures,
        association.suspect_labels,
        _obstacle(association),
    )


def _obstacle(association: Association) -> Obstacle:
    if association.explained_by == WRONG_LABELS:
        return Obstacle.WRONG_LABELS
    if association.explained_by is not None:
        return Obstacle.EXPLAINED
    if association.showing_test is not None:
        return Obstacle.ASSOCIATED
    if association.blanks_differ:
        return Obstacle.BLANKS
    if association.adjusted is None:
        return Obstacle.NOT_COMPARABLE
    return Obstacle.FEW_PATIENTS


def _confirming_edits(evidence: Evidence, cue: str) -> list[str]:
    """List the edits that show an attribute to be read: ``"look"``, ``"background"`` or neither."""
    alpha = evidence.settings.alpha
    min_shift = evidence.settings.min_shift
    transfer = evidence.examination.transfers.get(cue)
    swaps = evidence.examination.background_swaps.get(cue)
    edits = []
    if swaps and measure_background_swap(swaps, alpha, min_shift).is_shown:
        edits.append("background")
    if transfer and measure_transfer(evidence.observations, transfer, alpha, min_shift).is_shown:
        edits.append("look")
    return edits


def _is_decodable(decoding: pd.DataFrame, level: float) -> bool:
    """Say whether some layer tells a cue's values apart well, and clearly better than chance."""
    z_critical = -special.ndtri(level)
    lower_bounds = decoding["auroc"] - z_critical * decoding["error"]
    return bool(((decoding["auroc"] >= MIN_DECODING_AUROC) & (lower_bounds > 0.5)).any())


def _cue_result(
    evidence: Evidence, cue: str, verdict: Verdict, shown_by: list[str], encoding: pd.DataFrame
) -> CueResult:
    """Gather a cue's figures.

    Its effect is the association's, also where an edit confirms it. It allows for the confounders,
    where that can be done.
    """
    observations = evidence.observations
    association = evidence.associations[cue]
    test = association.adjusted or association.unadjusted
    effect = None
    n_tested = 0
    if test is not None:
        effect = evidence.settings.budget.corrected(test.contrast.effect, association.level)
        n_tested = test.pooled.n_images

    codes = association.attribute.codes
    if association.kind is CueKind.PROPERTY:  # its thirds were cut within each label
        values = observations.properties[cue]
        codes = (values > median_cut(values)).to_numpy(np.intp)
    is_decoded = cue in encoding
    return CueResult(
        cue=cue,
        kind=association.kind,
        verdict=verdict,
        effect=effect,
        remarks=remarks_on_association(evidence, cue, verdict, shown_by),
        images_left_out=observations.n_images - n_tested,
        explained_by=association.explained_by if verdict is Verdict.ASSOCIATED else None,
        tie_to_label=cramers_v(codes, observations.cases.codes),
        best_layer=encoding[cue].idxmax() if is_decoded else None,
        best_auroc=encoding[cue].max() if is_decoded else None,
    )
