"""One pass of a model over some images, in this process or on joblib's workers."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from skshortcut._utils.progress import progress
from skshortcut.audit._sources._depth_sample import DepthSample, SampledFeatures
from skshortcut.audit._sources._properties import measure_properties
from skshortcut.features._internal import ChannelSummaries, ModelReader, has_workers, on_workers
from skshortcut.images import Images


@dataclass(frozen=True)
class Reading:
    """What one pass recorded.

    Attributes
    ----------
    outputs, ids, properties : ndarray
        Each image's outputs, hash and measured properties.
    summaries : dict of ndarray
        By layer, each image's statistics by channel, for leads and decoding. It may be empty.
    is_pooled : ndarray of bool
        Marks the images of the depth sample.
    pooled : dict of ndarray
        By layer, the pooled activations of those images alone. It may be empty.
    """

    outputs: np.ndarray
    ids: np.ndarray
    properties: np.ndarray
    summaries: dict[str, np.ndarray]
    is_pooled: np.ndarray
    pooled: dict[str, np.ndarray]


def read_images(
    reader: ModelReader, images: Images, *, summarise: bool, depth_sample: DepthSample | None = None
) -> Reading:
    """Score the images. On request, summarise their layers, and keep a sample's activations."""
    if depth_sample is None:
        depth_sample = DepthSample.empty(len(images))
    read_part = partial(_read_part, summarise=summarise, depth_sample=depth_sample)
    if not has_workers():
        return read_part(reader, images, slice(None))

    summaries = ChannelSummaries(reader.layers if summarise else [], len(images))
    pooled = SampledFeatures(reader.layers, depth_sample)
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
        pooled.choose(part.ids, rows)
        pooled.add(part.pooled, rows)
    return _joined(outputs, ids, properties, summaries, pooled)


def _read_part(
    reader: ModelReader, images: Images, rows: slice, *, summarise: bool, depth_sample: DepthSample
) -> Reading:
    """Read the images of one worker, which are these ``rows`` of all."""
    summaries = ChannelSummaries(reader.layers if summarise else [], len(images))
    pooled = SampledFeatures(reader.layers, depth_sample.take(rows))
    listeners = [store for store in (summaries, pooled) if store.layers]
    outputs = []
    ids = []
    properties = []
    bar = progress(label="Scoring", verbose=reader.verbose, total=len(images), unit="image")
    with bar, reader.passing(listeners) as score:
        for batch in reader.batches(images):
            pooled.choose(batch.ids, batch.rows)
            outputs.append(score(batch))
            ids.append(batch.ids)
            properties.append(measure_properties(batch))
            bar.update(len(batch.ids))
    return _joined(outputs, ids, properties, summaries, pooled)


def _joined(
    outputs: list[np.ndarray],
    ids: list[np.ndarray],
    properties: list[np.ndarray],
    summaries: ChannelSummaries,
    pooled: SampledFeatures,
) -> Reading:
    return Reading(
        outputs=np.concatenate(outputs),
        ids=np.concatenate(ids),
        properties=np.concatenate(properties),
        summaries=summaries.layers,
        is_pooled=pooled.is_chosen,
        pooled=pooled.layers,
    )
