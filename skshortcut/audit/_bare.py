"""Verdicts without their notes and tables, for simulations that need very many."""

from typing import Any

import numpy as np

from skshortcut.audit._audit import ShortcutAudit
from skshortcut.audit._checks import check_performance
from skshortcut.audit._effects import Rules, measure_effects
from skshortcut.audit._inputs import margins_of, read_cases, read_scores
from skshortcut.audit._observations import Observations
from skshortcut.audit._verdicts import judge


def bare_verdicts(
    scores: np.ndarray,
    y: np.ndarray,
    attributes: Any,
    groups: np.ndarray | None = None,
    covariates: Any = None,
) -> dict[str, str]:
    """Return the verdicts of ``ShortcutAudit.from_predictions``, for labels that count from 0."""
    default, margins = ShortcutAudit(None), margins_of(read_scores(scores))
    cases = read_cases(y, np.arange(margins.shape[1]), groups, attributes, covariates)
    seen = Observations(cases, margins)
    if not check_performance(seen, default.alpha).performs:
        return {}
    rules = Rules(default.alpha, default.min_effect, default.min_shift)
    return {found.cue: found.verdict for found in judge(measure_effects(seen, rules, 0, False))}
