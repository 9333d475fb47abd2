"""A model and its images, as the source of an audit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skshortcut._runtime import Classes, SklearnModel
from skshortcut._stats import balanced_order
from skshortcut._utils.progress import progress
from skshortcut._utils.validation import require_labels
from skshortcut.audit import _budget
from skshortcut.audit._cases import number_patients, sampling_strata
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._observations import Task, audited_outputs
from skshortcut.audit._records import Examination, LayerRecord, Recording, Subject
from skshortcut.audit._settings import Settings
from skshortcut.audit._sources._depth_sample import DepthSample
from skshortcut.audit._sources._edits import plan_edits, record_edit
from skshortcut.audit._sources._layers import record_layers
from skshortcut.audit._sources._masks import RegionFinder
from skshortcut.audit._sources._properties import PROPERTIES, problems_of_input
from skshortcut.audit._sources._reading import read_images
from skshortcut.audit._sources._regions import RegionSwapper
from skshortcut.audit._sources._transfers import record_transfers
from skshortcut.exceptions import InputError, Problem
from skshortcut.features._internal import ModelReader
from skshortcut.images import ImageFiles, open_images
from skshortcut.images._internal import check_feature_count, hash_rows, open_bags

if TYPE_CHECKING:
    from skshortcut.audit._base import ModelAudit


class ModelSource:
    """A ``Source`` that scores every image, and edits a sample of them and reads its layers."""

    def __init__(self, audit: ModelAudit, X: Any, masks: Any = None, X_train: Any = None) -> None:
        self.given = X
        self.problems: list[Problem] = []
        self._audit = audit
        self._masks = masks
        self._X_train = X_train

        self._reader, self._images = ModelReader.of(audit, X, audit.model)
        if self._reader.description.bags:
            _refuse_for_bags(masks=masks, injectors=audit.injectors, encoder=audit.encoder)
        check_feature_count(audit, self._images, reset=True)
        self._reader.plan(self._images, audit.layers, for_probes=True)
        self._reader.start(self._images)
        self.n_images = len(self._images)
        self.n_outputs = self._reader.n_outputs
        self.output_names = self._reader.description.output_names(self.n_outputs)
        self.subject = _subject(self._reader)
        self.files = None
        if isinstance(self._images, ImageFiles):
            self.files = [str(path) for path in self._images.paths]

    def matched(self, values: Any, name: str) -> Any:
        """Return values that are given for each image, in the order of the images."""
        return self._images.matched(values, name)

    def labels(self, y: Any) -> np.ndarray:
        """Return one class for each image."""
        return require_labels(None, self._images.labels(y), self.n_images, self._audit)

    def read_classes(self, labels: np.ndarray) -> Classes:
        """Match the labels to the model's outputs."""
        return self._reader.description.read_classes(labels, self.n_outputs)

    def record(self, tasks: Sequence[Task], settings: Settings) -> Recording:
        """Pass every image through the model, once."""
        audit = self._audit
        cases = tasks[0].cases
        self._settings = settings
        self._tasks = tasks
        self._strata = sampling_strata([task.cases for task in tasks])

        # Bad masks, encoders, injectors or training images are refused before the long work.
        has_any_finding = self._strata.clip(max=1)
        labels = cases.labels if audit._has_classes else has_any_finding
        self._edits = plan_edits(self._images, labels, audit.injectors)
        self._region_finder = RegionFinder(audit, self._images, self._masks)
        training_ids = self._training_ids()

        # If the sample will be all of the images, this pass keeps the layers too.
        if self.n_images <= settings.max_images:
            depth_sample = self._depth_sample(np.arange(self.n_images))
            self._reading = read_images(
                self._reader, self._images, summarise=True, depth_sample=depth_sample
            )
        else:
            self._reading = read_images(self._reader, self._images, summarise=False)
        outputs = self._reading.outputs
        names = [f"{name} (measured)" if name in cases.attributes else name for name in PROPERTIES]
        n_properties = self._reading.properties.shape[1]  # all of them or, for vectors, none
        properties = pd.DataFrame(self._reading.properties, columns=names[:n_properties])
        problems = problems_of_input(self._reading.properties, cases, self._reader.input_spread)
        audited = audited_outputs(outputs, tasks)
        decisions = None
        if any(task.threshold is None for task in tasks):
            decisions = self._reader.decisions(self._images)
        return Recording(
            outputs=outputs,
            scale=self._reader.scale_of(audited, are_exclusive=audit._has_classes),
            is_scale_stated=audit.scale is not None,
            is_class_order_stated=audit.classes is not None,
            decisions=decisions,
            ids=self._reading.ids,
            training_ids=training_ids,
            training_groups=getattr(audit.model, "groups_", None),
            properties=properties,
            problems=(*self.problems, *problems),
        )

    def examine(self, evidence: Mapping[str, Evidence]) -> Mapping[str, Examination]:
        """On a sample: read the layers, plant cues, and swap regions and attributes' appearance."""
        observations = {name: task.observations for name, task in evidence.items()}
        # The order follows from the images' contents, and not from the order they were given in.
        order = balanced_order(self._reading.ids, self._strata, self._settings.seed)
        self._region_finder.fit(order, self._strata)
        is_audited = np.isin(order, np.concatenate([task.rows for task in observations.values()]))
        order = order[is_audited]

        layers = self._record_layers(evidence, order)
        n_attributes = len(self._tasks[0].cases.attributes)
        n_edits = len(self._edits) + self._region_finder.count_tests(n_attributes)
        edits = {
            cue: record_edit(
                self._reader,
                self._images,
                edit,
                order,
                observations,
                self._settings,
                n_edits,
            )
            for cue, edit in self._edits.items()
        }
        findings = None
        if len(self._tasks) > 1:
            findings = np.column_stack([task.cases.codes == 1 for task in self._tasks])
        transfers, traces = record_transfers(self._reader, self._images, evidence, findings)

        swapper = RegionSwapper(
            self._reader,
            self._images,
            self._region_finder,
            order,
            number_patients(self._tasks[0].cases.patient_names, self._reading.ids),
            self._reading.outputs,
            level=self._settings.budget.level(_budget.REGION_AND_CUE_EDITS, n_edits),
            max_images=self._settings.max_images,
        )
        regions = swapper.between_classes(self._strata, observations)
        return {
            name: Examination(
                layers=layers.get(name),
                edits={cue: by_task[name] for cue, by_task in edits.items()},
                regions=regions[name],
                transfers=transfers[name],
                background_swaps=swapper.between_values(observations[name], transfers[name]),
                traces=traces[name],
            )
            for name in evidence
        }

    def _record_layers(
        self, evidence: Mapping[str, Evidence], order: np.ndarray
    ) -> dict[str, LayerRecord]:
        """Examine the layers of the first ``max_images`` of the audited images in ``order``."""
        if not self._reader.layers:
            return {}
        by_row = np.argsort(order[: self._settings.max_images])
        sample = order[by_row]  # in the order in which the images were given
        if len(sample) == self.n_images:
            reading = self._reading
        else:
            depth_sample = self._depth_sample(order).take(by_row)
            reading = read_images(
                self._reader, self._images.take(sample), summarise=True, depth_sample=depth_sample
            )
        return {
            name: record_layers(self._reader, self._images, reading, sample, task)
            for name, task in evidence.items()
        }

    def _depth_sample(self, rows: np.ndarray) -> DepthSample:
        """Choose among these images. Depth needs classes, so an audit of findings has none."""
        if not self._audit._has_classes:
            return DepthSample.empty(len(rows))
        return DepthSample.of_classes(self._strata[rows], self._settings.seed)

    def _training_ids(self) -> np.ndarray | None:
        """Return the ids of ``X_train``, and of the images that a repaired model was fitted on."""
        parts = []
        if getattr(self._audit.model, "sample_ids_", None) is not None:
            parts.append(self._audit.model.sample_ids_)
        if self._X_train is not None:
            parts.append(_ids_in_any_colour(self._X_train, self._reader))
        return np.concatenate(parts) if parts else None


def _refuse_for_bags(**parameters_that_need_pixels: Any) -> None:
    for name, value in parameters_that_need_pixels.items():
        if value is not None:
            raise InputError(f"{name}= needs pixels, and bags have none.", name, "bags")


def _subject(reader: ModelReader) -> Subject:
    description = reader.description
    module = reader.module
    weights = reader.weights
    if isinstance(module, SklearnModel):
        name = type(module.steps[-1]).__name__
        weights = None  # a hash of the encoder alone would be the same for two heads
    elif description.has_layers:
        name = type(module).__name__
    else:
        name = str(module.name)
        weights = str(module.digest)
    method = getattr(description.wrapper, "method_", "unchanged")
    if method != "unchanged":
        name += f" (repaired by {method})"
    kind = "module" if description.has_layers else "opaque"
    return Subject(kind, name, weights, description.preprocess, reader.left_out)


def _ids_in_any_colour(X: Any, reader: ModelReader) -> np.ndarray:
    """Return the images' ids, with those that a grey image has in one channel and in three."""
    if reader.description.bags:
        bag_ids, _ = open_bags(X).survey(reader.verbose)
        return bag_ids
    images = open_images(X, reader.description.channel_axis, reader.module)
    if images.is_random:
        raise InputError(
            "X_train is augmented at random, so its images cannot be recognised among the audited "
            "ones. Pass it without augmentation.",
            "X_train",
        )
    ids = []
    with progress(label="Reading", verbose=reader.verbose, total=len(images), unit="image") as bar:
        for batch in images.batches(images.how_many_fit()):
            grey = [image[:1] for image in batch.pixels if _is_grey(image)]
            in_colour = [image.repeat(3, axis=0) for image in grey]
            ids += [batch.ids, hash_rows(grey + in_colour)]
            bar.update(len(batch.pixels))
    return np.concatenate(ids)


def _is_grey(image: np.ndarray) -> bool:
    return image.ndim > 2 and bool((image == image[:1]).all())
