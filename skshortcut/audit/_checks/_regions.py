"""The verdicts on the background and the fixed regions, and every region's share: ``regions_``."""

import numpy as np
import pandas as pd

from skshortcut.audit._checks._remarks import remarks_on_region
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._records import SwappedScores
from skshortcut.audit._region_shares import (
    N_TESTS_OF_A_REGION,
    RegionEffect,
    decision_share,
    measure_region,
)
from skshortcut.audit._result import CheckResult, CueKind, CueResult, Verdict

_COLUMNS = ["area", "share", "share_low", "share_high"]


def check_regions(evidence: Evidence) -> CheckResult:
    """Judge the background, the outside of the anatomy, the border and the corners."""
    record = evidence.examination.regions
    cue_results = [_cue_result(evidence, cue, swaps) for cue, swaps in record.tested.items()]
    rows = [_row(swaps, evidence.settings.alpha) for swaps in record.segmented.values()]
    index = pd.Index(list(record.segmented), name="region", dtype=object)
    table = pd.DataFrame(rows, index, _COLUMNS, dtype=float)
    return CheckResult(tuple(cue_results), tables={"regions": table})


def _cue_result(evidence: Evidence, cue: str, swaps: SwappedScores) -> CueResult:
    """The effect is the decision share, unless it is the variation share that shows use."""
    settings = evidence.settings
    measured = measure_region(swaps, settings.alpha, settings.min_effect)
    effect = measured.shown_share or measured.decision
    if effect is not None:
        effect = settings.budget.corrected(effect, swaps.level / N_TESTS_OF_A_REGION)
    remarks = remarks_on_region(evidence, swaps, measured)
    return CueResult(cue, CueKind.MASKED, _verdict(measured), effect, remarks, swaps.n_unusable)


def _verdict(measured: RegionEffect) -> Verdict:
    if measured.shown_share is not None:
        return Verdict.EVIDENCE_OF_USE
    if measured.is_ruled_out:
        return Verdict.NOT_DETECTED
    return Verdict.CANNOT_TELL


def _row(swaps: SwappedScores, alpha: float) -> list[float]:
    if swaps.area == 0:
        return [0, 0, 0, 0]
    share = decision_share(swaps, alpha)
    if share is None:
        return [swaps.area, np.nan, np.nan, np.nan]
    return [swaps.area, share.value, share.low, share.high]
