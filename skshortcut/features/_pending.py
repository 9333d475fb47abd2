"""Extracting features: at once, when first needed, or a chunk at a time without storing them."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skshortcut._runtime import copy_of, exclusive
from skshortcut._utils.progress import Verbose, progress
from skshortcut._utils.storage import MaxMemory, memory_left
from skshortcut.features._container import LayerFeatures
from skshortcut.features._layer import Layer
from skshortcut.features._reader import ModelReader
from skshortcut.features._reference import KnownGroups
from skshortcut.features._sharing import has_workers, on_workers
from skshortcut.features._summaries import PooledFeatures
from skshortcut.images import Images
from skshortcut.images._internal import ArrayImages, Batch, as_classes
from skshortcut.neighbors._internal import spans

# The most bytes of features in one chunk, about 270 MB.
MAX_CHUNK_BYTES = 2**28

# The number of images that are read again, to see whether their source has changed.
N_SPOT_CHECKS = 8

# Takes the features of some rows, and those rows' positions, and returns a value for each row.
Consumer = Callable[[LayerFeatures, slice], np.ndarray]


@dataclass(frozen=True)
class Extraction:
    """All that a fitted extractor needs to turn images into features.

    Attributes
    ----------
    reader : ModelReader
        Runs the model, and knows the layers.
    known_groups : KnownGroups
        Gives the images of ``fit`` their groups, if they come again without them.
    max_memory : int or "auto"
        Features that would exceed this many bytes go to a temporary file.
    stop_early : bool
        Whether each forward pass ends after the last layer that is read.
    output : Layer or None
        Where to read the features' ``outputs``, if they are to have any.
    """

    reader: ModelReader
    known_groups: KnownGroups
    max_memory: MaxMemory
    stop_early: bool
    output: Layer | None

    def features(self, images: Images, groups: np.ndarray | None = None) -> LayerFeatures:
        """Run the model over the images now."""
        reader = copy.copy(self.reader)
        if self.output is not None:
            reader.layers = [*reader.layers, self.output]
        pooled = PooledFeatures(reader.layers, len(images), self.max_memory)
        batch_ids = []
        labels: list[Any] = []

        def record(batch: Batch) -> None:
            batch_ids.append(batch.ids)
            labels.extend(batch.labels or [])

        reader.read(
            images,
            listeners=[pooled],
            on_batch=record,
            label="Features",
            is_scored=False,
            stop_early=self.stop_early,
        )
        ids = np.concatenate(batch_ids)
        if groups is None:
            groups = self.known_groups.of(ids)
        return LayerFeatures(
            {layer.name: pooled.layers[layer.name] for layer in self.reader.layers},
            sample_ids=ids,
            groups=groups,
            labels=as_classes(labels),
            outputs=None if self.output is None else pooled.layers[self.output.name],
            max_memory=self.max_memory,
        )

    def chunk_size(self) -> int:
        """Return the number of images in a chunk: all whole batches that fit, or else one."""
        available_bytes = np.clip(memory_left(self.max_memory), 0, MAX_CHUNK_BYTES)
        n_features = sum(layer.width for layer in self.reader.layers)
        bytes_per_batch = np.dtype(np.float32).itemsize * n_features * self.reader.batch_size
        n_batches = max(1, int(available_bytes // bytes_per_batch))
        return n_batches * self.reader.batch_size


class PendingFeatures(LayerFeatures):
    """Features that are extracted when they are first used.

    It copies the model, and an array of images, so that later changes to those do not count. Files
    and datasets cannot be copied, so a few of their images are checked for changes. ``groups`` and
    ``reference`` are as for :class:`LayerFeatures`.
    """

    # What LayerFeatures.__init__ would set. Asking for one of these starts the extraction.
    _EXTRACTED_ATTRIBUTES = ("_layers", "_ids", "groups", "labels", "outputs")

    def __init__(
        self,
        extraction: Extraction,
        images: Images,
        groups: np.ndarray | None,
        reference: LayerFeatures | None,
    ) -> None:
        with exclusive(extraction.reader.module):
            reader = copy_of(extraction.reader.detached())
        reader.verbose = extraction.reader.verbose  # detached() turned it off
        if isinstance(images, ArrayImages) and images.array.flags.writeable:
            self._images = images.detached()  # a copy of the array's rows
        else:
            self._images = images

        self._extraction = replace(extraction, reader=reader)
        self._groups = groups
        self._original_hashes = self._hash_some_images()
        self.reference = reference
        self.max_memory = extraction.max_memory

    @property
    def is_pending(self) -> bool:
        """Whether the features have yet to be extracted."""
        return "_layers" not in vars(self)

    def __len__(self) -> int:
        return len(self._images)

    def __getattr__(self, name: str) -> Any:
        if name not in self._EXTRACTED_ATTRIBUTES:
            raise AttributeError(name)
        self._check_images_unchanged()
        features = self._extraction.features(self._images, self._groups)
        for attribute in self._EXTRACTED_ATTRIBUTES:
            # The user may have assigned groups or labels in the meantime.
            vars(self).setdefault(attribute, getattr(features, attribute))
        return vars(self)[name]

    def feed(self, consumer: Consumer) -> np.ndarray:
        """Pass each chunk of features to ``consumer`` without storing it, and join the results."""
        self._check_images_unchanged()
        reader = self._extraction.reader
        # The size of a chunk already respects max_memory, so no chunk needs to go to a file.
        extraction = replace(self._extraction, reader=reader.detached(), max_memory=np.inf)
        # The user may have assigned groups. Reading self.groups would start the extraction.
        groups = vars(self).get("groups", self._groups)
        stream = _Stream(extraction, consumer, groups, self._extraction.chunk_size())
        if has_workers():
            parts = on_workers(_Stream.run, stream, self._images, reader.batch_size, reader.verbose)
            return np.concatenate([result for _, result in parts])
        return stream.run(self._images, slice(0, len(self)), reader.verbose)

    def _hash_some_images(self) -> np.ndarray:
        """Read a few evenly spaced images, and return their ids, which are hashes of the pixels."""
        rows = np.linspace(0, len(self) - 1, N_SPOT_CHECKS).astype(int)
        ids, _ = self._images.take(rows).survey()
        return ids

    def _check_images_unchanged(self) -> None:
        if self._images.is_random:  # random augmentation changes them at each reading
            return
        if (self._hash_some_images() != self._original_hashes).any():
            raise ValueError(
                "The dataset or files behind these features have changed since transform. Large "
                "features are computed only when first used, so use or save them before you change "
                "their images."
            )


@dataclass(frozen=True)
class _Stream:
    """Extracts features a chunk at a time for a consumer. It can be sent to a worker."""

    extraction: Extraction
    consumer: Consumer
    groups: np.ndarray | None  # of all images
    chunk_size: int

    def run(self, images: Images, rows: slice, verbose: Verbose = False) -> np.ndarray:
        """Return the consumer's results for some images, which are these ``rows`` of all."""
        results = []
        with progress(label="Images", verbose=verbose, total=len(images), unit="image") as bar:
            for chunk in spans(len(images), self.chunk_size):
                chunk_rows = slice(rows.start + chunk.start, rows.start + chunk.stop)
                groups = None if self.groups is None else self.groups[chunk_rows]
                features = self.extraction.features(images.take(chunk), groups)
                results.append(self.consumer(features, chunk_rows))
                del features  # or two chunks would be in memory while the next one is made
                bar.update(chunk.stop - chunk.start)
        return np.concatenate(results)

    def __deepcopy__(self, memo: Any) -> "_Stream":
        """Copy the model, but share the consumer, which holds many features and only reads them."""
        return replace(self, extraction=copy.deepcopy(self.extraction, memo))
