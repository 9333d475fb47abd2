"""Features that are made when first needed, or a chunk at a time for a step that keeps none."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skshortcut._runtime import copy_of, exclusive
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.storage import MaxMemory, memory_left
from skshortcut.features._container import LayerFeatures
from skshortcut.features._reader import ModelReader
from skshortcut.features._reference import KnownGroups
from skshortcut.features._sharing import is_shared, on_workers
from skshortcut.features._summaries import PooledFeatures
from skshortcut.images import Images
from skshortcut.images._internal import ArrayImages, Batch, as_classes
from skshortcut.neighbors._internal import spans

_CHUNK_BYTES = 2**28
_SPOT_CHECKS = 8  # images

Consumer = Callable[[LayerFeatures, slice], np.ndarray]


@dataclass(frozen=True)
class Extraction:
    """How a fitted extractor turns images into features."""

    reader: ModelReader
    known_groups: KnownGroups
    max_memory: MaxMemory
    stop_early: bool

    def features(self, images: Images, groups: np.ndarray | None = None) -> LayerFeatures:
        """Run the model over the images now."""
        kept, ids, labels = PooledFeatures(self.reader.layers, len(images), self.max_memory), [], []

        def note(batch: Batch) -> None:
            ids.append(batch.ids)
            labels.extend(batch.labels or [])

        options = {"is_scored": False, "stop_early": self.stop_early}
        self.reader.read(images, [kept], on_batch=note, label="Features", **options)
        return LayerFeatures(
            kept.layers,
            sample_ids=np.concatenate(ids),
            groups=self.known_groups.of(np.concatenate(ids)) if groups is None else groups,
            labels=as_classes(labels),
            max_memory=self.max_memory,
        )

    def chunk_size(self) -> int:
        """Say how many images' features a stream holds at a time."""
        room = np.clip(memory_left(self.max_memory), 0, _CHUNK_BYTES)
        batch_bytes = 4 * self.reader.batch_size * sum(layer.width for layer in self.reader.layers)
        return self.reader.batch_size * max(1, int(room // batch_bytes))


class PendingFeatures(LayerFeatures):
    """Holds a copy of the model and of any array, so that later changes to those do not count."""

    def __init__(
        self,
        extraction: Extraction,
        images: Images,
        groups: np.ndarray | None,
        reference: LayerFeatures | None,
    ) -> None:
        with exclusive(extraction.reader.module):
            frozen = copy_of(extraction.reader.detached())
        frozen.verbose = extraction.reader.verbose
        is_writable = isinstance(images, ArrayImages) and images.array.flags.writeable
        self._extraction, self._groups = replace(extraction, reader=frozen), groups
        self._images = images.detached() if is_writable else images
        self._spot_ids = self._spot_check()
        self.reference, self.max_memory = reference, extraction.max_memory

    @property
    def is_pending(self) -> bool:
        return "_layers" not in vars(self)

    def __len__(self) -> int:
        return len(self._images)

    def __getattr__(self, name: str) -> Any:
        if name not in ("_layers", "_ids", "groups", "labels"):
            raise AttributeError(name)
        made = self._extraction.features(self._unchanged_images(), self._groups)
        vars(self).update(vars(made) | vars(self))
        return vars(self)[name]

    def feed(self, consumer: Consumer) -> np.ndarray:
        """Join what ``consumer(features, rows)`` gives for each chunk."""
        reader, images = self._extraction.reader, self._unchanged_images()
        quiet = replace(self._extraction, reader=reader.detached(), max_memory=np.inf)
        groups = vars(self).get("groups", self._groups)
        stream = _Stream(quiet, consumer, groups, self._extraction.chunk_size())
        if is_shared():
            parts = on_workers(_Stream.run, stream, images, reader.batch_size, reader.verbose)
            return np.concatenate([found for _, found in parts])
        return replace(stream, verbose=reader.verbose).run(images, slice(0, len(images)))

    def _spot_check(self) -> np.ndarray:
        rows = np.linspace(0, len(self) - 1, _SPOT_CHECKS).astype(int)
        return self._images.take(rows).survey()[0]

    def _unchanged_images(self) -> Images:
        if not self._images.is_random and (self._spot_check() != self._spot_ids).any():
            raise ValueError(
                "These features are large, so they are made when first used, and their dataset or "
                "files have changed since transform. Use them, or save them, before changing it."
            )
        return self._images


@dataclass(frozen=True)
class _Stream:
    extraction: Extraction
    consumer: Consumer
    groups: np.ndarray | None
    step: int
    verbose: Verbose = False

    def run(self, images: Images, rows: slice) -> np.ndarray:
        found = []
        with progress(label="Images", verbose=self.verbose, total=len(images), unit="image") as bar:
            for part in spans(len(images), self.step):
                own = slice(rows.start + part.start, rows.start + part.stop)
                groups = None if self.groups is None else self.groups[own]
                found.append(
                    self.consumer(self.extraction.features(images.take(part), groups), own)
                )
                bar.update(part.stop - part.start)
        return np.concatenate(found)

    def __deepcopy__(self, memo: Any) -> "_Stream":
        """Copy the model, and share the consumer's reference, which is only read."""
        return replace(self, extraction=copy.deepcopy(self.extraction, memo))
