"""One pass of a model over some images, here or on joblib's workers."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from skshortcut.audit._sources._properties import measure_properties
from skshortcut.features._internal import (
    ChannelSummaries,
    ModelReader,
    PooledFeatures,
    has_workers,
    on_workers,
)
from skshortcut.images import Images
from skshortcut.images._internal import Batch


@dataclass(frozen=True)
class Reading:
    """By image: the outputs, the id and the measured properties.

    ``summaries`` has each layer's statistics by channel, for leads and decoding, and ``pooled`` its
    pooled activations, for depth. Either is empty if it was not asked for.
    """

    outputs: np.ndarray
    ids: np.ndarray
    properties: np.ndarray
    summaries: dict[str, np.ndarray]
    pooled: dict[str, np.ndarray]


def read_images(reader: ModelReader, images: Images, *, summarise: bool, pool: bool) -> Reading:
    """Score the images, and keep as much of the layers as is asked for."""
    read_part = partial(_read_part, summarise=summarise, pool=pool)
    if not has_workers():
        return read_part(reader, images, slice(None))

    summaries, pooled = _layer_stores(reader, len(images), summarise, pool)
    outputs = []
    ids = []
    properties = []
    parts = on_workers(read_part, reader.detached(), images, reader.batch_size, reader.verbose)
    for rows, part in parts:
        outputs.append(part.outputs)
        ids.append(part.ids)
        properties.append(part.properties)
        for layer, values in part.summaries.items():
            summaries.layers[layer][rows] = values
        for layer, values in part.pooled.items():
            pooled.layers[layer][rows] = values
    return Reading(
        np.concatenate(outputs),
        np.concatenate(ids),
        np.concatenate(properties),
        summaries.layers,
        pooled.layers,
    )


def _layer_stores(
    reader: ModelReader, n_images: int, summarise: bool, pool: bool
) -> tuple[ChannelSummaries, PooledFeatures]:
    summaries = ChannelSummaries(reader.layers if summarise else [], n_images)
    pooled = PooledFeatures(reader.layers if pool else [], n_images)
    return summaries, pooled


def _read_part(
    reader: ModelReader, images: Images, rows: slice, *, summarise: bool, pool: bool
) -> Reading:
    """Read the images of one worker. ``on_workers`` passes their ``rows``, which are not needed."""
    summaries, pooled = _layer_stores(reader, len(images), summarise, pool)
    ids = []
    properties = []

    def measure(batch: Batch) -> None:
        ids.append(batch.ids)
        properties.append(measure_properties(batch))

    stores = [store for store in (summaries, pooled) if store.layers]
    outputs = reader.read(images, stores, on_batch=measure)
    return Reading(
        outputs, np.concatenate(ids), np.concatenate(properties), summaries.layers, pooled.layers
    )
