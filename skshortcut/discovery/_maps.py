"""Where in an image a lead lies, and the images that show it best."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from skshortcut.discovery._leads import IN_ENCODER, Lead, Leads
from skshortcut.features._internal import Layer, ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import Batch, Placement, resized_array, thumbnail, thumbnail_size

_MOST_LABELS = 2
_BLUR = 0.02  # of the image's side


@dataclass(frozen=True)
class Gallery:
    """For each column: the class's code, an image with the lead, its map, and an image without."""

    classes: np.ndarray
    codes: list[int]
    most: list[np.ndarray]
    maps: list[np.ndarray]
    least: list[np.ndarray]


def lead_maps(
    reader: ModelReader, images: Images, lead: Lead, *, small: bool = False
) -> list[np.ndarray]:
    """Return a map of each image's size, or of its thumbnail's, scaled to 0..1."""
    coarse: list[torch.Tensor] = []
    maps: list[np.ndarray] = []
    place = Placement(reader.description.preprocess)

    def listen(layer: Layer, tensor: torch.Tensor, rows: slice) -> None:
        coarse.extend(_evidence(layer.maps(tensor).float().cpu(), lead))

    def lay_out(batch: Batch) -> None:
        for image, shape in zip(batch.pixels, batch.shapes, strict=True):
            maps.append(
                laid_on(image, coarse.pop(0), place, thumbnail_size(shape) if small else shape)
            )

    reader = copy.copy(reader)
    reader.layers = [
        own for own in reader.layers if own.name == lead.layer.removeprefix(IN_ENCODER)
    ]
    reader.read(
        images, [listen], on_batch=lay_out, label="Mapping", is_scored=False, stop_early=True
    )
    return maps


def _evidence(maps: torch.Tensor, lead: Lead) -> torch.Tensor:
    """Say how much each position adds to the lead, given ``(images, channels, *grid)``."""
    if maps.ndim == 2:
        return torch.zeros(len(maps))
    values = maps.flatten(2)
    if lead.statistic == "mean":
        heat = torch.einsum("ncp,c->np", values, torch.from_numpy(lead.weights).float())
        return (heat - heat.quantile(0.25, dim=1, keepdim=True)).relu().view(-1, *maps.shape[2:])
    # The channels whose peaks rise with the lead vote for the positions at which they stand out.
    centred = values - values.mean(dim=2, keepdim=True)
    standing = torch.cat([centred, -centred], dim=1).relu()
    standing = standing / standing.amax(dim=2, keepdim=True).clamp(1e-12)
    votes = torch.from_numpy(lead.contrast).float().relu() ** 4
    return torch.einsum("ncp,c->np", standing**4, votes).view(-1, *maps.shape[2:])


def laid_on(
    image: np.ndarray, heat: torch.Tensor, place: Placement, shape: tuple[int, ...]
) -> np.ndarray:
    """Lay a layer's map on an image of this shape, smoothed and scaled to 0..1."""
    if heat.ndim != len(shape):  # the layer has no positions that match the image's
        return np.zeros(shape, dtype=np.float32)
    modest = thumbnail_size(shape)
    smooth = ndimage.gaussian_filter(
        resized_array(place(heat.numpy(), image)[None], modest), (0, *_BLUR * np.array(modest))
    )
    large = resized_array(smooth, shape)[0]
    return large / max(large.max(), 1e-30)


def galleries(
    reader: ModelReader,
    images: Images,
    found: Leads,
    labels: np.ndarray,
    classes: np.ndarray,
    *,
    n_images: int = 4,
    cues: Sequence[str] | None = None,
    encoder: ModelReader | None = None,
) -> dict[str, Gallery]:
    """Choose each lead's images from the two labels that have the most of both kinds."""
    made = {}
    for (name, lead), strength in zip(found.leads.items(), found.strengths.T, strict=True):
        if cues is not None and name not in cues:
            continue
        sides = [
            np.bincount(labels[side], minlength=len(classes))
            for side in (strength > 0, strength <= 0)
        ]
        best = np.lexsort((-(sides[0] + sides[1]), -np.minimum(*sides)))[:_MOST_LABELS]
        codes, most, least = [], [], []
        for code in np.sort(best).tolist():
            ranked = np.flatnonzero(labels == code)[np.argsort(strength[labels == code])]
            count = min(n_images, len(ranked) // 2)
            codes += [code] * count
            most += ranked[::-1][:count].tolist()
            least += ranked[:count].tolist()
        if codes:
            own = encoder if encoder and lead.layer.startswith(IN_ENCODER) else reader
            maps = lead_maps(own, images.take(most), lead, small=True)
            made[name] = Gallery(
                classes, codes, _thumbnails(images, most), maps, _thumbnails(images, least)
            )
    return made


def _thumbnails(images: Images, rows: list[int]) -> list[np.ndarray]:
    return [thumbnail(batch.pixels[0]) for batch in images.take(rows).batches(1)]
