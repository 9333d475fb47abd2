"""One pass of a model over some images, here or on joblib's workers."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skshortcut.audit._properties import measure
from skshortcut.features._internal import (
    ChannelSummaries,
    ModelReader,
    PooledFeatures,
    is_shared,
    on_workers,
)
from skshortcut.images import Images
from skshortcut.images._internal import Batch


@dataclass(frozen=True)
class Reading:
    """By image: the outputs, the id, the measured properties and, by layer, what was kept."""

    outputs: np.ndarray
    ids: np.ndarray
    properties: np.ndarray
    summaries: dict[str, np.ndarray]
    pooled: dict[str, np.ndarray]


def read_images(reader: ModelReader, images: Images, *, summarise: bool, pool: bool) -> Reading:
    """Score the images, keeping each layer's channel summaries and pooled features if asked."""
    work = partial(_read, summarise=summarise, pool=pool)
    if not is_shared():
        return work(reader, images, slice(None))
    kept, columns = _listeners(reader, len(images), summarise, pool), []
    for rows, part in on_workers(
        work, reader.detached(), images, reader.batch_size, reader.verbose
    ):
        columns.append((part.outputs, part.ids, part.properties))
        for listener, layers in zip(kept, (part.summaries, part.pooled), strict=True):
            for name, values in layers.items():
                listener.layers[name][rows] = values
    outputs, ids, properties = map(np.concatenate, zip(*columns, strict=True))
    return Reading(outputs, ids, properties, kept[0].layers, kept[1].layers)


def _listeners(reader: ModelReader, n_images: int, summarise: bool, pool: bool) -> list[Any]:
    return [
        ChannelSummaries(reader.layers if summarise else [], n_images),
        PooledFeatures(reader.layers if pool else [], n_images),
    ]


def _read(reader: ModelReader, images: Images, _: slice, *, summarise: bool, pool: bool) -> Reading:
    kept, ids, measured = _listeners(reader, len(images), summarise, pool), [], []

    def survey(batch: Batch) -> None:
        ids.append(batch.ids)
        measured.append(measure(batch))

    outputs = reader.read(images, [one for one in kept if one.layers], on_batch=survey)
    return Reading(
        outputs, np.concatenate(ids), np.concatenate(measured), kept[0].layers, kept[1].layers
    )
