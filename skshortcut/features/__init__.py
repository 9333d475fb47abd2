"""A model's activations, layer by layer."""

from skshortcut._runtime import run_tapped
from skshortcut.features._container import LayerFeatures, find_layer
from skshortcut.features._extractor import LayerFeatureExtractor
from skshortcut.features._input import as_features, check_same_layers
from skshortcut.features._layer import Layer
from skshortcut.features._pending import PendingFeatures
from skshortcut.features._reader import ModelReader
from skshortcut.features._reference import KnownGroups, sample_reference, tie_order
from skshortcut.features._selection import LayerSpec
from skshortcut.features._sharing import is_shared, on_workers
from skshortcut.features._summaries import ChannelSummaries, PooledFeatures, summarise_channels

__all__ = [
    "ChannelSummaries",
    "KnownGroups",
    "Layer",
    "LayerFeatureExtractor",
    "LayerFeatures",
    "LayerSpec",
    "ModelReader",
    "PendingFeatures",
    "PooledFeatures",
    "as_features",
    "check_same_layers",
    "find_layer",
    "is_shared",
    "on_workers",
    "run_tapped",
    "sample_reference",
    "summarise_channels",
    "tie_order",
]
