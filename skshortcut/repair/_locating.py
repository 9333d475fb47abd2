"""Finding the edit that an attribute's cue consists of, and checking it against the model.

Among images of one label, the model's score differs between the attribute's values. An edit is
trusted only if adding the cue and removing it each reproduce that gap, and it leaves the disease.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skshortcut._runtime import Meaning, SklearnModel
from skshortcut._stats import Estimate, auc, balanced_order, interval, mean_over_classes
from skshortcut._utils.attributes import Attribute
from skshortcut.discovery import RegionSegmenter
from skshortcut.discovery._internal import segment
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.interventions._internal import (
    LEARNERS,
    Appearance,
    Sample,
    label_columns,
    learn_appearance,
    swap_mark,
)
from skshortcut.repair._edited_images import EditedImages, other_values
from skshortcut.repair._editors import AppearanceEditor, CueEditor, MarkEditor, RegionEditor
from skshortcut.repair._linear import effects_within_labels
from skshortcut.repair._masks import Masks
from skshortcut.repair._reliance import ALPHA, favoured_side
from skshortcut.repair._saliency import strongest_spots
from skshortcut.training._internal import cells_of

# An edit must reproduce "most" of the gap: at least this share, and at most its inverse.
MIN_FIDELITY = 0.5

# The search ends at an edit this good. Case mix and wrong labels widen a gap, so few reach 1.
SUFFICIENT_FIDELITY = 0.7

# Appearances are learned from this many images at most, and each edit is checked on this many.
N_LEARNED_IMAGES = 600
N_CHECKED_IMAGES = 96

# Up to this many values, with so many images each, may have appearances of their own. More are only
# pooled, since each one's would be mostly noise.
MAX_VALUES_APART = 6
MIN_IMAGES_OF_VALUE = 10


@dataclass(frozen=True)
class CueLocator:
    """Tries edits on the repair's images. ``margins`` are the original model's for them."""

    reader: ModelReader
    meaning: Meaning
    images: Images
    ids: np.ndarray
    labels: np.ndarray
    patients: np.ndarray | None
    margins: np.ndarray
    segmenter: RegionSegmenter | None
    seed: int

    def locate(self, attribute: Attribute) -> CueEditor | None:
        """Return the edit that reproduces the attribute's gap best, if any does well enough."""
        best_editor = None
        best_fidelity = MIN_FIDELITY
        for editor in self._candidates(attribute):
            fidelity = self._fidelity(editor)
            if fidelity >= SUFFICIENT_FIDELITY:
                return editor
            if fidelity > best_fidelity:
                best_editor = editor
                best_fidelity = fidelity
        return best_editor

    def is_faithful(self, editor: CueEditor) -> bool:
        """Say whether an edit reproduces most of the gap between its own values."""
        return self._fidelity(editor) > MIN_FIDELITY

    def _fidelity(self, editor: CueEditor) -> float:
        """Return from 0 to 1 how closely an edit reproduces the gap, in its worst direction.

        Half of the gap and twice the gap both give 0.5.
        """
        rows = self._balanced_rows(editor.values)[:N_CHECKED_IMAGES]
        sources = editor.values[rows]
        targets = other_values(sources, editor, np.random.default_rng(self.seed))
        edited = EditedImages(self.images, rows, {"cue": editor}, {"cue": targets}, self.seed)
        before = self.margins[rows]
        after = self.meaning.margins(self.reader.read(edited, label="Checking an edit"))

        effects = self._effects(editor.values)
        expected_moves = effects[targets] - effects[sources]
        # With two classes, the directions are those of adding the cue and of removing it.
        directions = expected_moves.argmax(axis=1)
        fidelities = []
        for direction in np.unique(directions):
            has_direction = directions == direction
            if self._hides_disease(rows[has_direction], after[has_direction], editor.values):
                return 0.0
            expected = expected_moves[has_direction].ravel()
            moves = (after - before)[has_direction].ravel()
            # The least-squares slope of the moves on the expected ones, which is ideally 1.
            slope = moves @ expected / max(expected @ expected, 1e-12)
            fidelities.append(min(slope, 1 / slope) if slope > 0 else 0.0)
        return min(fidelities)

    def _candidates(self, attribute: Attribute) -> Iterator[CueEditor]:
        """Yield each aspect of an appearance alone, then marks, all aspects together, regions."""
        common_values = np.flatnonzero(attribute.counts >= MIN_IMAGES_OF_VALUE)
        if 2 < len(common_values) <= MAX_VALUES_APART:
            is_common = np.isin(attribute.codes, common_values)
            values = np.where(is_common, common_values.searchsorted(attribute.codes), -1)
            appearance = learn_appearance(self._sample(values), self.seed)
            yield AppearanceEditor(appearance, values, self.labels)

        sides = self._two_sides(attribute)
        if sides.max() < 1:  # no value is favoured
            return
        sample = self._sample(sides)
        n_channels = sample.pixels.shape[1]
        for learner in LEARNERS:
            step = learner(sample)
            if step is not None:
                appearance = Appearance((step,), sample.bounds, n_channels, self.seed)
                yield AppearanceEditor(appearance, sides, self.labels)

        if not isinstance(self.reader.module, SklearnModel):  # which has no gradients
            yield from self._marks(sides)
            yield from self._marks(np.where(sides >= 0, 1 - sides, -1))
        yield AppearanceEditor(learn_appearance(sample, self.seed), sides, self.labels)
        if self.segmenter is not None:
            yield from self._regions(self.segmenter, sides)

    def _two_sides(self, attribute: Attribute) -> np.ndarray:
        """Return 1 for the values that the model's score favours, 0 for others, -1 for a blank."""
        is_known = attribute.is_known
        sides = np.full(len(is_known), -1)
        sides[is_known], _ = favoured_side(
            self.margins[is_known], self.labels[is_known], attribute.codes[is_known]
        )
        return sides

    def _marks(self, sides: np.ndarray) -> Iterator[MarkEditor]:
        """Take the spot that the model reads most in each image of side 1 for a mark, if it can."""
        effects = self._effects(sides)
        favoured_class = int((effects[1] - effects[0]).argmax())
        # In an image of that class the spot may be the lesion, so such images give no marks.
        donors = np.flatnonzero((sides == 1) & (self.labels != favoured_class))
        if not len(donors):
            return

        marked_images = self.images.take(sides == 1)
        spots = strongest_spots(self.reader, self.meaning, marked_images, favoured_class)
        no_mark = np.zeros((1, 1), dtype=bool)
        masks = Masks(next(spots) if side == 1 else no_mark for side in sides)
        spots.close()  # which ends its progress bar
        yield MarkEditor(self.images, masks, sides, donors)

    def _regions(self, segmenter: RegionSegmenter, sides: np.ndarray) -> Iterator[RegionEditor]:
        """Take each of the segmenter's marks for the cue, and then the background.

        Its other regions are left out, since they hold the subject.
        """
        marks = {number: Masks() for number in segmenter.marks_}
        backgrounds = Masks()
        for numbers, background in segment(segmenter, self.images, as_thumbnails=True):
            backgrounds.append(background)
            for number, masks in marks.items():
                masks.append(numbers == number)

        for masks in marks.values():
            yield RegionEditor(self.images, masks, sides, swap_mark)
        if segmenter.has_background_:
            yield RegionEditor(self.images, backgrounds, sides)

    def _hides_disease(self, rows: np.ndarray, after: np.ndarray, values: np.ndarray) -> bool:
        """Say whether an edit clearly costs the model most of its AUC above chance."""
        patients = None if self.patients is None else self.patients[rows]

        def area(score: np.ndarray, is_positive: np.ndarray) -> Estimate:
            return auc(score, is_positive, patients, within=values[rows])

        auc_before = mean_over_classes(area, self.margins[rows], self.labels[rows])
        auc_after = mean_over_classes(area, after, self.labels[rows])
        loss = interval(auc_before - auc_after, patients, 2 * ALPHA)
        return bool(loss.low > 0 and loss.value > (auc_before.value - 0.5) / 2)

    def _effects(self, values: np.ndarray) -> np.ndarray:
        """Return each value's effect on each class's margin, within labels."""
        is_known = values >= 0
        return effects_within_labels(
            self.margins[is_known], self.labels[is_known], values[is_known]
        )

    def _balanced_rows(self, values: np.ndarray) -> np.ndarray:
        """Order the images that have a value, so that the first ones are of all cells alike."""
        rows = balanced_order(self.ids, cells_of(self.labels, values), self.seed)
        return rows[values[rows] >= 0]

    def _sample(self, values: np.ndarray) -> Sample:
        rows = self._balanced_rows(values)[:N_LEARNED_IMAGES]
        return Sample.read(
            self.images.take(rows),
            values[rows],
            self.labels[rows],
            label_columns(self.labels[rows]),
            None if self.patients is None else self.patients[rows],
            n_values=values.max() + 1,
        )
