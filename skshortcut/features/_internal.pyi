from ._container import find_layer
from ._input import as_features, check_same_layers
from ._layer import Layer
from ._pending import PendingFeatures
from ._reader import ModelReader
from ._reference import KnownGroups, canonical_order, sample_reference
from ._selection import LayerSpec
from ._sharing import has_workers, on_workers
from ._summaries import ChannelSummaries, PooledFeatures, summarise_channels

__all__ = [
    "ChannelSummaries",
    "KnownGroups",
    "Layer",
    "LayerSpec",
    "ModelReader",
    "PendingFeatures",
    "PooledFeatures",
    "as_features",
    "canonical_order",
    "check_same_layers",
    "find_layer",
    "has_workers",
    "on_workers",
    "sample_reference",
    "summarise_channels",
]
