"""How much of an attribute's gap in score each aspect of its look reproduces: ``explained_``."""

import numpy as np
import pandas as pd

from skshortcut._stats import UNKNOWN, Estimate, Interval, interval
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._observations import Observations
from skshortcut.audit._records import ALL_ASPECTS, BACKGROUND, TransferredScores
from skshortcut.audit._region_shares import decision_share
from skshortcut.audit._result import CheckResult
from skshortcut.interventions._internal import ASPECTS


def tabulate_explained_shares(evidence: Evidence) -> CheckResult:
    """Give a row for each edited attribute and each aspect."""
    rows = []
    for name, transfer in evidence.examination.transfers.items():
        shares = explained_shares(evidence.observations, transfer, evidence.settings.alpha)
        swaps = evidence.examination.background_swaps.get(name)
        if swaps is not None:
            share = decision_share(swaps, evidence.settings.alpha)
            shares[BACKGROUND] = Interval(share.value, share.low, share.high) if share else UNKNOWN
        rows += [(name, aspect, *share) for aspect, share in shares.items()]
    table = pd.DataFrame(rows, columns=["attribute", "aspect", "share", "share_low", "share_high"])
    return CheckResult(tables={"explained": table.set_index(["attribute", "aspect"]).astype(float)})


def explained_shares(
    observations: Observations, transfer: TransferredScores, alpha: float
) -> dict[str, Interval]:
    """Divide each aspect's mean move of the score by the gap between the two sides.

    An aspect in which the sides do not differ has a share of 0. No share is defined where the gap
    could be zero.
    """
    shares = dict.fromkeys([*ASPECTS, ALL_ASPECTS], Interval(0.0, 0.0, 0.0))
    if not transfer.scores:
        return shares
    if len(transfer.rows) < 2:
        return dict.fromkeys(shares, UNKNOWN)

    gap = _gap_between_sides(observations, transfer)
    has_gap = interval(gap, observations.patients, alpha).low > 0
    for aspect, (edited, _) in transfer.scores.items():
        shares[aspect] = UNKNOWN
        if has_gap:
            share = _ratio(_mean_move(transfer, edited), gap)
            shares[aspect] = interval(share, observations.patients, alpha)
    if len(transfer.scores) == 1:  # the only aspect is all of them
        shares[ALL_ASPECTS] = shares[next(iter(transfer.scores))]
    return shares


def _gap_between_sides(observations: Observations, transfer: TransferredScores) -> Estimate:
    """Estimate the high side's mean score less the low side's, over the edited images' labels."""
    labels = observations.cases.codes
    label_counts = np.bincount(labels[transfer.rows], minlength=labels.max() + 1)
    label_shares = label_counts / len(transfer.rows)
    by_cell = pd.Series(transfer.unedited).groupby([labels, transfer.sides])
    weights = transfer.sides * label_shares[labels] / by_cell.transform("size").to_numpy()
    residuals = transfer.unedited - by_cell.transform("mean").to_numpy()
    return Estimate(float(weights @ transfer.unedited), weights * residuals, len(transfer.rows))


def _mean_move(transfer: TransferredScores, edited: np.ndarray) -> Estimate:
    """Estimate how far an edit moves the score towards the other side's."""
    moves = transfer.directions * (edited - transfer.unedited[transfer.rows])
    influence = np.zeros(len(transfer.unedited))
    influence[transfer.rows] = (moves - moves.mean()) / len(moves)
    return Estimate(float(moves.mean()), influence, len(moves))


def _ratio(numerator: Estimate, denominator: Estimate) -> Estimate:
    """Divide two estimates, by the delta method."""
    value = numerator.value / denominator.value
    influence = (numerator.influence - value * denominator.influence) / denominator.value
    return Estimate(value, influence, numerator.n_patients)
