"""Giving images the appearance of an attribute's other values, and recording the model's scores.

The values are divided into two sides, those that score high and those that score low. How the
sides' images differ is learned on each half of the patients, and applied to the other half.

A side's *appearance*, which the report calls its look, is all that sets its images apart. An
*aspect* is one part of that, such as its colour, or a mark at a fixed place.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skshortcut._stats import balanced_order, count_patients
from skshortcut._utils.attributes import MISSING, Attribute
from skshortcut.audit import _budget
from skshortcut.audit._associations import Association, scored_classes
from skshortcut.audit._edit_effects import MIN_EDITED_PATIENTS, measure_transfer
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._observations import Observations
from skshortcut.audit._records import ALL_ASPECTS, Example, TransferredScores
from skshortcut.audit._sources._edits import doubling_steps
from skshortcut.depth._internal import MIN_REFERENCE_PER_CLASS, Trace, marked_class, trace_flips
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import thumbnail
from skshortcut.interventions._internal import (
    MIN_CELL_SIZE,
    CrossFitResult,
    Edit,
    Pictures,
    Sample,
    TransferredImages,
    can_be_edited,
    cross_fit,
    label_columns,
    score_edited,
)

LOW = 0
HIGH = 1
OTHER_SIDE = np.array([HIGH, LOW])

# These four bound the time that an attribute takes.
MAX_LEARNING_IMAGES = 800
INITIAL_SAMPLE_SIZE = 64
MAX_TRACED_IMAGES = 150
MAX_PASSES = 2  # over ``max_images``, for the edits and the trace together

N_EXAMPLES_A_SIDE = 3
# A trace scores a reference, and as many queries both with the cue and without it.
N_PASSES_OF_A_TRACE = 3
# The sample is taken to be grey if its first images are. That only changes a word in the report.
N_CHECKED_FOR_GREY = 16


@dataclass(frozen=True)
class _LearnedAppearances:
    """How the two sides' images differ, with the sample on which that was learned.

    ``sides`` has ``LOW``, ``HIGH`` or ``MISSING`` for all images that were given, and ``rows`` the
    positions of the ``sample`` among them.
    """

    sides: Attribute
    rows: np.ndarray
    ids: np.ndarray
    sample: Sample
    cross_fitted: CrossFitResult

    @property
    def aspects(self) -> list[str]:
        """The aspects in which the sides differ and, if there are several, all together."""
        aspects = self.cross_fitted.aspects
        return [*aspects, ALL_ASPECTS] if len(aspects) > 1 else aspects

    def swap(self, image: np.ndarray, index: int, aspect: str, *, as_control: bool) -> np.ndarray:
        """Give an image of the sample the other side's appearance, learned on other patients."""
        appearance = self.cross_fitted.appearances[self.cross_fitted.halves[index]]
        if aspect != ALL_ASPECTS:
            appearance = appearance.only([aspect])
        side = self.sample.codes[index]
        random_key = int(self.ids[index])
        return appearance.apply(image, side, OTHER_SIDE[side], random_key, as_control=as_control)


def record_transfers(
    reader: ModelReader,
    images: Images,
    evidence: Mapping[str, Evidence],
    findings: np.ndarray | None,
) -> tuple[dict[str, dict[str, TransferredScores]], dict[str, dict[str, Trace]]]:
    """Return the edited scores and the traces, each by task and then by attribute.

    The tasks whose scores follow an attribute share one set of edits, which is made for the task
    with the strongest association. With several tasks, ``findings`` has a column for each.
    """
    transfers: dict[str, dict[str, TransferredScores]] = {task: {} for task in evidence}
    traces: dict[str, dict[str, Trace]] = {task: {} for task in evidence}
    if not can_be_edited(images.first().pixels[0]):
        return transfers, traces

    for name in next(iter(evidence.values())).attributes:
        associated = {task: e for task, e in evidence.items() if _needs_editing(name, e)}
        if not associated:
            continue
        strongest = max(associated, key=lambda task: _strength(associated[task].associations[name]))
        learned = _learn_appearances(images, associated[strongest], name, findings)
        if learned is None:
            continue

        settings = associated[strongest].settings
        can_trace = bool(reader.layers) and findings is None
        n_traced = 0
        if can_trace:  # its passes together score at most half of ``max_images``
            n_traced = min(MAX_TRACED_IMAGES, settings.max_images // 2 // N_PASSES_OF_A_TRACE)
        max_scored = MAX_PASSES * settings.max_images - N_PASSES_OF_A_TRACE * n_traced
        records = _score_transfers(reader, images, learned, associated, name, max_scored)
        for task, record in records.items():
            transfers[task][name] = record

        observations = associated[strongest].observations
        outcome = measure_transfer(
            observations, records[strongest], settings.alpha, settings.min_shift
        )
        if can_trace and outcome.is_shown:
            trace = _trace(reader, images, learned, n_traced, settings.alpha)
            if trace is not None:
                traces[strongest][name] = trace
    return transfers, traces


def _needs_editing(name: str, evidence: Evidence) -> bool:
    """Say whether the score follows an attribute, and not only because it follows another.

    In that case the two sides' images differ by the other attribute, and an edit would copy that.
    """
    association = evidence.associations[name]
    is_confounded = association.explained_by in evidence.attributes
    return association.showing_test is not None and not is_confounded


def _strength(association: Association) -> float:
    return association.showing_test.strength if association.showing_test else -np.inf


def _split_into_sides(association: Association) -> Attribute:
    """Order the values by their mean rank, and cut where the two sides differ most clearly."""
    attribute = association.attribute
    test = association.showing_test
    if test is None:
        raise ValueError("The score does not follow this attribute.")
    rank_sums = test.pooled.rank_sums[:, test.contrast.score_column]
    information = test.pooled.information
    values = np.flatnonzero(information)
    values = values[np.argsort(rank_sums[values] / information[values], kind="stable")]

    information_below = information[values].cumsum()[:-1]
    information_above = information[values].sum() - information_below
    sum_below = rank_sums[values].cumsum()[:-1]
    chi_squares = sum_below**2 / (information_below * information_above)
    n_low = int(chi_squares.argmax()) + 1 if len(values) > 1 else 0

    side_of_value = np.full(len(attribute.values), MISSING)
    names = []
    for side, members in ((LOW, values[:n_low]), (HIGH, values[n_low:])):
        side_of_value[members] = side
        several = f"{len(members)} {'higher' if side == HIGH else 'lower'}-scoring values"
        names.append(attribute.values[members[0]] if len(members) == 1 else several)
    return Attribute(np.where(attribute.is_known, side_of_value[attribute.codes], MISSING), names)


def _learn_appearances(
    images: Images, evidence: Evidence, name: str, findings: np.ndarray | None
) -> _LearnedAppearances | None:
    """Learn how the sides differ, or return ``None`` if too few patients share a label."""
    observations = evidence.observations
    settings = evidence.settings
    labels = observations.cases.codes
    sides = _split_into_sides(evidence.associations[name])

    # Take each combination of label and side in turn, so that the rare ones are all included.
    ids = np.asarray(observations.ids)
    known = np.flatnonzero(sides.is_known)
    cells = 2 * labels[known] + sides.codes[known]
    rows = known[balanced_order(ids[known], cells, settings.seed)]
    rows = rows[: min(MAX_LEARNING_IMAGES, settings.max_images)]
    if _count_comparable_patients(observations, rows, sides.codes) < MIN_EDITED_PATIENTS:
        return None

    image_rows = observations.rows[rows]
    disease = (
        label_columns(labels[rows]) if findings is None else findings[image_rows].astype(float)
    )
    sample = Sample.read(
        images.take(image_rows),
        sides.codes[rows],
        labels[rows],
        disease,
        observations.patients_of(rows),
        len(OTHER_SIDE),
    )
    n_read = len(sample.codes)  # fewer, if not all fit in memory
    sides_of_all = np.full(len(images), MISSING)
    sides_of_all[observations.rows] = sides.codes
    return _LearnedAppearances(
        sides=Attribute(sides_of_all, sides.values),
        rows=image_rows[:n_read],
        ids=ids[rows[:n_read]],
        sample=sample,
        cross_fitted=cross_fit(sample, OTHER_SIDE, settings.seed, settings.alpha),
    )


def _count_comparable_patients(
    observations: Observations, rows: np.ndarray, sides: np.ndarray
) -> int:
    """Add up, over the labels, the patients of the smaller side."""
    labels = observations.cases.codes[rows]
    total = 0
    for label in np.unique(labels):
        cells = [rows[(labels == label) & (sides[rows] == side)] for side in (LOW, HIGH)]
        total += min(count_patients(observations.patients, cell) for cell in cells)
    return total


def _has_both_sides(labels: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Mark the images whose label has a few on each side, so that there is a gap to reproduce."""
    n_low = np.bincount(labels, sides == LOW)
    n_high = np.bincount(labels, sides == HIGH)
    return (np.minimum(n_low, n_high)[labels] >= MIN_CELL_SIZE) & (sides != MISSING)


def _score_transfers(
    reader: ModelReader,
    images: Images,
    learned: _LearnedAppearances,
    associated: Mapping[str, Evidence],
    name: str,
    max_scored: int,
) -> dict[str, TransferredScores]:
    """Swap the appearance of more and more images, until every task's outcome is settled."""
    aspects = learned.aspects
    usable = np.flatnonzero(_has_both_sides(learned.sample.classes, learned.sample.codes))
    examples = _examples(learned, usable)
    n_versions = 2 * len(aspects)  # an edit and its control for each
    max_edited = max_scored // n_versions if aspects else 0
    usable = usable[:max_edited]
    steps = list(doubling_steps(INITIAL_SAMPLE_SIZE, len(usable)))
    first_images = learned.sample.pixels[:N_CHECKED_FOR_GREY]
    is_grey = bool(np.allclose(first_images, first_images[:, :1]))

    def versions(pictures: Pictures, indices: np.ndarray) -> list[Pictures]:
        return [
            [
                learned.swap(picture, index, aspect, as_control=as_control)
                for picture, index in zip(pictures, indices, strict=True)
            ]
            for aspect in aspects
            for as_control in (False, True)
        ]

    def records_of(outputs: np.ndarray) -> dict[str, TransferredScores]:
        edited_rows = learned.rows[usable[: outputs.shape[1]]]
        return {
            task: _record(
                evidence, name, learned, edited_rows, outputs, len(steps), is_grey, examples
            )
            for task, evidence in associated.items()
        }

    edit = Edit("transferred", versions)
    sample_images = images.take(learned.rows)
    outputs = np.empty((n_versions, 0, reader.n_outputs))
    records = records_of(outputs)
    for step in steps:
        new_outputs = score_edited(reader, edit, sample_images, usable[step])
        outputs = np.concatenate([outputs, new_outputs], axis=1)
        records = records_of(outputs)
        if all(_is_settled(associated[task], record) for task, record in records.items()):
            break
    return records


def _is_settled(evidence: Evidence, record: TransferredScores) -> bool:
    """Editing stops only where intervals as strict as the test itself settle the outcome."""
    min_shift = evidence.settings.min_shift
    outcome = measure_transfer(
        evidence.observations, record, alpha=record.level, min_shift=min_shift
    )
    return outcome.is_settled


def _record(
    evidence: Evidence,
    name: str,
    learned: _LearnedAppearances,
    edited_rows: np.ndarray,
    outputs: np.ndarray,
    n_steps: int,
    is_grey: bool,
    examples: tuple[Example, ...],
) -> TransferredScores:
    """Pick one task's images, and the score that follows the attribute, from the edited outputs."""
    observations = evidence.observations
    labels = observations.cases.codes
    test = evidence.associations[name].showing_test
    scored_class = scored_classes(observations)[test.contrast.score_column if test else 0]
    columns = labels if scored_class is None else np.full_like(labels, scored_class)
    unedited = observations.margins[np.arange(len(labels)), columns]

    side_codes = learned.sides.codes[observations.rows]
    sides = _signed_sides(side_codes, labels, unedited)

    is_audited, rows = observations.locate(edited_rows)
    is_on_a_side = sides[rows] != 0
    rows = rows[is_on_a_side]
    margins = observations.margins_of(outputs[:, is_audited][:, is_on_a_side])
    scores = margins[:, np.arange(len(rows)), columns[rows]]
    by_aspect = scores.reshape(len(learned.aspects), 2, len(rows))
    # The outcome is tested after every step, so the steps share the attribute's level.
    n_tests = len(evidence.attributes) * n_steps
    return TransferredScores(
        scored_classes=columns,
        unedited=unedited,
        sides=sides,
        rows=rows,
        scores=dict(zip(learned.aspects, by_aspect, strict=True)),
        level=evidence.settings.budget.level(_budget.ATTRIBUTE_EDITS, n_tests),
        is_grey=is_grey,
        examples=examples,
    )


def _signed_sides(side_codes: np.ndarray, labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return 1 for the side that scores higher within labels, -1 for the other, and 0 for neither.

    The sides were named for one task, and another's scores may differ the opposite way.
    """
    rows = np.flatnonzero(_has_both_sides(labels, side_codes))
    sides = np.zeros(len(labels), dtype=int)
    sides[rows] = np.where(side_codes[rows] == HIGH, 1, -1)
    label_means = pd.Series(scores[rows]).groupby(labels[rows]).transform("mean").to_numpy()
    is_reversed = sides[rows] @ (scores[rows] - label_means) < 0
    return -sides if is_reversed else sides


def _examples(learned: _LearnedAppearances, usable: np.ndarray) -> tuple[Example, ...]:
    """Take the first few images of each side, so that none is picked for its effect."""
    if not learned.aspects:
        return ()
    examples = []
    for side in (LOW, HIGH):
        source = learned.sides.values[side]
        target = learned.sides.values[OTHER_SIDE[side]]
        for index in usable[learned.sample.codes[usable] == side][:N_EXAMPLES_A_SIDE]:
            before = learned.sample.pixels[index]
            after = learned.swap(before, index, ALL_ASPECTS, as_control=False)
            examples.append(Example(source, target, thumbnail(before), thumbnail(after)))
    return tuple(examples)


def _trace(
    reader: ModelReader, images: Images, learned: _LearnedAppearances, n_images: int, alpha: float
) -> Trace | None:
    """Trace the high side's appearance through the layers, if each class has enough images."""
    sample = learned.sample
    halves = learned.cross_fitted.halves
    is_marked = sample.classes == marked_class(sample.classes, sample.codes == HIGH)
    reference = np.flatnonzero(halves == 0)[:n_images]
    queries = np.flatnonzero(halves == 1)[:n_images]
    if np.bincount(is_marked[reference], minlength=2).min() < MIN_REFERENCE_PER_CLASS:
        return None

    def with_appearances(indices: np.ndarray, has_cue: np.ndarray) -> Images:
        appearance = learned.cross_fitted.appearances[halves[indices[0]]]
        moves = np.column_stack([sample.codes[indices], np.where(has_cue, HIGH, LOW)])
        return TransferredImages(images.take(learned.rows[indices]), appearance, moves)

    return trace_flips(
        reader, with_appearances, is_marked, reference, queries, sample.patients, alpha
    )
