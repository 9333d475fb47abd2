"""A model's activations, layer by layer."""

from skshortcut.features._container import LayerFeatures
from skshortcut.features._extractor import LayerFeatureExtractor

__all__ = ["LayerFeatureExtractor", "LayerFeatures"]
