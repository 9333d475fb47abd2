"""A second network, which the audited model has no part in, and its patches' features."""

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

# Its published preprocessing crops the edges, where rulers and stamps lie.
_WHOLE_IMAGE = Preprocess(224, 3, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_N_LAYERS, _LONGEST_GRID = 4, 16


def open_encoder(estimator: Any, X: Any, preprocess: Any) -> tuple[ModelReader, Images]:
    """Return a reader of a few layers of an estimator's ``encoder``, which may be a name."""
    encoder = estimator.encoder
    if isinstance(encoder, str):
        is_own = ":" in encoder  # a user's factory, of which nothing was published
        usual = _WHOLE_IMAGE if encoder == DEFAULT_ENCODER else None if is_own else "published"
        preprocess, encoder = preprocess or usual, load_model(encoder, pretrained=not is_own)
    shared = ("channel_axis", "batch_size", "device", "verbose")
    settings = SimpleNamespace(preprocess=preprocess, **{n: getattr(estimator, n) for n in shared})
    reader, images = ModelReader.of(settings, X, encoder)
    reader.plan(images, "auto")
    layers = [layer for layer in reader.layers if len(layer.grid) == 2]
    if not layers:
        raise InputError(
            "encoder must be a torch module with maps or patches of 2-D images.", "encoder"
        )
    places = np.ceil(np.linspace(0, len(layers), _N_LAYERS + 1)[1:]).astype(int) - 1
    reader.layers = [layers[place] for place in np.unique(places)]
    return reader, images


def grid_of(reader: ModelReader) -> tuple[int, ...]:
    """Return the grid of patches that all of the reader's layers are brought to."""
    return tuple(min(side, _LONGEST_GRID) for side in max(layer.grid for layer in reader.layers))


def read_patches(
    reader: ModelReader, images: Images, use: Callable[[list[torch.Tensor], Batch], None]
) -> None:
    """Give ``use`` each batch, with a tensor of shape ``(images, patches, features)`` by layer."""
    grid, parts = grid_of(reader), {layer.name: list[torch.Tensor]() for layer in reader.layers}

    def listen(layer: Layer, tensor: torch.Tensor, rows: slice) -> None:
        maps = layer.maps(tensor).float().cpu()
        pooled = F.adaptive_avg_pool2d(maps, (grid[0], grid[1]))
        if layer.grid > grid:  # a thin line would be averaged away
            pooled = torch.cat([pooled, F.adaptive_max_pool2d(maps, grid)], dim=1)
        patches = pooled.flatten(2).transpose(1, 2)
        is_tokens = layer.layout == "tokens"  # of which a few are huge
        parts[layer.name].append(F.layer_norm(patches, patches.shape[2:]) if is_tokens else patches)

    def end(batch: Batch) -> None:
        use([torch.cat(own) for own in parts.values()], batch)
        for own in parts.values():
            own.clear()

    reader.read(images, [listen], on_batch=end, label="Encoding", is_scored=False)
