"""The depth of the audited images, and heat maps of the shallowest."""

import warnings

import numpy as np
from sklearn.utils import Bunch

from skshortcut.explain import layer_maps
from skshortcut.features import LayerFeatureExtractor, LayerFeatures
from skshortcut.images import Images
from skshortcut.probes import PredictionDepth

_N_MAPS = 6


def look_inside(extractor: LayerFeatureExtractor, images: Images, feats: LayerFeatures) -> Bunch:
    """Probe the images with one another, leaving each one's own patient out.

    No verdict rests on this, so where it cannot be done the report says why, and goes on.
    """
    found = Bunch(layers=feats.layer_names, depths=np.full(len(feats), np.nan), maps=[], note="")
    depth = PredictionDepth(verbose=extractor.verbose)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "There is only one layer|.* heat maps at")
            found.depths = depth.fit(feats).score_samples(feats)
            if images.first().pixels[0].ndim >= 3:
                extractor.reference_ = depth.reference_
                found.update(_maps(extractor, images, feats, found.depths))
    except ValueError as error:
        found.note = str(error)
    return found


def _maps(
    extractor: LayerFeatureExtractor, images: Images, feats: LayerFeatures, depths: np.ndarray
) -> Bunch:
    # The shallowest of each label in turn, since a cue's absence shows nothing on a map.
    order = np.argsort(depths, kind="stable")
    labels = np.asarray(feats.labels)
    per_label = max(1, _N_MAPS // len(set(labels)))
    chosen = np.concatenate([order[labels[order] == y][:per_label] for y in np.unique(labels)])[
        :_N_MAPS
    ]
    rows = {name: chosen[depths[chosen] == i] for i, name in enumerate(feats.layer_names)}
    found = layer_maps(extractor, images, rows, groups=feats.groups)
    return Bunch(
        maps=list(found.maps),
        pictures=list(images[found.indices].first(len(found.indices)).pixels),
        titles=[
            f"{labels[row]}, depth {depths[row]:.0f}\nseen as {label}"
            for row, label in zip(found.indices, found.explained_class, strict=True)
        ],
    )
