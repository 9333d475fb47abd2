"""The depth of the audited images, and heat maps of the shallowest."""

import warnings

import numpy as np

from skshortcut.audit._observations import Inside
from skshortcut.explain import layer_maps
from skshortcut.features import LayerFeatureExtractor, LayerFeatures
from skshortcut.images import Images
from skshortcut.probes import PredictionDepth

_N_MAPS = 6


def depths_and_maps(
    inside: Inside, extractor: LayerFeatureExtractor, images: Images, feats: LayerFeatures
) -> None:
    """Probe the images with one another, leaving each one's own patient out.

    No verdict rests on this, so where it cannot be done the report says why, and goes on.
    """
    depth = PredictionDepth(device=extractor.device, verbose=extractor.verbose)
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
    rows = {name: chosen[depths[chosen] == i] for i, name in enumerate(feats.layer_names)}
    found = layer_maps(extractor, images, rows, groups=feats.groups)
    inside.maps = list(found.maps)
    inside.pictures = list(images[found.indices].first(len(found.indices)).pixels)
    inside.titles = [
        f"{labels[row]}, depth {depths[row]:.0f}\nseen as {label}"
        for row, label in zip(found.indices, found.explained_class, strict=True)
    ]
