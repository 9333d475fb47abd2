"""The depth of the audited images, and heat maps of the shallowest."""

import warnings

import numpy as np

from skshortcut._runtime import placement
from skshortcut._utils.devices import resolve_device
from skshortcut.audit._observations import Inside
from skshortcut.depth import PredictionDepth
from skshortcut.explain import layer_maps
from skshortcut.features import LayerFeatureExtractor, LayerFeatures
from skshortcut.images import Images
from skshortcut.images._shrinking import thumbnail

_N_MAPS = 6


def depths_and_maps(
    inside: Inside, extractor: LayerFeatureExtractor, images: Images, feats: LayerFeatures
) -> None:
    """Probe the images with one another, leaving each one's own patient out.

    No verdict rests on this, so where it cannot be done the report says why, and goes on.
    """
    device = resolve_device(extractor.device, placement(extractor.model_)[0])
    depth = PredictionDepth(device=device, verbose=extractor.verbose)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "There is only one layer|.* heat maps at")
            inside.depths = depth.fit(feats).score_samples(feats)
            if images.first().pixels[0].ndim >= 3:
                extractor.reference_ = depth.reference_
                _add_maps(inside, extractor, images, feats)
    except ValueError as error:
        inside.note = str(error)


def _add_maps(
    inside: Inside, extractor: LayerFeatureExtractor, images: Images, feats: LayerFeatures
) -> None:
    # The shallowest of each label in turn, since a cue's absence shows nothing on a map.
    depths, labels = inside.depths, np.asarray(feats.labels)
    order = np.argsort(depths, kind="stable")
    per_label = max(1, _N_MAPS // len(set(labels)))
    shallowest = [order[labels[order] == label][:per_label] for label in np.unique(labels)]
    chosen = np.concatenate(shallowest)[:_N_MAPS]
    # An early layer may be frozen, and shows what is striking. The last shows what was learned.
    with_maps = [layer.name for layer in extractor.layer_plans_ if layer.grid]
    found = layer_maps(
        extractor, images, dict.fromkeys(with_maps[-1:], chosen), groups=feats.groups
    )
    inside.maps = [thumbnail(heat[None])[0] for heat in found.maps]
    inside.pictures = [thumbnail(batch.pixels[0]) for batch in images[found.indices].batches(1)]
    inside.titles = [
        f"{labels[row]}, depth {depths[row]:.0f}\nseen as {label}"
        for row, label in zip(found.indices, found.explained_class, strict=True)
    ]
