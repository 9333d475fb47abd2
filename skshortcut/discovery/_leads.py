"""The search for leads, on arrays: found on one half of the patients and measured on the other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._stats import MIN_UNITS, auc, bounded_interval, cramers_v, deal_units
from skshortcut._utils.threads import thread_map
from skshortcut.discovery._directions import Directions, Labels, find_directions, followed_direction

CUE_COLUMNS = [
    *("layer", "statistic", "prevalence", "tie_to_label", "separation"),
    *("score_auc", "score_auc_low", "score_auc_high", "favours"),
    *("accuracy_agreeing", "accuracy_disagreeing", "confirmed", "priority"),
]
IN_ENCODER = "encoder: "  # before the name of a layer that is not the model's
FEWEST_IMAGES = 4 * MIN_UNITS
_ALPHA = 0.05
_GAUSSIAN_SEPARATION = 2.7  # of the two halves of one bell curve, in their standard deviations
_DEPTH_PENALTY = 0.8
_COMMON = 0.09  # the variance of a cue that a tenth of the images have
_PEAK_BONUS = 1.1  # of two equal leads, the one from peaks knows where it lies
_MOST_ALIKE, _SAME = 0.7, 0.8  # correlations within labels
_REPEATS, _EQUALS = 0.9, 0.98  # shares of the images, or a correlation with the score
_DISTINCT, _STRONG_AUC, _ACCURACY_GAP = 4.0, 0.7, 0.15


@dataclass(frozen=True)
class Scored:
    """Images' margins, labels as codes, whether each was classified rightly, and their patients."""

    margins: np.ndarray
    labels: np.ndarray
    is_correct: np.ndarray
    units: np.ndarray | None
    classes: np.ndarray


@dataclass(frozen=True)
class Lead:
    """A direction in one layer's summaries. Its strength is above zero where it is present.

    ``statistic`` is ``"mean"``, or ``"peak"`` for the channels' highest and lowest values. The
    score of class ``column`` follows it, upwards if ``sign`` is 1.
    """

    layer: str
    statistic: str
    weights: np.ndarray
    offset: float
    contrast: np.ndarray
    column: int = 1
    sign: int = 1

    def strength(self, summaries: np.ndarray) -> np.ndarray:
        """Measure it in a layer's summaries, of shape ``(images, statistics, channels)``."""
        return _features(summaries, self.statistic) @ self.weights - self.offset


@dataclass(frozen=True)
class Leads:
    """The leads by name, their table, and their strengths in the searched images."""

    leads: dict[str, Lead]
    table: pd.DataFrame
    strengths: np.ndarray


def _features(summaries: np.ndarray, statistic: str) -> np.ndarray:
    if statistic == "mean":
        return summaries[:, 0]
    return np.hstack([summaries[:, 1], -summaries[:, 2]])


def find_leads(
    summaries: Mapping[str, np.ndarray],
    scored: Scored,
    ids: np.ndarray,
    *,
    seed: int,
    n_cues: int = 5,
) -> Leads:
    """Return at most ``n_cues`` leads, those that deserve a look first."""
    half = deal_units(ids, scored.labels, scored.units, 2, seed)
    finding, checking = np.flatnonzero(half == 0), np.flatnonzero(half == 1)
    leads = []
    if summaries and min(len(finding), len(checking)) >= FEWEST_IMAGES // 2:
        own = {name: values[finding] for name, values in summaries.items()}
        leads = _search(own, scored.margins[finding], Labels(scored.labels[finding]), n_cues, seed)
    strengths = np.zeros((len(ids), len(leads)))
    for column, lead in enumerate(leads):
        strengths[:, column] = lead.strength(summaries[lead.layer])
    rows = []
    for lead, strength in zip(leads, strengths.T, strict=True):
        rows.append(_describe(lead, strength, scored, checking, len(leads)))
        rows[-1]["priority"] &= not _only_repeats(lead, strength, scored, list(summaries))
    order = sorted(
        range(len(leads)), key=lambda i: (not rows[i]["priority"], not rows[i]["confirmed"])
    )
    names = pd.Index([f"cue {i + 1}" for i in range(len(leads))], name="cue", dtype=object)
    table = pd.DataFrame([rows[i] for i in order], names, CUE_COLUMNS)
    return Leads(
        dict(zip(names, (leads[i] for i in order), strict=True)), table, strengths[:, order]
    )


def separation(strengths: np.ndarray, labels: Labels) -> np.ndarray:
    """How far apart each column's two sides lie within labels, in standard deviations."""
    present, within = labels.residuals((strengths > 0).astype(float)), labels.residuals(strengths)
    gap = (present * within).sum(axis=0) / (present**2).sum(axis=0).clip(1e-9)
    return gap / (within - gap * present).std(axis=0).clip(1e-9)


def _as_leads(
    layer: str, statistic: str, features: np.ndarray, found: Directions
) -> tuple[list[Lead], np.ndarray]:
    """Scale directions to a spread of one, and return them with their strengths."""
    measured = features @ found.weights - found.offsets
    # A mark raises the peaks. Of anything else, the rarer side is "present".
    is_upright = (
        found.contrasts.sum(axis=0) > 0
        if statistic == "peak"
        else (measured > 0).mean(axis=0) <= 0.5
    )
    factors = np.where(is_upright, 1, -1) / measured.std(axis=0).clip(1e-12)
    columns = zip(factors, found.weights.T, found.offsets, found.contrasts.T, strict=True)
    leads = [
        Lead(layer, statistic, factor * weights, factor * offset, np.sign(factor) * contrast)
        for factor, weights, offset, contrast in columns
    ]
    return leads, measured * factors


def _search(
    summaries: Mapping[str, np.ndarray], margins: np.ndarray, labels: Labels, n_cues: int, seed: int
) -> list[Lead]:
    def look(place: tuple[str, str]) -> tuple[list[Lead], np.ndarray]:
        features = _features(summaries[place[0]], place[1])
        if (found := find_directions(features, labels, seed)) is None:
            return [], features[:, :0]
        return _as_leads(*place, features, found)

    places = [
        (layer, statistic)
        for layer, values in summaries.items()
        for statistic in ("mean", "peak")[: 1 + (values.shape[1] > 1)]
    ]
    with thread_map() as each:
        by_place, strengths = zip(*each(look, places), strict=True)
    candidates = [lead for leads in by_place for lead in leads]
    # A model's late layers repeat its score. An encoder's do not.
    own = [name for name in summaries if not name.startswith(IN_ENCODER)]
    early = dict.fromkeys(summaries, 1.0)
    early |= zip(own, np.linspace(1, 1 - _DEPTH_PENALTY, len(own)), strict=True)
    favour = [early[c.layer] * (_PEAK_BONUS if c.statistic == "peak" else 1) for c in candidates]
    if not candidates:
        return []
    every = np.hstack(strengths)
    n_minor = (labels.residuals((every > 0).astype(float)) ** 2).sum(axis=0)
    # A blend of two cues follows the score better than either does, but is less distinct.
    apart = (separation(every, labels) / _GAUSSIAN_SEPARATION).clip(0.5, 4)
    # A few odd images stand far apart whatever the score does, so rarity takes that credit away.
    commonness = (n_minor / len(every) / _COMMON).clip(0, 1)
    prior = np.array(favour) * apart**commonness * (n_minor >= 2)
    chosen = _choose(labels.residuals(every), labels.residuals(margins), prior, n_cues)
    leads = [replace(candidates[i], column=column, sign=sign) for i, column, sign in chosen]
    for layer in own[:1] + [name for name in summaries if name not in own][-1:]:
        leads = _with_graded_lead(leads, layer, summaries, margins, labels)
    return leads


def _with_graded_lead(
    leads: list[Lead],
    layer: str,
    summaries: Mapping[str, np.ndarray],
    margins: np.ndarray,
    labels: Labels,
) -> list[Lead]:
    """Add what the score follows in a layer's means, in place of its like or the last lead.

    The last of the vague leads goes before any distinct one.
    """
    values = summaries[layer]
    if len(leads) < 2 or values.shape[1] == 1:
        return leads
    strengths = np.column_stack([lead.strength(summaries[lead.layer]) for lead in leads])
    is_distinct = separation(strengths, labels) >= _DISTINCT
    features, known = _features(values, "mean"), (strengths[:, is_distinct] > 0).astype(float)
    if (found := followed_direction(features, labels, margins, known)) is None:
        return leads
    (graded,), strength = _as_leads(layer, "mean", features, found)
    within = labels.residuals(strength)
    alike = np.abs(_unit(labels.residuals(strengths)).T @ _unit(within))[:, 0]
    follows = _choose(within, labels.residuals(margins), np.ones(1), 1)
    if not follows or (alike[is_distinct] > _MOST_ALIKE).any():
        return leads
    last_vague = max(np.flatnonzero(~is_distinct), default=len(leads) - 1)
    place = int(alike.argmax() if alike.max() > _SAME else last_vague)
    _, column, sign = follows[0]
    return [*leads[:place], replace(graded, column=column, sign=sign), *leads[place + 1 :]]


def _unit(values: np.ndarray) -> np.ndarray:
    return values / np.linalg.norm(values, axis=0).clip(1e-12)


def _choose(
    strengths: np.ndarray, margins: np.ndarray, prior: np.ndarray, n_cues: int
) -> list[tuple[int, int, int]]:
    """Take the best in turn, each marked down for what it shares with those before it."""
    novel, margins, chosen = _unit(strengths), _unit(margins), []
    overall = novel.T @ margins
    for _ in range(n_cues):
        new = np.linalg.norm(novel, axis=0)
        merit = np.abs(overall).max(axis=1) * prior * new * (new**2 > 1 - _MOST_ALIKE**2)
        best = int(merit.argmax())
        if merit[best] <= 1e-9:
            break
        follows = overall[best]
        column = int(follows.argmax() if len(follows) == 2 else np.abs(follows).argmax())
        chosen.append((best, column, 1 if follows[column] > 0 else -1))
        axis = _unit(novel[:, [best]])
        novel = novel - axis @ (axis.T @ novel)
    return chosen


def _describe(
    lead: Lead, strength: np.ndarray, scored: Scored, rows: np.ndarray, n_leads: int
) -> dict[str, Any]:
    present, labels = strength[rows] > 0, scored.labels[rows]
    units = None if scored.units is None else scored.units[rows]
    area = auc(lead.sign * scored.margins[rows, lead.column], present, units, within=labels)
    ends = bounded_interval(area, units, _ALPHA)
    agrees = (present == (lead.sign > 0)) == (labels == lead.column)
    accuracies = [_balanced_accuracy(scored, rows[side]) for side in (agrees, ~agrees)]
    apart = float(separation(strength[rows, None], Labels(labels))[0])
    is_confirmed = bool(bounded_interval(area, units, 2 * _ALPHA / n_leads).low > 0.5)
    is_harmful = ends.value >= _STRONG_AUC and accuracies[0] - accuracies[1] >= _ACCURACY_GAP
    values = [
        *(lead.layer, lead.statistic, present.mean(), cramers_v(present, labels), apart, *ends),
        scored.classes[lead.column].item()
        if lead.sign > 0
        else f"not {scored.classes[lead.column]}",
        *(*accuracies, is_confirmed, bool(is_confirmed and is_harmful and apart >= _DISTINCT)),
    ]
    return dict(zip(CUE_COLUMNS, values, strict=True))


def _only_repeats(lead: Lead, strength: np.ndarray, scored: Scored, layers: list[str]) -> bool:
    """Say whether a lead may be no more than the label, or the model's own answer.

    A strong cue also gives the answer, but shows before the network can tell the disease.
    """
    is_foreign = lead.layer.startswith(IN_ENCODER)
    network = [name for name in layers if name.startswith(IN_ENCODER) == is_foreign]
    is_late = network.index(lead.layer) >= len(network) / 2
    sides = (strength > 0) == (lead.sign > 0)

    def agreement(classes: np.ndarray) -> float:
        is_class = classes == lead.column
        return float(pd.Series(sides == is_class).groupby(is_class).mean().mean())

    if agreement(scored.labels) >= (_REPEATS if is_late else _EQUALS):
        return True
    pair = Labels(scored.labels).residuals(np.c_[strength, scored.margins[:, lead.column]])
    likeness = max(agreement(scored.margins.argmax(axis=1)), abs(_unit(pair).prod(axis=1).sum()))
    return is_late and not is_foreign and likeness >= _REPEATS


def _balanced_accuracy(scored: Scored, rows: np.ndarray) -> float:
    return float(pd.Series(scored.is_correct[rows]).groupby(scored.labels[rows]).mean().mean())
