"""What a model's layers show: the cues that they hold, leads, depth and heat maps."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from skshortcut._runtime import placement
from skshortcut._utils.attributes import median_cut
from skshortcut._utils.devices import resolve_device
from skshortcut._utils.progress import Verbose
from skshortcut._utils.threads import serial_blas
from skshortcut.audit._evidence import Evidence
from skshortcut.audit._groupings import for_tables
from skshortcut.audit._observations import Observations
from skshortcut.audit._records import LayerRecord
from skshortcut.audit._sources._reading import Reading
from skshortcut.depth import PredictionDepth
from skshortcut.discovery._internal import Predictions, find_leads, galleries
from skshortcut.exceptions import ResultWarning
from skshortcut.explain import layer_maps
from skshortcut.features import LayerFeatureExtractor, LayerFeatures
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import thumbnail
from skshortcut.probes._internal import decode

N_HEAT_MAPS = 6  # one row of the report


def record_layers(
    reader: ModelReader, images: Images, reading: Reading, sample: np.ndarray, evidence: Evidence
) -> LayerRecord:
    """Examine one task's images among the ``sample``, whose layers the ``reading`` holds."""
    observations = evidence.observations
    cases = observations.cases
    is_audited, rows = observations.locate(sample)
    audited = slice(None) if is_audited.all() else is_audited  # a slice copies nothing

    summaries = {layer: values[audited] for layer, values in reading.summaries.items()}
    features = LayerFeatures(
        {layer: values.reshape(len(rows), -1) for layer, values in summaries.items()},
        sample_ids=reading.ids[audited],
        labels=cases.labels[rows],
        groups=None if cases.patient_names is None else cases.patient_names[rows],
    )
    predictions = Predictions(
        observations.margins[rows],
        cases.codes[rows],
        _is_correct(observations)[rows],
        observations.patients_of(rows),
        cases.classes,
    )
    # The head's input only repeats the score, so it holds no lead.
    searched = {layer.name: summaries[layer.name] for layer in reader.layers_before_head}
    record = LayerRecord(
        names=features.layer_names,
        rows=rows,
        leads=find_leads(searched, predictions, features.sample_ids, seed=evidence.settings.seed),
        decoding=_decode_cues(features, rows, evidence, reader.verbose),
        depths=np.full(len(rows), np.nan),
    )
    if not reading.pooled:
        return record

    # Only an audit of classes has pooled features, and all of its sample is audited.
    images = images.take(sample)
    has_maps = images.first().pixels[0].ndim >= 3
    try:  # no verdict rests on these steps, so if one is impossible the report only says why
        with warnings.catch_warnings(action="ignore", category=ResultWarning):
            if has_maps:
                shown = galleries(reader, images, record.leads, predictions.labels, cases.classes)
                record = replace(record, galleries=shown)
            is_pooled = reading.is_pooled
            pooled = features[is_pooled].replace(layers=reading.pooled)
            depths = np.full(len(rows), np.nan)
            depths[is_pooled] = _measure_depths(reader, pooled)
            record = replace(record, depths=depths)
            if has_maps:
                pooled_images = images.take(is_pooled)
                record = _with_heat_maps(record, reader, pooled_images, pooled, depths[is_pooled])
    except ValueError as error:
        record = replace(record, note=str(error))
    return record


def _is_correct(observations: Observations) -> np.ndarray:
    """Mark the correct predictions. Without a threshold, a score above the median is positive."""
    if observations.predicted is not None:
        return observations.is_correct
    # Such a score's margin is the normal quantile of its rank, which is 0 at the median.
    return (observations.score >= 0) == observations.cases.codes


def _decode_cues(
    features: LayerFeatures, rows: np.ndarray, evidence: Evidence, verbose: Verbose
) -> dict[str, pd.DataFrame]:
    """Fit a linear probe for each attribute and each property, at each layer.

    Quantities are cut at the median, since a linear probe cannot tell a middle band from both ends.
    """
    observations = evidence.observations
    cues = {}
    for name, attribute in evidence.attributes.items():
        cues[name] = for_tables(attribute.in_bands(2)).text[rows].astype(str)
    for name, values in observations.properties.iloc[rows].items():
        medians = values.groupby(observations.cases.codes[rows]).transform(median_cut)
        cues[name] = np.where(values > medians, "high", "low")

    seed = evidence.settings.seed
    cache_key = repr({name: values.tolist() for name, values in cues.items()})
    with serial_blas:
        return features._cached(lambda: decode(features, cues, seed, verbose), cache_key, seed)


def _measure_depths(reader: ModelReader, features: LayerFeatures) -> np.ndarray:
    """Use the images as their own reference. Neighbours from the same patient are excluded."""
    device = resolve_device(reader.device, placement(reader.module)[0])
    depth = PredictionDepth(device=device, verbose=reader.verbose)
    return features._cached(lambda: depth.fit(features).score_samples(features))


def _with_heat_maps(
    record: LayerRecord,
    reader: ModelReader,
    images: Images,
    features: LayerFeatures,
    depths: np.ndarray,
) -> LayerRecord:
    """Add maps of each label's shallowest images, given all images' features and depths.

    Every label gets some, since a label that the model tells by a cue's absence shows no cue.
    """
    labels = np.asarray(features.labels)
    classes = np.unique(labels)
    by_depth = np.argsort(depths, kind="stable")
    n_per_class = max(1, N_HEAT_MAPS // len(classes))
    shallowest = [by_depth[labels[by_depth] == label][:n_per_class] for label in classes]
    chosen = np.concatenate(shallowest)[:N_HEAT_MAPS]

    # An early layer may be frozen, and shows what is striking. The last shows what was learned.
    last_with_a_grid = [layer.name for layer in reader.layers if layer.grid][-1:]
    extractor = LayerFeatureExtractor(
        reader.module, batch_size=reader.batch_size, device=reader.device, verbose=reader.verbose
    )
    extractor._use(reader)
    reference_layers = last_with_a_grid or record.names
    extractor.reference_ = features.replace(
        layers={name: features[name] for name in reference_layers}
    )
    rows_by_layer = dict.fromkeys(last_with_a_grid, chosen)
    mapped = layer_maps(extractor, images, rows_by_layer, groups=features.groups)

    rows = mapped.indices
    return replace(
        record,
        maps=tuple(thumbnail(heat[None])[0] for heat in mapped.maps),
        pictures=tuple(thumbnail(batch.pixels[0]) for batch in images[rows].batches(1)),
        captions=tuple(zip(labels[rows], depths[rows], mapped.explained_class, strict=True)),
    )
