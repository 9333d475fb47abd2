"""Whether an edit of the images moves the score more than its control does.

This and ``_region_shares`` are the only evidence for the verdict ``evidence_of_use``. Moves are
measured in standard deviations of the score, and each patient counts once.
"""

from dataclasses import dataclass

import numpy as np

from skshortcut._stats import (
    MIN_PATIENTS,
    Effect,
    count_patients,
    mean_by_patient,
    paired_t_test,
)
from skshortcut.audit._observations import Observations
from skshortcut.audit._records import EditedScores, SwappedScores, TransferredScores
from skshortcut.audit._region_shares import MIN_BLOCKS

MIN_EDITED_PATIENTS = 2 * MIN_PATIENTS


@dataclass(frozen=True)
class EditEffect:
    """The outcome of an edit's comparisons with its control.

    Attributes
    ----------
    effect : Effect or None
        Of the strongest comparison; ``None`` if too few patients were edited.
    is_shown : bool
        That effect is significant, and at least ``min_shift``.
    is_small : bool
        The interval of every comparison lies below ``min_shift``.
    is_large : bool
        The interval of the strongest comparison lies above ``min_shift``.
    """

    effect: Effect | None = None
    is_significant: bool = False
    is_shown: bool = False
    is_small: bool = False
    is_large: bool = False

    @property
    def is_settled(self) -> bool:
        """Whether editing more images could hardly change the outcome."""
        return self.is_small or (self.is_shown and self.is_large)


def measure_edit(
    observations: Observations, edit: EditedScores, alpha: float, min_shift: float
) -> EditEffect:
    """Test a planted cue. Intervals have coverage ``1 - alpha``."""
    if count_patients(observations.patients, edit.rows) < MIN_EDITED_PATIENTS:
        return EditEffect()

    columns = _planted_differences(observations, edit)
    level = edit.level / len(columns)
    # A cue may pull either way, so each comparison is turned to have a positive mean.
    signs = [-1 if column.mean() < 0 else 1 for column in columns]
    unsigned = [
        paired_t_test(sign * column, alpha, level, min_shift)
        for sign, column in zip(signs, columns, strict=True)
    ]
    signed = [paired_t_test(column, alpha, level, min_shift) for column in columns]
    return _summarise(unsigned, edit.level, min_shift, reported=signed)


def measure_transfer(
    observations: Observations, transfer: TransferredScores, alpha: float, min_shift: float
) -> EditEffect:
    """Test whether another value's look moves the score towards that value's scores.

    Each direction is tested on its own, since a cue can often be added exactly but removed only in
    part. The edit must beat both the unedited image and its control, since a control that disturbs
    the model could otherwise make an edit that does nothing look strong.
    """
    rows = transfer.rows
    if not transfer.scores or count_patients(observations.patients, rows) < MIN_EDITED_PATIENTS:
        return EditEffect()

    comparisons = []
    for edited, control in transfer.scores.values():
        moves = np.column_stack([edited - transfer.unedited[rows], edited - control])
        for direction in (1, -1):
            is_included = transfer.directions == direction
            towards_other_side = direction * moves[is_included] / observations.score_spread
            patients = observations.patients_of(rows[is_included])
            by_patient = mean_by_patient(towards_other_side, patients)
            if len(by_patient) >= MIN_PATIENTS:
                comparisons.append(by_patient)

    level = transfer.level / len(comparisons)
    effects = []
    for by_patient in comparisons:
        against_unedited = paired_t_test(by_patient[:, 0], alpha, level, min_shift)
        against_control = paired_t_test(by_patient[:, 1], alpha, level, min_shift)
        effects.append(_weaker_of(against_unedited, against_control))
    return _summarise(effects, transfer.level, min_shift)


def _weaker_of(first: Effect, second: Effect) -> Effect:
    """Return the effect that both reach (an intersection-union test)."""
    return Effect(
        value=min(first.value, second.value),
        low=min(first.low, second.low),
        high=min(first.high, second.high),
        p_value=max(first.p_value, second.p_value),
        detectable=max(first.detectable, second.detectable),
    )


def measure_background_swap(swaps: SwappedScores, alpha: float, min_shift: float) -> EditEffect:
    """Test whether another value's background moves the score towards that value's scores.

    The control is a background of the image's own value.
    """
    if len(swaps.moves) < MIN_BLOCKS:
        return EditEffect()
    by_block = (swaps.directions * swaps.moves).mean(axis=1)
    effect = paired_t_test(by_block, alpha, swaps.level, min_shift)
    return _summarise([effect], swaps.level, min_shift)


def _planted_differences(observations: Observations, edit: EditedScores) -> list[np.ndarray]:
    """Return, for each comparison, every patient's margin with the cue less that without."""
    margins = edit.margins / observations.score_spread
    if edit.design == "planted by class":  # the control of a class's cue is the other classes' cues
        cues = np.arange(len(margins))
        with_own_cue = margins[cues, :, cues].T
        with_other_cues = (margins.sum(axis=0)[:, cues] - with_own_cue) / (len(cues) - 1)
        differences = with_own_cue - with_other_cues
    else:
        with_cue, with_control = margins
        differences = with_cue - with_control

    if not observations.cases.is_binary:
        return list(mean_by_patient(differences, observations.patients_of(edit.rows)).T)
    # One label's scores may be at their ceiling, which would halve the mean over both.
    labels = observations.cases.codes[edit.rows]
    either_label = np.ones(len(labels), dtype=bool)
    columns = []
    for is_included in (either_label, labels == 0, labels == 1):
        patients = observations.patients_of(edit.rows[is_included])
        by_patient = mean_by_patient(differences[is_included], patients)
        columns.append(by_patient[:, 1])  # the positive class's margin; the other is its negative
    return [column for column in columns if len(column) >= MIN_PATIENTS]


def _summarise(
    effects: list[Effect],
    level: float,
    min_shift: float,
    *,
    reported: list[Effect] | None = None,
) -> EditEffect:
    """Sum up comparisons that share ``level``, and in which a positive effect speaks for use."""
    is_significant = [e.value > 0 and e.p_value * len(effects) < level for e in effects]
    strongest = max(range(len(effects)), key=lambda i: (is_significant[i], effects[i].value))
    is_small = all(effect.high < min_shift for effect in effects)
    return EditEffect(
        effect=(reported or effects)[strongest].corrected(len(effects)),
        is_significant=is_significant[strongest],
        is_shown=is_significant[strongest] and effects[strongest].value >= min_shift,
        is_small=is_small,
        is_large=effects[strongest].low >= min_shift,
    )
