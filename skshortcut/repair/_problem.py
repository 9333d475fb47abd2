"""Everything that the methods of repair are given: the model, its images, and the cue's edits."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special
from torch import nn

from skshortcut._runtime import Meaning, SklearnModel
from skshortcut._stats import assign_folds
from skshortcut._utils.validation import listing
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.interventions._internal import can_be_edited
from skshortcut.repair._case_mix import CaseMix, estimate_case_mix
from skshortcut.repair._cells import Cells, codes_with_blank
from skshortcut.repair._cues import Cues
from skshortcut.repair._edited_images import randomised_pairs
from skshortcut.repair._editors import CueEditor
from skshortcut.repair._head import Head, TorchHead
from skshortcut.repair._locating import CueLocator
from skshortcut.repair._operating_point import OperatingPoint, balancing_offsets
from skshortcut.repair._reliance import RelianceMeter
from skshortcut.repair._training import TrainingSettings

N_FOLDS = 3


@dataclass(frozen=True)
class ScoredImages:
    """The repair's real images, or edited copies of them, as the original model sees them.

    Attributes
    ----------
    images : Images
    rows : ndarray of shape (n_images,)
        The real image that each one is, or is a copy of.
    values : dict of ndarray of shape (n_images,)
        By the name of the cue, the code of each image's value. It is -1 in an unedited copy.
    logits : ndarray of shape (n_images, n_classes)
        Normalised, so that they are also the logarithms of the probabilities.
    features : ndarray of shape (n_images, n_features)
        What the model's head is given. Without a head, it has no columns.
    """

    images: Images
    rows: np.ndarray
    values: Mapping[str, np.ndarray]
    logits: np.ndarray
    features: np.ndarray

    def of_rows(self, rows: np.ndarray) -> "ScoredImages":
        """Keep those that come from some of the real images."""
        is_kept = np.isin(self.rows, rows)
        values = {name: codes[is_kept] for name, codes in self.values.items()}
        return ScoredImages(
            self.images.take(is_kept),
            self.rows[is_kept],
            values,
            self.logits[is_kept],
            self.features[is_kept],
        )


def margins_of(logits: np.ndarray) -> np.ndarray:
    """Return each class's log odds against the others."""
    return Meaning("logit").margins(logits)


def read_with_features(
    reader: ModelReader, head: Head | None, images: Images
) -> tuple[np.ndarray, np.ndarray]:
    """Return the images' outputs, and what any head is given for them."""
    if head is None:
        return reader.read(images), np.empty((len(images), 0))
    return head.read(reader, images)


@dataclass(frozen=True)
class RepairProblem:
    """One call of ``fit``, with its arguments read. ``ids`` are the hashes of the real images."""

    reader: ModelReader
    meaning: Meaning
    head: Head | None
    real: ScoredImages
    ids: np.ndarray
    cells: Cells
    cues: Cues
    operating_point: OperatingPoint
    training: TrainingSettings
    label_noise: float
    seed: int

    @property
    def is_sklearn(self) -> bool:
        """Whether the model is a scikit-learn estimator, of which only the head can change."""
        return isinstance(self.reader.module, SklearnModel)

    @property
    def trains_only_head(self) -> bool:
        """Whether there is nothing to train but the head, as when ``layer`` names it."""
        if not isinstance(self.head, TorchHead):
            return False
        trained = filter(self.training.is_trained, dict(self.reader.module.named_parameters()))
        return set(trained) <= set(self.head.parameter_names)

    @cached_property
    def folds(self) -> np.ndarray:
        """The fold of each real image."""
        return assign_folds(self.ids, self.cells.numbers, self.cells.patients, N_FOLDS, self.seed)

    @cached_property
    def case_mix(self) -> CaseMix:
        """What a difference in severity between the attribute's values accounts for."""
        cells = self.cells
        features = self.real.features
        if not cells.has_counterexamples:
            return CaseMix(False, features)
        margins = margins_of(self.real.logits)
        return estimate_case_mix(
            features, margins, cells.labels, cells.values, cells.patients, self.folds
        )

    def inner_folds(self, rows: np.ndarray) -> np.ndarray:
        """Divide some real images into folds anew, for a method to choose its own settings on."""
        cells = self.cells.numbers[rows]
        patients = self.cells.patients_of(rows)
        return assign_folds(self.ids[rows], cells, patients, N_FOLDS, self.seed + 1)

    def reliance_meter(self, rows: np.ndarray, values: np.ndarray) -> RelianceMeter:
        """Return a meter for the real images at ``rows``, or for copies of them."""
        patients = self.cells.patients_of(rows)
        if patients is None:
            patients = rows  # the copies of one image are not independent
        return RelianceMeter(self.cells.labels[rows], values, patients, self.folds[rows])

    def reader_of(self, model: nn.Module) -> ModelReader:
        """Return a reader of the same layers, with other weights."""
        reader = copy.copy(self.reader)
        reader.description = replace(reader.description, module=model, wrapper=None)
        reader.weights = None  # forget the original's hash, or these weights would be refused
        return reader

    @cached_property
    def editors(self) -> dict[str, CueEditor]:
        """An editor for each cue that is pointed at, or that can be located."""
        images = self.real.images
        if not can_be_edited(images.first().pixels[0]):
            return {}

        if self.cues.is_pointed_at:
            predicted = self._even_predictions()
            pointed = self.cues.pointed_editors(images, self.cells.labels, predicted, self.seed)
            return {name: editor for name, editor in pointed.items() if self._is_credible(editor)}

        editors = {}
        for name, attribute in self.cues.attributes.items():
            # An edit is checked against the gap in score, so there must be one.
            has_gap = self._has_gap(codes_with_blank(attribute))
            editor = self._locator.locate(attribute) if has_gap else None
            if editor is not None:
                editors[name] = editor
        return editors

    @property
    def obstacle_to_editing(self) -> str | None:
        """Why the images' cues cannot be edited, if they cannot."""
        if not self.cues.attributes and not self.cues.is_pointed_at:
            return "it needs an attribute, or cue="
        if not can_be_edited(self.real.images.first().pixels[0]):
            return "it needs 2-D images"
        if self.cues.is_pointed_at and not self.editors:
            return (
                "adding and removing what cue= points at does not reproduce the gap in the model's "
                "score, or hides the disease. Check that it covers the whole cue and nothing else, "
                "or leave it out to have the cue searched for"
            )
        missing = [name for name in self.cues.attributes if name not in self.editors]
        if missing:
            return (
                f"the cue of {listing(missing)} could not be located: no edit reproduces a gap in "
                "the model's score. Point at it with cue="
            )
        return None

    @cached_property
    def edited(self) -> ScoredImages:
        """Two copies of each real image, with different values of each cue."""
        pairs = randomised_pairs(self.real.images, self.real.rows, self.editors, self.seed)
        outputs, features = read_with_features(self.reader, self.head, pairs)
        logits = special.log_expit(self.meaning.margins(outputs))
        return ScoredImages(pairs, pairs.rows, pairs.values, logits, features)

    @property
    def _locator(self) -> CueLocator:
        return CueLocator(
            reader=self.reader,
            meaning=self.meaning,
            images=self.real.images,
            ids=self.ids,
            labels=self.cells.labels,
            patients=self.cells.patients,
            margins=margins_of(self.real.logits),
            segmenter=self.cues.segmenter,
            seed=self.seed,
        )

    def _has_gap(self, values: np.ndarray) -> bool:
        """Say whether the score clearly differs by these values, among images of one label."""
        rows = np.flatnonzero(values >= 0)
        meter = self.reliance_meter(rows, values[rows])
        return meter.is_shown(margins_of(self.real.logits[rows]), label_noise=0)

    def _is_credible(self, editor: CueEditor) -> bool:
        """Check the user's edit against the gap in score, if there is one that a cue must cause."""
        if not self.cells.has_counterexamples or self.case_mix.may_explain_gap:
            return True
        return not self._has_gap(editor.values) or self._locator.is_faithful(editor)

    def _even_predictions(self) -> np.ndarray:
        """Return the classes that the model would predict if all were equally common."""
        logits = self.real.logits
        weights = self.cells.weights(self.real.rows)
        return (logits + balancing_offsets(logits, self.cells.labels, weights)).argmax(axis=1)
