"""Which images get which value's look, and what the model makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skshortcut._stats import MIN_UNITS, Design, count_units, in_turns
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit._associations import Association, scored_classes
from skshortcut.audit._explained import ALL, Cause, Explained, explain
from skshortcut.audit._observations import Example, Observations, Transferred
from skshortcut.depth._internal import FEWEST_VOTERS, Trace, marked_class, trace_flips
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import thumbnail
from skshortcut.interventions._internal import (
    FEWEST_IN_A_CELL,
    Edit,
    Judged,
    MovedImages,
    Pictures,
    Sample,
    cross_fit,
    label_columns,
    score_edited,
)

_MOST_LEARNED, _FIRST_EDITED, _MOST_TRACED, _PASSES = 800, 64, 150, 2
_MOST_LOOKS, _FEWEST_OF_A_LOOK, _N_EXAMPLES = 6, 40, 3


@dataclass(frozen=True)
class Budget:
    """What the edits of one attribute may cost, and when they have shown enough."""

    max_images: int
    min_shift: float
    alpha: float
    seed: int


def transfer_looks(
    name: str,
    followers: Sequence[tuple[Observations, Association]],
    labels: np.ndarray | None,
    reader: ModelReader,
    images: Images,
    budget: Budget,
) -> None:
    """Add an attribute's edits to the observations whose scores follow it.

    They share one set of edits, which the first chooses. ``labels`` has a column for each finding,
    if there are several.
    """
    leader, association = followers[0]
    values, targets = _looks_to_compare(leader, association)
    classes = leader.cases.codes
    order = in_turns(
        np.asarray(leader.ids), classes * (len(targets) + 1) + values.codes + 1, budget.seed
    )
    order = order[values.codes[order] != MISSING][: min(_MOST_LEARNED, budget.max_images)]
    codes = np.full(len(images), MISSING)
    codes[leader.rows] = values.codes
    if not _has_enough(leader, order, values.codes, targets):
        return
    sample = Sample.read(
        images.take(leader.rows[order]),
        values.codes[order],
        classes[order],
        label_columns(classes[order]) if labels is None else labels[leader.rows[order]],
        leader.units_of(order),
        len(targets),
    )
    judged = cross_fit(sample, targets, budget.seed, budget.alpha)
    rows, halves = leader.rows[order[: len(sample.codes)]], np.zeros(len(images), dtype=int)
    halves[rows] = judged.halves
    counts = pd.crosstab(classes, values.codes).reindex(columns=range(len(targets)), fill_value=0)
    is_comparable = counts.stack().loc[
        list(zip(sample.classes, targets[sample.codes], strict=True))
    ]
    usable = np.flatnonzero(is_comparable.to_numpy() >= FEWEST_IN_A_CELL)
    aspects = judged.aspects + [ALL] * (len(judged.aspects) > 1)
    examples = _examples(sample, usable, judged, targets, values)

    def versions(pictures: Pictures, _: Pictures, own: np.ndarray) -> list[Pictures]:
        return [
            [
                judged.looks[halves[row]]
                .only(judged.aspects if aspect == ALL else [aspect])
                .apply(picture, codes[row], targets[codes[row]], row, as_control=as_control)
                for picture, row in zip(pictures, own, strict=True)
            ]
            for aspect in aspects
            for as_control in (False, True)
        ]

    def explained(seen: Observations) -> Explained:
        return explain(seen, seen.transferred[name], budget.alpha, 1, budget.min_shift)

    def record(outputs: np.ndarray) -> None:
        edited = rows[: outputs.shape[1]]
        for seen, own in followers:
            is_own = np.isin(edited, seen.rows)
            margins = seen.task.margins(outputs[:, is_own], seen.meaning)
            seen.transferred[name] = Transferred(
                codes[seen.rows],
                targets,
                _scored_class(seen, own),
                np.searchsorted(seen.rows, edited[is_own]),
                dict(
                    zip(aspects, margins.reshape(len(aspects), 2, *margins.shape[1:]), strict=True)
                ),
                judged.visibility,
                judged.captured,
                bool(np.ptp(sample.pixels[:16], axis=1).max() < 1e-6),
                examples,
            )

    # A trace scores one half's images once, and the other half's twice.
    n_traced = min(_MOST_TRACED, budget.max_images // 6) * bool(reader.layers and labels is None)
    n_scored = _PASSES * budget.max_images - 3 * n_traced
    sampled, rows = rows, rows[usable][: n_scored // max(2 * len(aspects), 1)]
    record(outputs := np.empty((2 * len(aspects), 0, reader.n_outputs)))
    while aspects and (done := outputs.shape[1]) < len(rows):
        new = rows[done : max(_FIRST_EDITED, 2 * done)]
        scored = score_edited(reader, Edit("transferred", versions), images, new)
        record(outputs := np.concatenate([outputs, scored], axis=1))
        if all(explained(seen).is_settled for seen, _ in followers):
            break
    if n_traced and explained(leader).cause is Cause.READ:
        trace = _trace(
            sample, judged, targets, reader, images.take(sampled), n_traced, budget.alpha
        )
        leader.traces |= {name: trace} if trace else {}


def _trace(
    sample: Sample,
    judged: Judged,
    targets: np.ndarray,
    reader: ModelReader,
    images: Images,
    n_images: int,
    alpha: float,
) -> Trace | None:
    """Follow the looks at the two ends of the gap through the layers, if enough images can vote."""
    ends = np.unique(targets)
    at_ends = np.isin(sample.codes, ends)
    is_marked = sample.classes == marked_class(
        sample.classes[at_ends], sample.codes[at_ends] == ends[1]
    )
    voters, queries = (np.flatnonzero(judged.halves == half)[:n_images] for half in (0, 1))
    if np.bincount(is_marked[voters], minlength=2).min() < FEWEST_VOTERS:
        return None

    def plant(rows: np.ndarray, has_cue: np.ndarray) -> Images:
        moves = np.c_[sample.codes[rows], ends[has_cue.astype(int)]]
        return MovedImages(images.take(rows), judged.looks[judged.halves[rows[0]]], moves)

    return trace_flips(reader, plant, is_marked, voters, queries, sample.units, alpha)


def _scored_class(seen: Observations, association: Association) -> int | None:
    effect = association.alone.effect
    return scored_classes(seen)[effect.score if effect else 0]


def _looks_to_compare(seen: Observations, association: Association) -> tuple[Attribute, np.ndarray]:
    """Find the two values whose gap is clearest, and send each value to the further of them.

    Values with too few images for a look of their own are pooled, on each side.
    """
    values, column = association.values, _scored_class(seen, association)
    score = seen.score if column is None else seen.margins[:, column]
    known = np.flatnonzero(values.codes != MISSING)
    labels, sizes = label_columns(seen.cases.codes[known]), np.bincount(values.codes[known])

    def effects(codes: np.ndarray) -> np.ndarray:
        return Design(codes[known], codes.max() + 1, labels, len(known)).of_values @ score[known]

    is_high = effects(values.codes) > 0
    has_own = (sizes >= _FEWEST_OF_A_LOOK) & (np.argsort(np.argsort(-sizes)) < _MOST_LOOKS)
    keys = np.where(has_own, np.arange(len(sizes)), len(sizes) + is_high)
    looks, code_of = np.unique(keys[sizes > 0], return_inverse=True)
    recoded = np.full(len(sizes) + 1, MISSING)
    recoded[np.flatnonzero(sizes)] = code_of
    members = [np.flatnonzero((keys == look) & (sizes > 0)) for look in looks]
    names = [values.values[own[0]] if len(own) == 1 else f"{len(own)} others" for own in members]
    pooled = Attribute(recoded[values.codes], names)
    levels = effects(pooled.codes)
    counts = pd.crosstab(pooled.codes[known], seen.cases.codes[known]).to_numpy()
    matched = np.minimum(counts[:, None], counts).sum(axis=2)  # images that share a label
    clarity = np.subtract.outer(levels, levels) * np.sqrt(matched)
    clarity *= np.where(matched >= 2 * MIN_UNITS, 1, 1e-6)
    highest, lowest = divmod(int(clarity.argmax()), len(levels))
    return pooled, np.where(levels > levels[[highest, lowest]].mean(), lowest, highest)


def _has_enough(
    seen: Observations, rows: np.ndarray, codes: np.ndarray, targets: np.ndarray
) -> bool:
    """Say whether each half of the patients has both ends of the gap, within classes."""
    classes, ends = seen.cases.codes[rows], np.unique(targets)
    counts = [
        [count_units(seen.units, rows[(classes == label) & (codes[rows] == end)]) for end in ends]
        for label in np.unique(classes)
    ]
    return len(ends) > 1 and np.min(counts, axis=1).sum() >= 2 * MIN_UNITS


def _examples(
    sample: Sample, usable: np.ndarray, judged: Judged, targets: np.ndarray, values: Attribute
) -> list[Example]:
    """Take the first few images at each end of the gap, so that none is picked for its effect."""
    examples = []
    for code in np.unique(targets) if judged.aspects else ():
        for row in usable[sample.codes[usable] == code][:_N_EXAMPLES]:
            image, target = sample.pixels[row], targets[code]
            after = judged.looks[judged.halves[row]].apply(image, code, target, row)
            names = values.values[code], values.values[target]
            examples.append(Example(*names, thumbnail(image), thumbnail(after)))
    return examples
