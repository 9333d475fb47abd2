"""A model's scores for the audited images, beside what is known of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skshortcut._runtime import Classes, Meaning
from skshortcut._stats import Estimate, auc, mean_over_classes, patient_weights
from skshortcut._utils.validation import as_groups
from skshortcut.audit._cases import UNLABELLED, Cases, number_patients
from skshortcut.audit._records import Recording
from skshortcut.exceptions import Code, InputError, Problem

_ROUNDING_ERROR = 1e-9  # a score that equals the threshold is positive, also after a logit


@dataclass(frozen=True)
class Task:
    """One question that the model answers: its classes, or one of its findings.

    ``cases`` covers all images, and ``columns`` picks the outputs that answer the question.
    """

    cases: Cases
    classes: Classes
    columns: slice
    threshold: float | None


@dataclass(frozen=True)
class Observations:
    """The images that are audited for one task.

    A *margin* is a class's log odds against the other classes. Whatever the model's outputs are,
    the checks see margins, with a column for each of ``cases.classes``.

    Attributes
    ----------
    rows : ndarray of int
        The images' positions among all that were given, in order.
    outputs : ndarray of shape (n_images, n_outputs)
        As the model gave them.
    predicted : ndarray of int, or None
        The code of each image's predicted class; ``None`` for a score without a threshold.
    cut : float or None
        The margin from which the positive class is predicted, if that follows from a threshold.
    ids : ndarray or None
        A hash of each image, by which copies are recognised.
    properties : DataFrame
        What was measured from the pixels.
    problems : tuple of Problem
        What was noticed in reading the images.
    overlap : dict
        The numbers of images and of patients that were in training; ``None`` if that is not known.
    """

    task: Task
    rows: np.ndarray
    cases: Cases
    outputs: np.ndarray
    meaning: Meaning
    predicted: np.ndarray | None
    cut: float | None
    ids: np.ndarray | None
    properties: pd.DataFrame
    problems: tuple[Problem, ...]
    overlap: Mapping[str, int | None]

    @property
    def n_images(self) -> int:
        return len(self.rows)

    @property
    def has_positive_class(self) -> bool:
        return self.task.classes.positive is not None

    @cached_property
    def margins(self) -> np.ndarray:
        """Of shape ``(n_images, n_classes)``."""
        return self.margins_of(self.outputs)

    @cached_property
    def score(self) -> np.ndarray:
        """The positive class's margin or, with more classes, that of each image's label."""
        return self.score_of(self.margins, np.arange(self.n_images))

    @property
    def reported_score(self) -> np.ndarray:
        """The score in its own units if it has any, and else as a margin."""
        if self.meaning.knots is None:  # only a single score in its own units has knots
            return self.score
        return self.outputs[:, self.task.columns][:, 0]

    @cached_property
    def score_spread(self) -> float:
        """The standard deviation of a margin, were the classes equally common."""
        weights = 1 / np.bincount(self.cases.codes)[self.cases.codes]
        centred = self.margins - np.average(self.margins, axis=0, weights=weights)
        variance = np.average(centred**2, axis=0, weights=weights).mean()
        return max(float(np.sqrt(variance)), 1e-300)

    @cached_property
    def is_correct(self) -> np.ndarray:
        """Whether each image's class is predicted. Without a threshold, none is."""
        if self.predicted is None:
            return np.zeros(self.n_images, dtype=bool)
        return self.predicted == self.cases.codes

    @cached_property
    def patients(self) -> np.ndarray | None:
        """Each image's patient as a number, or ``None`` if all images are independent."""
        return number_patients(self.cases.patient_names, self.ids)

    def patients_of(self, rows: np.ndarray) -> np.ndarray | None:
        """Return the patients of some of the images."""
        return None if self.patients is None else self.patients[rows]

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        """Weight some of the images, so that each patient among them has a weight of one."""
        return patient_weights(self.patients_of(rows), len(rows))

    def margins_of(self, outputs: np.ndarray) -> np.ndarray:
        """Turn outputs, such as those for edited images, into margins along the last axis."""
        margins = self.meaning.margins(outputs[..., self.task.columns])
        return margins[..., self.task.classes.positive_last]

    def score_of(self, margins: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Pick the ``score`` from margins of shape ``(..., len(rows), n_classes)``."""
        column = 1 if self.cases.is_binary else self.cases.codes[rows]
        return margins[..., np.arange(len(rows)), column]

    def auc_of(self, rows: np.ndarray) -> Estimate:
        """Estimate the AUC of some images; with more classes than two, the mean over them."""
        patients = self.patients_of(rows)
        return mean_over_classes(
            lambda score, is_positive: auc(score, is_positive, patients),
            self.margins[rows],
            self.cases.codes[rows],
        )

    def locate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find ``rows``, which are positions among all the images that were given.

        Return a mask of those that are audited, and their positions in these observations.
        """
        is_audited = np.isin(rows, self.rows)
        return is_audited, np.searchsorted(self.rows, rows[is_audited])

    def take(self, rows: np.ndarray) -> Observations:
        """Keep some of the images."""
        return replace(
            self,
            rows=self.rows[rows],
            cases=self.cases.take(rows),
            outputs=self.outputs[rows],
            predicted=None if self.predicted is None else self.predicted[rows],
            ids=None if self.ids is None else self.ids[rows],
            properties=self.properties.iloc[rows].reset_index(drop=True),
        )


def audited_outputs(outputs: np.ndarray, tasks: Sequence[Task]) -> np.ndarray:
    """Keep the columns of the outputs that some task reads."""
    return np.hstack([outputs[:, task.columns] for task in tasks])


def observe(
    recording: Recording, tasks: Mapping[str, Task], groups_train: Any
) -> dict[str, Observations]:
    """Return each task's labelled images, without those that were in training."""
    groups = next(iter(tasks.values())).cases.patient_names
    was_in_training, overlap = _find_overlap(recording, groups, groups_train)
    observations = {}
    for name, task in tasks.items():
        is_labelled = task.cases.codes != UNLABELLED
        rows = np.flatnonzero(is_labelled & ~was_in_training)
        if not len(rows):
            continue
        problems = recording.problems
        n_left_out = int((is_labelled & was_in_training).sum())
        if n_left_out:
            problems = (Problem(Code.TRAINING_OVERLAP, {"n_images": n_left_out}), *problems)
        meaning = Meaning.of(recording.outputs[:, task.columns], recording.scale)
        predicted, cut = _predict(recording, task, meaning)
        all_images = Observations(
            task=task,
            rows=np.arange(len(is_labelled)),
            cases=task.cases,
            outputs=recording.outputs,
            meaning=meaning,
            predicted=predicted,
            cut=cut,
            ids=recording.ids,
            properties=recording.properties,
            problems=problems,
            overlap=overlap,
        )
        observations[name] = all_images.take(rows)
    return observations


def _predict(
    recording: Recording, task: Task, meaning: Meaning
) -> tuple[np.ndarray | None, float | None]:
    """Decide at the user's threshold, or else by the model's own rule, or for the likeliest class.

    Return the predicted codes, and the margin at which they were cut if there is one.
    """
    order = task.classes.positive_last
    if task.threshold is None and recording.decisions is not None:
        is_chosen = recording.decisions[:, task.columns]
        if is_chosen.shape[1] == 1:
            is_chosen = np.column_stack([~is_chosen, is_chosen])
        return is_chosen[:, order].argmax(axis=1), None

    cut = meaning.cut(task.threshold, task.classes, is_stated=recording.is_scale_stated)
    if cut is None:
        return None, None
    margins = meaning.margins(recording.outputs[:, task.columns])[:, order]
    if task.cases.is_binary:
        return (margins[:, 1] >= cut - _ROUNDING_ERROR).astype(np.intp), cut
    return margins.argmax(axis=1), cut


def _find_overlap(
    recording: Recording, groups: np.ndarray | None, groups_train: Any
) -> tuple[np.ndarray, dict[str, int | None]]:
    """Mark the images that were in training or in the repair, and their patients' other images."""
    counts: dict[str, int | None] = {"n_images_in_training": None, "n_groups_in_training": None}
    was_in_training = np.zeros(len(recording.outputs), dtype=bool)
    if recording.ids is not None and recording.training_ids is not None:
        was_in_training = np.isin(recording.ids, recording.training_ids)
        counts["n_images_in_training"] = int(was_in_training.sum())

    if groups is not None:
        training_groups = [recording.training_groups, groups_train]
        training_groups = [
            as_groups(given, len(given), "groups_train")
            for given in training_groups
            if given is not None
        ]
        everyone = np.concatenate([groups, *training_groups])
        as_groups(everyone, len(everyone), "groups_train")  # refuses a patient spelt in two ways
        patients_in_training = np.concatenate([groups[was_in_training], *training_groups])
        was_in_training = np.isin(groups, patients_in_training)
        if training_groups:
            counts["n_groups_in_training"] = len(set(groups[was_in_training]))

    if was_in_training.all():
        raise InputError(
            "Every one of these images, or its patient, was used in training or in the repair. "
            "Audit other images. If the two sets only number their patients alike, renumber one."
        )
    return was_in_training, counts
