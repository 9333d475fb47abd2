"""One reading of a dataset's images or embeddings, with no model."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image

from skshortcut._stats import unit_rows
from skshortcut._utils.progress import Verbose, progress
from skshortcut.images import ImageFiles, Images
from skshortcut.images._internal import resize
from skshortcut.interventions._internal import describe

# In pixels. A thumbnail is coarse enough to survive resizing and compression.
THUMBNAIL_SIZE = 16
# The border is the outer two pixels of the image at 32 pixels, a sixteenth of each side.
BORDER_IMAGE_SIZE = 32
BORDER_WIDTH = 2
# Images are described at their usual size, but within these limits.
MIN_DESCRIBED_SIZE = 8
MAX_DESCRIBED_SIZE = 128
_MAX_BATCH_SIZE = 256


@dataclass(frozen=True)
class Survey:
    """Each image's id, its shape, and the ``signature`` by which near-copies are found.

    ``kind`` is ``"images"`` or ``"embeddings"``. An embedding is its own signature.
    """

    kind: str
    ids: np.ndarray
    signatures: np.ndarray
    shapes: np.ndarray


@dataclass(frozen=True)
class Views:
    """Features of a sample, by name: those in which an attribute may show, and the baselines'."""

    visible: dict[str, np.ndarray]
    baselines: dict[str, np.ndarray] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "Views":
        """Keep some of the images."""
        visible = {name: features[rows] for name, features in self.visible.items()}
        baselines = {name: features[rows] for name, features in self.baselines.items()}
        return Views(visible, baselines)


def survey_images(images: Images, verbose: Verbose) -> Survey:
    """Read all images once, and keep about a kilobyte of each."""
    are_embeddings = images.first().pixels[0].ndim < 3
    ids = []
    signatures = []
    shapes = []
    with progress(label="Reading", verbose=verbose, total=len(images), unit="image") as bar:
        for batch in images.batches(images.how_many_fit(_MAX_BATCH_SIZE)):
            ids.append(batch.ids)
            if are_embeddings:
                signatures.append(np.reshape(batch.pixels, (len(batch.ids), -1)))
            else:
                grey = _resized(batch.pixels, THUMBNAIL_SIZE).mean(dim=1).flatten(1)
                signatures.append(unit_rows((grey - grey.mean(dim=1, keepdim=True)).numpy()))
                shapes += [(len(image), *image.shape[-2:]) for image in batch.pixels]
            bar.update(len(batch.ids))
    kind = "embeddings" if are_embeddings else "images"
    return Survey(kind, np.concatenate(ids), np.concatenate(signatures), np.array(shapes))


def describe_sample(images: Images, survey: Survey, rows: np.ndarray, verbose: Verbose) -> Views:
    """Compute the features of some of the images."""
    if survey.kind == "embeddings":
        return Views({"embedding": survey.signatures[rows]})

    usual_size = np.median(survey.shapes[:, 1:])
    size = int(np.clip(usual_size, MIN_DESCRIBED_SIZE, MAX_DESCRIBED_SIZE))
    sample = images.take(rows)
    batches = sample.batches(sample.how_many_fit())
    by_batch = defaultdict(list)
    for batch in progress(batches, label="Describing", verbose=verbose):
        for name, values in _describe_batch(_resized(batch.pixels, size)).items():
            by_batch[name].append(values)
    features = {name: np.concatenate(parts) for name, parts in by_batch.items()}

    shapes = survey.shapes[rows]  # channels, height and width
    aspect_ratios = shapes[:, 1] / shapes[:, 2]
    properties = [shapes, aspect_ratios, features["is_grey"]]
    if isinstance(sample, ImageFiles):
        properties.append(_file_properties(sample.paths))
    return Views(
        visible={"statistics": features["statistics"], "pixels": features["pixels"]},
        baselines={
            "border": features["border"],
            "colour": features["colour"],
            "properties": np.column_stack(properties),
        },
    )


def _describe_batch(pixels: torch.Tensor) -> dict[str, np.ndarray]:
    small = resize(pixels, BORDER_IMAGE_SIZE)
    is_border = torch.ones(BORDER_IMAGE_SIZE, BORDER_IMAGE_SIZE, dtype=torch.bool)
    is_border[BORDER_WIDTH:-BORDER_WIDTH, BORDER_WIDTH:-BORDER_WIDTH] = False
    statistics = describe(pixels.numpy())
    return {
        "statistics": np.hstack(list(statistics.values())),
        "pixels": resize(small, THUMBNAIL_SIZE).flatten(1).numpy(),
        "border": small[..., is_border].flatten(1).numpy(),
        "colour": statistics["quantiles"],
        "is_grey": (pixels.amax(dim=1) == pixels.amin(dim=1)).flatten(1).all(dim=1).numpy(),
    }


def _resized(images: list[np.ndarray] | np.ndarray, size: int) -> torch.Tensor:
    """Return images or volumes, of any sizes, as one batch of square images in three channels."""
    stacks = [images] if isinstance(images, np.ndarray) else [image[None] for image in images]
    resized = []
    for stack in stacks:
        if stack.ndim == 5:
            stack = stack.mean(axis=2)  # a volume becomes the mean of its slices
        batch = resize(torch.as_tensor(stack).float(), size)
        if batch.shape[1] != 3:
            batch = batch.mean(dim=1, keepdim=True).expand(-1, 3, -1, -1)
        resized.append(batch)
    return torch.cat(resized)


def _file_properties(paths: list[Path]) -> np.ndarray:
    """Return each file's format, and how coarsely a JPEG is quantised.

    Its size is left out, since that also follows what the picture shows.
    """
    formats = pd.get_dummies([path.suffix.lower() for path in paths]).to_numpy(float)
    return np.column_stack([formats, [_quantisation(path) for path in paths]])


def _quantisation(path: Path) -> float:
    if path.suffix.lower() not in (".jpg", ".jpeg"):
        return 0
    with Image.open(path) as file:
        tables = getattr(file, "quantization", {})
    return float(np.mean(tables.get(0, 0)))  # table 0 is the luminance's
