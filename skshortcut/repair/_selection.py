"""Trying the methods on held-out patients, and keeping one only if it is clearly better."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from skshortcut._utils.attributes import Attribute
from skshortcut._utils.progress import progress
from skshortcut.repair._candidates import RepairContext, Shown
from skshortcut.repair._judge import Judge
from skshortcut.repair._methods import UNCHANGED
from skshortcut.repair._tuning import Tuner

_EDITED_WORTH = 100  # in real images: edited ones favour the method that was trained on their like


class HeldOut(NamedTuple):
    """Logits of the real images at ``rows``, from models that were not fitted on them."""

    rows: np.ndarray
    logits: np.ndarray


class Reserve(NamedTuple):
    """The network of one fold, and how well it ranked that fold."""

    tuner: Tuner
    held_out: HeldOut
    auc: float


@dataclass(frozen=True)
class Trials:
    """``results_``, the ``best`` method, and each one's held-out logits at ``rows``.

    The logits are of the real images, then of any edited ones. ``decisive`` are those of the two
    that can show a gain. A method that trains a network has its best fold's in ``reserves``.
    """

    table: pd.DataFrame
    best: str
    rows: np.ndarray
    logits: dict[str, np.ndarray]
    decisive: Shown
    reserves: dict[str, Reserve]
    judge: Judge


def validate(
    context: RepairContext, methods: Sequence[str], attributes: Mapping[str, Attribute]
) -> Trials:
    """Hold out each fold in turn. Where the cues can be dealt, edited images are scored too."""
    cells, fold = context.cells, context.folds
    usable = [i for i in np.unique(fold) if len(set(cells.codes[fold != i])) == len(cells.classes)]
    if not usable:
        raise ValueError("A class has only one patient, so none can be held out. Collect more.")
    shown = [context.real, *([context.edited] if "edit" in methods else [])]
    rows = np.flatnonzero(np.isin(fold, usable))
    everything = np.arange(len(fold))
    unchanged = np.array([context.logits(UNCHANGED, rows, own, everything) for own in shown])
    judge = Judge(context, rows, unchanged[:, rows], attributes, len(methods))
    logits = {UNCHANGED: unchanged} | {name: np.zeros_like(unchanged) for name in methods}
    seconds, reserves = dict.fromkeys(logits, 0.0), dict[str, Reserve]()
    steps = list(product(usable, methods))
    for number, method in progress(steps, label="Trying repairs", verbose=context.reader.verbose):
        start, held = time.monotonic(), np.flatnonzero(fold == number)
        others, own = np.flatnonzero(fold != number), logits[method]
        own[:, held] = [context.logits(method, others, images, held) for images in shown]
        seconds[method] += time.monotonic() - start
        if isinstance(fitted := context.fit(method, others), Tuner):
            area = judge.auc_of_some(own[judge.decisive, rows], fold[rows] == number)
            if method not in reserves or area > reserves[method].auc:
                reserves[method] = Reserve(fitted, HeldOut(held, own[0, held]), area)
    logits = {name: own[:, rows] for name, own in logits.items()}
    table = [judge(own) | {"seconds": seconds[name]} for name, own in logits.items()]
    found = pd.DataFrame(table, pd.Index(list(logits), name="method"))
    found.loc[UNCHANGED, ["gain_low", "gain_high"]] = 0.0
    best = _best_of(found, judge.weights)
    return Trials(found, best, rows, logits, shown[judge.decisive], reserves, judge)


def _best_of(results: pd.DataFrame, weights: np.ndarray) -> str:
    """Name the clearly better method that ranks images best, or else the unchanged model.

    Edited images count for more, the fewer real ones go against the cue.
    """
    better = results[results["clearly_better"]]
    n_effective = weights.sum() ** 2 / (weights**2).sum()
    real, share = better["auc_balanced"], _EDITED_WORTH / (_EDITED_WORTH + n_effective)
    merit = (real + share * (better["auc_edited"] - real).fillna(0)).round(3)
    ranked = better.assign(merit=merit).sort_values(
        ["merit", "worst_group"], ascending=False, kind="stable"
    )
    return str(ranked.index[0]) if len(ranked) else UNCHANGED
