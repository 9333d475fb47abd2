"""One reading of a dataset's images or embeddings, with no model."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.nn import functional as F

from skshortcut._stats import unit_rows
from skshortcut._utils.progress import Verbose, progress
from skshortcut.images import ImageFiles, Images
from skshortcut.images._internal import resize
from skshortcut.interventions._internal import describe

_THUMBNAIL, _SIDE, _BORDER = 16, 32, 2


@dataclass(frozen=True)
class Survey:
    """Each image's id and ``signature``, by which copies are found. An embedding is its own."""

    ids: np.ndarray
    signatures: np.ndarray
    shapes: np.ndarray
    is_embedding: bool


@dataclass(frozen=True)
class Views:
    """Of some images: features in which an attribute may show, and the baselines' features."""

    visible: dict[str, np.ndarray]
    baselines: dict[str, np.ndarray] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "Views":
        """Keep some of the images."""
        return Views(
            *({n: v[rows] for n, v in own.items()} for own in (self.visible, self.baselines))
        )


def _at_size(images: list[np.ndarray] | np.ndarray, side: int) -> torch.Tensor:
    """Return images of any sizes as one batch of three channels."""
    alike = [images] if isinstance(images, np.ndarray) else [image[None] for image in images]
    parts = [torch.as_tensor(own.mean(axis=2) if own.ndim == 5 else own) for own in alike]
    parts = [resize(part.float(), side) for part in parts]
    return torch.cat(
        [p if p.shape[1] == 3 else p.mean(1, True).expand(-1, 3, -1, -1) for p in parts]
    )


def survey(images: Images, verbose: Verbose) -> Survey:
    """Read all images once, and keep about a kilobyte of each."""
    is_embedding, ids, signatures, shapes = images.first().pixels[0].ndim < 3, [], [], []
    with progress(label="Reading", verbose=verbose, total=len(images), unit="image") as bar:
        for batch in images.batches(images.how_many_fit(256)):
            ids.append(batch.ids)
            if is_embedding:
                signatures.append(np.reshape(batch.pixels, (len(batch.ids), -1)))
            else:
                grey = _at_size(batch.pixels, _THUMBNAIL).mean(dim=1).flatten(1)
                signatures.append(unit_rows((grey - grey.mean(dim=1, keepdim=True)).numpy()))
                shapes += [(len(image), *image.shape[-2:]) for image in batch.pixels]
            bar.update(len(batch.ids))
    return Survey(np.concatenate(ids), np.concatenate(signatures), np.array(shapes), is_embedding)


def views_of(images: Images, found: Survey, rows: np.ndarray, verbose: Verbose) -> Views:
    """Describe some of the images."""
    if found.is_embedding:
        return Views({"embedding": found.signatures[rows]})
    side, parts = int(np.clip(np.median(found.shapes[:, 1:]), 8, 128)), []
    some = images.take(rows)
    for batch in progress(some.batches(some.how_many_fit()), label="Describing", verbose=verbose):
        pixels = _at_size(batch.pixels, side)
        small = resize(pixels, _SIDE)
        is_border = F.pad(torch.zeros([_SIDE - 2 * _BORDER] * 2), [_BORDER] * 4, value=1) > 0
        statistics = describe(pixels.numpy())
        parts.append(
            {
                "statistics": np.hstack(list(statistics.values())),
                "pixels": resize(small, _THUMBNAIL).flatten(1).numpy(),
                "border": small[..., is_border].flatten(1).numpy(),
                "colour": statistics["quantiles"],
                "is_grey": (pixels.amax(1) == pixels.amin(1)).flatten(1).all(1, True).numpy(),
            }
        )
    kinds = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    shapes = found.shapes[rows]
    properties = [shapes, shapes[:, 1:2] / shapes[:, 2:], kinds["is_grey"]]
    if isinstance(some, ImageFiles):
        properties.append(_of_files(some.paths))
    return Views(
        {name: kinds[name] for name in ("statistics", "pixels")},
        {"border": kinds["border"], "colour": kinds["colour"], "properties": np.hstack(properties)},
    )


def _of_files(paths: list[Path]) -> np.ndarray:
    """Return each file's format, and how coarsely a JPEG is quantised.

    Its size is left out, since that also follows what the picture shows.
    """
    formats = pd.get_dummies([path.suffix.lower() for path in paths]).to_numpy(float)
    return np.c_[formats, list(map(_quantisation, paths))]


def _quantisation(path: Path) -> float:
    if path.suffix.lower() not in (".jpg", ".jpeg"):
        return 0
    with Image.open(path) as file:
        return float(np.mean(getattr(file, "quantization", {}).get(0, 0)))
