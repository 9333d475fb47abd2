"""A model's outputs under an edit."""

import numpy as np

from skshortcut._utils.progress import progress
from skshortcut.features import ModelReader
from skshortcut.images import Batch, Images
from skshortcut.interventions._edits import Edit, Pictures


def choose_donors(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give each row one of another label, where a cue that follows the label is likeliest to differ."""
    donors = np.roll(rows, 1)
    for label in np.unique(labels[rows]):
        is_own = labels[rows] == label
        if not is_own.all():
            donors[is_own] = np.resize(rows[~is_own], is_own.sum())
    return donors


def score_edited(
    reader: ModelReader, edit: Edit, images: Images, rows: np.ndarray, donors: np.ndarray
) -> np.ndarray:
    """Return outputs of shape ``(versions, rows, outputs)``."""
    size, parts = reader.batch_size, []
    batches = zip(images.take(rows).batches(size), images.take(donors).batches(size), strict=True)
    bar = progress(label="Editing", verbose=reader.verbose, total=len(rows), unit="image")
    with bar, reader.scoring() as score:
        for batch, given in batches:
            versions = edit.versions(list(batch.pixels), list(given.pixels), rows[batch.rows])
            parts.append([score(Batch(batch.rows, _joined(v), None)) for v in versions])
            bar.update(len(batch.pixels))
    return np.concatenate(parts, axis=1)


def _joined(images: Pictures) -> np.ndarray | Pictures:
    return np.stack(images) if len({image.shape for image in images}) == 1 else images
