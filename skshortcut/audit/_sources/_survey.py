"""One reading of a dataset's images or embeddings, with no model."""

import io
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

from skshortcut._utils.progress import Verbose, progress
from skshortcut.audit._sources._near_images import THUMBNAIL_SIZE, local_contrast
from skshortcut.images import ImageFiles, Images
from skshortcut.images._internal import Bags, EmbeddedFiles, resize
from skshortcut.interventions._internal import describe

# The border is the outer two pixels of the image at 32 pixels, a sixteenth of each side.
BORDER_IMAGE_SIZE = 32
BORDER_WIDTH = 2
# Images are described at their usual size, but within these limits.
MIN_DESCRIBED_SIZE = 8
MAX_DESCRIBED_SIZE = 128
# A blank image may be padded on both sides, which gives it two straight edges along each axis.
MAX_EDGES_OF_A_BLANK = 2
# Embeddings are also described by their similarity to this many of them.
N_LANDMARKS = 256
_MAX_BATCH_SIZE = 256


@dataclass(frozen=True)
class Survey:
    """Each image's id, its shape, and the ``signature`` by which near-copies are found.

    ``kind`` is ``"images"``, ``"embeddings"`` or ``"bags"``. An embedding is its own signature, and
    a bag's is its mean; neither has a shape. A sample ``is_blank`` if it shows nothing, so that
    others can equal it by chance.
    """

    kind: str
    ids: np.ndarray
    signatures: np.ndarray
    shapes: np.ndarray
    is_blank: np.ndarray


@dataclass(frozen=True)
class Views:
    """Sets of features of a sample, by name.

    ``visible`` are used to predict the attributes, and ``baselines`` to predict the label.
    """

    visible: dict[str, np.ndarray]
    baselines: dict[str, np.ndarray] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "Views":
        """Keep some of the images."""
        visible = {name: features[rows] for name, features in self.visible.items()}
        baselines = {name: features[rows] for name, features in self.baselines.items()}
        return Views(visible, baselines)


def survey_images(images: Images, verbose: Verbose) -> Survey:
    """Read all images once, and keep about a kilobyte of each."""
    kind = _kind(images)
    ids = []
    signatures = []
    shapes = []
    is_blank = []
    with progress(label="Reading", verbose=verbose, total=len(images), unit="image") as bar:
        for batch in images.batches(images.how_many_fit(_MAX_BATCH_SIZE)):
            ids.append(batch.ids)
            if kind == "images":
                thumbnails = _resized(batch.pixels, THUMBNAIL_SIZE).mean(dim=1).numpy()
                signatures.append(local_contrast(thumbnails))
                shapes.append(np.array([(len(image), *image.shape[-2:]) for image in batch.pixels]))
                is_blank += [_is_plain(stack) for stack in _stacks(batch.pixels)]
            else:
                samples = (
                    [bag.mean(axis=0) for bag in batch.pixels] if kind == "bags" else batch.pixels
                )
                embeddings = np.reshape(samples, (len(batch.ids), -1))
                signatures.append(embeddings)
                is_blank.append(np.count_nonzero(embeddings, axis=1) == 0)
            bar.update(len(batch.ids))
    return Survey(
        kind=kind,
        ids=np.concatenate(ids),
        signatures=np.concatenate(signatures),
        shapes=np.concatenate(shapes) if shapes else np.empty((0, 3), dtype=int),
        is_blank=np.concatenate(is_blank),
    )


def _kind(images: Images) -> str:
    if isinstance(images, Bags):
        return "bags"
    return "embeddings" if images.first().pixels[0].ndim < 3 else "images"


def _is_plain(stack: np.ndarray) -> np.ndarray:
    """Say which images have one colour, apart from any padding at their sides."""
    is_plain = np.ones(len(stack), dtype=bool)
    for axis in range(2, stack.ndim):
        lines = np.moveaxis(stack, axis, 1)
        differs = lines[:, 1:] != lines[:, :-1]
        is_edge = differs.any(axis=tuple(range(2, stack.ndim)))
        is_plain &= is_edge.sum(axis=1) <= MAX_EDGES_OF_A_BLANK
        if not is_plain.any():
            break
    return is_plain


def describe_sample(images: Images, survey: Survey, rows: np.ndarray, verbose: Verbose) -> Views:
    """Compute the features of some of the images."""
    if survey.kind != "images":
        return _describe_embeddings(survey, rows)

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
        properties.append(_file_properties(sample))
    return Views(
        visible={"statistics": features["statistics"], "pixels": features["pixels"]},
        baselines={
            "border": features["border"],
            "colour": features["colour"],
            "properties": np.column_stack(properties),
        },
    )


def _describe_embeddings(survey: Survey, rows: np.ndarray) -> Views:
    """Return some of the embeddings, and their Gaussian kernel with a few of them.

    The kernel lets a linear probe see a site whose means and variances were harmonised.
    """
    embeddings = survey.signatures[rows]
    standardized = StandardScaler().fit_transform(embeddings)
    # Ids are hashes, so the lowest are a random sample that the order of the rows does not change.
    landmarks = standardized[np.argsort(survey.ids[rows])[:N_LANDMARKS]]
    return Views({"embedding": embeddings, "kernel": rbf_kernel(standardized, landmarks)})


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


def _stacks(images: list[np.ndarray] | np.ndarray) -> list[np.ndarray]:
    """Return a batch as arrays of images of one shape."""
    return [images] if isinstance(images, np.ndarray) else [image[None] for image in images]


def _resized(images: list[np.ndarray] | np.ndarray, size: int) -> torch.Tensor:
    """Return images or volumes, of any sizes, as one batch of square images in three channels."""
    resized = []
    for stack in _stacks(images):
        if stack.ndim == 5:
            stack = stack.mean(axis=2)  # a volume becomes the mean of its slices
        batch = resize(torch.as_tensor(stack).float(), size)
        if batch.shape[1] != 3:
            batch = batch.mean(dim=1, keepdim=True).expand(-1, 3, -1, -1)
        resized.append(batch)
    return torch.cat(resized)


def _file_properties(files: ImageFiles) -> np.ndarray:
    """Return each file's format, and how coarsely a JPEG is quantised.

    Its size is left out, since that also follows what the picture shows.
    """
    if isinstance(files, EmbeddedFiles):
        encodings = [_encoding(io.BytesIO(contents)) for contents in files.contents]
    else:
        encodings = [_encoding_of_file(path) for path in files.paths]
    formats, quantisations = zip(*encodings, strict=True)
    return np.column_stack([pd.get_dummies(list(formats)).to_numpy(float), quantisations])


def _encoding_of_file(path: Path) -> tuple[str, float]:
    suffix = path.suffix.lower()
    if suffix not in (".jpg", ".jpeg"):
        return suffix, 0
    _, quantisation = _encoding(path)
    return suffix, quantisation


def _encoding(file: Path | io.BytesIO) -> tuple[str, float]:
    with Image.open(file) as image:
        tables = getattr(image, "quantization", {})
        return str(image.format), float(np.mean(tables.get(0, 0)))  # table 0 is the luminance's
