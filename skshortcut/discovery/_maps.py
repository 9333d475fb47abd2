"""Heat maps that show where in an image a lead lies."""

import copy

import numpy as np
import torch
from scipy import ndimage

from skshortcut.discovery._search import ENCODER_PREFIX, Lead
from skshortcut.features._internal import Layer, ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import Batch, Placement, resized_array, thumbnail_size

# The standard deviation of the blur of a map, as a share of the image's side.
BLUR = 0.02

# A diffuse lead's map is measured from this quantile of its positions, so that some stay at zero.
BASELINE_QUANTILE = 0.25


def lead_maps(
    reader: ModelReader, images: Images, lead: Lead, *, as_thumbnails: bool = False
) -> list[np.ndarray]:
    """Return a map in 0..1 for each image, of its size or of its thumbnail's.

    ``reader`` runs the network that has the lead's layer.
    """
    placement = Placement(reader.description.preprocess)
    pending: list[torch.Tensor] = []  # the current batch's maps, at the layer's resolution
    maps: list[np.ndarray] = []

    def on_layer(layer: Layer, activations: torch.Tensor, rows: slice) -> None:
        pending.extend(_contributions(layer.maps(activations).float().cpu(), lead))

    def on_batch(batch: Batch) -> None:
        for image, image_size in zip(batch.pixels, batch.shapes, strict=True):
            map_size = thumbnail_size(image_size) if as_thumbnails else image_size
            maps.append(upsample_map(pending.pop(0), image, placement, map_size))

    layer_name = lead.layer.removeprefix(ENCODER_PREFIX)
    layer_reader = copy.copy(reader)
    layer_reader.layers = [layer for layer in reader.layers if layer.name == layer_name]
    layer_reader.read(
        images, [on_layer], on_batch=on_batch, label="Mapping", is_scored=False, stop_early=True
    )
    return maps


def _contributions(activations: torch.Tensor, lead: Lead) -> torch.Tensor:
    """Return how much each position adds to a lead.

    ``activations`` has the shape ``(n_images, n_channels, *grid)``, and the result has the shape
    ``(n_images, *grid)``.
    """
    n_images, _, *grid = activations.shape
    if not grid:  # the layer has no positions
        return torch.zeros(n_images)
    values = activations.flatten(start_dim=2)

    if lead.statistic == "mean":
        weights = torch.from_numpy(lead.weights).float()
        contributions = torch.einsum("ncp,c->np", values, weights)
        baseline = contributions.quantile(BASELINE_QUANTILE, dim=1, keepdim=True)
        return (contributions - baseline).relu().view(n_images, *grid)

    # The channels whose peaks rise with the lead vote for the positions of those peaks. Fourth
    # powers leave only the strongest channels and positions.
    centred = values - values.mean(dim=2, keepdim=True)
    prominence = torch.cat([centred, -centred], dim=1).relu()  # of maxima, then of minima
    prominence = prominence / prominence.amax(dim=2, keepdim=True).clamp(min=1e-12)
    votes = torch.from_numpy(lead.loadings).float().relu() ** 4
    return torch.einsum("ncp,c->np", prominence**4, votes).view(n_images, *grid)


def upsample_map(
    coarse_map: torch.Tensor, image: np.ndarray, placement: Placement, size: tuple[int, ...]
) -> np.ndarray:
    """Align a layer's map with its image, smooth it, resize it to ``size`` and scale it to 0..1."""
    if coarse_map.ndim != len(size):  # the layer's positions do not correspond to the image's
        return np.zeros(size, dtype=np.float32)
    aligned = placement(coarse_map.numpy(), image)

    # Blur at the size of a thumbnail, which is faster.
    small_size = thumbnail_size(size)
    small = resized_array(aligned[None], small_size)
    sigmas = [BLUR * side for side in small_size]
    blurred = ndimage.gaussian_filter(small, sigma=[0, *sigmas])

    heat_map = resized_array(blurred, size)[0]
    return heat_map / max(heat_map.max(), 1e-30)


def stack_if_same_size(maps: list[np.ndarray]) -> np.ndarray | list[np.ndarray]:
    """Return the maps as one array if they have one shape, and else as a list."""
    shapes = {heat_map.shape for heat_map in maps}
    return np.stack(maps) if len(shapes) == 1 else maps
