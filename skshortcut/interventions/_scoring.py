"""Running a model on the edited versions of images."""

import numpy as np

from skshortcut._utils.progress import progress
from skshortcut.features._internal import ModelReader
from skshortcut.images import Images
from skshortcut.images._internal import Batch, model_batches, shrunk_size, stacked_if_alike
from skshortcut.interventions._edits import Edit, Pictures


def score_edited(reader: ModelReader, edit: Edit, images: Images, rows: np.ndarray) -> np.ndarray:
    """Return the model's outputs for each version of the images at ``rows``.

    The result has the shape ``(n_versions, n_rows, n_outputs)``.
    """
    # Large images are cheaper to edit after they are shrunk to the model's size. But the size of
    # a planted cue is given in pixels of the stored image.
    preprocess = reader.description.preprocess
    is_planted = edit.design in ("planted", "planted by class")
    batch_size = reader.batch_size
    if is_planted or shrunk_size(images.first().pixels[0], preprocess) is None:
        preprocess = None  # so that the images are read at their full size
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
            versions = edit.versions(originals, rows[positions])
            batches = [Batch(positions, stacked_if_alike(version), None) for version in versions]
            outputs.append([score(batch) for batch in batches])
            bar.update(len(originals))
    return np.concatenate(outputs, axis=1)
