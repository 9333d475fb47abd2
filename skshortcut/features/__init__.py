"""A model's activations, layer by layer."""

from skshortcut.features._container import LayerFeatures, find_layer
from skshortcut.features._extractor import LayerFeatureExtractor
from skshortcut.features._input import as_features, check_same_layers
from skshortcut.features._layer import Layer
from skshortcut.features._reference import KnownGroups, sample_reference, tie_order
from skshortcut.features._selection import LayerSpec
from skshortcut.features._taps import run_tapped

__all__ = [
    "KnownGroups",
    "Layer",
    "LayerFeatureExtractor",
    "LayerFeatures",
    "LayerSpec",
    "as_features",
    "check_same_layers",
    "find_layer",
    "run_tapped",
    "sample_reference",
    "tie_order",
]
