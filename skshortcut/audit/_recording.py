"""A model and its images, as the source of an audit: one pass for all that needs it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skshortcut._runtime import Classes
from skshortcut._stats import in_turns
from skshortcut._utils.progress import progress
from skshortcut._utils.validation import require_labels
from skshortcut.audit._checks import problems_of_input
from skshortcut.audit._inputs import named_injectors
from skshortcut.audit._layers import look_inside
from skshortcut.audit._observations import Edited, Observations, Subject, Task
from skshortcut.audit._properties import PROPERTIES
from skshortcut.audit._reading import read_images
from skshortcut.audit._result import Result
from skshortcut.audit._shifts import is_settled
from skshortcut.audit._transfers import Budget, transfer_looks
from skshortcut.exceptions import InputError, Problem
from skshortcut.features._internal import ModelReader
from skshortcut.images import ImageFiles, Images, open_images
from skshortcut.images._internal import check_feature_count, hash_rows
from skshortcut.interventions._internal import (
    Edit,
    can_be_edited,
    choose_donors,
    mask_border,
    mask_corners,
    mask_outside,
    plant,
    score_edited,
)

_FIRST_EDITED = 128  # images; the sample doubles while a verdict is open


class Recording:
    """A model's outputs on all images, and its layers and edits on a sample of them."""

    def __init__(self, audit: Any, X: Any, masks: Any, X_train: Any) -> None:
        self.audit, self.given, self.masks, self.X_train = audit, X, masks, X_train
        self.reader, self.images = reader, images = ModelReader.of(audit, X, audit.model)
        check_feature_count(audit, images, reset=True)
        reader.plan(images, audit.layers)
        reader.start(images)
        self.n_images, self.n_outputs = len(images), reader.n_outputs
        self.with_depth, self.problems = audit._has_classes, list[Problem]()
        self.names = reader.description.output_names(self.n_outputs)
        self.subject = Subject.of(reader)
        self.files = list(map(str, images.paths)) if isinstance(images, ImageFiles) else None
        self.matched, self.scale_of = images.matched, reader.scale_of

    def labels(self, y: Any) -> np.ndarray:
        """Return one class for each image."""
        return require_labels(None, self.images.labels(y), self.n_images, self.audit)

    def read_classes(self, y: np.ndarray) -> Classes:
        """Match the labels to the outputs."""
        return self.reader.description.read_classes(y, self.n_outputs)

    def score(self, tasks: Sequence[Task], seed: int) -> None:
        """Pass every image through the model."""
        self.seed, self.strata = seed, _strata(tasks)
        self.findings = None
        if len(tasks) > 1:
            self.findings = np.column_stack([task.cases.codes == 1 for task in tasks]).astype(float)
        labels = tasks[0].cases.labels if self.with_depth else self.strata.clip(max=1)
        self.edits = _plan_edits(self.images, labels, self.masks, self.audit.injectors)
        self.training_ids = self._ids_in_any_colour(self.X_train)
        is_whole = self.n_images <= self.audit.max_images
        self.kept = read_images(
            self.reader, self.images, summarise=is_whole, pool=is_whole and self.with_depth
        )
        self.outputs, self.ids, values = self.kept.outputs, self.kept.ids, self.kept.properties
        names = [f"{n} (measured)" if n in tasks[0].cases.attributes else n for n in PROPERTIES]
        self.properties = pd.DataFrame(values, columns=names[: values.shape[1]])
        self.problems += problems_of_input(
            self.properties, tasks[0].cases, self.reader.input_spread
        )

    def examine(self, results: Sequence[Result]) -> None:
        """Add the layers and the edits of a sample to the results' observations."""
        performing = [result.observations for result in results]
        order = in_turns(self.ids, self.strata, self.seed)
        order = order[np.isin(order, np.concatenate([seen.rows for seen in performing]))]
        sample, kept, read = (
            np.sort(order[: self.audit.max_images]),
            self.kept,
            np.arange(self.n_images),
        )
        if self.reader.layers and not kept.summaries:
            kept, read = (
                read_images(
                    self.reader, self.images.take(sample), summarise=True, pool=self.with_depth
                ),
                sample,
            )
        for seen in performing if self.reader.layers else ():
            is_own, rows = _positions(read, seen.rows)
            seen.layers = look_inside(self.reader, self.images, kept, is_own, seen, rows, self.seed)
        for name, edit in self.edits.items():
            self._edit(name, edit, order, performing)
        if can_be_edited(self.images.first().pixels[0]):
            self._transfer(results)

    def _transfer(self, results: Sequence[Result]) -> None:
        """Swap the looks of each attribute that a score follows."""
        audit = self.audit
        budget = Budget(audit.max_images, audit.min_shift, audit.alpha, self.seed)
        for name in results[0].associations:
            followers = [(result.observations, result.associations[name]) for result in results]
            followers = [pair for pair in followers if pair[1].alone.is_shown]
            followers.sort(key=lambda pair: pair[1].alone.p_value)
            if followers:
                transfer_looks(name, followers, self.findings, self.reader, self.images, budget)

    def _edit(
        self, name: str, edit: Edit, order: np.ndarray, performing: Sequence[Observations]
    ) -> None:
        """Score as few edited images as settle the verdicts."""
        usable = np.ones(self.n_images, dtype=bool) if edit.usable is None else edit.usable
        rows = order[usable[order]][: self.audit.max_images]
        donors, parts, stop = choose_donors(rows, self.strata), [], 0
        while stop < len(rows):
            new = slice(stop, stop := max(_FIRST_EDITED, 2 * stop))
            parts.append(score_edited(self.reader, edit, self.images, rows[new], donors[new]))
            outputs = np.concatenate(parts, axis=1)
            for seen in performing:
                is_own, own_rows = _positions(rows[:stop], seen.rows)
                margins = seen.task.margins(outputs[:, is_own], seen.meaning)
                seen.edited[name] = Edited(edit.design, own_rows, margins, int((~usable).sum()))
            if all(
                is_settled(seen, seen.edited[name], self.audit.min_shift) for seen in performing
            ):
                break

    def _ids_in_any_colour(self, X: Any) -> np.ndarray | None:
        """Return ids, with those that a grey image has in one channel and in three."""
        if X is None:
            return None
        images, ids = open_images(X, self.reader.description.channel_axis, self.reader.module), []
        if images.is_random:
            raise InputError(
                "X_train is augmented at random, so no image of it can be recognised.", "X_train"
            )
        with progress(
            label="Reading", verbose=self.reader.verbose, total=len(images), unit="image"
        ) as bar:
            for batch in images.batches(images.how_many_fit()):
                grey = [p[:1] for p in batch.pixels if p.ndim > 2 and (p == p[:1]).all()]
                ids += [batch.ids, hash_rows([*grey, *(p.repeat(3, axis=0) for p in grey)])]
                bar.update(len(batch.pixels))
        return np.concatenate(ids)


def _plan_edits(images: Images, labels: np.ndarray, masks: Any, injectors: Any) -> dict[str, Edit]:
    """Return the edits to try, by the name of their cue."""
    first = images.first().pixels[0]
    edits = {}
    if first.ndim >= 3 and min(first.shape[-2:]) >= 3:
        edits = {"border (masked)": mask_border(), "corners (masked)": mask_corners()}
    if masks is not None:
        is_volume = first.ndim == 4 and np.ndim(masks) == 4
        opened = open_images(np.asarray(masks)[:, None] if is_volume else masks)
        if len(opened) != len(images):
            raise ValueError(f"There are {len(opened)} masks for {len(images)} images.")
        edits["outside the anatomy (masked)"] = mask_outside(opened)
    for name, injector in named_injectors(injectors).items():
        fitted = clone(injector).set_params(channel_axis=1).fit(images, labels)
        edits[f"{name} (planted)"] = plant(fitted)
    return edits


def _strata(tasks: Sequence[Task]) -> np.ndarray:
    """Give the classes or, of several findings, each image's rarest, so that a sample has each."""
    if len(tasks) == 1:
        return tasks[0].cases.codes.clip(0)
    present = np.column_stack([task.cases.codes == 1 for task in tasks])
    rarity = present / present.sum(axis=0).clip(1)
    return np.where(present.any(axis=1), rarity.argmax(axis=1) + 1, 0)


def _positions(rows: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the rows that are among some sorted ones, and give their positions there."""
    is_among = np.isin(rows, among)
    return is_among, np.searchsorted(among, rows[is_among])
