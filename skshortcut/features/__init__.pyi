from ._container import LayerFeatures
from ._extractor import LayerFeatureExtractor

__all__ = ["LayerFeatureExtractor", "LayerFeatures"]
