"""What a model's layers show: leads, the depth of the audited images, and heat maps."""

import warnings

import numpy as np

from skshortcut._runtime import placement
from skshortcut._utils.devices import resolve_device
from skshortcut.audit._observations import Layers, Observations
from skshortcut.audit._reading import Reading
from skshortcut.depth import PredictionDepth
from skshortcut.discovery._internal import Scored, find_leads, galleries
from skshortcut.exceptions import ResultWarning
from skshortcut.explain import layer_maps
from skshortcut.features import LayerFeatureExtractor, LayerFeatures
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import thumbnail

_N_MAPS = 6


def look_inside(
    reader: ModelReader,
    images: Images,
    kept: Reading,
    is_own: np.ndarray,
    seen: Observations,
    rows: np.ndarray,
    seed: int,
) -> Layers:
    """Examine those of the ``kept`` images that are the observations' own, at their ``rows``."""
    own, cases = slice(None) if is_own.all() else is_own, seen.cases
    summaries = {name: values[own] for name, values in kept.summaries.items()}
    flat = LayerFeatures(
        {name: values.reshape(len(rows), -1) for name, values in summaries.items()},
        sample_ids=kept.ids[own],
        labels=cases.labels[rows],
        groups=None if cases.groups is None else cases.groups[rows],
    )
    layers = Layers(flat.layer_names, rows, flat, np.full(len(rows), np.nan))
    scored = Scored(
        seen.margins[rows],
        cases.codes[rows],
        seen.is_correct[rows],
        seen.units_of(rows),
        cases.classes,
    )
    layers.leads = find_leads(summaries, scored, flat.sample_ids, seed=seed)
    if not kept.pooled:
        return layers
    sample = images.take(seen.rows[rows])
    feats = flat.replace(layers={name: values[own] for name, values in kept.pooled.items()})
    depth = PredictionDepth(
        device=resolve_device(reader.device, placement(reader.module)[0]), verbose=reader.verbose
    )
    has_maps = sample.first().pixels[0].ndim >= 3
    try:  # no verdict rests on the rest, so where it cannot be done the report says why
        with warnings.catch_warnings(action="ignore", category=ResultWarning):
            if has_maps:
                layers.galleries = galleries(
                    reader, sample, layers.leads, scored.labels, cases.classes
                )
            # No image hears from its own patient.
            layers.depths = feats._remembered(lambda: depth.fit(feats).score_samples(feats))
            if has_maps:
                _add_maps(layers, reader, sample, feats)
    except ValueError as error:
        layers.note = str(error)
    return layers


def _add_maps(
    layers: Layers,
    reader: ModelReader,
    images: Images,
    feats: LayerFeatures,
) -> None:
    # The shallowest of each label in turn, since a cue's absence shows nothing on a map.
    depths, labels = layers.depths, np.asarray(feats.labels)
    order = np.argsort(depths, kind="stable")
    per_label = max(1, _N_MAPS // len(set(labels)))
    shallowest = [order[labels[order] == label][:per_label] for label in np.unique(labels)]
    chosen = np.concatenate(shallowest)[:_N_MAPS]
    pace = {name: getattr(reader, name) for name in ("batch_size", "device", "verbose")}
    extractor = LayerFeatureExtractor(reader.module, **pace)._use(reader)
    # An early layer may be frozen, and shows what is striking. The last shows what was learned.
    with_maps = [layer.name for layer in reader.layers if layer.grid]
    extractor.reference_ = feats.replace(
        layers={name: feats[name] for name in with_maps[-1:] or layers.names}
    )
    found = layer_maps(
        extractor, images, dict.fromkeys(with_maps[-1:], chosen), groups=feats.groups
    )
    layers.maps = [thumbnail(heat[None])[0] for heat in found.maps]
    layers.pictures = [thumbnail(batch.pixels[0]) for batch in images[found.indices].batches(1)]
    layers.captions = list(
        zip(labels[found.indices], depths[found.indices], found.explained_class, strict=True)
    )
