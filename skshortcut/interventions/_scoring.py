"""A model's outputs under an edit."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skshortcut._utils.progress import progress
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import Batch, model_batches, shrunk_size, stacked_if_alike
from skshortcut.interventions._edits import Edit


def choose_donors(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give each row one of another label, which is likeliest to differ in a cue."""
    donors = np.roll(rows, 1)
    for label in np.unique(labels[rows]):
        is_own = labels[rows] == label
        if not is_own.all():
            donors[is_own] = np.resize(rows[~is_own], is_own.sum())
    return donors


def score_edited(
    reader: ModelReader,
    edit: Edit,
    images: Images,
    rows: np.ndarray,
    donors: np.ndarray | None = None,
) -> np.ndarray:
    """Return outputs of shape ``(versions, rows, outputs)``."""
    # A planted cue is measured in the stored image's pixels, so that must keep its size.
    preprocess = None if edit.design.startswith("planted") else reader.description.preprocess
    size, parts = reader.batch_size, []
    if shrunk_size(images.first().pixels[0], preprocess) is None:
        size, preprocess = max(1, images.how_many_fit(4 * size) // 4), None
    sources = [rows] if donors is None else [rows, donors]
    batches = zip(*(_in_steps(images.take(own), size, preprocess) for own in sources), strict=True)
    bar = progress(label="Editing", verbose=reader.verbose, total=len(rows), unit="image")
    with bar, reader.passing() as score:
        for batch, *given in batches:
            donated = list(given[0].pixels) if given else []
            versions = edit.versions(list(batch.pixels), donated, rows[batch.rows])
            parts.append([score(Batch(batch.rows, stacked_if_alike(v), None)) for v in versions])
            bar.update(len(batch.pixels))
    return np.concatenate(parts, axis=1)


def _in_steps(images: Images, size: int, preprocess: Any) -> Iterator[Batch]:
    """Yield batches of exactly this size, so that images and donors stay in step."""
    for start in range(0, len(images), size):
        parts = model_batches(images.take(slice(start, start + size)), size, preprocess)
        pixels = [image for part in parts for image in part.pixels]
        yield Batch(slice(start, start + len(pixels)), pixels, None)
