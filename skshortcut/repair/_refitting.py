"""The last fit of a method, on all images, and the check that it came out as the trials did."""

from typing import NamedTuple

import numpy as np
from torch import nn

from skshortcut.repair._candidates import RepairContext
from skshortcut.repair._methods import UNCHANGED
from skshortcut.repair._selection import HeldOut, Trials


class Refit(NamedTuple):
    """A method's model, any held-out logits that stand for its own, and what went wrong."""

    model: nn.Module
    held_out: HeldOut | None
    mishap: str = ""


def refit(context: RepairContext, method: str, trials: Trials | None) -> Refit:
    """Fit on all images. Where that falls short of the trials, take the best fold's network.

    Training can stall or diverge in one run and not in the next. A network that ranks its own
    images clearly worse than the folds' ranked unseen ones is not the one that ``results_`` shows.
    """
    rows = np.arange(len(context.ids))
    model = context.build(None if method == UNCHANGED else context.fit(method, rows))
    if trials is None:
        return Refit(model, None)
    if (reserve := trials.reserves.get(method)) is not None:
        own = context.logits(method, rows, trials.decisive, trials.rows)
        if aucs := trials.judge.shortfall(own, trials.logits[method][trials.judge.decisive]):
            mishap = (
                f"Training {method} on all images went wrong: their balanced AUC was "
                f"{aucs[0]:.2f}, against {aucs[1]:.2f} in the held-out folds. The best fold's "
                "network is kept instead, which was trained on about two thirds of them. A lower "
                "lr may train more steadily."
            )
            return Refit(context.build(reserve.tuner), reserve.held_out, mishap)
    return Refit(model, HeldOut(trials.rows, trials.logits[method][0]))
