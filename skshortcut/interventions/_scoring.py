"""Running a model on the edited versions of images."""

import numpy as np

from skshortcut._utils.progress import progress
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import Batch, model_batches, shrunk_size, stacked_if_alike
from skshortcut.interventions._edits import Edit, Pictures


def choose_donors(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each of ``rows``, choose another whose pixels will fill its masked regions.

    A donor has another label where possible, since it is then likeliest to differ in a cue.
    """
    donors = np.roll(rows, 1)
    for label in np.unique(labels[rows]):
        has_label = labels[rows] == label
        other_rows = rows[~has_label]
        if len(other_rows) > 0:
            donors[has_label] = np.resize(other_rows, has_label.sum())
    return donors


def score_edited(
    reader: ModelReader,
    edit: Edit,
    images: Images,
    rows: np.ndarray,
    donors: np.ndarray | None = None,
) -> np.ndarray:
    """Return the model's outputs for each version of the images at ``rows``.

    ``donors`` holds the row of each image's donor, if the edit needs one. The result has the shape
    ``(n_versions, n_rows, n_outputs)``.
    """
    # Large images are cheaper to edit after they are shrunk to the model's size. But the size of
    # a planted cue is given in pixels of the stored image.
    preprocess = reader.description.preprocess
    is_planted = edit.design in ("planted", "planted by class")
    batch_size = reader.batch_size
    if is_planted or shrunk_size(images.first().pixels[0], preprocess) is None:
        preprocess = None
        n_copies = 4  # leave memory for the versions of each image
        batch_size = max(1, images.how_many_fit(n_copies * batch_size) // n_copies)

    def read(batch_rows: np.ndarray) -> Pictures:
        batches = model_batches(images.take(batch_rows), batch_size, preprocess)
        return [image for batch in batches for image in batch.pixels]

    outputs = []
    bar = progress(label="Editing", verbose=reader.verbose, total=len(rows), unit="image")
    with bar, reader.passing() as score:
        for start in range(0, len(rows), batch_size):
            positions = slice(start, min(start + batch_size, len(rows)))
            originals = read(rows[positions])
            donor_images = [] if donors is None else read(donors[positions])
            versions = edit.versions(originals, donor_images, rows[positions])
            batches = [Batch(positions, stacked_if_alike(version), None) for version in versions]
            outputs.append([score(batch) for batch in batches])
            bar.update(len(originals))
    return np.concatenate(outputs, axis=1)
