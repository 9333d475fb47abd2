"""Looks that are learned on some patients, and judged on the others by a probe for the values."""

from dataclasses import dataclass

import numpy as np

from skshortcut._stats import UNKNOWN, Interval, auc, bounded_interval, deal_units
from skshortcut.interventions._look import Look, learn_look
from skshortcut.interventions._sample import Sample
from skshortcut.interventions._terms import FEWEST_IN_A_CELL

_N_MOVED = 128  # images of each half


@dataclass(frozen=True)
class Judged:
    """A look for each half of the patients, which was learned on the other half.

    ``visibility`` is the AUC with which the probe tells a value from its target, within classes and
    apart from severity. ``captured`` is the share of the probe's gap that the edits close.
    """

    looks: tuple[Look, ...]
    halves: np.ndarray
    visibility: Interval
    captured: float

    @property
    def aspects(self) -> list[str]:
        return list(dict.fromkeys(name for look in self.looks for name in look.aspects))


def cross_fit(sample: Sample, targets: np.ndarray, seed: int, alpha: float) -> Judged:
    """Learn on each half, and move the other half's images to the targets of their values."""
    cells = sample.classes * sample.n_values + sample.codes
    halves = deal_units(np.arange(len(cells)), cells, sample.units, 2, seed)
    looks, contrasts, moves, gaps = [], list[tuple[np.ndarray, ...]](), 0.0, 0.0
    for half in (0, 1):
        known, held = sample.take(halves != half), sample.take(halves == half)
        looks.append(look := learn_look(known, seed))
        some = held.take(slice(_N_MOVED))
        probe = _probe(known, held)
        scores = _stacked(held) @ probe
        changes = _stacked(look.move(some, targets)) @ probe - scores[:_N_MOVED]
        for label, source in np.unique(np.c_[held.classes, held.codes], axis=0):
            target = targets[source]
            own, other = ((held.classes == label) & (held.codes == c) for c in (source, target))
            if source == target or min(own.sum(), other.sum()) < FEWEST_IN_A_CELL:
                continue
            towards, rows = scores[:, target] - scores[:, source], own | other
            stratum = np.full(rows.sum(), len(contrasts))
            contrasts.append((towards[rows], other[rows], held.units[rows], stratum))
            is_moved = own[:_N_MOVED]
            moves += (changes[is_moved, target] - changes[is_moved, source]).sum()
            gaps += is_moved.sum() * (towards[other].mean() - towards[own].mean())
    visibility = UNKNOWN
    if contrasts:
        towards, is_target, units, strata = map(np.concatenate, zip(*contrasts, strict=True))
        visibility = bounded_interval(auc(towards, is_target, units, strata), units, alpha)
    return Judged(tuple(looks), halves, visibility, moves / gaps if gaps > 0 else np.nan)


def _stacked(sample: Sample) -> np.ndarray:
    return np.hstack(list(sample.statistics.values()))


def _probe(known: Sample, held: Sample) -> np.ndarray:
    """Return a linear discriminant for each value, which severity does not move."""
    found = known.design.fit(_stacked(known))
    of_values = found.whitening @ found.across(known.severity).T
    of_severity = found.whitening @ (known.severity @ found.labels @ found.whitening).T
    # The labels' direction was learned with noise, so some is left. Other patients show how much.
    direction = known.severity @ held.design.fit(_stacked(held)).labels
    left, whole = ((direction.T * own).sum(axis=0) for own in (of_values, of_severity))
    return of_values - of_severity * np.divide(left, whole, where=whole > 0, out=0 * left)
