"""The encoder: a second network, independent of the audited model, that describes patches."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from skshortcut.discovery._downloads import DEFAULT_ENCODER
from skshortcut.exceptions import InputError
from skshortcut.features._internal import Layer, ModelReader
from skshortcut.images import Images, Preprocess
from skshortcut.images._internal import Batch
from skshortcut.models import load_model

# The default encoder's published preprocessing crops the edges, where rulers and stamps lie.
UNCROPPED_PREPROCESS = Preprocess(
    size=224, channels=3, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)
)

# The number of layers that are read, at evenly spaced depths.
N_LAYERS = 4

# Finer layers are pooled to this many patches along a side.
MAX_GRID_SIDE = 16


def open_encoder(estimator: Any, X: Any, preprocess: Any) -> ModelReader:
    """Return a reader of a few layers of ``estimator.encoder``, which is a module or a name."""
    encoder = estimator.encoder
    if isinstance(encoder, str):
        encoder, default_preprocess = load_encoder(encoder)
        preprocess = preprocess or default_preprocess

    # The estimator's other parameters describe the audited model.
    settings = SimpleNamespace(
        preprocess=preprocess,
        channel_axis=estimator.channel_axis,
        batch_size=estimator.batch_size,
        device=estimator.device,
        verbose=estimator.verbose,
    )
    reader, images = ModelReader.of(settings, X, encoder)
    reader.plan(images, "auto")

    spatial_layers = [layer for layer in reader.layers if len(layer.grid) == 2]
    if not spatial_layers:
        raise InputError(
            "encoder must be a torch module with maps or patches of 2-D images.", "encoder"
        )
    depths = np.linspace(0, len(spatial_layers), N_LAYERS + 1)[1:]
    indices = np.unique(np.ceil(depths).astype(int) - 1)
    reader.layers = [spatial_layers[index] for index in indices]
    return reader


def load_encoder(name: str) -> tuple[torch.nn.Module, Any]:
    """Load an encoder by name, and return it with its default ``preprocess``."""
    if name == DEFAULT_ENCODER:
        return load_model(name, pretrained=True), UNCROPPED_PREPROCESS
    if ":" in name:  # a user's "module:factory", for which nothing was published
        return load_model(name, pretrained=False), None
    return load_model(name, pretrained=True), "published"


def patch_grid(reader: ModelReader) -> tuple[int, int]:
    """Return the rows and columns of the grid that all of the encoder's layers are pooled to."""
    n_rows, n_columns = max(layer.grid for layer in reader.layers)
    return min(n_rows, MAX_GRID_SIDE), min(n_columns, MAX_GRID_SIDE)


def read_patches(
    reader: ModelReader, images: Images, consume: Callable[[list[torch.Tensor], Batch], None]
) -> None:
    """Run the encoder, and call ``consume(layers, batch)`` for each batch of images.

    ``layers`` holds a tensor of shape ``(n_images, n_patches, n_features)`` for each layer.
    """
    grid = patch_grid(reader)
    # The reader may pass a batch through the encoder in several chunks.
    chunks_by_layer: dict[str, list[torch.Tensor]] = {layer.name: [] for layer in reader.layers}

    def on_layer(layer: Layer, activations: torch.Tensor, rows: slice) -> None:
        chunks_by_layer[layer.name].append(_to_patches(layer, activations, grid))

    def on_batch(batch: Batch) -> None:
        consume([torch.cat(chunks) for chunks in chunks_by_layer.values()], batch)
        for chunks in chunks_by_layer.values():
            chunks.clear()

    reader.read(images, [on_layer], on_batch=on_batch, label="Encoding", is_scored=False)


def _to_patches(layer: Layer, activations: torch.Tensor, grid: tuple[int, int]) -> torch.Tensor:
    """Pool a layer's activations to the grid: ``(n_images, n_patches, n_features)``."""
    maps = layer.maps(activations).float().cpu()
    pooled = F.adaptive_avg_pool2d(maps, grid)
    is_finer_than_grid = layer.grid > grid
    if is_finer_than_grid:
        # Averaging alone would erase a thin line.
        pooled = torch.cat([pooled, F.adaptive_max_pool2d(maps, grid)], dim=1)
    patches = pooled.flatten(start_dim=2).transpose(1, 2)
    if layer.layout == "tokens":
        # A few of a transformer's tokens have huge norms.
        return F.layer_norm(patches, patches.shape[2:])
    return patches
